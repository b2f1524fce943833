"""Answers that are bought once: which requests are the same, which answer a unit may take, and what a result says."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import asdict, replace

from ledger import events as ev
from ledger.blobs import Keep, is_erased
from ledger.core.state import TOLD_BY_ARGUMENTS, Run, who_named
from ledger.core.swarm.answers import take_reply
from ledger.core.swarm.outputs import brief_renderer, images_of
from ledger.core.swarm.state import Swarm
from ledger.methods.asking import print_note
from ledger.methods.briefs import ANY_PATH
from ledger.seal import encode as as_json
from ledger.text.encoding import encode

PurchaseId = tuple[str, int]


class Addressee(NamedTuple):
    """Whom a request goes to. The arguments are a command's words, or a server's address and parameters."""

    agent: str
    model: str | None
    arguments: tuple[str, ...]


class Asked(NamedTuple):
    """An addressee as it is now, with the digests of the files that its command names."""

    whom: Addressee
    files: frozenset[str] = frozenset()

    def gave(self, bought: ev.Purchase) -> bool:
        return asked_of(bought) == self.whom and self.files.issuperset(bought.files or ())


def addressee(agent: str, model: str | None, arguments: tuple[str, ...]) -> Addressee:
    return Addressee(agent, model, arguments if agent in TOLD_BY_ARGUMENTS else ())


def asked_of(bought: ev.Purchase) -> Addressee:
    return Addressee(bought.agent, bought.asked, bought.arguments)


def form_of(run: Swarm) -> bytes:
    """What the schema of a reply is made from. Runs that differ in it share no request."""
    contract = run.definition.answer
    return as_json([(name, field.type, name in contract.required) for name, field in contract.fields.items()])


def request_keys(run: Swarm) -> Callable[[str], bytes]:
    """A function from a unit to a digest of its first request: its prompt, its images and the form of its reply.

    The run's id and its folder are left out. A second chance follows from the first request, so it has the same key.
    The digest is never stored, since it could confirm a guess at an erased card.
    """
    render = brief_renderer(replace(run, id=""))
    common = hashlib.sha256(form_of(run) + as_json([hashlib.sha256(one.data).hexdigest() for one in images_of(run)]))

    def key(unit: str) -> bytes:
        own = common.copy()
        own.update(render(unit, ANY_PATH) + encode(print_note(run.contract_for(unit), unit)))
        return own.digest()

    return key


class HeldAnswer(NamedTuple):
    """An agent's answer as one run holds it, whether it bought it or reused it."""

    run: str
    filed: ev.AnswerFiled
    bought: ev.Purchase
    passed_over: tuple[str, ...]
    after_void: bool

    @property
    def purchase(self) -> PurchaseId:
        return self.bought.run, self.bought.seq


def held_answer(run: Swarm, entry: ev.Entry) -> HeldAnswer | None:
    """The answer that this event files, unless it was handed in. `run` is the state before the event."""
    if not isinstance(event := entry.event, ev.AnswerFiled):
        return None
    if isinstance(event, ev.AnswerReused):
        return HeldAnswer(run.id, event, event.bought, event.passed_over, event.after_void)
    if (attempt := run.agent_behind(event, entry)) is None or (finish := attempt.finish) is None:
        return None
    start, unit = attempt.start, run.units[event.unit]
    asked, named = addressee(start.agent, start.model, start.arguments), who_named(start, finish)
    bought = ev.Purchase(run.id, entry.seq, *asked, finish.model, named, finish.schema, finish.cost_usd, finish.files)
    return HeldAnswer(run.id, event, bought, unit.passed_over, unit.voided)


def is_withdrawn(run: Swarm, held: HeldAnswer) -> bool:
    """Whether the run has since voided or erased the answer."""
    unit = run.units.get(held.filed.unit)
    return (
        unit is None
        or unit.answer is None
        or unit.answer.purchase(run.id) != held.purchase
        or is_erased(run.blob(held.filed.raw))
    )


class EarlierAnswer(NamedTuple):
    """An answer that another run can give, with the texts that go with it."""

    held: HeldAnswer
    head: str
    reply: bytes
    passed_over: tuple[bytes, ...]


def may_take(run: Swarm, id: str) -> bool:
    """Whether the unit can take an earlier answer. One that has said anything in this run goes on from that."""
    unit = run.units[id]
    return run.kind != "fanout" and unit.answer is None and not (unit.voided or unit.passed_over or id in run.withdrawn)


def purchases(run: Run) -> set[PurchaseId]:
    """The paid answers that count in its result."""
    swarms = (member for member in run.members() if isinstance(member, Swarm))
    return {answer.purchase(one.id) for one in swarms for answer in one.answers.values()}


def allot(
    whole: Run, wanted: Iterable[tuple[Swarm, Sequence[EarlierAnswer]]], withdrawn: set[PurchaseId]
) -> Iterator[tuple[Swarm, EarlierAnswer]]:
    """Give each unit the first of its offers that nobody has withdrawn, and that counts nowhere else in the result.

    Where no model is named, the agent's default may have changed over time, so all answers come from one model.
    """
    own, used, model = {member.id for member in whole.members()}, purchases(whole) | withdrawn, dict[str, str | None]()
    for run, offers in wanted:
        for offer in offers:
            bought = offer.held.bought
            is_other_default = not bought.asked and model.get(bought.agent, bought.model) != bought.model
            if offer.held.purchase in used or bought.run in own or is_other_default:
                continue
            used.add(offer.held.purchase)
            model |= {} if bought.asked else {bought.agent: bought.model}
            yield run, offer
            break


def reused(run: Swarm, offer: EarlierAnswer, keep: Keep) -> ev.AnswerReused | None:
    """The event, with the reply read as it was when it came. None if the unit cannot take it."""
    held, unit = offer.held, run.units[offer.held.filed.unit]
    if not may_take(run, unit.id):
        return None
    ruling = take_reply(run, unit, offer.reply, keep, "agent", held.filed.method, schema=held.bought.schema)
    if ruling.answer is None:
        return None
    return ev.AnswerReused(
        **asdict(ruling.event),
        run=held.run,
        head=offer.head,
        bought=held.bought,
        passed_over=tuple(map(keep, offer.passed_over)),
        after_void=held.after_void,
    )
