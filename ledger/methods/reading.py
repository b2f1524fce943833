"""An answer file or a reply, to its answer or its problems. Replay picks the method that the event names.

Method 2 reads UTF-32, knows more marks of reasoning, takes a quoted mark for prose, and overlooks a reply's sign-off.
Method 3 also takes an option in another case from a reply that was held to a schema.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct

from ledger.contracts.answer import NOT_JSON, NOT_OBJECT, NOT_TEXT, Answer, Contract, Judged, judge
from ledger.text import js
from ledger.text.encoding import NotText, decode, decode_as

if TYPE_CHECKING:
    from ledger.methods.replies.scan import Found, Marks


class Method(Struct, frozen=True):
    decode: Callable[[bytes], str]
    knows_quoting: bool
    overlooks_case: bool = False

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

        return finder.find_answer(data, unit, judge, self.decode, self._marks())

    def last_object(self, text: str) -> "tuple[Found, str] | None":
        """The last object outside reasoning, and what the agent said after it. Raises TooDeep."""
        from ledger.methods.replies import marks, scan

        if not (found := scan.objects(text, self._marks())[0]):
            return None
        after = text[found[-1].end :]
        return found[-1], marks.without_sign_off(after) if self.knows_quoting else after

    def _marks(self) -> "type[Marks]":
        from ledger.methods.replies import marks, scan

        return marks.QuotableMarks if self.knows_quoting else scan.Marks


def _decode_1(data: bytes) -> str:
    """Frozen: ledgers hold the refusals that it made, of UTF-32 among others."""
    if data.startswith((b"\xff\xfe\0\0", b"\0\0\xfe\xff")):
        raise NotText("it is UTF-32; save it as UTF-8")
    if data.startswith(b"\xff\xfe") or data[1:2] == b"\0":
        return decode_as(data, "utf-16-le")
    if data.startswith((b"\xfe\xff", b"\0")):
        return decode_as(data, "utf-16-be")
    return decode_as(data, "utf-8")


METHODS: dict[int, Method] = {
    1: Method(_decode_1, knows_quoting=False),
    2: Method(decode, knows_quoting=True),
    3: Method(decode, knows_quoting=True, overlooks_case=True),
}
LATEST = 3
