"""The reply finder on the replies that cost it most: `python -m benchmarks.replies`.

Time is linear where four times the text takes about four times as long.
"""

import time
from collections.abc import Callable
from functools import partial

from ledger.contracts.questions.answer import AnswerOrProblems, Contract, judge
from ledger.contracts.questions.fields import BooleanField, StringField
from ledger.methods.reading import LATEST, METHODS
from ledger.methods.replies import MAX_REPLY

CONTRACT = Contract(("id", "buys"), {"buys": BooleanField(), "reason": StringField(0, 20000)})
ANSWER = b'{"id":"U001","buys":true}'


def repeated(piece: bytes, before: bytes = b"", after: bytes = b"") -> Callable[[int], bytes]:
    return lambda size: before + piece * ((size - len(before) - len(after)) // len(piece)) + after


def numbered(piece: bytes, before: bytes = b"", after: bytes = b"") -> Callable[[int], bytes]:
    def reply(size: int) -> bytes:
        count = (size - len(before) - len(after)) // len(piece % 0)
        return before + b"".join(piece % number for number in range(count)) + after

    return reply


WORST = {
    "prose, then the answer": repeated(b"Let me think about it. ", after=ANSWER),
    "opening braces": repeated(b"{"),
    "empty objects": repeated(b"{}"),
    "braces and quotes": repeated(b'{"'),
    "broken objects": repeated(b'{"":1 '),
    "an endless string": repeated(b'\\"', b'{"a":"'),
    "an endless list": repeated(b"1,", b'{"a":['),
    "objects 64 deep": repeated(b'{"":' * 64 + b"x"),
    "reasoning tags": repeated(b"<think>{}</think>"),
    "terminal codes": repeated(b"\x1b]0\x1b[1"),
    "the answer, over and over": repeated(ANSWER),
    "different answers": numbered(b'{"id":"U001","buys":%7d}'),
    "unknown fields": numbered(b'"k%07d":1,', b'{"id":"U001",', b'"buys":true}'),
    "one key, over and over": repeated(b'"buys":true,', b"{", b'"id":"U001"}'),
    "empty objects in an envelope": repeated(b"{}", b'{"type":"result","result":"', b'"}'),
}
PAST_THE_LIMITS = {
    "nested too deep": repeated(b'{"a":')(MAX_REPLY),
    "over 1 MiB": repeated(b"{}")(MAX_REPLY + 2),
}


def find(reply: bytes) -> AnswerOrProblems:
    return METHODS[LATEST].find_answer(reply, "U001", partial(judge, CONTRACT, "U001"))


def milliseconds(reply: bytes) -> float:
    """Of processor time, which other work on the machine disturbs least."""
    start = time.process_time()
    find(reply)
    return (time.process_time() - start) * 1000


def main() -> None:
    print("| Reply | 256 KiB (ms) | 1 MiB (ms) | Ratio |\n|---|---:|---:|---:|")
    for name, reply in WORST.items():
        small, large = (min(milliseconds(reply(size)) for _ in range(2)) for size in (MAX_REPLY // 4, MAX_REPLY))
        print(f"| {name} | {small:.0f} | {large:.0f} | {large / max(small, 0.01):.1f} |")
    for name, data in PAST_THE_LIMITS.items():
        print(f"| {name} | | {milliseconds(data):.1f} | |")


if __name__ == "__main__":
    main()
