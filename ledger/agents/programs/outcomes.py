"""Say how a process ended, with no secret in the words."""

import errno
from collections.abc import Collection

from ledger.agents.programs import failures
from ledger.agents.programs.adapter import ProgramOutput
from ledger.agents.programs.processes import MAX_STDOUT, Exit
from ledger.agents.protocol import Outcome
from ledger.agents.redaction import scrub, scrub_bytes
from ledger.events import Failure
from ledger.text.encoding import as_printed

NOT_FOUND = 127
"""The exit code by which a shell, here or behind ssh, says that it has no such program."""


def of_agent(
    ended: Exit, output: ProgramOutput, secrets: Collection[str], *, timeout: float, enveloped: bool
) -> Outcome:
    """An agent's reply and bill, or its failure in its own words."""
    failure, words = _cut_short(ended, timeout) or _judge(ended, output)
    # A reply is never altered. An envelope is not the reply, and holds whatever the agent's tools printed.
    return Outcome(
        exit_code=ended.code,
        elapsed_ms=ended.elapsed_ms,
        raw=scrub_bytes(ended.stdout, secrets) if failure or enveloped else ended.stdout,
        text=scrub(output.text, secrets) if failure else output.text,
        tokens=output.tokens,
        cost_usd=output.cost_usd,
        model=output.model,
        failure=failure,
        message=failures.shorten(scrub(words, secrets)) if failure else "",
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
    message = failures.shorten(scrub(f"Could not start: {error}", secrets))
    return Outcome(elapsed_ms=0, failure="missing" if missing else "error", message=message)


def _cut_short(ended: Exit, timeout: float) -> tuple[Failure, str] | None:
    match ended.cut:
        case "timeout":
            return "timeout", f"Timed out after {timeout:g} s."
        case "interrupted":
            return "interrupted", "Interrupted."
        case "overflow":
            return "error", f"Printed more than {MAX_STDOUT >> 20} MiB."
        case None:
            return None


def _judge(ended: Exit, output: ProgramOutput) -> tuple[Failure | None, str]:
    stderr = as_printed(ended.stderr).strip()
    if output.error:
        return failures.classify(output.error), output.error
    if ended.code == NOT_FOUND:
        return "missing", stderr or _exited(ended)
    if ended.code:
        # Some programs print their complaint on stdout.
        words = stderr or output.text.strip()
        return failures.classify(words), words or _exited(ended)
    if not output.text.strip():
        return "empty", f"The reply was empty. {stderr}".strip()
    return None, ""


def _exited(ended: Exit) -> str:
    return f"Ended by signal {-ended.code}." if ended.code and ended.code < 0 else f"Exited with code {ended.code}."
