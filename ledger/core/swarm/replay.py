"""Replay a panel, a jury or a fanout: its cards, briefs, agents, answers, tallies and plans."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

from ledger import events as ev
from ledger import layout
from ledger.blobs import ReadBlob, is_erased
from ledger.contracts.definitions.definition import parse_definition
from ledger.contracts.definitions.options import MAX_DRIVEN_UNITS
from ledger.contracts.definitions.study import MODEL
from ledger.contracts.questions.answer import NOT_A_FILE, TOO_LARGE, UNREADABLE
from ledger.contracts.recorded import Card, Definition
from ledger.contracts.shape import Source, document
from ledger.core.gates import RunGate
from ledger.core.state import OUT_OF_TURN, Impossible, recorded_names, require, same
from ledger.core.swarm import answers, decide, looks, reuse
from ledger.core.swarm.cards import (
    card_source,
    follow_up_is_consistent,
    own_cards,
    read_cards,
    recorded_follow_up,
    recorded_rows,
    rows_are_consistent,
    wanted_by,
    weight_of,
)
from ledger.core.swarm.decide import next_for_unit
from ledger.core.swarm.draft import adopted_inputs, draft, frozen_options, requires_of
from ledger.core.swarm.models import is_planned
from ledger.core.swarm.outputs import erasable_parts, plans_of, quoted_texts, write_briefs, write_tally
from ledger.core.swarm.state import Swarm
from ledger.core.swarm.units import Work
from ledger.methods import plans
from ledger.seal import encode
from ledger.text import js
from ledger.text.encoding import as_printed


def check_isolation(kind: str, given: ev.Isolation | None) -> None:
    again = decide.chosen(kind, None, given is not None, given.gates if given else ())
    require(given == again, "its isolation is not one that the options give")


def check_answer(run: Swarm, work: Work, event: ev.AnswerFiled | ev.AnswerRefused) -> None:
    """But for what it says."""
    finish, collected = work.attempt.finish, work.collected
    require(finish and collected and event.raw in (finish.text, collected.answer), "no agent gave this reply")
    if isinstance(event, ev.AnswerFiled):
        require(decide.next_for_work(run, work) is None, "its work had not passed every gate")


def _has_valid_answer(run: Swarm, work: Work) -> bool | None:
    """None where that can no longer be told."""
    finish = work.attempt.finish
    if decide.was_erased(run, work) or finish is None or is_erased(run.blob(finish.text)):
        return None
    ruling = decide.ruling(run, work, lambda _: "")
    return ruling is not None and ruling.answer is not None


def check_work(run: Swarm, event: ev.WorkEvent | ev.GateRan, *, erased: bool) -> None:
    """`erased` says that the event's quotes are."""
    match event:
        case ev.IsolationSet():
            check_isolation(run.kind, event.isolation)
        case ev.WorkCollected() if not erased:
            require(len(set(event.paths)) == len(event.paths) == len(event.files), "its files are malformed")
            require(all(map(decide.is_plain, event.paths)), "it names a file outside the project")
            card = own_cards(run.opening).get(event.unit)
            if not (card and is_erased(run.blob(card))):
                require(not decide.outside_scope(run, event.unit, event.paths), "it takes a file outside the scope")
        case ev.GateRan() | ev.WorkDropped():
            work = run.works.latest[event.unit]
            for_want_of_answer = isinstance(event, ev.WorkDropped) and event.cause == "answer"
            require(_has_valid_answer(run, work) in (None, not for_want_of_answer), OUT_OF_TURN)
            move = decide.next_for_work(run, work)
            if isinstance(event, ev.GateRan):
                require(move == RunGate(event.unit, event.command), OUT_OF_TURN)
            elif not for_want_of_answer:
                cause = move.cause if isinstance(move, ev.WorkDropped) else "conflict"
                require(cause == event.cause, OUT_OF_TURN)
        case ev.ScopesUntouched():
            require(all(run.units[id].answer is not None for id in event.units), "it names a unit with no answer")


def check_opening(event: ev.SwarmOpening, blob: ReadBlob, checked: Counter[str]) -> None:
    check_isolation(event.definition.kind, event.isolation)
    looks.check_rule(event)
    if event.models or ev.JUROR_MODELS in event.requires:
        jurors = event.items.jurors if event.items else event.units
        is_whole = ev.JUROR_MODELS in event.requires and set(event.models or ()) == set(jurors)
        require(is_whole and event.definition.kind == "jury", "its models are not those of its jurors")
    if _lost_its_rows(event, blob):
        name = event.inputs.definition.sha256 if isinstance(event, ev.RunCreated) else event.files["definition.json"]
        definition = parse_definition(document(Source("Definition", event.inputs.definition.path, blob(name)), []))
        wrong = _differing(
            event, definition, list(read_cards(event.cards, blob)), blob, _requires(event, definition, blob)
        )
        require(not wrong, f"reading the frozen definition again does not give the recorded {', '.join(wrong)}")
    elif isinstance(event, ev.RunCreated):
        _check_creation(event, blob)
        checked["cards"] = 0 if event.origin or event.people else event.n  # Those are dealt none.
    else:
        _check_import(event, blob)


def _requires(event: ev.SwarmOpening, definition: Definition, blob: ReadBlob) -> tuple[str, ...] | None:
    """Of a run whose inputs cannot all be read again."""
    return requires_of(definition, blob(event.inputs.template.sha256)) if isinstance(event, ev.RunCreated) else None


def _lost_its_rows(event: ev.SwarmOpening, blob: ReadBlob) -> bool:
    if (source := card_source(event)) is None:
        return False
    return is_erased(blob(source.sha256 if isinstance(event, ev.RunCreated) else event.files["cards.json"]))


def _differing(
    event: ev.SwarmOpening,
    definition: Definition,
    cards: Sequence[Card],
    blob: ReadBlob,
    requires: tuple[str, ...] | None = None,
) -> list[str]:
    """Compared as JSON, since Python takes `true` for 1."""
    in_study = (ev.STUDY,) if event.cell else ()
    pairs = zip_longest(read_cards(event.cards, blob), cards)
    # An image may since have been erased, and the stopping rule has its own check.
    stated = tuple(
        name for name in event.requires if name not in (ev.IMAGE, ev.ROUNDS, ev.UNTIL_CLEAR, ev.JUROR_MODELS)
    )
    agree = {
        "definition": encode(event.definition) == encode(definition),
        "requires": stated == (requires or ev.features_of(definition)) + in_study,
        "units": event.units == tuple(card["id"] for card in cards),
        "cards": all(encode(recorded) == encode(again) for recorded, again in pairs),
    }
    return [name for name, agrees in agree.items() if not agrees]


def _check_creation(event: ev.RunCreated, blob: ReadBlob) -> None:
    inputs = event.inputs
    digests = {given.path: given.sha256 for given in inputs.labelled().values()}
    options, sizes = frozen_options(event), (*event.reusing.steps, event.n)
    may_fall = inputs.profile and len(sizes) <= 100 and max(sizes) <= MAX_DRIVEN_UNITS
    require(may_fall or sizes == tuple(sorted(set(sizes))), "the sizes in which it was dealt do not rise")
    earlier = recorded_follow_up(event, event.origin, blob) if event.origin else None
    require(
        earlier is None or follow_up_is_consistent(earlier), "its units' earlier answers do not meet its conditions"
    )
    again = draft(
        options,
        lambda label, path: Source(label, path, blob(digests[path])),
        0,
        MAX_DRIVEN_UNITS,
        event.method,
        earlier,
        recorded_rows(event, blob),
    )
    if event.people or event.items:
        wanted = wanted_by(again.definition, again.placeholders, weight_of(event))
        require(rows_are_consistent(event, wanted, again.cards, blob), "its rows are not what it uses of its table")
    compared = ("seed",) if any(is_erased(blob(name)) for name in digests.values()) else ("inputs", "seed")
    wrong = [name for name in compared if encode(getattr(event, name)) != encode(getattr(again, name))]
    wrong += _differing(event, again.definition, again.cards, blob, again.requires)
    require(not wrong, f"reading the frozen inputs and dealing again does not give the recorded {', '.join(wrong)}")


def _check_import(event: ev.RunImported, blob: ReadBlob) -> None:
    definition, cards = adopted_inputs(lambda label, name: Source(label, name, blob(event.files[name])))
    wrong = _differing(event, definition, cards, blob)
    require(not wrong, "its definition and cards are not those of the imported files")
    waiting, over = event.approval == "pending", event.n > event.settings.budget
    require(waiting == (event.status == "needs-approval"), "its status does not fit its approval")
    require(event.approval != "not-needed" or not over, "it is over budget with no approval")
    require(not any(name.startswith("answers/") for name in event.files), "it holds answers that no event took in")


def check_event(run: Swarm, entry: ev.Entry, checked: Counter[str]) -> None:
    looks.check_alone(run, entry.event)
    match event := entry.event:
        case ev.AnswerReused():
            _check_reused(run, event, checked)
        case ev.AnswerFiled() | ev.AnswerRefused():
            if any(map(is_erased, map(run.blob, filter(None, (*event.blobs(), entry.quotes))))):
                _check_erased_answer(run, event, entry)
                return
            _check_answer(run, event, entry)
            checked["answers" if isinstance(event, ev.AnswerFiled) else "refusals"] += 1
        case ev.AgentStarted():
            if (move := next_for_unit(run, event.unit, event.method)) is None:
                raise Impossible(f"{OUT_OF_TURN}: {event.unit} had its answer, or had used its chances")
            require(not run.works.held(event.unit), "the unit's last work was neither brought back nor dropped")
            note = run.blob(event.note) if event.note else b""
            is_same = move.note == as_printed(note) or is_erased(note)
            require(is_same, "its agent was told something else than the rules give")
            asked = run.units[event.unit]
            is_within = asked.first_start_seq or asked.voided or run.bought < max(run.budget, run.to_buy)
            require(is_within, "it buys more answers than the budget or its approval allows")
            planned = run.cell.values.get(MODEL, event.model) if run.cell else event.model
            require(event.model == planned, "it asks another model than the study planned for this cell")
            require(is_planned(run, event.unit, event.agent, event.model), "it asks another model than its juror's")
        case ev.BriefsWritten():
            units = _renderable(run, event.briefs)
            for unit, again in write_briefs(run, units, event.wave).briefs.items():
                require(again == event.briefs[unit], f"the brief of {unit} renders differently")
            checked["briefs"] += len(units)
        case ev.LookTaken():
            require(event == looks.look_due(run), "it looks before every unit has answered or used its chances")
        case ev.Tallied():
            _check_tally(run, event)
            checked["tallies"] += 1
        case ev.Calibrated():
            from ledger.core.swarm.calibration import check_calibration  # Only such a run pays for reading tables.

            check_calibration(run, event)
            checked["calibrations"] += not is_erased(run.blob(event.file))
        case ev.PlanExported():
            checked["plans"] += _check_plans(run, event)
        case ev.AnswerVoided():
            same(event, answers.void(run, run.units[event.unit], event.reason), "voiding again")
        case _ if isinstance(event, ev.WorkEvent | ev.GateRan):
            check_work(run, event, erased=bool(entry.quotes and is_erased(run.blob(entry.quotes))))


def _check_places(run: Swarm, paths: Iterable[str], usual: str) -> None:
    """Or a rebuilt tree could show other cards, briefs or answers than those that were proved."""
    for path in paths:
        fits = re.fullmatch(usual, path.removeprefix(layout.in_tree(run.id, "")))
        require(fits or not layout.is_reserved(run.id, path), f"it writes over one of the run's own files, {path}")


def _without_prose(made: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """The wording of a plan's sentences may improve."""
    return [p | {"tasks": [task | dict.fromkeys(plans.PROSE) for task in p["tasks"]]} for p in made]


def _renderable(run: Swarm, units: Iterable[str]) -> list[str]:
    """Those whose brief holds nothing that was erased."""
    if any(is_erased(run.blob(name)) for name in run.contexts.values()):
        return []
    left = list(units)
    for names in filter(None, erasable_parts(run)):
        left = [unit for unit in left if not (unit in names and is_erased(run.blob(names[unit])))]
    return [unit for unit in left if not run.any_erased(*quoted_texts(run, unit))] if run.origin else left


def _check_plans(run: Swarm, event: ev.PlanExported) -> int:
    """How many plans were made again."""
    files = [run.blob(name) for name in event.plans.values()]
    if whole := not any(map(is_erased, files)):
        recorded = [js.loads(file.decode("utf-8")) for file in files]
        require(_without_prose(recorded) == _without_prose(plans_of(run)), "its plans are not those of the run's units")
    require(event.tasks == run.n, "its count of tasks is wrong")
    _check_places(run, event.plans, r"nexus-plan(-\d+)?\.json")
    checks = [layout.in_tree(run.id, f"checks/{name}") for name in plans.CHECKS]
    require(list(event.checks) == checks, "its checker's files are not where a plan's are")
    return len(files) if whole else 0


def _check_erased_answer(run: Swarm, event: ev.AnswerFiled | ev.AnswerRefused, entry: ev.Entry) -> None:
    """The reply is gone, but what was counted of it must still be an answer that could have been given."""
    if event.via == "agent" and (work := run.works.open(event.unit)):
        check_answer(run, work, event)
    elif event.via == "agent":
        attempt = run.agent_behind(event, entry)
        require(attempt and attempt.finish and attempt.finish.text == event.raw, "no agent gave this reply")
    if isinstance(event, ev.AnswerFiled):
        _check_what_is_left(run, event)


def _check_what_is_left(run: Swarm, event: ev.AnswerFiled) -> None:
    fields, closed = run.definition.answer.fields, dict(event.answer)
    fits = closed.pop("id") == event.unit and not any(fields[name].problem(closed[name]) for name in closed)
    require(fits and is_erased(run.blob(event.file)), "what is left of its answer breaks the contract")


def _check_reused(run: Swarm, event: ev.AnswerReused, checked: Counter[str]) -> None:
    """Whether its source has it for the same request only the project can tell."""
    bought = event.bought
    require(reuse.may_take(run, event.unit) and event.via == "agent", "its unit can reuse no answer")
    require(run.id not in (event.run, bought.run), "it reuses an answer of its own run")
    require(run.planned_model in (None, bought.asked), "it is from another model than the study planned for this cell")
    require(is_planned(run, event.unit, bought.agent, bought.asked), "it is from another model than its juror's")
    if run.any_erased(event.raw, event.file):
        return _check_what_is_left(run, event)
    keep = recorded_names(event, run.blob)
    ruling = answers.take_reply(
        run, run.units[event.unit], run.blob(event.raw), keep, "agent", event.method, schema=bought.schema
    )
    filed = ev.AnswerFiled(**{name: getattr(event, name) for name in ev.AnswerFiled.__struct_fields__})
    same(filed, ruling.event, f"validating the reused answer of {event.unit} again")
    checked["answers"] += 1


def _check_answer(run: Swarm, event: ev.AnswerFiled | ev.AnswerRefused, entry: ev.Entry) -> None:
    unit, keep = run.units[event.unit], recorded_names(event, run.blob)
    if event.via == "import":  # An import records its tree's answers at once.
        require(run.import_end_seq == run.seq, "no import brought it")
    if event.via == "agent" and (work := run.works.open(event.unit)):
        check_answer(run, work, event)
        ruling = decide.ruling(run, work, keep, event.method)
    elif event.via == "agent":
        attempt = run.agent_behind(event, entry)
        if attempt is None or attempt.finish is None or attempt.finish.text != event.raw:
            raise Impossible("no agent gave this reply")
        ruling = answers.take_agents_reply(run, attempt.finish, keep, event.method)
    elif isinstance(event, ev.AnswerRefused) and event.raw is None:
        require(event.problems in ((NOT_A_FILE,), (TOO_LARGE,), (UNREADABLE,)), "the refused bytes are not on record")
        ruling = answers.take_file(run, unit, event.problems[0], keep, event.via, event.method)
    elif event.via in ("file", "import"):
        ruling = answers.take_file(run, unit, run.blob(event.raw or ""), keep, event.via, event.method)
    else:
        ruling = answers.take_reply(run, unit, run.blob(event.raw or ""), keep, event.via, event.method)
    again = None if ruling is None else answers.inline(ruling) if entry.version == 1 else ruling.event
    same(event, again, f"validating the raw answer of {unit.id} again")


def _check_tally(run: Swarm, event: ev.Tallied) -> None:
    _check_places(run, [event.out], r"tally\.md")
    again, _ = write_tally(run, event.out, recorded_names(event, run.blob), event.method, event.layout)
    counted = (again.json, again.valid, again.total)
    require(counted == (event.json, event.valid, event.total), "counting the answers before it gives another tally")
    require(again.markdown == event.markdown, "its Markdown is not that of its tally")
