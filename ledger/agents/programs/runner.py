"""Run the user's own gates and hooks."""

import io
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path

from ledger.agents.programs import outcomes
from ledger.agents.programs.processes import Processes, environment
from ledger.agents.protocol import Outcome
from ledger.errors import SwarmError
from ledger.text.credentials import credentials_in, longest_first, scrub, secrets_in
from ledger.text.encoding import text_of

_MOST_DOTENV = 1 << 20
_VARIABLE = re.compile(r"(?<=:)\$\{?\w+\}?(?=@)")
"""In the place of an address's password."""
_NO_SECRET = re.compile(
    r"\D*/\D*|\d{1,3}|true|false|none|postgres|root|secret|password|.*(?:test|dummy|fake|example|not-a|insecure).*",
    re.I,
)
"""A path, a switch, or what people give their tests in place of a secret."""
_SAMPLES = (".example", ".sample", ".template", ".dist")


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
        with suppress(OSError):
            if path.is_file() and path.suffix not in _SAMPLES and path.stat().st_size <= _MOST_DOTENV:
                from dotenv.parser import parse_stream  # Most folders have no such file.

                for setting in parse_stream(io.StringIO(text_of(path.read_bytes()))):
                    yield from secrets_in({setting.key or "": setting.value or ""})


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
            return outcomes.not_started(error, secrets)
        return outcomes.of_shell_command(ended, secrets, timeout=timeout)

    def stop(self) -> None:
        """End every process group. Calls under way, and any later ones, come back "interrupted"."""
        self._processes.stop()
