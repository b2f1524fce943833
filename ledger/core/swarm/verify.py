"""Replay a panel, a jury or a fanout: its cards, briefs, answers, tallies and plans."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from ledger import events as ev
from ledger import layout
from ledger.contracts.answer import NOT_A_FILE, TOO_LARGE, UNREADABLE
from ledger.contracts.shape import Source
from ledger.core.claims import known_method, require, same
from ledger.core.state import Swarm
from ledger.core.swarm import answers
from ledger.core.swarm.draft import Options, draft
from ledger.methods import counting as tally
from ledger.methods import dealing as deal
from ledger.methods import plans as plan
from ledger.methods import tally_markdown
from ledger.methods.briefs import Blobs, brief_digest, renderer
from ledger.text import js
from ledger.text.encoding import digest


def check_creation(event: ev.RunCreated, blob: Blobs) -> None:
    known_method(event.method, deal.METHOD, "dealing")
    inputs = event.inputs
    digests = {given.path: given.sha256 for given in inputs.labelled().values()}
    options = Options(
        definition=inputs.definition.path,
        profile=inputs.profile.path if inputs.profile else None,
        units=inputs.units.path if inputs.units else None,
        contexts={name: given.path for name, given in inputs.contexts.items()},
        n=event.n if inputs.profile else None,
        seed=event.seed,
    )
    again = draft(options, lambda label, path: Source(label, path, blob(digests[path])), 0)
    same(event, again.created(event.run, event.settings, event.product), "reading the frozen inputs and dealing again")


def check_import(event: ev.RunImported, blob: Blobs) -> None:
    from ledger.core.swarm.adopt import adopted_inputs  # Only imported runs pay for this import.

    again = adopted_inputs(lambda label, name: Source(label, name, blob(event.files[name])))
    require(again == (event.definition, event.cards), "its definition and cards are not those of the imported files")
    waiting, over = event.approval == "pending", event.n > event.settings.budget
    require(waiting == (event.status == "needs-approval"), "its status does not fit its approval")
    require(event.approval != "not-needed" or not over, "it is over budget with no approval")
    require(not any(name.startswith("answers/") for name in event.files), "it holds answers that no event took in")


def check_event(run: Swarm, event: ev.SwarmEvent, blob: Blobs, checked: Counter[str]) -> None:
    match event:
        case ev.AnswerFiled() | ev.AnswerRefused():
            _check_answer(run, event, blob)
            checked["answers" if isinstance(event, ev.AnswerFiled) else "refusals"] += 1
        case ev.BriefsWritten():
            render = renderer(run, blob)
            for unit, recorded in event.briefs.items():
                require(brief_digest(render, unit) == recorded, f"the brief of {unit} renders differently")
            checked["briefs"] += len(event.briefs)
        case ev.Tallied():
            _check_tally(run, event)
            checked["tallies"] += 1
        case ev.PlanExported():
            recorded_plans = [js.loads(blob(file).decode("utf-8")) for file in event.plans.values()]
            require(_bare(recorded_plans) == _bare(plan.plans(run)), "its plans are not those of the run's units")
            require(event.tasks == run.n, "its count of tasks is wrong")
            _check_places(run, event.plans, r"nexus-plan(-\d+)?\.json")
            checks = [layout.in_tree(run.id, f"checks/{name}") for name in plan.CHECKS]
            require(list(event.checks) == checks, "its checker's files are not where a plan's are")
            checked["plans"] += len(event.plans)
        case ev.AnswerVoided():
            same(event, answers.void(run, run.units[event.unit], event.reason), "voiding again")


def _check_places(run: Swarm, paths: Iterable[str], usual: str) -> None:
    """Or a rebuilt tree could show other cards, briefs or answers than those that were proved."""
    for path in paths:
        fits = re.fullmatch(usual, path.removeprefix(layout.in_tree(run.id, "")))
        require(fits or not layout.is_reserved(run.id, path), f"it writes over one of the run's own files, {path}")


def _bare(plans: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """Without their sentences, whose wording may improve."""
    return [p | {"tasks": [task | dict.fromkeys(plan.PROSE) for task in p["tasks"]]} for p in plans]


def _check_answer(run: Swarm, event: ev.AnswerFiled | ev.AnswerRefused, blob: Blobs) -> None:
    known_method(event.method, answers.METHOD, "reading answers")
    unit = run.units[event.unit]
    if event.via == "import":
        # An import records its tree's answers at once, so the event before is the import or another of them.
        before = run.entries[-1].event
        require(isinstance(before, ev.RunImported) or getattr(before, "via", None) == "import", "no import brought it")
    if event.via == "agent":
        # The reply follows its agent's finish, with at most the agent's answer file between them.
        finishes = (e.event for e in run.entries[-2:] if isinstance(e.event, ev.AgentFinished))
        require(any((f.unit, f.text) == (unit.id, event.raw) for f in finishes), "no agent gave this reply")
    if isinstance(event, ev.AnswerRefused) and event.raw is None:
        require(event.problems in ((NOT_A_FILE,), (TOO_LARGE,), (UNREADABLE,)), "the refused bytes are not on record")
        ruling = answers.take_file(run, unit, event.problems[0], event.via)
    elif event.via in ("file", "import"):
        ruling = answers.take_file(run, unit, blob(event.raw or ""), event.via)
    else:
        ruling = answers.take_reply(run, unit, blob(event.raw or ""), event.via)
    same(event, ruling.event if ruling else None, f"validating the raw answer of {unit.id} again")


def _check_tally(run: Swarm, event: ev.Tallied) -> None:
    known_method(event.method, tally.METHOD, "counting")
    known_method(event.layout, tally_markdown.LAYOUT, "laying out a tally")
    _check_places(run, [event.out], r"tally\.md")
    again = tally.tally(run)
    counted = (digest(js.dumps(again)), again["units"]["valid"], again["units"]["total"])
    require(counted == (event.json, event.valid, event.total), "counting the answers before it gives another tally")
    if event.layout == tally_markdown.LAYOUT:
        require(digest(tally_markdown.tally_markdown(again)) == event.markdown, "its Markdown is not that of its tally")
