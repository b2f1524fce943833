"""The agent that starts a program for each request, and tells from how that ended whether it answered."""

import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace

from ledger.agents import failures
from ledger.agents.failures import END, Named, excerpt, too_long
from ledger.agents.programs import REPORT_LINE, Adapter, ProgramOutput, StatedFailure, count, total
from ledger.agents.programs.processes import (
    MAX_STDOUT,
    Exit,
    Processes,
    cut_short,
    direct,
    dotenv_secrets,
    environment,
    how_it_exited,
    is_key_like,
    not_started,
)
from ledger.agents.protocol import TOOLS, AgentChoice, Outcome, Request, hidden_in
from ledger.contracts.transcripts import tool_calls
from ledger.core.state import NOT_WHOLE
from ledger.errors import SwarmError
from ledger.text.credentials import longest_first, scrub, scrub_arguments, secrets_in
from ledger.text.encoding import as_printed
from ledger.text.escaping import suggest

_ABOUT_SCHEMA = re.compile(
    r"schema|response_format|text\.format|output_config|structured.?output|support tool", re.IGNORECASE
)
_REMEMBERED = 8
"""How many results each of an agent's caches holds. The units of a run share one command line and one PATH."""
LINGER = 3.0
"""Seconds that a program gets to exit by itself, once it has stated its result."""
NOT_FOUND = 127
"""The exit code by which a shell, here or behind ssh, says that it has no such program."""
MAX_TRANSCRIPT = 4 << 20
"""Of a longer one, the start and the end are kept."""
MAX_FAILED_REPLY = 1 << 20
"""What a failed agent printed may hold a whole answer, and no answer is longer."""
_BILL = re.compile(rb'^\{"type": ?"(?:message_end|compaction_end|result|turn\.completed)".*', re.MULTILINE)
"""The lines of a transcript that state what was used."""


class ProgramAgent:
    """Starts a program from any number of threads. No process outlives it, even if this process is killed.

    Its programs inherit the environment as it was when the agent was made.
    """

    def __init__(self, choice: AgentChoice, adapter: Adapter) -> None:
        self.choice = choice
        self.reports_cost = adapter.REPORTS_COST
        self._adapter = adapter
        self._first_words = adapter.first_words(choice)
        self._program = self._first_words[0]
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
        if request.images and not self._adapter.SEES_IMAGES:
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
        if self.choice.name != "command":
            return self._schemas.ask(self._ask, request)
        from ledger.agents.programs.command import named_files  # No agent loads another's module.

        before, outcome = named_files(self._first_words), self._schemas.ask(self._ask, request)
        return replace(outcome, files=tuple(sorted(before & named_files(self._first_words))))

    def stop(self) -> None:
        self._processes.stop()

    def _ask(self, request: Request) -> Outcome:
        # A program that we know tells the model its folder, for which it has no use without tools.
        if request.cwd is not None and (request.tools or self.choice.name == "command"):
            return self._ask_in(request.cwd, request)
        try:
            empty = tempfile.TemporaryDirectory(prefix="swarm-unit-", dir=request.scratch, ignore_cleanup_errors=True)
        except OSError as error:
            return not_started(error, self._inherited_secrets)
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
                stdin, watch = _encode(launch.stdin), request.on_call and _watcher(request.on_call, secrets)
                ended = self._processes.run(argv, cwd, env, stdin, request.timeout, patience, most, watch)
        except (OSError, ValueError) as error:
            outcome = not_started(error, secrets, program)
        else:
            outcome = of_agent(ended, self._adapter, request, secrets, enveloped=enveloped)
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


def _watcher(on_call: Callable[[str], None], secrets: Collection[str]) -> Callable[[bytes], None]:
    seen: set[str] = set()

    def watch(row: bytes) -> None:
        for call in tool_calls(row, seen):
            on_call(as_printed(excerpt(_encode(call), secrets)))

    return watch


class SchemaOffer:
    """Offers one agent's program the schema of the reply, and does without once it or its model has refused one."""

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


def _too_long(reply: bytes, request: Request) -> StatedFailure | None:
    return StatedFailure(Named("cut-off"), why) if (why := too_long(reply, request.longest_reply)) else None


def _failure(ended: Exit, output: ProgramOutput, timeout: float, *, enveloped: bool) -> StatedFailure | None:
    """What the program stated comes first, then how its process ended."""
    if output.error and (output.ended or ended.cut != "interrupted"):
        return output.error
    stderr = REPORT_LINE.sub("", as_printed(ended.stderr)).strip()
    if not output.ended:
        if cut := cut_short(ended, timeout):
            return StatedFailure(Named(cut[0]), cut[1])
        if ended.code == NOT_FOUND:
            return StatedFailure(Named("missing"), stderr or how_it_exited(ended))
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
        named, f"{how_it_exited(ended)} It printed: {said}" if (said := stderr or printed) else how_it_exited(ended)
    )


def _odd_end(ended: Exit) -> str:
    if ended.cut in ("done", "timeout"):
        return "It gave a whole result but did not exit, so it was ended."
    return f"It gave a whole result, which counts. {how_it_exited(ended)}" if ended.code and not ended.cut else ""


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
