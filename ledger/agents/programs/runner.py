"""Run the user's own gates and hooks."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

from ledger.agents.programs import outcomes
from ledger.agents.programs.processes import Processes, environment
from ledger.agents.protocol import Outcome
from ledger.agents.redaction import secrets_in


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
        secrets = secrets_in(env, [command])
        try:
            ended = self._processes.run(command, cwd, env, stdin, timeout)
        except (OSError, ValueError) as error:
            return outcomes.not_started(error, secrets)
        return outcomes.of_shell_command(ended, secrets, timeout=timeout)

    def stop(self) -> None:
        """End every process group. Calls under way, and any later ones, come back "interrupted"."""
        self._processes.stop()
