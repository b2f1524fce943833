from typing import Any

import click

from ledger.agents.protocol import Agent
from ledger.errors import SwarmError
from ledger.flows.review import Team, Terms, review

from .command import Call, verb
from .driving import AGENTS, command_option, conclude, model_option, orders, pace_options
from .inputs import approved_option


@verb("review", "swarm review issues/12-login.md --gate 'make test'", "swarm review issues/*.md --reviewer codex --pr")
@click.argument("issues", metavar="ISSUE.md...", nargs=-1, required=True, type=click.Path(readable=False))
@click.option("--base", metavar="BRANCH", help="Where the work starts from.  [default: the current branch]")
@click.option("--gate", "gates", metavar="CMD", multiple=True, help="A command that must pass. Repeat it for more.")
@click.option("--coder", metavar="AGENT", default="claude", show_default=True, help=f"One of {AGENTS}.")
@click.option("--reviewer", metavar="AGENT", help="[default: the same program as the coder]")
@model_option
@command_option
@click.option("--reviewer-model", metavar="MODEL", help="[default: --model, if the reviewer is the same program]")
@click.option("--reviewer-command", metavar="CMD", help="[default: --command]")
@click.option("--rounds", type=click.IntRange(1, 20), default=2, metavar="N", help="Reviews per issue.  [default: 2]")
@click.option(
    "--max-diff",
    type=click.IntRange(1, 16 << 20),
    default=400_000,
    metavar="BYTES",
    help="A larger diff is refused, not cut.  [default: 400000]",
)
@click.option("--pr", is_flag=True, help="Push each approved branch, and open its pull request with gh.")
@click.option("--on-blocked", metavar="CMD", help="Run for each blocked issue, with the findings on stdin.")
@click.option("--wave", type=int, metavar="N", help="How many issues are worked on at once.  [default: the project's]")
@pace_options(timeout=1800)
@approved_option
def command(call: Call, pr: bool, on_blocked: str | None, **options: Any) -> int:
    """Have each issue coded on a branch, then judged by a fresh reviewer.

    Your checkout is never touched, and nothing is pushed without --pr. After Ctrl-C or a crash, the same command
    goes on. The exit code is 0 when every issue is approved, else 1.
    """
    terms = Terms(**{name: options.pop(name) for name in Terms.__struct_fields__})
    agents = (
        options.pop(name) for name in ("coder", "reviewer", "model", "reviewer_model", "program", "reviewer_command")
    )
    coder, reviewer = _pair(*agents)
    team = Team(coder=coder, reviewer=reviewer, pr=pr, on_blocked=on_blocked)
    return conclude(call, review(terms, team, orders(call, **options)))


def _pair(
    coder: str,
    reviewer: str | None,
    model: str | None,
    reviewer_model: str | None,
    program: str | None,
    reviewer_program: str | None,
) -> tuple[Agent, Agent]:
    """A model's name means nothing to another program, so the reviewer takes the coder's only if they share one."""
    reviewer = reviewer or coder
    if program and "command" not in (coder, reviewer):
        raise SwarmError("--command goes with --coder command or --reviewer command.")
    return (
        Agent(coder, model, program if coder == "command" else None),
        Agent(
            reviewer,
            reviewer_model or (model if reviewer == coder else None),
            reviewer_program or (program if reviewer == "command" else None),
        ),
    )
