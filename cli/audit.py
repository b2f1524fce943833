from collections.abc import Iterator

import click

from ledger import Audited, audit
from ledger.projections.audit import AuditedDecision
from ledger.projections.log import when
from ledger.text.escaping import clipped, count
from ledger.text.figures import dollars, percent

from .shared.charts import section, table
from .shared.command import Call, verb


def _decision(made: AuditedDecision) -> tuple[str, ...]:
    did = {
        "approval": f"approved step {made.unit}" if made.unit else f"approved {count(made.agents, 'agent')}",
        "retry": f"retried {made.unit}",
        "void": f"voided {made.unit}",
        "override": f"overrode the block on {made.unit}",
        "calibration": "attached people's answers",
        "redaction": f"erased {made.unit}" if made.unit else "erased a context, an item or people's answers",
    }
    signed = f" (signed by {made.signer})" if made.signer else f" (signed with {made.key})" if made.key else ""
    what = did.get(made.action, made.action) + signed + (", under another name" if made.borrowed else "")
    person = f"{made.by} via {made.assistant}" if made.assistant else made.by
    return when(made.time), person, made.run, what + (f": {clipped(made.reason, 200)}" if made.reason else "")


def _lines(found: Audited) -> Iterator[str]:
    yield f"{count(found.runs, 'run')}{f' since {found.since}' if found.since else ''}: {found.status}."
    if found.problem:
        yield found.problem
    if found.unsigned:
        decisions = count(len(found.decisions), "decision")
        yield f"Not signed by their maker's key in the list of signers: {found.unsigned} of {decisions}."
    if found.over_budget:
        yield from section("Not approved, and over the budget that the signers agreed to", list(found.over_budget))
    if found.missing:
        rows = [(gap.run, when(gap.created_at or ""), gap.gave or gap.kind or "") for gap in found.missing]
        yield from table("Missing", [("run", "created (UTC)", "last known"), *rows])
    if found.altered:
        yield from section("Altered", [f"{gap.run}: {gap.problem}" for gap in found.altered])
    if found.decisions:
        yield from table("Decisions", [("time (UTC)", "who", "run", "what"), *map(_decision, found.decisions)])
    if found.spend:
        spent = [
            (
                s.by,
                s.model,
                str(s.agents),
                "unknown" if s.tokens is None else f"{s.tokens:,}",
                dollars(s.cost_usd) + (" or more" if s.unpriced and s.cost_usd is not None else ""),
            )
            for s in found.spend
        ]
        yield from table("Spend", [("who", "model", "agents", "tokens", "cost"), *spent])
    yield ""
    if (reviews := found.reviews).issues:
        share = f"{reviews.blocked} of {count(reviews.issues, 'issue')} blocked ({percent(reviews.blocked_share)})"
        yield f"Reviews: {share}; {reviews.overridden} of those overridden by a person."
    yield f"Head of the register: {found.head or 'none yet'}"
    if not (found.passed or found.problem or found.altered):
        kinds = ["missing"] * bool(found.missing) + ["unsigned"] * bool(found.unsigned or found.over_budget)
        yield f"To accept it as it is, add: {' '.join(f'--allow {kind}' for kind in kinds)}"


@verb("audit", "swarm audit --since 2026-03-01", "swarm audit --head 9f2c41d07be35a68")
@click.option("--since", metavar="DATE", help="Only from this day on, in UTC: YYYY-MM-DD.")
@click.option("--head", metavar="HASH", help="Require this head, as an earlier audit printed it, in the register.")
@click.option(
    "--signers",
    metavar="FILE",
    type=click.Path(readable=False),
    help="Your own allowed_signers file: require one of its keys on every decision.",
)
@click.option("--allow", metavar="KIND", multiple=True, help="Accept runs that are missing, or what is unsigned.")
def command(call: Call, since: str | None, head: str | None, signers: str | None, allow: tuple[str, ...]) -> int:
    """Answer for the project: decisions, spend, reviews, missing runs.

    Keep the head that it prints where the project's users cannot change it. The exit code is 0 only if the audit is
    clean, or if --allow names all that qualifies it.
    """
    found = audit(since=since, head=head, signers=signers, allow=allow, directory=call.directory, by=call.by)
    call.show(found, _lines(found), found.warnings)
    return 0 if found.passed else 1
