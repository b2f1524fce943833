"""The agent that starts a program for each request."""

import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import cast

from msgspec.structs import replace

from ledger.agents.programs import outcomes
from ledger.agents.programs.adapter import Adapter, count, total
from ledger.agents.programs.processes import MAX_STDOUT, Processes, environment
from ledger.agents.programs.runner import dotenv_secrets, is_key_like
from ledger.agents.protocol import TOOLS, Agent, AgentChoice, Outcome, Request, hidden_in
from ledger.errors import SwarmError
from ledger.text.credentials import longest_first, scrub_arguments, secrets_in
from ledger.text.encoding import text_of
from ledger.text.escaping import clipped, suggest

# Offer a program the schema of the reply, and do without where it or its model refuses one.


_ABOUT_SCHEMA = re.compile(
    r"schema|response_format|text\.format|output_config|structured.?output|support tool", re.IGNORECASE
)


class SchemaOffer:
    """One agent's. After a refusal, it offers no more."""

    def __init__(self) -> None:
        self._refused = False

    def ask(self, ask: Callable[[Request], Outcome], request: Request) -> Outcome:
        if request.schema is None:
            return ask(request)
        plain = replace(request, schema=None)
        if self._refused:
            return ask(plain)
        first = ask(request)
        if not (first.used_schema and first.failure == "error" and _ABOUT_SCHEMA.search(first.message)):
            return first
        second = ask(plain)
        second = replace(second, elapsed_ms=first.elapsed_ms + second.elapsed_ms)
        if first.tokens or first.cost_usd:
            # The model took the schema and failed to meet it, which says nothing of the other units.
            tokens, cost = count([first.tokens, second.tokens]), total([first.cost_usd, second.cost_usd])
            return replace(second, tokens=tokens, cost_usd=cost)
        if second.failure is None and not self._refused:
            self._refused = True
            warning = f"The schema was refused, so units are asked without it: {first.message}"
            return replace(second, message=f"{second.message} {warning}".strip())
        return second


# Windows runs a .cmd or .bat file through cmd.exe, which reads its arguments as commands.


_NPM_TARGET = re.compile(r'"%(?:dp0%|~dp0)\\([^"%]+)" +%\*')
_SPECIAL = re.compile(r'["%!^&|<>\r\n]')


def direct(argv: Sequence[str], path: str | None) -> Sequence[str]:
    """The command line with npm's shim replaced by what it starts. Raises ValueError if cmd.exe would misread it."""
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


# The agent that starts a program for each request.


_BLIND = ("command", "pi")
"""pi takes an image, but drops it without a word unless its own list says that the model can see."""
_REMEMBERED = 8
"""How many results each of an agent's caches holds. The units of a run share one command line and one PATH."""
LINGER = 3.0
"""Seconds that a program gets to exit by itself, once it has stated its result."""


def create(choice: AgentChoice) -> Agent:
    """The agent for the adapter of that name, a module of this package."""
    return ProgramAgent(choice, cast(Adapter, import_module(f"ledger.agents.programs.{choice.name}")))


class ProgramAgent:
    """Starts a program from any number of threads. No process outlives it, even if this process is killed.

    Its programs inherit the environment as it was when the agent was made.
    """

    def __init__(self, choice: AgentChoice, adapter: Adapter) -> None:
        self.choice = choice
        self.reports_cost = adapter.REPORTS_COST
        self._adapter = adapter
        self._program = adapter.program(choice)
        self._first_words = adapter.first_words(choice)
        self._inherited = dict(os.environ)
        self._inherited_secrets = secrets_in(self._inherited)
        self._processes = Processes()
        self._schemas = SchemaOffer()
        self._locate = lru_cache(_REMEMBERED)(self._search_path)
        self._scrub_arguments = lru_cache(_REMEMBERED)(scrub_arguments)

    def check(self, request: Request) -> None:
        """Refuse an allowlist that it cannot be held to. Unless the list is exact, the nearest sandbox will do."""
        for tool in request.tools:
            if tool not in TOOLS:
                raise SwarmError(f'Unknown tool "{tool}". {suggest(tool, TOOLS)}')
        if request.images and self.choice.name in _BLIND:
            raise SwarmError(
                f'The agent {self.choice.name} cannot see, and the context "{request.images[0].name}" is an image. '
                "Use another agent, or put the context in words."
            )
        if refusal := self._adapter.refusal(self.choice, request.tools, request.exact):
            raise SwarmError(refusal)

    def require(self) -> None:
        self._locate(self._inherited.get("PATH"))

    def arguments(self, request: Request) -> tuple[str, ...]:
        """The command line. A system prompt shows as a file. The schema is left out: the program may refuse it."""
        launch = self._adapter.launch(self.choice, self._first_words, replace(request, schema=None), Path("<scratch>"))
        return self._scrub_arguments(launch.argv, self._secrets(request.env))

    def ask(self, request: Request) -> Outcome:
        """Run one fresh process to its end, and a second if the schema is refused."""
        self.check(request)
        return self._schemas.ask(self._ask, request)

    def stop(self) -> None:
        self._processes.stop()

    def _ask(self, request: Request) -> Outcome:
        # A program that we know tells the model its folder, for which it has no use without tools.
        if request.cwd is not None and (request.tools or self.choice.name == "command"):
            return self._ask_in(request.cwd, request)
        try:
            empty = tempfile.TemporaryDirectory(prefix="swarm-unit-", dir=request.scratch, ignore_cleanup_errors=True)
        except OSError as error:
            return outcomes.not_started(error, self._inherited_secrets)
        with empty as folder:
            return self._ask_in(Path(folder), request)

    def _ask_in(self, cwd: Path, request: Request) -> Outcome:
        scratch = Path(request.scratch or tempfile.gettempdir(), f"swarm-{uuid.uuid4().hex}").absolute()
        launch = self._adapter.launch(self.choice, self._first_words, request, scratch)
        added = request.env | launch.env
        env = environment(launch.defaults | self._inherited, cwd, added, request.unset)
        secrets = self._secrets(added, launch.argv)
        if request.cwd is not None:
            secrets = tuple(longest_first({*secrets, *dotenv_secrets(cwd)}))
        try:
            program = self._locate(env.get("PATH"))
        except SwarmError as error:
            return Outcome(elapsed_ms=0, failure="missing", message=str(error))
        enveloped = self.choice.name != "command"
        patience = self._patience if enveloped else None
        # A command prints the reply itself, in at most four bytes for each one of UTF-8.
        most = 4 * request.longest_reply if request.longest_reply and not enveloped else MAX_STDOUT
        try:
            argv = direct((program, *launch.argv[1:]), env.get("PATH"))
            with _written(scratch, launch.files):
                ended = self._processes.run(argv, cwd, env, _encode(launch.stdin), request.timeout, patience, most)
        except (OSError, ValueError) as error:
            outcome = outcomes.not_started(error, secrets, program)
        else:
            outcome = outcomes.of_agent(ended, self._adapter, request, secrets, enveloped=enveloped)
        # A key of the user's that it came upon is no part of its answer.
        outcome = hidden_in(outcome, [key for key in secrets if key in outcome.text and is_key_like(key)])
        return replace(outcome, used_schema=launch.has_schema)

    def _patience(self, stdout: bytes) -> float | None:
        output = self._adapter.read(stdout)
        return LINGER if output.ended else 0 if output.futile else None

    def _secrets(self, added: Mapping[str, str], argv: Sequence[str] = ()) -> tuple[str, ...]:
        return tuple(longest_first(self._inherited_secrets + secrets_in(added, argv)))

    def _search_path(self, path: str | None) -> str:
        """The program's absolute path, since an agent starts in another folder than the one where the user typed."""
        if found := shutil.which(os.path.expanduser(self._program), path=path):
            return os.path.abspath(found)
        (shown,) = scrub_arguments([self._program], self._inherited_secrets)
        if os.path.dirname(self._program) and os.path.isfile(os.path.expanduser(self._program)):
            raise SwarmError(f'The file "{shown}" is not executable. Run chmod +x on it, or name its interpreter.')
        raise SwarmError(f'The program "{shown}" was not found. {self._adapter.INSTALL}')


@contextmanager
def _written(scratch: Path, files: Mapping[Path, str | bytes | Path]) -> Iterator[None]:
    if not files:
        yield
        return
    scratch.mkdir(mode=0o700)
    try:
        for path, content in files.items():
            path.parent.mkdir(exist_ok=True)
            if isinstance(content, Path):
                path.symlink_to(content, content.is_dir())
            else:
                path.write_bytes(content if isinstance(content, bytes) else _encode(content))
        yield
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "replace")
