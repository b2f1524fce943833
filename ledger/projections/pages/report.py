"""The report: one HTML page with a result's blocks, under the disclosure and above the record of each run."""

import base64
import hashlib
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ledger import events as ev
from ledger.core.approval import decision
from ledger.core.caveats import Caveat
from ledger.core.provenance import answerers, described, provenance
from ledger.core.state import Run
from ledger.core.stretches import Stretch
from ledger.core.swarm.state import Swarm, rounds_behind
from ledger.projections import results_of
from ledger.projections.bill import bill, bill_lines
from ledger.projections.claim import answered_by
from ledger.projections.log import sentence, set_up_of, when, who
from ledger.projections.pages import GENERATOR
from ledger.projections.swarm.differences import asked_with
from ledger.projections.views import TalliedView, caveats_of
from ledger.result.blocks import Block, Bullets, Headline, Paragraph, Section, Span
from ledger.result.html import Content, Html, draw, tag
from ledger.text.escaping import clipped, count, gist

_WORTH_A_JUMP = 500
"""Events. The log is read in pages, so it is quicker to read through fewer."""
_TOLD_IN = {"voided": "voided", "incomplete": "skipped", "scope-breach": "changes"}
"""The kind of section that tells of a kind of caveat. The record tells of the others."""
_DECISIONS = (
    ev.ApprovalGranted
    | ev.ApprovalRefused
    | ev.AnswerVoided
    | ev.BlockOverridden
    | ev.Retried
    | ev.StepApproved
    | ev.Redacted
    | ev.Calibrated
)


class Moment(Struct, frozen=True):
    events: str
    """The number of the event, or the first and last of a stretch."""
    time: str
    by: str
    what: str
    decision: bool
    """A person's, or the refusal that asked for one."""


def _told(event: ev.Event, set_up: tuple[str, ...]) -> str:
    """An agent's error names hosts and paths, and a page is sent on. `swarm log` has it."""
    if isinstance(event, ev.AgentFinished) or (isinstance(event, ev.PassEnded) and event.cause == "error"):
        return sentence(replace(event, message=""))
    said = sentence(event, set_up)
    return gist(said) if isinstance(event, ev.ChainEnded | ev.IssueClosed) else clipped(said, 600)


def _single(entry: ev.Entry, set_up: tuple[str, ...]) -> Moment:
    decision = isinstance(entry.event, _DECISIONS)
    return Moment(str(entry.seq), when(entry.time), who(entry.actor), _told(entry.event, set_up), decision)


def _stretch(first: ev.Entry, stretch: Stretch) -> Moment:
    kinds = Counter(stretch.kinds)
    told = (
        (stretch.briefs, "brief", "written"),
        (kinds[ev.AgentStarted], "agent", "started"),
        (stretch.failed, "agent", "failed"),
        (kinds[ev.AnswerFiled], "answer", "filed"),
        (kinds[ev.AnswerReused], "answer", "reused"),
        (kinds[ev.AnswerRefused], "answer", "refused"),
    )
    what = ", ".join(f"{count(number, noun)} {verb}" for number, noun, verb in told if number)
    what = what or f"{count(kinds.total(), 'agent')} finished"
    return Moment(f"{first.seq}–{stretch.last}", when(first.time), who(first.actor), what, False)


def _matters(entry: ev.Entry) -> bool:
    """In a chain or a review, an agent's start and its finish say the same, unless it failed."""
    return not isinstance(entry.event, ev.AgentFinished) or entry.event.failure is not None


def _timeline(view: TalliedView[Run]) -> Iterator[Moment]:
    """The run's story in few lines: a stretch of events about single units is told as one."""
    routine, set_up = results_of(view.run).routine, set_up_of(view.run.opening)
    stretches = {one.first: one for one in view.run.stretches if routine and one.is_long}
    entries = view.entries() if routine else filter(_matters, view.entries())
    while (entry := next(entries, None)) and entry.seq <= view.run.seq:
        if (stretch := stretches.get(entry.seq)) is None:
            yield _single(entry, set_up)
            continue
        yield _stretch(entry, stretch)
        if (rest := stretch.last - stretch.first) > _WORTH_A_JUMP:
            entries = view.entries((stretch.head, stretch.last))
        else:
            deque(islice(entries, rest), maxlen=0)


def _record(view: TalliedView[Any], number: int, side: str) -> Html:
    run, sources = view.run, [described(one) for one in answerers(view.run)]
    granted = run.granted and ("approved by ", tag("b", who(run.granted.actor)), f" at {when(run.granted.time)} UTC")
    billed = [
        tag("p", line.removeprefix("Bill: ")) for line in bill_lines(bill(run.spent, view.basis.known.spent_before))
    ]
    in_all = [f"In all: {answered_by(run)}"] if sources[1:] else []
    budget: Content = f"{count(run.to_buy, 'agent')} against a budget of {run.budget}: ", granted or decision(run), "."
    if isinstance(run, Swarm) and run.series and run.series.number > 1:
        first = rounds_behind(run)[1 - run.series.number]
        budget = f"All {run.series.of} rounds together were held to a budget of {run.budget} in the first, {first}"
        budget += ", and approved there." if run.series.approved else "."
    facts: list[tuple[str, Content]] = [
        ("Run", tag("code", run.id)),
        ("Budget", budget),
        ("Bill", billed or "Not on record: swarm started no agent for this run."),
        ("Answers from", [tag("p", line) for line in sources + in_all] or "Nobody."),
        *(("Asked with", tag("code", line)) for line in asked_with(run)),
        ("Head", tag("code", run.head)),
    ]
    moments = (
        tag(
            "li.decision" if one.decision else "li",
            tag("span", one.what),
            tag("small", f"#{one.events} · {one.time} UTC · {one.by}"),
        )
        for one in _timeline(view)
    )
    return tag(
        "section.record",
        tag("h2", f"The record of {side}" if side else "The record"),
        tag("dl.facts", ((tag("dt", name), tag("dd", value)) for name, value in facts)),
        tag("ol.timeline", moments),
        tag("p.note", "Names are as the commands gave them: asserted, not authenticated."),
        id=f"record-{number}",
    )


def _header(title: str, sides: Mapping[str, Run]) -> Html:
    links: list[Content] = []
    for number, (side, run) in enumerate(sides.items(), 1):
        if run.granted:
            approved = f"{side} approved" if side else "Budget approved" if run.kind == "review" else "Approved"
            links += " · ", (f"{approved} by ", tag("b", who(run.granted.actor)))
        links += " · ", tag("a", f"The record of {side}" if side else "The record", href=f"#record-{number}")
    both = [(" ", tag("span", tag(f"i.side.{side}", side), " ", tag("code", run.id))) for side, run in sides.items()]
    kicker = ("comparison of", both) if both[1:] else f"{run.kind} · {run.created_at[:10]}"
    return tag("header", tag("p.kicker", kicker), tag("h1", title), tag("p.note", links[1:]))


def _how_to_verify(run: Run, proof: bool) -> Html:
    inside = (
        "The ledger is inside this file: whoever has the page can read every input, every raw reply, refused and "
        "voided ones too, each command and error of the agents, and who acted when. The transcripts of the agents' "
        "tools are left out."
    )
    outside = (
        "The ledger is not inside this file, so the page alone cannot be checked. The command needs the project, or a "
        "copy of the ledger beside the page. Or ask for a page made with "
    )
    how = "Run it in this file's folder. It replays the ledger, and fails if the file says anything else. "
    return tag(
        "section",
        tag("h2", "Check this page"),
        tag("pre.command", "swarm verify ", tag("span", '"<this file>"', id="this-file"), f" --head {run.head}"),
        tag("p.note", how, inside if proof else (outside, tag("code", f"swarm report {run.id} --proof"), ".")),
        id="verify",
    )


def _source(content: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"


def _layout(views: Sequence[TalliedView[Run]]) -> tuple[Iterable[Block], tuple[str, ...]]:
    """The blocks of one run or of two, and their warnings."""
    if len(views) == 1:
        return results_of(views[0].run).page(views[0]), views[0].warnings
    from ledger.projections.swarm.compared import comparable, compared, compared_groups, comparison_blocks
    from ledger.projections.swarm.page import with_units

    sides = [comparable(view) for view in views]
    found, (a, b) = compared(*sides), (side.run for side in sides)
    return with_units(
        comparison_blocks(found), [a, b], compared_groups(a, b, found.later or found.comparison)
    ), found.warnings


def _opened(blocks: list[Block], caveats: Sequence[Caveat], warnings: Sequence[str]) -> list[Block]:
    """The answer comes first, then the caveats, each linked to the section that tells of it, and then the figures."""
    places: dict[str, str] = {}
    for at, one in enumerate(blocks):
        if isinstance(one, Section) and one.kind in _TOLD_IN.values() and one.kind not in places:
            places[one.kind] = one.id or one.kind
            blocks[at] = replace(one, id=places[one.kind])
    linked = [
        (Span(one.kind, "strong", places.get(_TOLD_IN.get(one.kind, ""), "record-1")), f" {one.message}")
        for one in caveats
    ]
    at, headline = next(((at, one) for at, one in enumerate(blocks) if isinstance(one, Headline)), (0, None))
    if headline is None:
        return [Bullets(linked, "caveats"), Bullets(warnings, "warnings"), *blocks]
    is_first = all(isinstance(one, Section) and one.kind == "chosen" for one in blocks[:at])
    said = headline.answer or (f"{headline.figure} {headline.words}".strip() if caveats and is_first else "")
    answer = [Section("", [Paragraph(said)], kind="answer")] if said else []
    figures = replace(headline, answer=""), Bullets(warnings, "warnings"), *blocks[at + 1 :]
    return [*answer, *blocks[:at], Bullets(linked, "caveats"), *figures]


def report_page(
    views: Sequence[TalliedView[Run]], style: str, script: str, proof: bool
) -> tuple[bytes, tuple[str, ...]]:
    """The page of one run or of two, and its warnings. The same views always give the same bytes."""
    (blocks, warnings), runs = _layout(views), [view.run for view in views]
    sides = dict(zip("AB" if runs[1:] else [""], runs, strict=True))
    title = " / ".join(dict.fromkeys(run.title for run in runs))
    told_below = {
        f"{side}: {notice}" if side else notice
        for side, run in sides.items()
        for notice in results_of(run).told_on_page(run)
    }
    blocks = _opened(list(blocks), caveats_of(views), [warning for warning in warnings if warning not in told_below])
    # The browser runs the style and the script by their hashes, and loads nothing else: no markup could call out.
    policy = (
        f"default-src 'none'; style-src {_source(style)}; script-src {_source(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    head = (
        tag("meta", charset="utf-8"),
        Html(GENERATOR),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", Html(style)),
    )
    main = (
        _header(title, sides),
        draw(blocks),
        (_record(view, number, side) for number, (side, view) in enumerate(zip(sides, views, strict=True), 1)),
        _how_to_verify(runs[0], proof),
        tag("footer", "Made by swarm-ledger from the ledger. This page loads nothing and sends nothing."),
    )
    disclosed = (tag("p", text) for text in (*dict.fromkeys(run.disclosure for run in runs), provenance(*runs)))
    body = tag("aside.disclosure", disclosed), tag("main", main), tag("script", Html(script))
    page = "<!doctype html>\n" + tag("html", tag("head", head), tag("body", body), lang="en")
    return page.encode("utf-8", "backslashreplace"), warnings
