"""A study as its reader cut it. A condition on a factor keeps whole variants, and the rest is cut as in any run."""

import re

from msgspec.structs import replace

from ledger import events as ev
from ledger.contracts.definitions.study import amounts_in
from ledger.contracts.questions.conditions import parse_condition
from ledger.contracts.questions.fields import NUMERIC
from ledger.core.study import Study, variants
from ledger.core.swarm.calibration import seen_variants
from ledger.core.swarm.cuts import Chosen, Cut, apply_cut
from ledger.errors import SwarmError
from ledger.projections.study.findings import amounts, names_of
from ledger.text.escaping import clipped, count, first_few

_NAMED = r"(?s)\s*(vary\.)?([\w-]+)\s*(?:(!=|<=|>=|==?|<|>|:)(.*))?"


def _on_factor(study: Study, flag: str, text: str) -> tuple[ev.Factor, str, str] | None:
    """The factor that a text names, if any, with the sign and the values that follow it."""
    if not (found := re.fullmatch(_NAMED, text)):
        return None
    name, factors, first = found[2], {one.name.lower(): one for one in study.opening.factors}, study.members()[0]
    if not (factor := factors.get(name.lower())):
        if found[1]:
            raise SwarmError(f"--{flag} {clipped(text, 80)}: the study varies only {', '.join(factors) or 'nothing'}.")
        return None
    others = {"answer": [*first.definition.answer.fields], "card": [*next(iter(first.cards.values()))]}
    if not found[1] and (other := next((source for source, names in others.items() if name in names), None)):
        if flag == "split":  # Nobody splits by a factor.
            return None
        raise SwarmError(f"--{flag} {clipped(text, 80)} could mean two things. Write vary.{name} or {other}.{name}.")
    return factor, found[3] or "", (found[4] or "").strip()


def _meeting(factor: ev.Factor, sign: str, typed: str) -> list[str]:
    """A value may be written as it was typed, as a result names it, or as its amount."""
    told, known = f"--where {factor.name}{sign}{clipped(typed, 80)}", first_few(factor.values, 10)
    numbers = dict(zip(factor.values, amounts(factor) or (), strict=False))
    if sign[:1] in ("<", ">") and numbers and (bound := amounts_in([typed])):
        condition = parse_condition(f"x{sign}{bound[0]:f}", {}, [{"x": 0}])
        return [value for value, x in numbers.items() if condition.holds({"x": x}, {})]
    if sign not in ("=", "==", "!="):
        raise SwarmError(f"{told}: write {factor.name}=VALUE or {factor.name}!=VALUE. Its values are {known}.")
    names = names_of(factor)

    def meant(piece: str) -> list[str]:
        piece = piece.strip().strip('"')
        words = f'"{piece.replace("_", " ")}"'
        return (
            [value for value in factor.values if value == piece]
            or [value for value, x in numbers.items() if [x] == amounts_in([piece])]
            or [value for value in factor.values if value.endswith(f"/{piece}") or names[value].endswith(words)]
        )

    whole, pieces = meant(typed), [meant(piece) for piece in typed.split(",")]
    named = [whole] if typed in factor.values or (whole and not all(pieces)) else pieces
    if any(len(own) != 1 for own in named):
        raise SwarmError(f"{told}: the values of {factor.name} are {known}.")
    return [value for value in factor.values if ([value] in named) != (sign == "!=")]


def _narrowed(study: Study, factor: ev.Factor, kept: list[str]) -> Study:
    """The study that would have had only those values of the factor."""
    places = [at for at, value in enumerate(factor.values) if value in kept]
    files = tuple(factor.files[at] for at in places) if factor.files else ()
    less = replace(factor, values=tuple(factor.values[at] for at in places), files=files)
    factors = tuple(less if one.name == factor.name else one for one in study.opening.factors)
    cells = [cell for cell in study.members() if cell.varied[f"vary.{factor.name}"] in kept]
    found = replace(study, opening=replace(study.opening, factors=factors), cells=cells)
    before, after = list(seen_variants(study)), {one: at for at, one in enumerate(seen_variants(found))}
    return replace(found, dealt={key: after[before[at]] for key, at in study.dealt.items() if before[at] in after})


def cut_study(whole: Study, cut: Cut) -> tuple[Study, Chosen]:
    """A copy with the variants, the units, the groups and the measure that its reader chose. Raises SwarmError."""
    for text in ",".join(cut.split).split(","):
        if named := _on_factor(whole, "split", text):
            name, value = named[0].name, named[0].values[0]
            raise SwarmError(
                f"--split {name}: it is varied, so the result gives every question by {name} anyway. "
                f"For one value alone, use --where '{name}={value}'."
            )
    study, on_factors = whole, []
    for text in cut.where:
        if named := _on_factor(whole, "where", text):
            [left] = (one for one in study.opening.factors if one.name == named[0].name)
            if not (kept := [value for value in _meeting(*named) if value in left.values]):
                raise SwarmError(f"No variant is left by {clipped(text, 80)}. Loosen --where.")
            study = _narrowed(study, left, kept)
            on_factors.append(text)
    rest = replace(cut, where=tuple(text for text in cut.where if text not in on_factors))
    cells, chosen = apply_cut(study.members(), rest)
    if unfit := next((name for name in chosen.measure if not cells[0].definition.answer.fields[name].numeric), None):
        raise SwarmError(
            f"--measure {unfit}: variants are ranked by {NUMERIC}. "
            "Leave it out: the result gives each variant's shares of that question's options anyway."
        )
    if chosen.measure[1:]:
        raise SwarmError(f"A study is ranked by one measure at a time. Give only --measure {chosen.measure[0]}.")
    if where := tuple(" ".join(text.split()) for text in on_factors):
        some, every = (len(variants(one.opening.factors)) for one in (study, whole))
        opening, _, told = chosen.sentence.partition(": ")
        only = f"only the {some} of {count(every, 'variant')} with {' and '.join(where)}"
        sentence = f"{opening}: {only}{'; ' * (told != '.')}{told}"
        chosen = replace(chosen, where=(*where, *chosen.where), units=whole.n, sentence=sentence)
    return replace(study, cells=cells, split=chosen.split, measured=chosen.measure, uncut=whole), chosen
