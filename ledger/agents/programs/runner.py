"""Put requests to agents, many at once, and say how each ended."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from ledger.agents import registry
from ledger.agents.programs import failures
from ledger.agents.programs.processes import MAX_STDOUT, Exit, Processes
from ledger.agents.protocol import Agent, Outcome, Reading, Request
from ledger.agents.redaction import scrub, scrub_bytes, secrets_in
from ledger.errors import SwarmError
from ledger.events import Failure
from ledger.text.encoding import as_printed

NOT_FOUND = 127
"""The exit code by which a shell, here or behind ssh, says that it has no such program."""


class Crew:
    """Starts agents from any number of threads. None outlives it, even if this process is killed."""

    def __init__(self) -> None:
        self._processes = Processes()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def ask(self, agent: Agent, request: Request) -> Outcome:
        """Run one fresh process to its end. An agent's failure is an outcome; only what `check` refuses raises."""
        registry.check(agent, request.tools, request.exact)
        adapter = registry.ADAPTERS[agent.name]
        scratch = Path(tempfile.gettempdir(), f"swarm-{uuid.uuid4().hex}")
        launch = adapter.launch(agent, request, scratch)
        env = _environment(request.cwd, launch.env | request.env)
        secrets = secrets_in(env, launch.argv)
        try:
            argv = (registry.locate(agent, env.get("PATH")), *launch.argv[1:])
        except SwarmError as error:
            return Outcome(exit_code=None, elapsed_ms=0, failure="missing", message=str(error))
        try:
            with _written(scratch, launch.files):
                ended = self._processes.run(argv, request.cwd, env, _encode(launch.stdin), request.timeout)
        except (OSError, ValueError) as error:
            return _not_started(error, secrets, program=argv[0])

        stderr = as_printed(ended.stderr)
        reading = adapter.read(ended.stdout)
        failure, words = _cut(ended, request.timeout) or _judge(ended, reading, stderr)
        # A reply is never altered. An envelope is not the reply, and holds whatever the agent's tools printed.
        is_reply = not failure and agent.name == "command"
        return Outcome(
            exit_code=ended.code,
            elapsed_ms=ended.elapsed_ms,
            stdout=ended.stdout if is_reply else scrub_bytes(ended.stdout, secrets),
            text=scrub(reading.text, secrets) if failure else reading.text,
            tokens=reading.tokens,
            cost_usd=reading.cost_usd,
            model=reading.model,
            failure=failure,
            message=failures.shorten(scrub(words, secrets)),
        )

    def execute(
        self, command: str, cwd: Path, *, stdin: bytes = b"", env: Mapping[str, str] | None = None, timeout: float
    ) -> Outcome:
        """Run the user's own gate or hook by the platform's shell. `text` is the end of its stdout and stderr."""
        env = _environment(cwd, env or {})
        secrets = secrets_in(env, [command])
        try:
            ended = self._processes.run(command, cwd, env, stdin, timeout)
        except (OSError, ValueError) as error:
            return _not_started(error, secrets)
        output = scrub_bytes(ended.stdout, secrets)
        failure, words = _cut(ended, timeout) or (("error", _exited(ended)) if ended.code else (None, ""))
        return Outcome(
            exit_code=ended.code,
            elapsed_ms=ended.elapsed_ms,
            stdout=output,
            text=as_printed(output),
            failure=failure,
            message=words,
        )

    def stop(self) -> None:
        """End every process group. Calls under way, and any later ones, come back "interrupted"."""
        self._processes.stop()


def _cut(ended: Exit, timeout: float) -> tuple[Failure, str] | None:
    match ended.cut:
        case "timeout":
            return "timeout", f"Timed out after {timeout:g} s."
        case "interrupted":
            return "interrupted", "Interrupted."
        case "overflow":
            return "error", f"Printed more than {MAX_STDOUT >> 20} MiB."
        case None:
            return None


def _judge(ended: Exit, reading: Reading, stderr: str) -> tuple[Failure | None, str]:
    if reading.error:
        return failures.classify(reading.error), reading.error
    if ended.code == NOT_FOUND:
        return "missing", stderr.strip() or _exited(ended)
    if ended.code:
        # Some programs print their complaint on stdout.
        words = stderr.strip() or reading.text.strip()
        return failures.classify(words), words or _exited(ended)
    if not reading.text.strip():
        return "empty", f"The reply was empty. {stderr.strip()}".strip()
    return None, ""


def _exited(ended: Exit) -> str:
    return f"Ended by signal {-ended.code}." if ended.code and ended.code < 0 else f"Exited with code {ended.code}."


def _not_started(error: Exception, secrets: list[str], program: str | None = None) -> Outcome:
    # A script whose interpreter is absent is as missing as the script would be; an absent folder is not.
    missing = isinstance(error, FileNotFoundError) and program is not None and error.filename == program
    message = failures.shorten(scrub(f"Could not start: {error}", secrets))
    return Outcome(exit_code=None, elapsed_ms=0, failure="missing" if missing else "error", message=message)


def _environment(cwd: Path, added: Mapping[str, str]) -> dict[str, str]:
    # Some programs trust PWD over the real folder, and ours would lead them back to the project.
    return {**os.environ, "PWD": os.path.abspath(cwd), **added}


@contextmanager
def _written(scratch: Path, files: Mapping[Path, str]) -> Iterator[None]:
    if not files:
        yield
        return
    scratch.mkdir(mode=0o700)
    try:
        for path, text in files.items():
            path.write_bytes(_encode(text))
        yield
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "replace")
