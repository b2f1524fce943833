"""A model for each juror: from the keys of its card, and from the words of `--models`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ledger.contracts.definitions.issue import slug
from ledger.contracts.recorded import AGENTS, UNIT_ID
from ledger.errors import SwarmError
from ledger.text.escaping import count, first_few, suggest

IMPARTIAL = "What a careful and impartial reader would find"
"""The lens of a juror that has none."""
_NAMED = rf"({UNIT_ID.regex})\s*=\s*(.*)"

Who = dict[str, Any]
"""Some of `model`, `agent` and `price`."""


def who_of(juror: Mapping[str, Any]) -> Who:
    """The keys that say who answers. A juror without a model may have an agent or a price as part of its persona."""
    keys = ("model", "agent", "price") if "model" in juror or juror.get("agent") in AGENTS else ()
    return {key: juror[key] for key in keys if key in juror}


def names_juror(word: str) -> bool:
    return bool(re.fullmatch(_NAMED, word))


def read_model(word: str) -> Who:
    """`AGENT:MODEL` also names the agent. Other colons belong to the model, as in llama3:8b."""
    agent, has_colon, model = (word := word.strip()).partition(":")
    if has_colon and agent in AGENTS:
        return {"agent": agent, "model": model or None}
    if not word or word.startswith("-"):
        raise SwarmError(f'"{word}" is not the name of a model. Write MODEL, NAME=MODEL or NAME=AGENT:MODEL.')
    return {"model": word}


def _names(models: Iterable[str]) -> list[str]:
    """An id for the juror of each model."""
    names: list[str] = []
    for model in models:
        name = stem = slug(model.rpartition("/")[2], 40) or "juror"
        while name in names:
            name = f"{stem}-{len(names) + 1}" if name == stem else f"{name}x"
        names.append(name)
    return names


def completed(jurors: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """A juror that is only a model needs neither a lens nor an id."""
    bare = [at for at, juror in enumerate(jurors) if who_of(juror) and "lens" not in juror]
    names = dict(
        zip(bare, _names(str(jurors[at].get("model") or jurors[at].get("agent", "")) for at in bare), strict=True)
    )
    return [{"id": names[at], "lens": IMPARTIAL} | one if at in names else one for at, one in enumerate(jurors)]


def jurors_of(words: Sequence[str]) -> list[dict[str, Any]]:
    """The jury that `--models` makes where none is listed."""
    named = [re.fullmatch(_NAMED, word) for word in words]
    ids = _names(one[1] if one else read_model(word)["model"] or word for one, word in zip(named, words, strict=True))
    return [{"id": one[1] if one else id, "lens": IMPARTIAL} for one, id in zip(named, ids, strict=True)]


def with_jury_of_models(jurors: list[dict[str, Any]], options: dict[str, Any]) -> list[dict[str, Any]]:
    """A run file's jurors, or one for each of its models. Where each names its agent, `options` gain the first."""
    is_free = not (jurors or any(map(options.get, ("from_run", "profile", "people", "units"))))
    jurors = jurors_of(options.get("saved_models") or options.get("models", ())) if is_free else jurors
    typed = [read_model(word.rpartition("=")[2]) for word in options.get("models", ())]
    agents = [who.get("agent") for who in (typed if len(typed) == len(jurors) else map(who_of, jurors))]
    if agents and all(agent in AGENTS for agent in agents):
        options.setdefault("agent", agents[0])
    return jurors


def assigned(words: Sequence[str], jurors: Sequence[str]) -> dict[str, Who]:
    """By juror. The words name their jurors, or there is one for each, in order."""
    named = [match for word in words if (match := re.fullmatch(_NAMED, word))]
    if words and not named and len(words) == len(jurors):
        return dict(zip(jurors, map(read_model, words), strict=True))
    if len(named) < len(words):
        raise SwarmError(
            f"--models has {count(len(words), 'model')} for {count(len(jurors), 'juror')} "
            f"({first_few(list(jurors), 5)}). Give one for each, in order, or write each as NAME=MODEL."
        )
    found: dict[str, Who] = {}
    for name, model in (one.groups() for one in named):
        if name not in jurors:
            raise SwarmError(f'--models names "{name}", which is no juror. {suggest(name, jurors)}')
        if name in found:
            raise SwarmError(f'--models gives juror "{name}" two models. Keep one.')
        found[name] = read_model(model)
    return found
