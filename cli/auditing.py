"""The verbs that check the record: `verify`, `audit`, `sync`, `search`, `log`, `replay`, `rebuild` and `import`."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import click

import ledger
from ledger.text.escaping import clipped, count

from .command import Call, complete_units, run_argument, verb
from .output import columns, json_line, say, say_json_with, tell

if TYPE_CHECKING:
    from ledger.projections.audit import AuditedDecision, Spend


def _verify_lines(found: ledger.Verification, name: str) -> Iterator[str]:
    from ledger.core.caveats import caveat_lines
    from ledger.core.provenance import described

    yield f"{name}: {found.status}." + ("" if found.problem else f" {found.meaning}")
    if found.problem:
        yield f"{found.problem[0].upper()}{found.problem[1:]}." if found.problem[0] != "." else f"{found.problem}."
        return
    yield f"Disclosure: {found.disclosure}"
    yield f"Provenance: {found.provenance}"
    if found.comparison:
        yield f"Comparison:  {found.comparison}"
    sides = iter(("A: ", "B: ") if found.claims[1:] and found.base_moved is None else ())
    for claim in found.claims:
        yield f"{next(sides, '')}{claim.title} ({claim.kind} {claim.run})"
        yield from (f"{'' if at else 'Result:':<13}{text}" for at, text in enumerate(claim.result))
        yield from (f"{'' if at else 'Checks:':<13}{text}" for at, text in enumerate(claim.checks))
        sources = [described(one) for one in claim.answerers] or [claim.answered_by]
        yield from (f"{'' if at else 'Answered by:':<13}{text}" for at, text in enumerate(sources))
        yield from (f"{'' if at else 'People:':<13}{text}" for at, text in enumerate(claim.people_by))
        # Beside a review's verdict, "Approved by" would seem to be said of the commit.
        if claim.approved_by:
            yield f"{'Budget:      approved by' if claim.kind == 'review' else 'Approved by:'} {claim.approved_by}"
        yield from (f"{'' if at else 'Signed by:':<13}{text}" for at, text in enumerate(claim.signed_by))
        yield f"Head:        {claim.head}"
    yield from caveat_lines(found.caveats)
    yield from (f"Warning: {warning}" for warning in found.warnings)
    yield from (f"Note: {note}" for note in found.notes)
    if open_kinds := dict.fromkeys(caveat.kind for caveat in found.caveats if caveat.kind not in found.allowed):
        yield f"To accept it as it is, add: {' '.join(f'--allow {kind}' for kind in open_kinds)}"


def _allow_option() -> list[click.Parameter]:
    from ledger.core.caveats import ALLOWABLE

    told = f"Accept a caveat; repeat for more: {', '.join(ALLOWABLE)}."

    return [click.Option(["--allow"], metavar="KIND", multiple=True, help=told)]


@verb(
    "verify",
    "swarm verify report.html --head 9f2c41d07be35a68",
    "swarm verify latest --allow other-tries",
    "swarm verify --commit HEAD --base main",
    late=_allow_option,
)
@run_argument("target", required=False)
@click.option("--head", metavar="HASH", help="The head that you were given: the claim is stated as of that event.")
@click.option("--commit", metavar="REV", help="Require that reviews accepted this commit or, with --base, its changes.")
@click.option("--base", metavar="REV", help="With --commit: the branch to merge into, whose policy applies.")
@click.option(
    "--signers",
    metavar="FILE",
    type=click.Path(readable=False),
    help="Your own allowed_signers file, to which its decisions are held.",
)
def verify(call: Call, target: str | None, commit: str | None, **options: Any) -> int:
    """Check a claim: replay it, and state the result with its caveats.

    TARGET is a run, a ledger file or a report. The status is clean, qualified (there are caveats) or failed. The exit
    code is 0 only if it is clean, or if each caveat is named in --allow.
    """
    found = ledger.verify(target, commit=commit, **options, directory=call.directory)
    call.show(found, _verify_lines(found, target or f"Commit {commit}"))
    return 0 if found.passed else 1


def _section(title: str, body: Iterable[str]) -> list[str]:
    return ["", title, *(f"  {text}".rstrip() for text in body)]


def _table(title: str, rows: Sequence[Sequence[str]]) -> list[str]:
    return _section(title, columns(rows))


def _decision(made: AuditedDecision) -> tuple[str, ...]:
    from ledger.projections.log import when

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


def _spent(spend: Spend) -> tuple[str, ...]:
    from ledger.text.figures import dollars

    cost = dollars(spend.cost_usd) + (" or more" if spend.unpriced and spend.cost_usd is not None else "")
    return spend.by, spend.model, str(spend.agents), "unknown" if spend.tokens is None else f"{spend.tokens:,}", cost


def _audit_lines(found: ledger.Audited) -> Iterator[str]:
    from ledger.projections.log import when
    from ledger.text.figures import percent

    period = "".join(f" {word} {day}" for word, day in (("since", found.since), ("until", found.until)) if day)
    state = "none is missing or altered" if found.status == "clean" else found.status
    voided = len({made.run for made in found.decisions if made.action == "void"})
    voids = f" Answers were voided in {count(voided, 'run')}." if voided else ""
    rest = " An audit does not look for a run's caveats: swarm verify RUN does." if found.runs else ""
    yield f"{count(found.runs, 'run')}{period}: {state}.{voids}{rest}"
    yield from (*found.rewritten, *found.forked)
    if found.problem:
        yield found.problem
    if found.unsigned:
        decisions = count(len(found.decisions), "decision")
        yield f"Not signed by their maker's key in the list of signers: {found.unsigned} of {decisions}."
    if found.over_budget:
        yield from _section("Not approved, and over the budget that the signers agreed to", list(found.over_budget))
    for title, gaps in (("Missing", found.missing), ("In other clones", found.elsewhere)):
        if rows := [(gap.run, when(gap.created_at or ""), gap.by or "", gap.gave or gap.kind or "") for gap in gaps]:
            yield from _table(title, [("run", "created (UTC)", "who", "last known"), *rows])
    if found.altered:
        yield from _section("Altered", [f"{gap.run}: {gap.problem}" for gap in found.altered])
    if found.tries:
        yield from _section("Tries", list(found.tries))
    if found.decisions:
        yield from _table("Decisions", [("time (UTC)", "who", "run", "what"), *map(_decision, found.decisions)])
    if found.spend:
        heads = "who", "model", "agents", "tokens", "cost"
        yield from _table("Spend", [heads, *map(_spent, found.spend)])
        yield from _table("Spend by month", [("month", *heads), *((s.month, *_spent(s)) for s in found.spend_by_month)])
    yield ""
    if (reviews := found.reviews).issues:
        share = f"{reviews.blocked} of {count(reviews.issues, 'issue')} blocked ({percent(reviews.blocked_share)})"
        yield f"Reviews: {share}; {reviews.overridden} of those overridden by a person."
    yield f"Head of this clone's register: {found.head or 'none yet'}"
    if not (found.passed or found.problem or found.altered):
        kinds = ["missing"] * bool(found.missing) + ["unsigned"] * bool(found.unsigned or found.over_budget)
        kinds += ["rewritten"] * bool(found.rewritten) + ["forked"] * bool(found.forked)
        yield f"To accept it as it is, add: {' '.join(f'--allow {kind}' for kind in kinds)}"


@verb("audit", "swarm audit --since 2026-03-01 --until 2026-03-31", "swarm audit --head 9f2c41d07be35a68")
@click.option("--since", metavar="DATE", help="Only from this day on, in UTC: YYYY-MM-DD.")
@click.option("--until", metavar="DATE", help="Only up to this day, which is included.")
@click.option("--head", metavar="HASH", help="Require this head, as an earlier audit in this clone printed it.")
@click.option(
    "--signers",
    metavar="FILE",
    type=click.Path(readable=False),
    help="Your own allowed_signers file: require one of its keys on every decision.",
)
@click.option(
    "--allow",
    metavar="KIND",
    multiple=True,
    help="Accept what is missing, unsigned, rewritten or forked, or one rewritten:NAME or forked:RUN.",
)
def audit(call: Call, **options: Any) -> int:
    """Answer for the project: decisions, spend, reviews, missing runs.

    Keep the head that it prints where the project's users cannot change it. It covers this clone's register only.
    The exit code is 0 only if the audit is clean, or if --allow names all that qualifies it.
    """
    found = ledger.audit(**options, directory=call.directory, by=call.by)
    call.show(found, _audit_lines(found), found.warnings)
    return 0 if found.passed else 1


def _sync_lines(done: ledger.Synced) -> Iterator[str]:
    yield f"{done.remote}: {done.status}. Sent {count(done.notes_sent, 'note')} of runs, and got {done.notes_received}."
    yield from (f"Sent the ledger of {run}." for run in done.sent)
    yield from (f"Brought the ledger of {run}." for run in done.received)
    yield from (*done.rewritten, *done.problems)


@verb("sync", "swarm sync", "swarm sync latest")
@run_argument("runs", nargs=-1, metavar="[RUN]...")
@click.option("--yes", is_flag=True, help="At a terminal, do not ask before a ledger is sent.")
def sync(call: Call, runs: tuple[str, ...], yes: bool) -> int:
    """Exchange registers with the git remote, and send the named ledgers.

    It changes no branch or working tree. Registers hold the names of runs, people and models, but no brief or reply.
    A ledger holds everything, so one is sent only if you name it. Git can erase neither.
    The exit code is 1 if something was not sent, or a register is found rewritten.
    """
    from .decisions import agrees, at_terminal

    confirm = (lambda _: agrees("Send it?")) if at_terminal() and not yes else None
    done = ledger.sync(*runs, confirm=confirm, notify=tell, directory=call.directory, by=call.by)
    call.show(done, _sync_lines(done), done.warnings)
    return 0 if done.status == "synced" else 1


_MOST_READ = 1 << 20


def _search_lines(done: ledger.Searched) -> Iterator[str]:
    found = count(len(done.places), "place") if done.places else "not found in those"
    yield f"{count(done.ledgers, 'ledger')}, their files, and the project's reports and exports: {found}."
    yield from (place.message for place in done.places)
    yield "No other file was searched: not your inputs and documents, git's history, or copies outside the project."


@verb("search", "swarm search 'Zoë Müller' zoe@example.org", "swarm search - < leaked-key.txt")
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True)
def search(call: Call, texts: tuple[str, ...]) -> int:
    """Find a person's data or a key in every run, or confirm that it is gone.

    It names each place with the command that erases it, and records nothing. With - it reads one text from each line of
    standard input, which keeps a key out of your shell's history. The exit code is 0 only if nothing is found.
    """
    from ledger.text.encoding import text_of

    piped = text_of(sys.stdin.buffer.read(_MOST_READ)).splitlines() if "-" in texts else []
    done = ledger.search(*(text for text in texts if text != "-"), *filter(str.strip, piped), directory=call.directory)
    call.show(done, _search_lines(done))
    return 1 if done.places else 0


def _log_row(event: ledger.LoggedEvent) -> tuple[str, str, str, str]:
    from ledger.projections.log import when, who

    return str(event.seq), when(event.time), who(event.actor), clipped(event.summary, 400)


def _tables(events: Iterator[ledger.LoggedEvent]) -> Iterator[list[str]]:
    """A long log is laid out a part at a time."""
    rows = chain([("#", "time (UTC)", "who", "event")], map(_log_row, events))
    while part := list(islice(rows, 10_000)):
        yield columns(part)


@verb("log", "swarm log latest --follow", "swarm log latest --type ApprovalGranted --json")
@run_argument()
@click.option("--type", "types", metavar="TYPE", multiple=True, help="Only events of this type. Repeat it for more.")
@click.option("--unit", metavar="UNIT", shell_complete=complete_units, help="Only this unit's events.")
@click.option("--follow", is_flag=True, help="Keep printing while its agents work. With --json, an event per line.")
def log(call: Call, run: str, types: tuple[str, ...], unit: str | None, follow: bool) -> None:
    """Tell a run's story: who did what, and when.

    RUN may also be a ledger file. Names are as the commands gave them: asserted, not authenticated.
    """
    with ledger.stream_log(run, types=types, unit=unit, follow=follow, directory=call.directory) as (logged, events):
        if logged.mismatch:
            tell(f"Warning: This ledger does not replay: {logged.mismatch}. Do not rely on what it says.")
        if follow:
            for event in events:
                say([json_line(event) if call.json else "  ".join(_log_row(event))])
        elif call.json:
            say_json_with(logged, "events", events)
        else:
            for part in _tables(events):
                say(part)


_WORDS = {
    # One, several, and what was found.
    "events": ("event", "events", "in an unbroken hash chain"),
    "blobs": ("stored file", "stored inputs, replies and files", "intact"),
    "cards": ("card", "cards", "dealt again"),
    "briefs": ("brief", "briefs", "rendered again"),
    "answers": ("answer", "answers", "validated again"),
    "refusals": ("refusal", "refusals", "confirmed"),
    "tallies": ("tally", "tallies", "counted again"),
    "calibrations": ("file of people's answers", "files of people's answers", "read again"),
    "plans": ("plan", "plans", "made again"),
    "agents": ("agent's reply", "agents' replies", "on record"),
    "verdicts": ("verdict", "verdicts", "read again"),
    "signatures": ("signature", "signatures", "made by the key on record"),
    "erased": ("stored file", "stored files", "erased by a redaction on record"),
    "withheld": ("transcript or file", "transcripts and files", "left out of a page's proof; replay needs none"),
    "files": ("tally file matches", "tally files match", "the log"),
}


def _replay_lines(replayed: ledger.Replayed, name: str) -> Iterator[str]:
    yield f"{replayed.run or name}: {replayed.status}."
    if found := replayed.mismatch:
        yield f"{f'Event {found.seq}' if found.seq else found.file or 'The ledger'}: {found.problem}."
        return
    yield f"Disclosure: {replayed.disclosure}"
    yield f"Provenance: {replayed.provenance}"
    for what, number in replayed.checked.items():
        one, several, outcome = _WORDS[what]
        if number:
            yield f"{number:>6}  {one if number == 1 else several} {outcome}"
    yield f"Head: {replayed.head}"
    yield from (f"Note: {note}" for note in replayed.notes)


@verb("replay", "swarm replay latest", "swarm replay colleague.db --head 9f2c41d07be35a68")
@run_argument(metavar="RUN|LEDGER_FILE")
@click.option("--head", metavar="HASH", help="Require this event, as `tally` printed it, to be in the log.")
def replay(call: Call, run: str, head: str | None) -> int:
    """Prove a run by deciding every event again.

    The exit code is 0 when all is verified, and 1 with the first event or file that disagrees. Without --head, a
    log that someone cut short or rewrote from end to end still passes.
    """
    replayed = ledger.replay(run, head=head, directory=call.directory)
    call.show(replayed, _replay_lines(replayed, run))
    return 1 if replayed.mismatch else 0


@verb("rebuild", "swarm rebuild latest", "swarm rebuild latest --at 3 --to as-it-was")
@run_argument()
@click.option("--at", type=int, metavar="SEQ", help="The tree as it stood after this event. Needs --to.")
@click.option("--to", metavar="DIR", help="Write a copy in this new folder, and leave the run alone.")
def rebuild(call: Call, run: str, at: int | None, to: str | None) -> None:
    """Make a run's files again from its ledger.

    With --to, RUN may also be a ledger file.
    """
    made = ledger.rebuild(run, at=at, to=to, directory=call.directory, by=call.by)
    call.show(made, [f"{made.run}: {made.files} files as of event {made.seq}, in {made.directory}"], made.warnings)


@verb("import", "swarm import coffee-20260302-k3fa", "swarm import colleague.db")
@run_argument(metavar="RUN|LEDGER_FILE|REPORT")
def import_run(call: Call, run: str) -> None:
    """Adopt a run of bmad-plus swarm, or a colleague's ledger or --proof report.

    A ledger is replayed first, and refused unless it is verified. A longer copy of one that the project has
    brings it up to date, redactions included.
    """
    done = ledger.import_run(run, directory=call.directory, by=call.by)
    how = "adopted from its files" if done.source == "tree" else "verified and imported"
    how = f"verified, and caught up by {count(done.gained, 'event')}" if done.gained else how
    outcome = "this project has it already" if done.already else how
    call.show(
        done,
        [f"{done.run}: {outcome}; {count(done.events, 'event')}.", f"Next: swarm inspect {done.run}"],
        done.warnings,
    )
