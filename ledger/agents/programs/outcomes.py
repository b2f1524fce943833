"""Say how a process ended, with no secret in the words."""

import errno
import os
import re
from collections.abc import Collection
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from ledger.agents import failures
from ledger.agents.failures import END, Named, excerpt, too_long
from ledger.agents.programs.adapter import Adapter, ProgramOutput, StatedFailure, stopped_short
from ledger.agents.programs.processes import MAX_STDOUT, Exit
from ledger.agents.protocol import Outcome, Request
from ledger.core.state import NOT_WHOLE
from ledger.events import Failure
from ledger.text.credentials import scrub, scrub_bytes
from ledger.text.encoding import as_printed

# The lines on stderr by which a `command` agent states its bill and its failure.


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


def _stated(error: _Error) -> StatedFailure:
    words = " ".join(str(part) for part in (error.status, error.code, error.message) if part) or "It reported an error."
    named = failures.of_error(words, status=error.status, code=error.code or "", retry_after=error.retry_after)
    return stopped_short(error.code) or StatedFailure(named, words)


# Say how a process ended, with no secret in the words.


NOT_FOUND = 127
"""The exit code by which a shell, here or behind ssh, says that it has no such program."""
MAX_TRANSCRIPT = 4 << 20
"""Of a longer one, the start and the end are kept."""
MAX_FAILED_REPLY = 1 << 20
"""What a failed agent printed may hold a whole answer, and no answer is longer."""
_BILL = re.compile(rb'^\{"type": ?"(?:message_end|compaction_end|result|turn\.completed)".*', re.MULTILINE)
"""The lines of a transcript that state what was used."""


def of_agent(ended: Exit, adapter: Adapter, request: Request, secrets: Collection[str], *, enveloped: bool) -> Outcome:
    """An agent's reply and bill, or its failure in its own words."""
    # Whoever pressed Ctrl-C does not wait for a flood to be read.
    hurried = MAX_TRANSCRIPT if enveloped else 2 * END
    unread = len(ended.stdout) > (hurried if ended.cut == "interrupted" else MAX_STDOUT)
    output = adapter.read(b"" if unread else ended.stdout, ended.stderr)
    if unread and enveloped:
        bill = adapter.read(b"\n".join(_BILL.findall(ended.stdout)))
        output = replace(output, tokens=bill.tokens, cost_usd=bill.cost_usd)
    reply = output.text.encode("utf-8")
    failed = _too_long(reply, request) or _failure(ended, output, request.timeout, enveloped=enveloped)
    if failed is None:
        # A reply is never altered. An envelope is not the reply, and holds whatever the agent's tools printed.
        text, raw = output.text, reply if reply == ended.stdout else excerpt(ended.stdout, secrets, MAX_TRANSCRIPT)
    elif failed.named.failure in NOT_WHOLE:
        text, raw = as_printed(excerpt(reply, secrets)), excerpt(ended.stdout, secrets)
    else:
        # No excerpt here, which could be taken for the whole.
        text = scrub(output.text, secrets) if len(reply) <= MAX_FAILED_REPLY else ""
        raw = excerpt(ended.stdout, secrets)
    words = f"{failed.words if failed else _odd_end(ended)} {output.warning}"
    return Outcome(
        exit_code=ended.code,
        elapsed_ms=ended.elapsed_ms,
        raw=raw,
        text=text,
        tokens=output.tokens,
        cost_usd=output.cost_usd,
        model=output.model,
        failure=failed.named.failure if failed else None,
        message=failures.shorten(as_printed(excerpt(words.encode("utf-8", "replace"), secrets))),
        retry_after=failed.named.retry_after if failed else None,
    )


def of_shell_command(ended: Exit, secrets: Collection[str], *, timeout: float) -> Outcome:
    """A gate or hook passes or fails by its exit code alone."""
    printed = scrub_bytes(ended.stdout, secrets)
    failure: Failure | None = None
    words = ""
    if cut := _cut_short(ended, timeout):
        failure, words = cut
    elif ended.code:
        failure, words = "error", _exited(ended)
    return Outcome(
        exit_code=ended.code,
        elapsed_ms=ended.elapsed_ms,
        raw=printed,
        text=as_printed(printed),
        failure=failure,
        message=words,
    )


def not_started(error: Exception, secrets: Collection[str], program: str | None = None) -> Outcome:
    """Why there was no process."""
    if isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE):
        message = "Could not start: too many open files. Use a smaller --wave, or raise the limit with ulimit -n."
        return Outcome(elapsed_ms=0, failure="error", message=message)
    # A script whose interpreter is absent is as missing as the script would be; an absent folder is not.
    missing = isinstance(error, FileNotFoundError) and program is not None and error.filename == program
    why = str(error)
    if missing and os.path.isfile(program or ""):
        why = f"the interpreter on the #! line of {program} is absent, or that line ends in CRLF and not in LF."
    elif isinstance(error, OSError) and error.errno == errno.ENOEXEC:
        why = f"{program} is no program. If it is a script, begin it with a line such as #!/bin/sh"
    message = failures.shorten(scrub(f"Could not start: {why}", secrets))
    return Outcome(elapsed_ms=0, failure="missing" if missing else "error", message=message)


def _cut_short(ended: Exit, timeout: float) -> tuple[Failure, str] | None:
    match ended.cut:
        case "timeout":
            return "timeout", f"Timed out after {timeout:g} s."
        case "interrupted":
            return "interrupted", "Interrupted."
        case "overflow":
            return "error", f"Printed more than {MAX_STDOUT >> 20} MiB."
        case None | "done":
            return None


def _too_long(reply: bytes, request: Request) -> StatedFailure | None:
    return StatedFailure(Named("cut-off"), why) if (why := too_long(reply, request.longest_reply)) else None


def _failure(ended: Exit, output: ProgramOutput, timeout: float, *, enveloped: bool) -> StatedFailure | None:
    """What the program stated comes first, then how its process ended."""
    if output.error and (output.ended or ended.cut != "interrupted"):
        return output.error
    stderr = without(as_printed(ended.stderr)).strip()
    if not output.ended:
        if cut := _cut_short(ended, timeout):
            return StatedFailure(Named(cut[0]), cut[1])
        if ended.code == NOT_FOUND:
            return StatedFailure(Named("missing"), stderr or _exited(ended))
        if ended.code:
            return _complaint(ended, output, stderr, enveloped=enveloped)
    return None if output.text.strip() else StatedFailure(Named("empty"), f"The reply was empty. {stderr}".strip())


def _complaint(ended: Exit, output: ProgramOutput, stderr: str, *, enveloped: bool) -> StatedFailure:
    # Some programs complain on stdout. But a reply may be about anything, so only one plain line is taken for that.
    printed = output.text.strip()
    words = stderr or ("" if "\n" in printed or "{" in printed else printed)
    # Before any work, the stderr of a program that we know is its own.
    is_programs = enveloped and not (output.tokens or printed)
    named = failures.of_error(words) if is_programs else failures.of_stderr(words)
    if named.failure != "error" or (stderr and (ended.code or 0) > 0):
        return StatedFailure(named, stderr or printed)
    # What it printed may be its work, and what a killed program said last is seldom the reason.
    return StatedFailure(
        named, f"{_exited(ended)} It printed: {said}" if (said := stderr or printed) else _exited(ended)
    )


def _odd_end(ended: Exit) -> str:
    if ended.cut in ("done", "timeout"):
        return "It gave a whole result but did not exit, so it was ended."
    return f"It gave a whole result, which counts. {_exited(ended)}" if ended.code and not ended.cut else ""


def _exited(ended: Exit) -> str:
    return f"Ended by signal {-ended.code}." if ended.code and ended.code < 0 else f"Exited with code {ended.code}."
