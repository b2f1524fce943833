"""Where a run's answers came from, in our own words. A disclosure is its author's word, and may say anything."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from ledger.contracts.recorded import ENDPOINTS
from ledger.core.state import Run, agent_label, server_of
from ledger.core.swarm.caveats import WITHOUT_AGENT
from ledger.core.swarm.state import Swarm
from ledger.text.escaping import clipped
from ledger.text.secrets import findings

_SCRIPT = r"(?i)[\w .-]+\.(?:py|sh|bash|[cm]?js|ts|rb|pl|ps1|r|jar|exe|bat|cmd)"
_PLAIN_WORD = r"[a-z][a-z_.-]{0,19}|\{model\}"
ModelName = Literal["declared", "uncontradicted", "stated"]


class Answerer(Struct, frozen=True, kw_only=True, rename="camel"):
    """What gave some of a run's answers."""

    answers: int
    via: str
    """`agent`; or `save`, `file` or `import` for answers that were handed in, of which no more is on record."""
    agent: str | None = None
    server: str | None = None
    """The host, with its port."""
    command: str | None = None
    """Its program and its script. A value that may be a credential or a path is left out."""
    model: str | None = None
    model_name: ModelName | None = None
    """Who named the model: only the user, the user with no contradiction from the agent, or the agent itself."""


def _shown(word: str, before: str | None) -> str:
    """A word of a command if it is known to be harmless, or else "…": any other may be a credential."""
    name = re.split(r"[/\\]", word)[-1]
    if "=" not in word and "://" not in word and not findings(word) and (before is None or re.fullmatch(_SCRIPT, name)):
        return name
    if option := re.match(r"--[a-z][a-z-]{0,29}(?==|$)|-[A-Za-z]", word):
        return word if option[0] == word else f"{option[0]} …"
    is_value = before is not None and before.startswith("-") and "=" not in before and before != "-m"
    return name if re.fullmatch(_PLAIN_WORD, name) and (name == word or word[0] in "/.~") and not is_value else "…"


def _command(words: Sequence[str]) -> str:
    shown = " ".join(map(_shown, words, (None, *words)))
    return clipped(re.sub("…( …)+", "…", shown), 200)


def _of_agent(run: Run, agent: str, model: str | None, words: tuple[str, ...], answers: int) -> Answerer:
    """Describe one agent. Where its replies differ in who named the model, the weakest claim is reported."""
    named = (name for name in get_args(ModelName) if run.repliers.get((agent, name, model, words)))
    return Answerer(
        answers=answers,
        via="agent",
        agent=agent,
        server=server_of(words) if agent in ENDPOINTS else None,
        command=_command(words) if agent == "command" else None,
        model=model,
        model_name=None if model is None else next(named, "declared"),
    )


def _answerers(run: Run) -> Iterator[Answerer]:
    if not isinstance(run, Swarm):
        for (agent, _, model, words), replies in run.repliers.items():
            if replies:
                yield _of_agent(run, agent, model, words, replies)
        return
    given = Counter((a.source.via, a.source.agent, a.source.model, a.command) for a in run.answers.values())
    for (via, by, model, words), answers in given.items():
        yield _of_agent(run, by, model, words, answers) if by else Answerer(answers=answers, via=via)


def answerers(run: Run) -> tuple[Answerer, ...]:
    """What gave the answers that count; for a chain or a review, what gave its whole replies."""
    totals = Counter[Answerer]()
    for one in (one for member in run.members() for one in _answerers(member)):
        totals[replace(one, answers=0)] += one.answers
    return tuple(replace(one, answers=answers) for one, answers in totals.items())


def described(one: Answerer) -> str:
    if one.agent is None:
        return f"no model on record, handed in {WITHOUT_AGENT[one.via]} ({one.answers})"
    what = "server" if one.server else "command" if one.command else "program"
    name = {
        None: "No model is named.",
        "stated": f"The {what} stated the model's name.",
        "uncontradicted": f"The model's name was declared, and the {what} stated no other.",
        "declared": "The model's name was only declared: nothing shows that this model answered.",
    }[one.model_name]
    origin = f"the {what} {one.server or (f'`{one.command}`' if one.command else one.agent)}"
    return f"{agent_label(one.agent, one.model)} ({one.answers}), from {origin}. {name}"


def provenance(*runs: Run) -> str:
    """The sentence that says the answers are not people's. It stands beside the disclosure in every result."""
    swarms = [member for run in runs for member in run.members() if isinstance(member, Swarm)]
    if all(run.HAS_OUTCOME for run in runs):
        return "Every reply here is a model's or a program's, not a person's."
    units = "agents" if all(run.kind == "fanout" for run in runs) else "simulated"
    by_agent = {
        unit.answer.source.agent is not None for s in swarms for unit in s.units.values() if unit.answer is not None
    }
    said = [f"The units are {units}, not people."]
    if by_agent == {True}:
        said.append("A model or a program gave their answers.")
    elif by_agent == {False}:
        said.append("Their answers were handed in, and what wrote them is not on record.")
    elif by_agent:
        said.append("A model or a program gave some answers. The rest were handed in, from a source not on record.")
    if any(run.has_people for run in runs):
        said.append('Only figures marked "people" or "corrected" draw on answers that were attached as real people\'s.')
    return " ".join(said)
