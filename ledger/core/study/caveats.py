"""A study's caveats: its own, and those of its cells gathered by kind."""

from ledger.contracts.design import MODEL
from ledger.core.caveats import Found, Known, of_any_run
from ledger.core.study.decide import moved_on
from ledger.core.study.state import Study
from ledger.core.swarm.asked_again import first_said
from ledger.core.swarm.caveats import of_answers
from ledger.core.unsigned import Signers
from ledger.text.escaping import count, first_few


def _mixed_models(study: Study) -> str | None:
    """The models that it varies are no mixture. Two where it planned one are, even if each cell had only one."""
    by_plan: dict[str | None, dict[tuple[str | None, tuple[str, ...]], None]] = {}
    for cell in study.cells:
        given = ((a.source.answered_by, a.command) for a in cell.answers.values() if a.source.agent)
        by_plan.setdefault(cell.cell.values.get(MODEL) if cell.cell else None, {}).update(dict.fromkeys(given))
    if not (mixed := [who for found in by_plan.values() if len(found) > 1 for who, _ in found]):
        return None
    named = first_few(list(dict.fromkeys(map(str, mixed))), 5)
    return f"{len(mixed)} models or commands answered where the design has fewer: {named}."


def _incomplete(study: Study) -> str | None:
    if study.approval == "pending":
        return "The study was over its budget and not approved: no agent was asked."
    said = []
    if missing := study.n - study.answered:
        counts = [cell.answered for cell in study.cells] or [0]
        each = f"{min(counts)}" + (f" to {max(counts)}" if min(counts) < max(counts) else "")
        lacking = f"{missing} of {count(study.n, 'unit')} {'has' if missing == 1 else 'have'} no valid answer"
        said.append(f"{lacking} (each cell has {each} of {study.opening.base.n})")
    if study.tallied is None:
        said.append("no tally is on record")
    elif later := moved_on(study):
        said.append(f"{count(len(later), 'cell')} had answers come or go after the last tally")
    text = "; ".join(said)
    return f"{text[0].upper()}{text[1:]}." if text else None


def _asked_again(study: Study, by_message: dict[tuple[str, str], list[str]]) -> str:
    """A large study has a few in many cells, so only the cell with the most is told in full."""
    messages = {int(number): message for (_, message), cells in by_message.items() for number in cells}
    changed = {number: len(first_said(study.cells[number - 1])) for number in sorted(messages)}
    most = max(changed, key=changed.__getitem__)
    return (
        f"In {len(changed)} of {len(study.cells)} cells, {sum(changed.values())} answers differ from a first reply. "
        f"The most are in cell {most}: {messages[most]}"
    )


def own(study: Study, known: Known) -> Found:
    yield from (("mixed-models", _mixed_models(study)), ("incomplete", _incomplete(study)))
    if known.head_seq and study.tallied and study.tallied.seq > known.head_seq and not known.later_seq:
        yield "superseded", f"It was tallied again after this head, at event {study.tallied.seq}."
    by_message: dict[tuple[str, str], list[str]] = {}
    erased = dict(of_any_run(study, known))["redacted"]
    for number, cell in enumerate(study.cells, 1):
        signers = known.signers and Signers(known.signers.parts.get(cell.id, {}), borrowed=known.signers.borrowed)
        for kind, message in (*of_answers(cell), *of_any_run(cell, Known(signers=signers))):
            if message and kind != "other-tries" and message != erased:  # The study tells these for all its cells.
                by_message.setdefault((kind, message), []).append(str(number))
    if len(again := {key: by_message[key] for key in by_message if key[0] == "asked-again"}) > 1:
        by_message = {key: cells for key, cells in by_message.items() if key not in again}
        yield "asked-again", _asked_again(study, again)
    for (kind, message), cells in by_message.items():
        yield kind, f"In {'cell' if len(cells) == 1 else 'cells'} {first_few(cells, 12)}: {message}"
