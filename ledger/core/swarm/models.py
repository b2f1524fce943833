"""A jury whose jurors have models of their own: what its first event says of them, and whether they did answer."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec
from msgspec.structs import asdict, replace

from ledger import events as ev
from ledger.contracts.definitions import option_types as types
from ledger.contracts.definitions.jurors import Who, assigned, read_model, who_of
from ledger.contracts.definitions.options import Options
from ledger.contracts.definitions.study import MODEL
from ledger.contracts.definitions.units import jury_cards
from ledger.contracts.recorded import AGENTS, Card
from ledger.core.state import agent_label
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.text.escaping import first_few, suggest

ONE_PRICE = (
    "--price is one model's, and this jury asks several. Leave it out for the listed prices, or give each juror its "
    "own in the run file: price = [0.15, 0.60]"
)


def _listed(juror: Card) -> Who:
    who, whose = who_of(juror), f'Juror "{juror["id"]}"'
    if (agent := who.get("agent")) not in (None, *AGENTS):
        raise SwarmError(f'{whose} has an unknown agent "{agent}". {suggest(str(agent), AGENTS)}')
    try:
        price = {"price": types.PRICE.take(who["price"])} if "price" in who else {}
        return who | (read_model(str(who["model"])) if "model" in who else {}) | price
    except SwarmError as error:
        raise SwarmError(f"{whose}: {str(error).replace('--price', 'its price')}") from None


def _over(had: Who, typed: Who) -> Who:
    """A price is that of its model, and goes with it."""
    return had | typed | ({"price": None} if typed and typed["model"] != had.get("model") else {})


def require_one_model(options: Options) -> None:
    """For a run that has no place for more. Of a repeated --model, the last holds."""
    if options.models and options.models[-1] != options.model:
        raise SwarmError("Several models go with a new jury, one for each juror. To compare them: --vary model=A,B")


def with_models(
    opening: ev.RunCreated, cards: Sequence[Card], options: Options, before: Mapping[str, ev.JurorModel]
) -> ev.RunCreated:
    """`before` are the models of the run that it follows up. A juror with no model of its own has that of --model."""
    units = opening.definition.units
    if opening.definition.kind != "jury":
        require_one_model(options)
        return opening
    if opening.origin:
        jurors = list(dict.fromkeys(juror_of(card, has_items=bool(opening.items)) for card in cards))
        own = {name: asdict(one) for name, one in before.items()} or {name: {} for name in jurors}
    else:
        own = {str(card["id"]): _listed(card) for card in jury_cards(units.listed, units.id_prefix or "")}
        jurors = list(own)
    for words in (options.saved_models, options.models):
        own |= {name: _over(own[name], typed) for name, typed in assigned(words, list(own)).items()}
    if not any(own.values()):
        return opening
    if options.price and options.models[-1:] == (options.model,) and len(set(options.models)) > 1:
        raise SwarmError(ONE_PRICE)
    if MODEL in options.vary:
        raise SwarmError("--vary model does not go with jurors that have models of their own. Keep one of the two.")
    for who in own.values():
        if not who.get("model") and who.get("agent") in (None, options.agent):
            who["model"] = options.model
    models = {name: msgspec.convert(own[name], ev.JurorModel) for name in jurors}
    if options.model_is_typed and options.model and options.model not in {one.model for one in models.values()}:
        raise SwarmError(
            f"Each juror has a model of its own, so none would ask --model {options.model}. Leave it out, or replace "
            f"theirs: --models {','.join([options.model] * len(own))}"
        )
    return replace(opening, models=models, requires=(*opening.requires, ev.JUROR_MODELS))


def juror_of(card: Card, *, has_items: bool) -> str:
    return str(card["juror" if has_items else "id"])


def require_same_models(run: Swarm, words: Sequence[str]) -> None:
    for name, who in assigned(words, list(run.models)).items() if run.models else ():
        if any(getattr(run.models[name], key) != value for key, value in who.items()):
            raise SwarmError(f"The models of run {run.id} are frozen. Leave them out, or start a new run with others.")


def is_planned(run: Swarm, unit: str, agent: str, model: str | None) -> bool:
    """Whether the unit's juror may be asked so."""
    own = run.models.get(run.juror(unit))
    return own is None or (own.model in (None, model) and own.agent in (None, agent))


def named_models(run: Swarm) -> dict[str, str]:
    """By juror: the model that it was given, or else who answered for it."""
    said = _answered_by([run]) if any(not one.model for one in run.models.values()) else {}
    return {
        name: (agent_label(one.agent, one.model) if one.agent else one.model)
        or ", ".join(agent_label(agent, model) for agent, model, _ in said.get(name, ()))
        or "the agent's default"
        for name, one in run.models.items()
    }


def _answered_by(runs: Iterable[Swarm]) -> dict[str, dict[tuple[str, str | None, tuple[str, ...]], None]]:
    found: dict[str, dict[tuple[str, str | None, tuple[str, ...]], None]] = {}
    for run in runs:
        for id, answer in run.answers.items():
            if agent := answer.source.agent:
                found.setdefault(run.juror(id), {})[agent, answer.source.model, answer.command] = None
    return found


def _words(model: str) -> set[str]:
    return set(re.findall(r"[a-z]+|[0-9]+", model.lower().rpartition("/")[2])) - {"latest", "0"}


def _strays(runs: Sequence[Swarm]) -> Iterator[str]:
    """A server may add to a model's name, as with a date. But two models of the plan are never the same one."""
    planned, answered = runs[0].models, _answered_by(runs)
    asked_for: dict[str | None, set[frozenset[str]]] = {}
    for name, found in answered.items():
        for _, model, _ in found:
            asked_for.setdefault(model, set()).update(frozenset(_words(one)) for one in [planned[name].model] if one)
    for name, found in answered.items():
        own, (_, model, _) = planned[name].model, next(iter(found))
        is_other = own and model and own != model and (not _words(own) <= _words(model) or len(asked_for[model]) > 1)
        if len(found) > 1 or is_other:
            by = " and ".join(agent_label(agent, model) for agent, model, _ in found)
            yield f"{name}{f' ({own})' if own else ''} by {by}"


def not_their_own(runs: Sequence[Swarm]) -> str | None:
    """The caveat that a juror was answered by another model than its own, or by several."""
    found = list(_strays(runs))
    return f"Not every juror was answered by its own model alone: {first_few(found, 5)}." if found else None
