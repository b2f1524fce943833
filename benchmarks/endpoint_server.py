"""A chat-completions server on loopback that costs next to nothing. It prints its port.

`/SECONDS/v1` is a base URL whose replies take that long. A GET tells how many units were asked since the last one.
"""

import asyncio
import json
import re

REASON = "It is close by, and I pass it every morning on my way to work, so I would use it most days."

asked: list[str] = []


def sent(data: bytes) -> bytes:
    return b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s" % (len(data), data)


def response(body: bytes) -> bytes:
    unit = re.search(rb"You are (U\d+)", body)[1].decode()
    asked.append(unit)
    answer = {"id": unit, "buys": unit[-1] < "4", "reason": REASON, "price": int(unit[-2:]), "worry": "cost"}
    choice = {"index": 0, "message": {"role": "assistant", "content": json.dumps(answer)}, "finish_reason": "stop"}
    usage = {"prompt_tokens": len(body) // 4, "completion_tokens": 50, "total_tokens": len(body) // 4 + 50}
    about = {"id": f"chatcmpl-{unit}", "object": "chat.completion", "created": 1, "model": "mock"}
    return sent(json.dumps(about | {"choices": [choice], "usage": usage}).encode())


class Client(asyncio.Protocol):
    def connection_made(self, transport: asyncio.Transport) -> None:
        self.transport, self.received = transport, b""

    def data_received(self, data: bytes) -> None:
        self.received += data
        head, whole, body = self.received.partition(b"\r\n\r\n")
        if whole and head.startswith(b"GET"):
            self.transport.write(sent(b"%d" % len(asked)))
            self.transport.close()
            asked.clear()
        elif whole and len(body) >= int(re.search(rb"(?i)content-length: (\d+)", head)[1]):
            self.received, delay = b"", float(head.split(b"/")[1])
            asyncio.get_running_loop().call_later(delay, self.transport.write, response(body))


async def main() -> None:
    server = await asyncio.get_running_loop().create_server(Client, "127.0.0.1", 0, backlog=2048)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
