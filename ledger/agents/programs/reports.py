"""The lines on stderr by which a `command` agent states its bill and its failure."""

import re
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from ledger.agents import failures
from ledger.agents.programs.adapter import ProgramOutput, Stated, stopped_short
from ledger.text.encoding import as_printed

T = TypeVar("T")

MOST_LINES = 10_000

_LINE = re.compile(r"SWARM_(USAGE|ERROR) +(.*)\n?")
_Amount = Annotated[float, Meta(ge=0, le=1e9)]


class _Usage(Struct, rename="camel", forbid_unknown_fields=True):
    model: Annotated[str, Meta(max_length=200)] | None = None
    tokens: Annotated[int, Meta(ge=0, le=10**11)] | None = None
    cost_usd: _Amount | None = None


class _Error(Struct, rename="camel", forbid_unknown_fields=True):
    status: int | None = None
    code: Annotated[str, Meta(max_length=200)] | None = None
    message: str | None = None
    retry_after: _Amount | None = None


def read(text: str, stderr: bytes) -> ProgramOutput:
    """The reply with what was reported of it. Bills add up, and the last error stands."""
    lines, warnings = _LINE.findall(as_printed(stderr))[-MOST_LINES:], list[str]()

    def decoded(name: str, shape: type[T]) -> list[T]:
        found = []
        for line in (line for kind, line in lines if kind == name):
            try:
                found.append(msgspec.json.decode(line, type=shape))
            except msgspec.DecodeError as error:
                warnings.append(f"A SWARM_{name} line was not counted: {error}.")
        return found

    bills, errors = decoded("USAGE", _Usage), decoded("ERROR", _Error)
    tokens = [bill.tokens for bill in bills if bill.tokens is not None]
    costs = [bill.cost_usd for bill in bills if bill.cost_usd is not None]
    return ProgramOutput(
        text=text,
        tokens=sum(tokens) if tokens else None,
        cost_usd=round(sum(costs), 12) if costs else None,
        model=next((bill.model for bill in reversed(bills) if bill.model), None),
        error=_stated(errors[-1]) if errors else None,
        warning=warnings[0] if warnings else "",
    )


def without(stderr: str) -> str:
    return _LINE.sub("", stderr)


def _stated(error: _Error) -> Stated:
    words = " ".join(str(part) for part in (error.status, error.code, error.message) if part) or "It reported an error."
    named = failures.of_error(words, status=error.status, code=error.code or "", retry_after=error.retry_after)
    return stopped_short(error.code) or Stated(named, words)
