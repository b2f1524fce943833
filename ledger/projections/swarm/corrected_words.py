"""A calibration in plain sentences and rows, for the terminal, the page and a notebook alike."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from ledger.analysis.agreement import Alpha
from ledger.analysis.calibration import CalibratedField
from ledger.analysis.calibration import CorrectedFigures as Compared
from ledger.analysis.estimates import Estimate as Figure
from ledger.text import markup
from ledger.text.escaping import count, first_few
from ledger.text.figures import amount, between, percent, points, signed, span

if TYPE_CHECKING:
    from ledger.projections.swarm.calibration import Calibration


class Drawn(NamedTuple):
    """One of the three figures, as a picture shows it."""

    label: str
    figure: Figure
    estimate: str
    interval: str


def is_share(field: CalibratedField) -> bool:
    return field.type == "boolean" or bool(field.options)


def _drawn(label: str, figure: Figure, share: bool) -> Drawn:
    one, both = (percent, span) if share else (amount, between)
    return Drawn(label, figure, one(figure.estimate), both(figure.low, figure.high))


def three(field: CalibratedField) -> list[Drawn]:
    named = {"model alone": field.model, "people alone": field.people, "corrected": field.corrected}
    return [_drawn(label, figure, is_share(field)) for label, figure in named.items()]


def axis(field: CalibratedField) -> tuple[float, float]:
    if is_share(field):
        return 0, 1
    figures = (field.model, field.people, field.corrected)
    shown = [value for one in figures for value in (one.estimate, one.low, one.high) if value is not None]
    return min(shown, default=0), max(shown, default=0)


def _with_interval(one: Drawn) -> str:
    return one.estimate if one.figure.low is None else f"{one.estimate} ({one.interval})"


def headline(field: CalibratedField) -> str:
    model, _, corrected = three(field)
    who = "People" if field.option is None else f'For "{field.option}", people'
    said = f"{who} would say about {_with_interval(corrected)}; the model alone says {model.estimate}."
    if field.rated == field.units:
        return f"{said} The model adds nothing, since people answered them all."
    return said if field.helps else f"{said} The model adds nothing to the people's own answers."


def _bias(found: Compared, share: bool) -> str:
    step, bias = points if share else signed, found.bias
    reach = "" if bias.low is None else f" ({step(bias.low)} to {step(bias.high)})"
    return f"{step(bias.estimate)}{' points' if share else ''}{reach}"


def _alpha(found: Alpha) -> str:
    if found.alpha is None:
        return "unknown, as all answers are the same"
    return f"{found.alpha:.2f}" + ("" if found.low is None else f" ({found.low:.2f} to {found.high:.2f})")


def _precision(field: CalibratedField, of: str) -> Iterator[str]:
    more = field.more
    reach = f"{amount(round(more.precision * 100, 6))} points" if is_share(field) else amount(more.precision)
    if more.people == 0:
        yield f"It is already within {reach} either way."
    elif more.people:
        beyond = "" if more.within_run else ", which is more than the run has"
        yield f"To be within {reach} either way, have people answer about {count(more.people, f'more {of}')}{beyond}."


def _is_clear(bias: Figure) -> bool:
    return bias.low is not None and bias.high is not None and not bias.low <= 0 <= bias.high


def _leaning(field: CalibratedField) -> str:
    """A choice's figures are of one value, and the model may be off on the others."""
    more = "more" if (field.bias.estimate or 0) > 0 else "less"
    said = f"The model says {more} than people" if _is_clear(field.bias) else "None is clear"
    of_one = "" if field.option is None else f' for "{field.option}"'
    others = [f'"{name}"' for name, one in field.options.items() if name != field.option and _is_clear(one.bias)]
    off = f" The model is {'also' if _is_clear(field.bias) else 'clearly'} off for {first_few(others, 5)}."
    return f"{said}{of_one}: {_bias(field, is_share(field))}.{off if others else ''}"


def findings(field: CalibratedField, of: str) -> Iterator[tuple[str, str]]:
    """Each with its label."""
    yield "Bias", _leaning(field)
    among = f"; among people {_alpha(field.agreement.people)}" if field.agreement.people else ""
    yield "Agreement", f"Of the model with a person {_alpha(field.agreement.model)}{among}. 1 is full, and 0 is chance."
    worth = f"With the model, they are worth {field.worth}." if field.helps else ""
    said = [f"People answered {field.rated} of {count(field.units, of)}.", worth, *_precision(field, of)]
    yield "Worth", " ".join(filter(None, said))
    if test := field.alt_test:
        verdict = "could stand in" if test.passed else "is not shown to be able to stand in"
        untested = f" Too few answers to test {count(test.left_out, 'more rater')}." if test.left_out else ""
        yield (
            "Alt-test",
            f"The model {verdict} for one rater: it matches {round(test.winning_rate * test.raters)} of {test.raters} "
            f"(winning rate {test.winning_rate:.2f}, advantage {test.advantage:.2f}, epsilon {test.epsilon:g})."
            + untested,
        )
    elif field.agreement.people:
        yield "Alt-test", f"It needs a rater who shares 30 {of}s with others."


OPTION_COLUMNS = ("", "model alone", "people alone", "corrected", "bias")


def option_rows(field: CalibratedField) -> list[tuple[str, ...]]:
    return [
        (
            option,
            percent(one.model.estimate),
            percent(one.people.estimate),
            _with_interval(_drawn("", one.corrected, True)),
            _bias(one, True),
        )
        for option, one in field.options.items()
    ]


def provenance(found: "Calibration") -> str:
    earlier = f" They replace {count(found.replaces, 'earlier set')}, which the log keeps." if found.replaces else ""
    return f"People's answers: {count(found.answers, 'row')} of {found.file}, attached by {found.attached_by}.{earlier}"


def summary_lines(found: "Calibration") -> list[str]:
    """For where the whole would be too much."""
    said = [f"{name}: {headline(field)}" for name, field in found.fields.items()]
    return [*said, provenance(found), found.assumption, *found.cautions]


def glance(found: "Calibration") -> markup.Html:
    parts = []
    for name, field in found.fields.items():
        rows = [(one.label, one.estimate, one.interval) for one in three(field)]
        parts += [markup.paragraph(headline(field), strong=True), markup.table((name, "", "95% interval"), rows)]
        parts.append(markup.bullets(f"{label}: {text}" for label, text in findings(field, found.of)))
    return markup.joined([*parts, markup.bullets([provenance(found), found.assumption, *found.cautions])])
