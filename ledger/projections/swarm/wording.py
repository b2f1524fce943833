"""A swarm's figures in sentences: those that `tally`, `run` and `verify` print, and that the layouts quote."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ledger.analysis.agreement import Alpha
from ledger.contracts.questions.fields import TYPES
from ledger.projections.swarm.jury import JuryResult
from ledger.projections.swarm.uncertainty import RateOfAll, Uncertainty
from ledger.text.escaping import clipped, count, first_few
from ledger.text.figures import amount, between, come_out, interval, level, percent, span

if TYPE_CHECKING:
    from ledger.analysis.calibration import CalibratedField


def missing_sentence(found: RateOfAll) -> str:
    reach = come_out(percent(found.lowest), percent(found.highest))
    return f"With {count(found.missing, 'unit')} missing, the rate of all {found.of + found.missing} {reach}."


def scale_sentence(found: Uncertainty, field: str) -> str:
    mean, top = found.means[field].all, found.top_two[field].all
    reach = f" (95% interval {between(mean.low, mean.high)})" if mean.low is not None else ""
    return (
        f"Mean {amount(mean.mean)}{reach} from {count(mean.count, 'answer')}; "
        f"top two {percent(top.rate)} ({span(top.low, top.high)})."
    )


def rate_lines(found: Uncertainty) -> list[str]:
    """The overall rate and each scale in words; nothing where the run has neither."""
    scales = [f"{field}: {scale_sentence(found, field)}" for field, top in found.top_two.items() if top.all.of]
    notes = [found.basis, found.note] if found.basis else [found.note]
    if found.rate is None or not (overall := found.rate.all).of:
        return [*scales, *notes] if scales else []
    unweighted = ", unweighted" if found.effective_size else ""
    return [
        f"{found.rate.field}: {percent(overall.rate)} ({overall.yes} of {overall.of}{unweighted}), "
        f"95% interval {span(overall.low, overall.high)}.",
        *([missing_sentence(overall)] if overall.missing else []),
        *scales,
        *notes,
    ]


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
    if best := [clipped(each.item, 60) for each in found.ranking if each.rank == 1]:
        score = level(found.ranking[0].score, found.share)
        yield f"Highest of {count(len(found.ranking), 'item')} on {found.measure}: {first_few(best, 5)} ({score})."
    for name, one in list(found.agreement.items())[:1]:
        if one.alpha is not None:
            value, reach = alpha_figures(one)
            yield f"Agreement on {name}: alpha {value}" + ("." if one.low is None else f" (95% interval {reach}).")


def corrected_sentence(field: "CalibratedField") -> str:
    """What people would say, beside what the model says."""
    share, found = TYPES[field.type].is_share, field.corrected
    who = "People" if field.option is None else f'For "{field.option}", people'
    about = level(found.estimate, share) + ("" if found.low is None else f" ({interval(found.low, found.high, share)})")
    said = f"{who} would say about {about}; the model alone says {level(field.model.estimate, share)}."
    if field.rated == field.units:
        return f"{said} The model adds nothing, since people answered them all."
    return said if field.helps else f"{said} The model adds nothing to the people's own answers."
