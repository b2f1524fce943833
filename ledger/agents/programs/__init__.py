"""Agents that are programs. Each has an adapter, a module here that plans its process and reads its output.

This file has the shape of an adapter, and the means to read JSON whose shape changes from version to version.
"""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from ledger.agents.failures import Named, of_ending, of_stop_reason
from ledger.agents.protocol import AgentChoice, Request

PLAIN_SYSTEM = "Follow the instructions in the user's message."
"""Stands in for a program's built-in coding prompt when a request has neither tools nor a system prompt."""
REPORT_LINE = re.compile(r"SWARM_(USAGE|ERROR) +(.*)\n?")
"""On stderr. By it the agent `command` states its bill or its failure."""
_JSON_LINE = re.compile(rb'^(?:\xef\xbb\xbf)?[ \t\r\[]*\{ *".*', re.MULTILINE)

Object = dict[str, Any]


class Launch(Struct, frozen=True, kw_only=True):
    """An adapter's plan for one process."""

    argv: tuple[str, ...]
    stdin: str
    env: dict[str, str] = {}
    files: Mapping[Path, str | bytes | Path] = {}
    """Written before the start and removed after the end: text too long or too free for an argument, or a link."""
    has_schema: bool = False
    defaults: dict[str, str] = {}
    """Variables that are set unless the user has set them."""


class StatedFailure(Struct, frozen=True):
    """A failure that a program reports in its output, whatever its exit code."""

    named: Named
    words: str


class ProgramOutput(Struct, frozen=True, kw_only=True):
    """What an adapter makes of a program's output."""

    text: str = ""
    tokens: int | None = None
    cost_usd: float | None = None
    model: str | None = None
    error: StatedFailure | None = None
    ended: bool = False
    """The program has stated its result, good or bad. How its process goes on from there changes nothing."""
    futile: bool = False
    """It is retrying, and we would do better to end it."""
    warning: str = ""


def image_files(request: Request, scratch: Path) -> dict[Path, bytes]:
    return {scratch / f"{image.name}.{image.format}": image.data for image in request.images}


def stopped_short(reason: object) -> StatedFailure | None:
    """The failure that a model's stop reason stands for, if any."""
    if failure := of_stop_reason(reason):
        what = {"cut-off": "The reply was cut off", "refused": "The model refused"}.get(failure, "The model stopped")
        return StatedFailure(Named(failure), f"{what} ({reason}).")
    return None


def ended_oddly(reason: object) -> StatedFailure | None:
    """Of a provider's own word for how its reply ended, only a known good one passes. A schema is met by a tool."""
    if (
        isinstance(reason, str)
        and reason.lower() not in ("", "tool_use", "complete")
        and (failure := of_ending(reason))
    ):
        return stopped_short(reason) or StatedFailure(Named(failure), f"The model stopped ({reason}).")
    return None


class Adapter(Protocol):
    """The shape of an adapter's module. Adapters start nothing and write nothing."""

    INSTALL: str
    """What to tell a user who lacks the program."""
    REPORTS_COST: bool
    SEES_IMAGES: bool

    def first_words(self, choice: AgentChoice) -> tuple[str, ...]:
        """The program, and the arguments that no request changes. Raises SwarmError if the choice gives none."""

    def refusal(self, choice: AgentChoice, tools: tuple[str, ...], exact: bool) -> str | None:
        """Why this agent cannot be held to this allowlist, if it cannot."""

    def launch(self, choice: AgentChoice, first: tuple[str, ...], request: Request, scratch: Path) -> Launch:
        """Plan the process, given its `first_words`. Any file that it needs goes in `scratch`."""

    def read(self, stdout: bytes, stderr: bytes = b"") -> ProgramOutput:
        """Find the reply and the bill. Output of any shape is read without raising."""


def objects(stdout: bytes) -> Iterator[Object]:
    """The objects of one JSON document or of JSON lines, arrays opened. Lines that are not JSON are skipped."""
    whole = _parse(stdout)
    for value in [whole] if whole is not None else (_parse(line[0]) for line in _JSON_LINE.finditer(stdout)):
        yield from (item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict))


def dig(value: object, *path: str) -> Any:
    """The value at a path of keys, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def string(value: object, *path: str) -> str:
    """The string at a path of keys, or an empty one."""
    found = dig(value, *path)
    # JSON may spell half a surrogate pair, which UTF-8 cannot hold.
    return found.encode("utf-8", "replace").decode("utf-8") if isinstance(found, str) else ""


def items(value: object, *path: str) -> list[Any]:
    """The list at a path of keys, or an empty one."""
    found = dig(value, *path)
    return found if isinstance(found, list) else []


def status(value: object, *path: str) -> int | None:
    """The HTTP status at a path of keys, or None."""
    found = dig(value, *path)
    return found if type(found) is int else None


def total(amounts: Iterable[object]) -> float | None:
    """The sum of the numbers. Programs print 0 for what they do not know, so a sum of 0 is None."""
    return round(math.fsum(a for a in amounts if isinstance(a, int | float) and 0 < a < 1e15), 12) or None


def count(amounts: Iterable[object]) -> int | None:
    """As `total`, for tokens."""
    return round(total(amounts) or 0) or None


def _parse(data: bytes) -> object:
    try:
        return json.loads(data.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return None
