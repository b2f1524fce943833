"""Run the user's own gates and hooks."""

import io
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ledger.agents.programs import outcomes
from ledger.agents.programs.processes import Processes, environment
from ledger.agents.protocol import Outcome
from ledger.agents.redaction import longest_first, secrets_in
from ledger.text.encoding import text_of

_MOST_DOTENV = 1 << 20
_SAMPLES = (".example", ".sample", ".template", ".dist")


def _dotenv_secrets(folder: Path) -> Iterator[str]:
    """Tests load these files and print their settings, and a gate's output goes on record and into prompts."""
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
        secrets = longest_first({*secrets_in(env, [command]), *_dotenv_secrets(cwd)})
        try:
            ended = self._processes.run(command, cwd, env, stdin, timeout)
        except (OSError, ValueError) as error:
            return outcomes.not_started(error, secrets)
        return outcomes.of_shell_command(ended, secrets, timeout=timeout)

    def stop(self) -> None:
        """End every process group. Calls under way, and any later ones, come back "interrupted"."""
        self._processes.stop()
