"""Reading method 2: how today's open models mark their reasoning, and when such a mark is only being quoted."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property

from ledger.methods.replies.scan import OBJECT, Marks

_WORDS = "think|thinking|thought|reasoning|scratchpad"
# With a maker's prefix (<seed:think>, <mm:think>) or an underscore (<longcat_think>); Mistral's; Kimi's.
_PAIRED = rf"</?(?:[a-z]{{1,16}}[:_])?(?:{_WORDS})>|\[/?THINK\]|◁/?think▷"
# Harmony, Gemma, Command, OpenThinker, and Ollama's first line.
_START = r"<\|channel\|>analysis|<\|channel>thought|<\|START_THINKING\|>|<\|begin_of_thought\|>|\AThinking\.\.\.\n"
# The same, then Apriel's, and Harmony's where a server has dropped its special tokens.
_END = (
    r"<\|channel\|>final|<channel\|>|<\|END_THINKING\|>|<\|end_of_thought\|>|\n\.\.\.done thinking\."
    r"|\[BEGIN FINAL RESPONSE\]|assistantfinal"
)
_MARK = rf"(?ai)(?P<object>{OBJECT})|(?P<end>{_END})|{_PAIRED}|{_START}"

_FENCE = r"(?m)^[ \t]*(`{3,}|~{3,})([^`\n]*)$"
_CODE_SPAN = r"(?<![\w`])(``?)(?!`)[^`\n]+\1(?!`)"
_IN_QUOTES = ('""', "''", "“”", "‘’", "«»")

Span = tuple[int, int]


def _fences(text: str) -> Iterator[Span]:
    opening = None
    for line in re.finditer(_FENCE, text):
        if opening is None:
            opening = line
        elif line[1].startswith(opening[1]) and not line[2].strip():
            yield opening.start(), line.end()
            opening = None


def _within(spans: list[Span], position: int) -> bool:
    index = bisect_right(spans, (position, position))
    return index > 0 and position < spans[index - 1][1]


class QuotableMarks(Marks):
    """Code that holds an answer quotes nothing: a model may fence its whole reply, or leave a backtick open."""

    pattern = _MARK

    @cached_property
    def _fenced(self) -> list[Span]:
        return [span for span in _fences(self.text) if self.text.find('"id"', *span) < 0]

    @cached_property
    def _inline(self) -> list[Span]:
        return [code.span() for code in re.finditer(_CODE_SPAN, self.text) if '"id"' not in code[0]]

    def is_quoted(self, mark: re.Match[str], *, in_block: bool) -> bool:
        start, end = mark.span()
        before, after = self.text[max(start - 2, 0) : start], self.text[end : end + 2]
        in_backticks = before[-1:] + after[:1] == "``" and after != "``"  # A fence may end and another begin here.
        if in_backticks or before[-1:] + after[:1] in _IN_QUOTES or _within(self._inline, start):
            return True
        if in_block:
            return False
        in_sentence = re.fullmatch(r"[a-zA-Z,] |.?\(", before) and re.match(r" [a-z]|[.,;)]", after)
        return bool(in_sentence) or _within(self._fenced, start)


_CITATIONS = ("<oai-mem-citation>", "</oai-mem-citation>")
_SIGN_OFF = (
    r"(?:\[END FINAL RESPONSE\]|</(?:answer|response)>|<\|(?:end|return|im_end|eot_id|END_RESPONSE|end_of_solution)\|>"
    r"|<turn\|>|<end_of_turn>)\Z"
)


def without_sign_off(text: str) -> str:
    """Without what a program or a chat template puts after a reply: Codex's citations, and end-of-turn marks."""
    text = text.rstrip()
    if text.endswith(_CITATIONS[1]) and (start := text.rfind(f"\n{_CITATIONS[0]}")) >= 0:
        text = text[:start].rstrip()
    for _ in range(2):  # The end of the answer, and that of the turn.
        if mark := re.compile(_SIGN_OFF).search(text, max(len(text) - 30, 0)):
            text = text[: mark.start()].rstrip()
    return text
