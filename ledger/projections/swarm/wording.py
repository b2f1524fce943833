"""A swarm's figures in sentences: those that `tally`, `run` and `verify` print, and that the layouts quote."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

from ledger.analysis.agreement import Alpha
from ledger.analysis.estimates import Estimate
from ledger.analysis.summaries import Summary
from ledger.contracts.questions.fields import TYPES, Field
from ledger.projections.swarm.jury import JuryResult
from ledger.projections.swarm.questions import Question
from ledger.projections.swarm.uncertainty import RateOfAll, Uncertainty
from ledger.text import js
from ledger.text.escaping import count, first_few
from ledger.text.figures import amount, as_heading, come_out, interval, level, percent, signed, span

if TYPE_CHECKING:
    from ledger.analysis.calibration import CalibratedField

_MOST_OPTIONS = 8


def missing_sentence(found: RateOfAll) -> str:
    reach = come_out(percent(found.lowest), percent(found.highest))
    return f"With {count(found.missing, 'unit')} missing, the rate of all {found.of + found.missing} {reach}."


def base_phrase(said: Summary) -> str:
    return count(said.base, "answer") + (", weighted" if said.effective_size else "")


def _amount(found: Estimate, written: Callable[[float | None], str] = amount) -> str:
    reach = "" if found.low is None else f" (95% interval {written(found.low)} to {written(found.high)})"
    return written(found.estimate) + reach


def level_phrase(found: Estimate, share: bool) -> str:
    return level(found.estimate, share) + ("" if found.low is None else f" ({interval(found.low, found.high, share)})")


def _share(found: Estimate) -> str:
    return f"{percent(found.estimate)} ({span(found.low, found.high)})"


def whole_score(score: float | None) -> str:
    return signed(js.rounded(score or 0, 0))


def nps_phrase(found: Estimate) -> str:
    return _amount(found, whole_score)


def scale_sentence(said: Summary) -> str:
    """Of a scale or a number that has an answer."""
    mean = f"Mean {_amount(said.mean)} from {base_phrase(said)}" if said.mean else ""
    more = f"top two {_share(said.top_two)}" if said.top_two else f"median {amount(said.quartiles[2])}"
    nps = said.nps and nps_phrase(said.nps)
    return f"{mean}; {more}." + (f" Net promoter score {nps}." if nps else "")


def option_label(field: Field, option: str) -> str:
    return f"{option} {field.point_labels.get(option, '')}".rstrip()


def ranked_options(field: Field, said: Summary) -> list[str]:
    """A ranking's by mean rank, choices by share, and any others as they were written."""

    def place(option: str) -> float:
        found = said.options[option]
        return (found.mean_rank.estimate or 0) if found.mean_rank else -(found.estimate or 0)

    return sorted(said.options, key=place) if field.has_option_columns else list(said.options)


def figures_sentence(field: Field, said: Summary) -> str:
    if not said.base:
        return "no answer."
    if field.free_text:
        return f"{count(said.base, 'answer')} in words."
    if yes := said.rate:
        of = f"of {base_phrase(said)}" if said.effective_size else f"({yes.count} of {said.base})"
        return f"{percent(yes.estimate)} {of}, 95% interval {span(yes.low, yes.high)}."
    if said.mean:
        return scale_sentence(said)
    most = sorted(said.options, key=lambda option: -(said.options[option].estimate or 0))
    shares = first_few([f"{option} {_share(said.options[option])}" for option in most], _MOST_OPTIONS)
    return f"{f'{field.picks}: ' if field.picks else ''}{shares}; of {base_phrase(said)}."


def _counts_sentence(field: Field, said: Summary) -> str:
    """With no interval, where the units are no sample."""
    if field.free_text or not said.base:
        return figures_sentence(field, said)
    if said.rate:
        return f"{percent(said.rate.estimate)} ({said.rate.count} of {said.base})."
    if said.mean:
        return f"Mean {amount(said.mean.estimate)} from {base_phrase(said)}."
    counts = first_few([f"{option} ({one.count})" for option, one in said.options.items() if one.count], _MOST_OPTIONS)
    return f"{f'{field.picks}: ' if field.picks else ''}{counts or 'none'}; of {base_phrase(said)}."


def question_lines(
    asked: Mapping[str, Question],
    fields: Mapping[str, Field],
    doubts: Uncertainty,
    measure: str | None,
    *,
    worded: bool = True,
) -> list[str]:
    """Every question in a line or two, and then how far to trust them. Nothing where no unit answered."""
    lines, sentence = [], figures_sentence if doubts.sampled else _counts_sentence
    for name, found in asked.items():
        if fields[name].compares:  # Its counts of first and second say nothing of the systems.
            continue
        field, rate = fields[name], doubts.rate if doubts.rate and doubts.rate.field == name else None
        said = [
            f"{name}: {sentence(field, found.all)}"
            + (f" {field.best_end}." if states_end(field, name == measure) else "")
        ]
        said += [missing_sentence(rate.all)] if rate and rate.all.missing else []
        lines += [as_heading(found.ask), *(f"  {line}" for line in said)] if found.ask and worded else said
    if not any(found.all.base for found in asked.values()):
        return []
    closed = any(not field.free_text for field in fields.values())
    lines += [f"These are only {doubts.among}."] if doubts.among else []
    return [*lines, doubts.basis] if closed and doubts.basis else lines


def group_lines(asked: Mapping[str, Question], fields: Mapping[str, Field]) -> Iterator[str]:
    for name, found in asked.items():
        for by, groups in found.groups.items():
            yield from (
                f"{name} where {by} is {label}: {figures_sentence(fields[name], said)}"
                for label, said in groups.items()
            )


def states_end(field: Field, is_measure: bool) -> bool:
    """Whether a result says which end of that question wins."""
    return bool(field.best) or (is_measure and field.is_quantity)


def leading_sentence(name: str, field: Field, said: Summary) -> str:
    """What a closed question with an answer gave, in words that stand alone."""
    asked = f"“{as_heading(field.ask or name)}”"
    if said.rate:
        return f"{percent(said.rate.estimate)} said yes to {asked}."
    if said.mean:
        return f"The mean answer to {asked} is {amount(said.mean.estimate)}."
    most = max(found.estimate or 0 for found in said.options.values())
    top = [f"“{option}”" for option, found in said.options.items() if found.estimate == most]
    what = field.picks or "answer"
    if not most:
        return f"No option of {asked} was chosen."
    if top[1:]:
        return f"The most common {what}s to {asked} are {first_few(top, 5)}, each at {percent(most)}."
    return f"The most common {what} to {asked} is {top[0]}, at {percent(most)}."


def alpha_figures(found: Alpha) -> tuple[str, str]:
    """An agreement, and its interval."""
    return (
        "n/a" if found.alpha is None else f"{found.alpha:.2f}",
        "n/a" if found.low is None else f"{found.low:.2f} to {found.high:.2f}",
    )


def item_lines(found: JuryResult | None) -> Iterator[str]:
    """Of a jury over items: the first of its ranking, and the agreement on its leading field."""
    if found is None:
        return
    if found.outcome:
        yield found.outcome
    for name, one in list(found.agreement.items())[:1]:
        if one.alpha is not None:
            value, reach = alpha_figures(one)
            yield f"Agreement on {name}: alpha {value}" + ("." if one.low is None else f" (95% interval {reach}).")


def corrected_sentence(field: "CalibratedField") -> str:
    """What people would say, beside what the model says."""
    share, found = TYPES[field.type].is_share, field.corrected
    who = "People" if field.option is None else f'For "{field.option}", people'
    about = level_phrase(found, share)
    would = (
        f'People would give "{field.option}" a share of wins of' if TYPES[field.type].compares else f"{who} would say"
    )
    said = f"{would} about {about}; the model alone says {level(field.model.estimate, share)}."
    if field.rated == field.units:
        return f"{said} The model adds nothing, since people answered them all."
    return said if field.helps else f"{said} The model adds nothing to the people's own answers."
