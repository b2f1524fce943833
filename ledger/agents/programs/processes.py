"""Run an agent's program or a user's shell command to its end, and leave no process behind.

Each runs in its own process group. The secrets that it can see are found here, to be kept off the record.
"""

import contextlib
import errno
import io
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import filterfalse
from pathlib import Path
from typing import IO, Literal

from msgspec import Struct

from ledger.agents.failures import shorten
from ledger.agents.programs import system
from ledger.agents.protocol import Outcome
from ledger.errors import SwarmError
from ledger.events import Failure
from ledger.text.credentials import credentials_in, longest_first, scrub, scrub_bytes, secrets_in
from ledger.text.encoding import as_printed, text_of
from ledger.text.escaping import clipped

MAX_STDOUT = 32 << 20
MAX_LOG = 1 << 20
"""Of stderr, and of a gate's output, we keep the end: that is where the reason for a failure is."""
_REPORT = re.compile(rb"SWARM_(?:USAGE|ERROR) .*")
"""A bill or a stated failure is kept wherever in stderr it stands."""
DRAIN = 2.0
"""Seconds to wait for a pipe to close once the group is gone. Only a process that left the group can hold it."""
DRAIN_AFTER_STOP = 0.2
QUIET = 0.5
"""Seconds of silence after which we look at what a program has printed."""
WINDOW = 2 << 20
"""How much of its end we look at."""
FITS_A_PIPE = 4096
"""So many bytes can be written to a new pipe without waiting for a reader, so they need no thread."""
_MOST_DOTENV = 1 << 20
_VARIABLE = re.compile(r"(?<=:)\$\{?\w+\}?(?=@)")
"""In the place of an address's password."""
_NO_SECRET = re.compile(
    r"\D*/\D*|\d{1,3}|true|false|none|postgres|root|secret|password|.*(?:test|dummy|fake|example|not-a|insecure).*",
    re.I,
)
"""A path, a switch, or what people give their tests in place of a secret."""
_SAMPLES = (".example", ".sample", ".template", ".dist")
_NPM_TARGET = re.compile(r'"%(?:dp0%|~dp0)\\([^"%]+)" +%\*')
_SPECIAL = re.compile(r'["%!^&|<>\r\n]')

Cut = Literal["timeout", "interrupted", "overflow", "done"]
Patience = Callable[[bytes], float | None]
"""Given what a silent program has printed: the seconds of silence after which it is `done`, if it has said all."""


class Exit(Struct, frozen=True, kw_only=True):
    """What a process left."""

    code: int | None
    elapsed_ms: int = 0
    stdout: bytes = b""
    stderr: bytes = b""
    cut: Cut | None = None
    """Why we ended it, if we did."""


def environment(
    inherited: Mapping[str, str], cwd: Path, added: Mapping[str, str], unset: Collection[str]
) -> dict[str, str]:
    """The whole environment of a process that runs in `cwd`."""
    env = dict(inherited)
    for name in unset:
        env.pop(name, None)
    # Some programs trust PWD over the real folder, and ours would lead them back to the project.
    env["PWD"] = os.path.abspath(cwd)
    env.update(added)
    return env


class Processes:
    """The process groups of one agent or runner, and the watchdog that ends them should this process be killed."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._running: dict[int, list[Cut]] = {}
        self._starting = 0
        self._stopped = False
        self._watchdog: subprocess.Popen[bytes] | None = None

    def run(
        self,
        argv: Sequence[str] | str,
        cwd: Path,
        env: Mapping[str, str],
        stdin: bytes,
        timeout: float,
        patience: Patience | None = None,
        most: int = MAX_STDOUT,
        on_line: Callable[[bytes], None] | None = None,
    ) -> Exit:
        """Run a program directly, or a string by the shell with its stderr merged into its stdout.

        A program is ended once it has printed `most` bytes. Raises OSError or ValueError if it cannot start.
        """
        began = time.monotonic()
        cuts: list[Cut] = []
        process = self._start(argv, cwd, env, cuts)
        if process is None:
            return Exit(code=None, cut="interrupted")

        def cut(reason: Cut) -> None:
            if process.returncode is None:
                cuts.append(reason)
                system.end_groups([process.pid])

        stdout, stderr, reports = bytearray(), bytearray(), bytearray()
        exited = threading.Event()
        try:
            # A thread rather than `wait(timeout)`, which polls and would notice the end up to 50 ms late.
            _thread(_watch, exited, began + timeout, stdout, patience, cut)
            if isinstance(argv, str):
                readers = [_thread(_keep_end, process.stdout, stdout)]
            else:
                readers = [
                    _thread(_keep_start, process.stdout, stdout, most, cut, on_line),
                    _thread(_keep_end, process.stderr, stderr, reports),
                ]
            # The brief goes only now that the watchdog knows the group, so an agent that it missed has no work.
            if process.stdin and len(stdin) <= FITS_A_PIPE:
                _feed(process.stdin, stdin)
            else:
                _thread(_feed, process.stdin, stdin)
            process.wait()
        except BaseException:
            cut("interrupted")
            raise
        finally:
            exited.set()
            system.end_leftovers(process.pid)
            process.wait()
            self._forget(process.pid)

        ended = time.monotonic()
        drain = DRAIN_AFTER_STOP if "interrupted" in cuts else DRAIN
        for reader in readers:
            reader.join(max(0, ended + drain - time.monotonic()))
        return Exit(
            code=process.returncode,
            elapsed_ms=round((ended - began) * 1000),
            stdout=bytes(stdout),
            stderr=bytes(reports + stderr),
            cut=cuts[0] if cuts else "overflow" if len(stdout) > most else None,
        )

    def stop(self) -> None:
        """End every group, and start no more."""
        with self._changed:
            self._stopped = True
            self._changed.wait_for(lambda: not self._starting)
            for cuts in self._running.values():
                cuts.append("interrupted")
            groups = list(self._running)
        system.end_groups(groups)
        with self._changed:
            for group in groups:
                self._tell(f"-{group}")
            watchdog, self._watchdog = self._watchdog, None
        if watchdog:
            watchdog.communicate()

    def _start(
        self, argv: Sequence[str] | str, cwd: Path, env: Mapping[str, str], cuts: list[Cut]
    ) -> subprocess.Popen[bytes] | None:
        with self._changed:
            if self._stopped:
                return None
            if self._watchdog is None:
                self._watchdog = _start_watchdog()
            self._starting += 1
        try:
            shell = isinstance(argv, str)
            process = subprocess.Popen(
                argv,
                shell=shell,
                cwd=cwd,
                env=env,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if shell else subprocess.PIPE,
                **system.OWN_GROUP,
            )
            with self._changed:
                self._running[process.pid] = cuts
                self._tell(f"+{process.pid}")
            return process
        finally:
            with self._changed:
                self._starting -= 1
                self._changed.notify_all()

    def _forget(self, group: int) -> None:
        with self._changed:
            self._running.pop(group, None)
            self._tell(f"-{group}")

    def _tell(self, line: str) -> None:
        if self._watchdog and self._watchdog.stdin:
            # Losing the watchdog loses a safety net, and is no reason to fail the work.
            with contextlib.suppress(OSError):
                self._watchdog.stdin.write(f"{line}\n".encode("ascii"))


class ProcessRunner:
    """Runs shell commands from any number of threads. None outlives it, even if this process is killed."""

    def __init__(self) -> None:
        self._processes = Processes()

    def execute(
        self,
        command: str,
        cwd: Path,
        *,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        unset: Collection[str] = (),
        timeout: float,
    ) -> Outcome:
        """Run a command by the platform's shell. `text` is the end of its stdout and stderr."""
        env = environment(os.environ, cwd, env or {}, unset)
        secrets = longest_first({*secrets_in(env, [command]), *dotenv_secrets(cwd)})
        try:
            ended = self._processes.run(command, cwd, env, stdin, timeout)
        except (OSError, ValueError) as error:
            return not_started(error, secrets)
        return _of_shell_command(ended, secrets, timeout=timeout)

    def stop(self) -> None:
        """End every process group. Calls under way, and any later ones, come back "interrupted"."""
        self._processes.stop()


def _of_shell_command(ended: Exit, secrets: Collection[str], *, timeout: float) -> Outcome:
    """A gate or hook passes or fails by its exit code alone."""
    printed = scrub_bytes(ended.stdout, secrets)
    failure: Failure | None = None
    words = ""
    if cut := cut_short(ended, timeout):
        failure, words = cut
    elif ended.code:
        failure, words = "error", how_it_exited(ended)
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
    message = shorten(scrub(f"Could not start: {why}", secrets))
    return Outcome(elapsed_ms=0, failure="missing" if missing else "error", message=message)


def cut_short(ended: Exit, timeout: float) -> tuple[Failure, str] | None:
    match ended.cut:
        case "timeout":
            return "timeout", f"Timed out after {timeout:g} s."
        case "interrupted":
            return "interrupted", "Interrupted."
        case "overflow":
            return "error", f"Printed more than {MAX_STDOUT >> 20} MiB."
        case None | "done":
            return None


def how_it_exited(ended: Exit) -> str:
    return f"Ended by signal {-ended.code}." if ended.code and ended.code < 0 else f"Exited with code {ended.code}."


def require_no_credential(commands: Iterable[str | None], what: str) -> None:
    """A gate or a set-up is recorded as it is typed, to be run again, and no redaction reaches it."""
    inherited = [value for value in secrets_in(os.environ) if is_key_like(value)]
    for command in filter(None, commands):
        bare, typed = (
            _VARIABLE.sub("", command),
            (*credentials_in([command]), *filter(is_key_like, secrets_in({}, [command]))),
        )
        if (shown := scrub(bare, longest_first([*filterfalse(_NO_SECRET.fullmatch, typed), *inherited]))) != bare:
            raise SwarmError(
                f"{what} holds a credential, which would stay on record for good: {shown}. "
                'Put it in an environment variable, and write "$NAME" in its place.'
            )


def is_key_like(value: str) -> bool:
    """Whether a secret variable's value is too unlike a word or a path to be in a text by chance."""
    return bool(re.fullmatch(r"(?![/~.])(?=.*\d)(?=.*[A-Za-z])\S{16,}", value))


def dotenv_secrets(folder: Path) -> Iterator[str]:
    """Tests and agents read these files and print their settings, and what they print goes on record."""
    for path in (folder / ".env", *folder.glob(".env.*")):
        with contextlib.suppress(OSError):
            if path.is_file() and path.suffix not in _SAMPLES and path.stat().st_size <= _MOST_DOTENV:
                from dotenv.parser import parse_stream  # Most folders have no such file.

                for setting in parse_stream(io.StringIO(text_of(path.read_bytes()))):
                    yield from secrets_in({setting.key or "": setting.value or ""})


def direct(argv: Sequence[str], path: str | None) -> Sequence[str]:
    """The command line with npm's shim replaced by what it starts.

    Windows runs a .cmd or .bat file through cmd.exe, which reads its arguments as commands. Raises ValueError if it
    would misread one.
    """
    if not argv[0].lower().endswith((".cmd", ".bat")):
        return argv
    if start := _started_by(Path(argv[0]), path):
        return (*start, *argv[1:])
    if word := next(filter(_SPECIAL.search, argv[1:]), None):
        raise ValueError(
            f"{Path(argv[0]).name} runs through cmd.exe, which would misread the argument {clipped(word, 40)}. "
            "Use the program that it starts."
        )
    return argv


def _started_by(shim: Path, path: str | None) -> tuple[str, ...]:
    script = text_of(shim.read_bytes())
    found = _NPM_TARGET.search(script)
    if not found or not (target := shim.parent.joinpath(*found[1].split("\\"))).is_file():
        return ()
    if target.suffix.lower() == ".exe":
        return (str(target),)
    node = shutil.which("node.exe", path=shim.parent) or shutil.which("node.exe", path=path)
    return (node, str(target)) if node and "node.exe" in script else ()


def _start_watchdog() -> subprocess.Popen[bytes]:
    # Its own group, so that the Ctrl-C or kill that ends us spares it.
    return subprocess.Popen(
        [sys.executable, "-I", "-S", system.__file__],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        **system.OWN_GROUP,
    )


def _thread(target: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=arguments, daemon=True)
    thread.start()
    return thread


def _feed(pipe: IO[bytes], data: bytes) -> None:
    rest = memoryview(data)
    # An agent is free to exit without reading its input.
    with contextlib.suppress(OSError), pipe:
        while rest:
            rest = rest[pipe.write(rest) :]


def _watch(
    exited: threading.Event, deadline: float, stdout: bytearray, patience: Patience | None, cut: Callable[[Cut], None]
) -> None:
    """End the process at its deadline, or sooner if it has said all that it will."""
    seen, judged, silent_since, allowed = 0, 0, 0.0, None
    while not exited.wait(min(deadline - time.monotonic(), QUIET if patience else threading.TIMEOUT_MAX)):
        now = time.monotonic()
        if now >= deadline:
            return cut("timeout")
        if len(stdout) != seen:
            seen, silent_since, allowed = len(stdout), now, None
        elif patience and judged != seen:
            judged, allowed = seen, patience(bytes(stdout[-WINDOW:]))
        if allowed is not None and now - silent_since >= allowed:
            return cut("done")
    return None


def _keep_start(
    pipe: IO[bytes], kept: bytearray, most: int, cut: Callable[[Cut], None], on_line: Callable[[bytes], None] | None
) -> None:
    told = 0
    with pipe:
        while len(kept) <= most and (chunk := pipe.read(1 << 16)):
            kept += chunk
            if on_line and b"\n" in chunk:
                start, told = told, kept.rindex(b"\n")
                for row in re.findall(rb"(?m)^\{.*", kept[start:told]):
                    on_line(row)
        if len(kept) > most:
            cut("overflow")


def _keep_end(pipe: IO[bytes], kept: bytearray, reports: bytearray | None = None) -> None:
    """`reports` gets the lines of that kind which begin in what is dropped."""
    with pipe:
        while chunk := pipe.read(1 << 16):
            kept += chunk
            dropped = max(0, len(kept) - MAX_LOG)
            if dropped and reports is not None:
                for line in _REPORT.finditer(bytes(kept[: dropped + (1 << 16)])):
                    if line.start() < dropped:
                        reports += line[0] + b"\n"
                        dropped = max(dropped, line.end())
                del reports[:-MAX_LOG]
            del kept[:dropped]
