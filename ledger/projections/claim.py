"""A run's claim in a few lines: the result, who answered, who approved."""

from collections import Counter
from typing import TYPE_CHECKING, Any, cast

from msgspec import Struct

from ledger import events as ev
from ledger.core.approval import decision
from ledger.core.provenance import Answerer, answerers, provenance
from ledger.core.signatures import Signers
from ledger.core.state import Run
from ledger.core.swarm.caveats import WITHOUT_AGENT
from ledger.core.swarm.state import Swarm
from ledger.projections import results_of
from ledger.projections.log import when, who
from ledger.projections.swarm.benchmark import benchmark_of
from ledger.projections.swarm.calibration import calibration
from ledger.projections.swarm.corrected import lines_with_people
from ledger.projections.swarm.counted import leading_measure
from ledger.projections.swarm.jury import judged
from ledger.projections.swarm.pairs import pair_lines
from ledger.projections.swarm.questions import first_closed, questions
from ledger.projections.swarm.results import as_cut
from ledger.projections.swarm.rounds import pairs_of, rounds_of, with_rounds
from ledger.projections.swarm.uncertainty import cautions, uncertainty
from ledger.projections.swarm.wording import group_lines, item_lines, question_lines
from ledger.projections.views import TalliedView
from ledger.text.escaping import count, first_few

if TYPE_CHECKING:
    from ledger.core.review.state import Review
    from ledger.projections.study.results import ShownStudy
    from ledger.projections.views import ShownFlow


class Claim(Struct, frozen=True, kw_only=True, rename="camel"):
    run: str
    kind: str
    title: str
    disclosure: str
    provenance: str
    head: str
    result: tuple[str, ...]
    checks: tuple[str, ...] = ()
    """Of a review: its gates, a reviewer's brief that was replaced, and what was pointed out."""
    answered_by: str
    answerers: tuple[Answerer, ...]
    approved_by: str
    signed_by: tuple[str, ...] = ()
    """For each key: whose it is, and what it signed."""
    people_by: tuple[str, ...] = ()
    """For each file of people's answers that counts: on whose word they are people's."""


def _result(view: TalliedView[Any]) -> list[str]:
    if not isinstance(view.run, Swarm):
        found = cast("ShownFlow | ShownStudy", results_of(view.run).shown(view))
        cut = cast("ShownStudy", found).cut if view.cut else None
        return list(dict.fromkeys([*([cut.sentence] if cut else []), *found.outcome]))
    run, chosen = as_cut(view)
    asked, fields = questions(run), run.definition.answer.fields
    doubts, claimed = (
        uncertainty(run, asked),
        {run.definition.tally.rate, *((chosen and chosen.measure) or first_closed(run))},
    )
    closed = {name: one for name, one in asked.items() if name in claimed or one.all.top_two}
    closed = {name: one for name, one in closed.items() if not (chosen and name in chosen.filtered)}
    lines = question_lines(closed, fields, doubts, leading_measure(run), worded=False)
    lines = lines_with_people(calibration(run), benchmark_of(view.run, run), lines)
    lines = [*pair_lines(pairs_of(run, chosen.measure if chosen else ())), *lines, *item_lines(judged(run))]
    if chosen and chosen.split:
        lines += group_lines({name: closed[name] for name in closed if name in claimed}, fields)
    lines = with_rounds(rounds_of(run, chosen), lines)
    lines.append(f"{run.answered} of {count(run.n, 'unit')} counted.")
    if cell := run.cell:
        lines.append(f"This is only cell {cell.number} of {cell.of}. For all of them: swarm verify {cell.study}")
    return [chosen.sentence, *lines] if chosen else lines


def warnings_of(view: TalliedView[Any]) -> tuple[str, ...]:
    """All that `show` would warn of."""
    if isinstance(run := view.run, Swarm):
        return *view.warnings, *cautions(as_cut(view)[0])
    return results_of(run).shown(view).warnings


def answered_by(run: Run) -> str:
    """The answers of each agent and model, whatever its server or command."""
    given = run.spent.replies
    if swarms := [member for member in run.members() if isinstance(member, Swarm)]:
        sources = (answer.source for swarm in swarms for answer in swarm.answers.values())
        given = Counter(s.answered_by or f"no model on record, handed in {WITHOUT_AGENT[s.via]}" for s in sources)
    return "; ".join(f"{name} ({number})" for name, number in given.items()) or "nobody"


def approved_by(run: Run) -> str:
    """From the state after the whole log, where the approval's signature is."""
    size = f"{count(run.to_buy, 'agent')}, budget {run.budget}"
    if isinstance(run, Swarm) and run.cell:
        return f"see its study, {run.cell.study}"
    if isinstance(run, Swarm) and run.series and run.series.approved and run.origin and run.origin.rounds:
        return f"see its first round, {run.origin.rounds[1 - run.series.number].run}"
    approvals = [_approval(run, run.granted, size)] if run.granted else []
    approvals += [_approval(run, entry, f"step {id}") for id, entry in run.step_approvals().items()]
    return "; ".join(approvals) or f"nobody on record ({decision(run)}: {size})"


def _approval(run: Run, entry: ev.Entry, what: str) -> str:
    signed = next((made.signed for made in run.decisions if made.entry is entry), None)
    proof = f"signed with {signed.key}" if signed else "a name as given, not signed"
    return f"{who(entry.actor)} at {when(entry.time)} UTC ({what}; {proof})"


def signed_by(run: Run, signers: Signers | None, seq: int) -> tuple[str, ...]:
    """Of the decisions up to event `seq`. A name is only ever the one that a list of signers gives."""
    by_key: dict[str, list[str]] = {}
    for made in run.decisions:
        if made.signed and made.entry.seq <= seq:
            name = signers.names.get(made.entry.seq, "a key that is not listed") if signers else "a key"
            by_key.setdefault(f"{name} ({made.signed.key})", []).append(f"{made.what} at event {made.entry.seq}")
    return tuple(f"{signer}: {first_few(decisions, 5)}" for signer, decisions in by_key.items())


def people_by(run: Run, signers: Signers | None, seq: int) -> tuple[str, ...]:
    """Of the run and its cells. Nothing in a ledger can show that a person gave an answer."""
    said = []
    for one in {id(one): one for one in (run, *run.members())}.values():
        last = {type(entry.event): entry for entry in one.calibrations if one is not run or entry.seq <= seq}
        for entry in last.values():
            proof = "a name as given, not signed"
            if signed := next((made.signed for made in one.decisions if made.entry.seq == entry.seq), None):
                holder = signers.names.get(entry.seq, "a key that is not listed") if signers and one is run else "a key"
                proof = f"signed by {holder}, {signed.key}"
            said.append(
                f"That the answers in {cast(ev.Calibrated, entry.event).path} are people's rests on the word of "
                f"{who(entry.actor)}, who attached them{'' if one is run else f' to {one.id}'} at "
                f"{when(entry.time)} UTC ({proof})."
            )
    return tuple(said)


def _checks(run: Run, commit: str | None) -> tuple[str, ...]:
    if run.kind != "review":
        return ()
    from ledger.projections.review.status import checks

    return tuple(checks(cast("Review", run), commit))


def claim_of(view: TalliedView[Run], approver: str, commit: str | None) -> Claim:
    """`commit` narrows the checks of a review to those of that commit."""
    run, checks = view.run, _checks(view.run, None)
    return Claim(
        run=run.id,
        kind=run.kind,
        title=run.title,
        disclosure=run.disclosure,
        provenance=provenance(run),
        head=run.head,
        result=tuple(line for line in _result(view) if line not in checks),
        checks=_checks(run, commit),
        answered_by=answered_by(run),
        answerers=answerers(run),
        approved_by=approver,
    )
