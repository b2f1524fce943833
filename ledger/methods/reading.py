"""An answer file or a reply, to its answer or its problems. Replay picks the method that the event names.

Methods 1 and 2 differ only in bytes that open as UTF-32 does, or are under four bytes long and hold a NUL.
"""

from collections.abc import Callable

from msgspec import Struct

from ledger.contracts.answer import NOT_JSON, NOT_OBJECT, NOT_TEXT, Answer, Contract, Judged, judge
from ledger.text import js
from ledger.text.encoding import NotText, decode, decode_as


class Method(Struct, frozen=True):
    decode: Callable[[bytes], str]

    def read_file(self, contract: Contract, unit: str, data: bytes) -> Judged:
        """An answer file is the JSON object and nothing else: only its encoding is forgiven."""
        try:
            answer = js.loads(self.decode(data))
        except NotText as error:
            return Judged(None, (NOT_TEXT,), f"In the file, {error}.")
        except js.JsonSlip as slip:
            return Judged(None, (NOT_JSON,), f"At {slip}.")
        return judge(contract, unit, answer) if isinstance(answer, dict) else Judged(None, (NOT_OBJECT,))

    def find_answer(self, data: bytes, unit: str, judge: Callable[[Answer], Judged]) -> Judged:
        """A reply may wrap its answer in prose, fences, reasoning or an agent program's JSON."""
        from ledger.methods.replies import finder  # Its patterns take a moment to compile, and few verbs need them.

        return finder.find_answer(data, unit, judge, self.decode)


def _decode_1(data: bytes) -> str:
    """Frozen: ledgers hold the refusals that it made, of UTF-32 among others."""
    if data.startswith((b"\xff\xfe\0\0", b"\0\0\xfe\xff")):
        raise NotText("it is UTF-32; save it as UTF-8")
    if data.startswith(b"\xff\xfe") or data[1:2] == b"\0":
        return decode_as(data, "utf-16-le")
    if data.startswith((b"\xfe\xff", b"\0")):
        return decode_as(data, "utf-16-be")
    return decode_as(data, "utf-8")


METHODS: dict[int, Method] = {1: Method(_decode_1), 2: Method(decode)}
LATEST = 2
