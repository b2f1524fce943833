"""The `swarm` command: its verbs, loaded one at a time, and its exit codes."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

import click

from ledger import __version__
from ledger.errors import InputError, NeedsApproval, RetryNeedsApproval, SwarmError
from ledger.text.escaping import nearest

from .command import shared_options
from .output import say, say_json, tell

JOBS = {
    "Get started": ("demo", "new", "schema", "install"),
    "Have agents do the work": ("run", "chain", "chains", "review", "retry"),
    "Keep the books while your assistant starts the agents": ("init", "briefs", "check", "save", "tally", "plan"),
    "Decide, as a person": ("approve", "void", "override", "redact"),
    "Read the results": ("runs", "inspect", "show", "compare", "calibrate", "report", "export"),
    "Audit": ("verify", "audit", "sync", "search", "log", "replay", "rebuild", "import"),
}
_MODULES = dict(zip(JOBS, ("starting", "driving", "bookkeeping", "decisions", "results", "auditing"), strict=True))
"""For each job, the module that has its verbs, each under its own name."""
VERBS = [verb for verbs in JOBS.values() for verb in verbs]
EXIT_CODES = [("0", "Done."), ("1", "Work is still open, or an error."), ("2", "A person must approve.")]
_MOST_PROBLEMS = 20


class UnknownVerb(click.UsageError):
    pass


class Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return VERBS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if job := next((job for job, verbs in JOBS.items() if cmd_name in verbs), None):
            module = import_module(f".{_MODULES[job]}", __package__)
            command: click.Command = getattr(module, "import_run" if cmd_name == "import" else cmd_name)
            return command
        if ctx.resilient_parsing or cmd_name.startswith("-"):
            return None
        close = nearest(cmd_name, VERBS)
        raise UnknownVerb(f'There is no verb "{cmd_name}".' + (f' Did you mean "{close}"?' if close else ""), ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """The verbs come first: they are what a reader is looking for."""
        self.format_commands(ctx, formatter)
        click.Command.format_options(self, ctx, formatter)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Exit codes"):
            formatter.write_dl(EXIT_CODES)
        formatter.write_paragraph()
        formatter.write_text("Where a verb takes a RUN, give its id, a unique part of it, or `latest`.")
        formatter.write_text("For a verb's options and examples: swarm VERB --help. To start: swarm demo")

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for job, verbs in JOBS.items():
            commands = {verb: command for verb in verbs if (command := self.get_command(ctx, verb))}
            with formatter.section(job):
                formatter.write_dl([(verb.ljust(8), c.get_short_help_str(200)) for verb, c in commands.items()])


swarm = click.version_option(__version__, message="swarm-ledger %(version)s")(
    Verbs(
        "swarm",
        params=[*shared_options()],
        help="Keep the books for a swarm of AI agents: the budget, the briefs, the answers, and a tally that "
        "anyone can verify.",
        subcommand_metavar="VERB [ARGS]...",
        no_args_is_help=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
)


def _fail(as_json: bool, message: str, *, bare: bool = False, problems: Sequence[str] = ()) -> int:
    if as_json:
        error = {"schemaVersion": 1, "status": "error", "error": message if bare else f"Swarm: {message}"}
        say_json(error | ({"problems": problems} if problems else {}))
    else:
        tell(*(f"Swarm: {problem}" for problem in problems or [message]))
    return 1


def _listed(problems: Sequence[str], in_full: bool) -> Sequence[str]:
    if in_full or len(problems) <= _MOST_PROBLEMS:
        return problems
    return [
        *problems[:_MOST_PROBLEMS],
        f"{len(problems) - _MOST_PROBLEMS} more problems follow; --json lists them all.",
    ]


def _misused(as_json: bool, error: click.UsageError) -> int:
    """Exit 1, since click's 2 would read as "ask for approval"."""
    context = error.ctx or click.Context(swarm, info_name="swarm")
    said, more = error.format_message(), f"See: {context.command_path} --help"
    if isinstance(error, click.MissingParameter):  # Click lists the choices one to a line, with no full stop.
        said = " ".join(said.split()).removesuffix(".") + "."
    if said.startswith("Got unexpected extra") and context.params.get("items"):
        from ledger.contracts.tables.selection import QUOTE_PATTERN  # Start-up is faster without them.
        from ledger.text.escaping import clipped

        said = f"{clipped(said, 200)}. {QUOTE_PATTERN}"
    if isinstance(error, UnknownVerb) or said.startswith(("Missing argument", "Missing command")):
        # Scripts written for `bmad-plus swarm` know these two by their first words, which have no prefix in JSON.
        usage = " ".join([context.command_path, *context.command.collect_usage_pieces(context)])
        return _fail(as_json, f"Use {usage}. {said} {more}", bare=True)
    return _fail(as_json, f"{said} {more}")


def _refused(as_json: bool, refusal: NeedsApproval) -> int:
    from ledger.projections.bill import estimate_lines

    if as_json:
        fields = {name: getattr(refusal, name) for name in ("run", "n", "budget", "seed", "next")}
        priced = {"estimate": refusal.estimate} if refusal.estimate else {}
        say_json({"schemaVersion": 1, "status": "needs-approval", **fields, **priced})
    elif isinstance(refusal, RetryNeedsApproval):
        say([str(refusal)])
    else:
        say(
            [
                str(refusal),
                *estimate_lines(refusal.estimate),
                f"A person approves these very inputs with: swarm approve {refusal.run}",
            ]
        )
    return 2


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        # sqlite-utils imports these wherever they are installed, which costs half a second and 60 MB.
        sys.modules.update(dict.fromkeys(("numpy", "pandas")))  # type: ignore[arg-type]
    words = list(sys.argv[1:] if arguments is None else arguments)
    options = words[: words.index("--")] if "--" in words else words
    as_json = "--json" in options
    try:
        code = swarm.main(words or ["--help"], "swarm", standalone_mode=False, windows_expand_args=False)
        return int(code or 0) if words else 1
    except NeedsApproval as refusal:
        return _refused(as_json, refusal)
    except InputError as error:
        return _fail(as_json, str(error), problems=_listed(error.problems, as_json or "--dry-run" in options))
    except SwarmError as error:
        return _fail(as_json, str(error))
    except click.UsageError as error:
        return _misused(as_json, error)
    except (click.Abort, KeyboardInterrupt):
        return _fail(as_json, "Interrupted. What was recorded is safe.")
    except OSError as error:
        place = f"{os.fsdecode(error.filename)}: " if isinstance(error.filename, str | bytes | os.PathLike) else ""
        return _fail(as_json, f"{place}{error.strerror or error}.")
