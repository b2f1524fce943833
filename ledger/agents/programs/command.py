"""Any program: the brief on stdin, the reply on stdout. This is also the way to `ssh`, `srun` and `ollama run`."""

import hashlib
import os
import re
import stat
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from ledger.agents import failures
from ledger.agents.programs import REPORT_LINE, Launch, ProgramOutput, StatedFailure, stopped_short, system
from ledger.agents.protocol import AgentChoice, Request
from ledger.contracts.transcripts import as_transcript
from ledger.errors import SwarmError
from ledger.text.encoding import as_printed, text_of

T = TypeVar("T")

INSTALL = "Check the first word of --command; it is run directly, not by a shell."
REPORTS_COST = True
SEES_IMAGES = False

_REMOTE = ("ssh", "docker", "podman", "kubectl")
_OPERATORS = ("|", "||", "&&", ">", ">>", "<", "2>&1")
_PLACEHOLDER = re.compile(r"\{(model|tools)\}")

_MOST_REPORTS = 10_000
_MOST_HASHED = 32 << 20
"""A larger file, such as a model's weights, is known by its size and its time of change."""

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


def words(choice: AgentChoice) -> list[str]:
    """The command, split as a shell would split it. Refuses one that cannot be run."""
    try:
        split = system.split(choice.command or "")
    except ValueError as error:
        raise SwarmError(f"--command cannot be split into words: {str(error).lower()}. Mend its quoting.") from None
    if not split:
        example = '--command "ollama run --nowordwrap llama3.2"'
        raise SwarmError(f'The agent "command" needs a command. Give one, such as {example}.')
    if operator := next((word for word in split[: _own_words(split)] if word in _OPERATORS), None):
        raise SwarmError(f"--command is run directly, so {operator} would be an argument. Write: sh -c '...'")
    if choice.model is None and any("{model}" in word for word in split):
        raise SwarmError("--command holds {model}, but no model is named. Give one with --model.")
    return split


def refusal(choice: AgentChoice, tools: tuple[str, ...], exact: bool) -> str | None:
    if exact and tools and "{tools}" not in (choice.command or ""):
        return (
            f"A command cannot be held to the tools {','.join(tools)}. "
            "Put {tools} in --command where your program takes its allowlist, or use claude or pi."
        )
    return None


def _anchored(word: str) -> str:
    """In `python agent.py`, the file is where the user typed it, and the agent starts elsewhere."""
    path = os.path.expanduser(word) if word.startswith("~/") else word
    return os.path.abspath(path) if re.search(r"[./\\]", path) and os.path.isfile(path) else word


def _own_words(split: list[str]) -> int:
    """How many words are for this machine. The rest are another's, with its own files and its own shell."""
    return next((index + 1 for index, word in enumerate(split) if Path(word).stem in _REMOTE), len(split))


def first_words(choice: AgentChoice) -> tuple[str, ...]:
    split = words(choice)
    own = _own_words(split)
    return (*map(_anchored, split[:own]), *split[own:])


@lru_cache(64)
def _file_digest(path: str, size: int, changed_ns: int, _: int) -> str:
    content = Path(path).read_bytes() if size <= _MOST_HASHED else b"%d %d" % (size, changed_ns)
    return hashlib.sha256(os.fsencode(path) + b"\0" + content).hexdigest()[:12]


def named_files(first: Sequence[str]) -> set[str]:
    """A digest of each file of this machine that the command names, in a word or as --option=FILE."""
    found = set()
    for word in first[: _own_words(list(first))]:
        with suppress(OSError, ValueError):
            path = word.partition("=")[2] if word.startswith("-") else word
            if os.path.isabs(path) and stat.S_ISREG((about := os.stat(path)).st_mode) and not path.startswith("/dev/"):
                found.add(_file_digest(path, about.st_size, about.st_mtime_ns, about.st_ctime_ns))
    return found


def launch(choice: AgentChoice, first: tuple[str, ...], request: Request, scratch: Path) -> Launch:
    values = {"model": choice.model or "", "tools": ",".join(request.tools)}
    return Launch(
        # Filled after splitting, so that a value stays one word whatever it holds.
        argv=tuple(_PLACEHOLDER.sub(lambda found: values[found[1]], word) for word in first),
        stdin=f"{request.system}\n\n{request.prompt}" if request.system else request.prompt,
        env={"SWARM_MODEL": values["model"], "SWARM_TOOLS": values["tools"], "SWARM_THINKING": choice.thinking or ""},
    )


def read(stdout: bytes, stderr: bytes = b"") -> ProgramOutput:
    try:
        # Line ends stay as printed: a reply may be a patch, and `text_of` would change them.
        text = stdout.decode("utf-8-sig")
    except UnicodeDecodeError:
        # Windows PowerShell prints UTF-16.
        text = text_of(stdout).removeprefix("\ufeff")
    if not (transcript := as_transcript(text)):
        return _reported(text, stderr)
    stated = import_module(f"ledger.agents.programs.{transcript.program}").read(text.encode("utf-8", "replace"))
    reported = _reported(stated.text, stderr)
    billed = stated if reported.tokens is None and reported.cost_usd is None else reported
    model, error = reported.model or stated.model, reported.error or stated.error
    return replace(reported, tokens=billed.tokens, cost_usd=billed.cost_usd, model=model, error=error)


def _reported(text: str, stderr: bytes) -> ProgramOutput:
    """The reply, with what the SWARM_ lines on stderr say of it. Bills add up, and the last error stands."""
    lines, warnings = REPORT_LINE.findall(as_printed(stderr))[-_MOST_REPORTS:], list[str]()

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


def _stated(error: _Error) -> StatedFailure:
    words = " ".join(str(part) for part in (error.status, error.code, error.message) if part) or "It reported an error."
    named = failures.of_error(words, status=error.status, code=error.code or "", retry_after=error.retry_after)
    return stopped_short(error.code) or StatedFailure(named, words)
