"""What two runs were given that is not the same, and whether their answers can be compared at all."""

import difflib
from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct

from ledger import events as ev
from ledger.contracts.definitions.brief import fill_known, image_format
from ledger.contracts.recorded import ENDPOINTS
from ledger.core.state import Run
from ledger.core.swarm.state import Swarm
from ledger.text import js
from ledger.text.encoding import digest, text_of
from ledger.text.escaping import count

MOST_LINES = 200
_TOO_LONG_TO_MATCH = 5000
"""Lines. Matching takes quadratic time at worst."""
UNKNOWN_MODEL = "not on record"
_NOT_SET = "not set"
_OWN_OPTIONS = ("temperature", "max_tokens")
_SEE_LOG = "not the same; see swarm log RUN --type AgentStarted --json"
"""A whole command or address may hold a path or a credential, which a page that is sent on should not."""


class Difference(Struct, frozen=True):
    what: str
    a: str
    b: str
    """The value, or the path of the file."""
    diff: tuple[str, ...] = ()
    """Unified, without the two lines that name the files."""


def unlike_contracts(a: Swarm, b: Swarm) -> Iterator[str]:
    """The order of fields and of an enum's values does not matter."""
    first, second = a.definition.answer, b.definition.answer
    for name in first.fields | second.fields:
        if name not in first.fields or name not in second.fields:
            yield f'field "{name}" is only in {a.id if name in first.fields else b.id}'
        elif (x := first.fields[name].terms()) != (y := second.fields[name].terms()):
            key = next(key for key in x | y if x.get(key) != y.get(key))
            here, there = (js.compact(terms[key]) if key in terms else "none" for terms in (x, y))
            yield f'field "{name}" has {key} {here} in {a.id} and {there} in {b.id}'
        elif (name in first.required) != (name in second.required):
            yield f'field "{name}" is required only in {a.id if name in first.required else b.id}'


def same_cards(a: Swarm, b: Swarm) -> bool:
    """Two briefs may show other columns of the same people."""
    if a.people and b.people and a.people.file.sha256 == b.people.file.sha256:
        return a.units.keys() == b.units.keys()
    return a.cards == b.cards


def unified(before: str, after: str) -> tuple[str, ...]:
    old, new = (text.replace("\r\n", "\n").rstrip("\n").split("\n") if text else [] for text in (before, after))
    if max(len(old), len(new)) > _TOO_LONG_TO_MATCH:
        return (f"@@ too long to compare line by line: {len(old)} and {len(new)} lines @@",)
    found = list(difflib.unified_diff(old, new, n=2, lineterm=""))[2:] or ["@@ only the line ends differ @@"]
    return tuple(found if len(found) <= MOST_LINES else _cut(found))


def _cut(diff: Sequence[str]) -> Iterator[str]:
    """Each side has its own half of the room: a rewrite lists all that it removes before anything that it adds."""
    sizes = Counter(line[:1] for line in diff)
    half = MOST_LINES // 2
    room = {"-": max(half, MOST_LINES - sizes["+"]), "+": max(half, MOST_LINES - sizes["-"])}
    shown, skipped = 0, 0
    for line in diff:
        if line[:1] in room:
            room[line[:1]] -= 1
        if room.get(line[:1], MOST_LINES - 1 - shown) < 0:
            skipped += 1
            continue
        if skipped:
            yield f"@@ {skipped} more lines @@"
        yield line
        shown, skipped = shown + 1, 0
    if skipped:
        yield f"@@ {skipped} more lines @@"


def _as_text(context: bytes) -> str:
    if format := image_format(context):
        return f"An image: {format}, {len(context):,} bytes, SHA-256 {digest(context)[:16]}"
    return text_of(context)


def _texts(run: Swarm) -> dict[str, tuple[str, str]]:
    """By label, the path and the text, with a cell's values filled in."""
    inputs, blob = run.opening.inputs, run.blob
    found = {f"context {name}": (inputs.contexts[name].path, _as_text(blob(d))) for name, d in run.contexts.items()}
    found["template"] = inputs.template.path, text_of(blob(run.template))
    found = {label: (path, fill_known(text, run.varied)) for label, (path, text) in found.items()}
    found["definition"] = inputs.definition.path, js.dumps(msgspec.to_builtins(run.definition)).decode("utf-8")
    return found


def _population(a: Swarm, b: Swarm) -> Iterator[Difference]:
    for what in ("profile", "units"):
        x, y = getattr(a.opening.inputs, what), getattr(b.opening.inputs, what)
        if x and y and x.sha256 != y.sha256:
            # An imported run has the digests of these two files, but not their bytes.
            held = isinstance(a.opening, ev.RunCreated) and isinstance(b.opening, ev.RunCreated)
            diff = unified(text_of(a.blob(x.sha256)), text_of(b.blob(y.sha256))) if held else ()
            yield Difference(what, x.path, y.path, diff)
    for what in ("people", "items"):
        x, y = a.inputs().get(what), b.inputs().get(what)
        if (x and x.sha256) != (y and y.sha256):
            yield Difference(what, x.path if x else "none", y.path if y else "none")
    if a.weight != b.weight:
        yield Difference("weight", a.weight or "none", b.weight or "none")


def models(run: Swarm) -> str:
    """Those that gave the counted answers."""
    given = [answer.source.answered_by for answer in run.answers.values()]
    named, unknown = ", ".join(sorted(filter(None, set(given)))), given.count(None)
    if named and unknown:
        return f"{named}, with {count(unknown, 'answer')} from no model on record"
    return named or UNKNOWN_MODEL


def _commands(run: Swarm) -> set[tuple[str, ...]]:
    return {answer.command for answer in run.answers.values() if answer.source.agent == "command"}


def _requests(run: Swarm) -> set[tuple[str, ...]]:
    return {answer.command for answer in run.answers.values() if answer.source.agent in ENDPOINTS}


def asked_with(run: Run) -> list[str]:
    """Each set of parameters behind the counted answers, without the server's address. Empty if none was ever sent."""
    sent = {words[2:] for member in run.members() if isinstance(member, Swarm) for words in _requests(member)}
    return [", ".join(words) or "the server's defaults" for words in sorted(sent)] if any(sent) else []


def _parameters(a: Swarm, b: Swarm) -> Iterator[Difference]:
    """Those that endpoints were sent. One that only some of a run's requests had has several values."""
    sent = [[_named(words[2:]) for words in _requests(run)] for run in (a, b)]
    for name in sorted({name for requests in sent for request in requests for name in request}):
        x, y = (", ".join(sorted({one.get(name, _NOT_SET) for one in requests})) or _NOT_SET for requests in sent)
        if x != y:
            yield Difference(name if name in _OWN_OPTIONS else f"param {name}", x, y)
    if all(sent) and {words[1] for words in _requests(a)} != {words[1] for words in _requests(b)}:
        yield Difference("server", _SEE_LOG, _SEE_LOG)


def _named(words: Sequence[str]) -> dict[str, str]:
    pairs = (word.partition("=") for word in words)
    return {"max_tokens" if name == "max_completion_tokens" else name: value for name, _, value in pairs}


def differences(a: Swarm, b: Swarm) -> tuple[Difference, ...]:
    found, first, second, absent = [], _texts(a), _texts(b), ("none", "")
    for what in first | second:
        (path_a, text_a), (path_b, text_b) = first.get(what, absent), second.get(what, absent)
        if text_a != text_b:
            found.append(Difference(what, path_a, path_b, unified(text_a, text_b)))
    found += _population(a, b)
    values = {"seed": (a.opening.seed, b.opening.seed), "n": (a.n, b.n), "model": (models(a), models(b))}
    for what, (x, y) in values.items():
        if x != y:
            found.append(Difference(what, "none" if x is None else str(x), "none" if y is None else str(y)))
    if _commands(a) and _commands(b) and _commands(a) != _commands(b):
        found.append(Difference("command", _SEE_LOG, _SEE_LOG))
    return (*found, *_parameters(a, b))


def _jurors(run: Swarm) -> object:
    return run.definition.units.listed if run.items else run.cards


def confounds(found: Sequence[Difference], a: Swarm, b: Swarm) -> Iterator[str]:
    """Cautions where the runs are no clean test of one change."""
    causes = [d.what for d in found if d.what not in ("definition", "seed", "n", "model", "command", "server")]
    if any(d.what in ("model", "command", "server") and UNKNOWN_MODEL not in (d.a, d.b) for d in found):
        causes.append("model")
    if a.definition.answer.questions != b.definition.answer.questions:
        causes.append("wording")
    if "jury" in (a.kind, b.kind) and _jurors(a) != _jurors(b):  # Its cards are part of its definition.
        causes.append("jurors")
    if len(causes) > 1:
        yield f"More than one thing differs ({', '.join(causes)}), so a change cannot be put down to any one of them."
    rates = a.definition.tally.rate, b.definition.tally.rate
    if all(rates) and rates[0] != rates[1]:
        yield f'The rate of A is "{rates[0]}" and that of B is "{rates[1]}". Both are compared on "{rates[0]}".'
