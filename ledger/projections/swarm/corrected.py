"""The layout of a calibration: what people would say, beside what the model says, and how far off the model is."""

from collections.abc import Iterator, Mapping, Sequence

from ledger.analysis.agreement import Alpha
from ledger.analysis.calibration import CalibratedField, CorrectedFigures
from ledger.analysis.estimates import Estimate
from ledger.contracts.questions.fields import TYPES
from ledger.projections.swarm.benchmark import Benchmark, benchmark_blocks, benchmark_lines
from ledger.projections.swarm.calibration import Calibration
from ledger.projections.swarm.wording import corrected_sentence
from ledger.result.blocks import (
    AxisMark,
    Bars,
    Block,
    Bullets,
    Colour,
    Headline,
    Note,
    Paragraph,
    Section,
    Table,
    TableRow,
    axis_of,
    behind,
    strong,
    traced,
)
from ledger.text.escaping import count, first_few
from ledger.text.figures import amount, as_heading, heading, interval, level, origin, percent, span, step

_THREE: dict[str, Colour] = {"model alone": "outdone", "people alone": "B", "corrected": "A"}


def _is_share(field: CalibratedField) -> bool:
    return TYPES[field.type].is_share


def _bias(found: CorrectedFigures, share: bool) -> str:
    bias = found.bias
    reach = "" if bias.low is None else f" ({step(bias.low, share)} to {step(bias.high, share)})"
    return f"{step(bias.estimate, share)}{' points' if share else ''}{reach}"


def _alpha(found: Alpha) -> str:
    if found.alpha is None:
        return "unknown, as all answers are the same"
    return f"{found.alpha:.2f}" + ("" if found.low is None else f" ({found.low:.2f} to {found.high:.2f})")


def _precision(field: CalibratedField, of: str) -> Iterator[str]:
    more = field.more
    reach = f"{amount(round(more.precision * 100, 6))} points" if _is_share(field) else amount(more.precision)
    if more.people == 0:
        yield f"It is already within {reach} either way."
    elif more.people and not more.within_run:
        yield f"Even answers for all the run's {of}s would not bring it within {reach} either way."
    elif more.people:
        yield f"To be within {reach} either way, have people answer about {count(more.people, f'more {of}')}."


def _is_clear(bias: Estimate) -> bool:
    return bias.low is not None and bias.high is not None and not bias.low <= 0 <= bias.high


def _leaning(field: CalibratedField) -> str:
    """A choice's figures are of one value, and the model may be off on the others."""
    more = "more" if (field.bias.estimate or 0) > 0 else "less"
    said = f"The model says {more} than people" if _is_clear(field.bias) else "None is clear"
    of_one = "" if field.option is None else f' for "{field.option}"'
    others = [f'"{name}"' for name, one in field.options.items() if name != field.option and _is_clear(one.bias)]
    off = f" The model is {'also' if _is_clear(field.bias) else 'clearly'} off for {first_few(others, 5)}."
    return f"{said}{of_one}: {_bias(field, _is_share(field))}.{off if others else ''}"


def _findings(field: CalibratedField, of: str) -> Iterator[tuple[str, str]]:
    """Each with its label."""
    if field.top_two:
        nps = f" Net promoter score {_reading(field.nps, False)}." if field.nps else ""
        yield "Also corrected", f"Best two points {_reading(field.top_two, True)}.{nps}"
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


def _provenance(found: Calibration) -> str:
    earlier = f" They replace {count(found.replaces, 'earlier set')}, which the log keeps." if found.replaces else ""
    return f"People's answers: {count(found.answers, 'row')} of {found.file}, attached by {found.attached_by}.{earlier}"


def summary_lines(found: Calibration) -> list[str]:
    """For where the whole layout would be too much."""
    said = [f"{name}: {corrected_sentence(field)}" for name, field in found.fields.items()] or [found.summary]
    return [*said, _provenance(found), found.assumption, *found.cautions]


def _of_model(name: str, field: CalibratedField, option: str | None = None) -> dict[str, str | Sequence[str]]:
    """Names the model's answers behind its own figure. People's answers are not listed on a page."""
    return {f"answer.{name}": option or field.option or ("true" if _is_share(field) else ())}


def _field(name: str, field: CalibratedField, of: str) -> Iterator[Block]:
    share, three = _is_share(field), (field.model, field.people, field.corrected)
    rows: list[TableRow] = []
    for (label, colour), figure in zip(_THREE.items(), three, strict=True):
        cells = strong(level(figure.estimate, share)), interval(figure.low, figure.high, share)
        marks = [AxisMark(figure.estimate, (figure.low, figure.high), colour)]
        rows.append(TableRow(label, cells, marks, None if rows else behind(_of_model(name, field))))
    axis = axis_of((end for one in three for end in (one.estimate, one.low, one.high)), share=share)
    yield from (Paragraph(corrected_sentence(field)), Bars(("estimate", "95% interval"), rows, axis))
    yield from (Paragraph((strong(f"{label}."), f" {text}")) for label, text in _findings(field, of))
    rows = []
    for option, one in field.options.items():
        reach = "" if one.corrected.low is None else f" ({span(one.corrected.low, one.corrected.high)})"
        alone = (
            traced(percent(one.model.estimate), behind(_of_model(name, field, option))),
            percent(one.people.estimate),
        )
        rows.append(TableRow(option, (*alone, percent(one.corrected.estimate) + reach, _bias(one, True))))
    if rows:
        yield Table(("", "model alone", "people alone", "corrected", "bias"), rows)
    for by in field.groups:
        yield from _options_by_group(field, by) if field.options else _by_group(name, field, by, of)


def _reading(found: Estimate, share: bool) -> str:
    if found.low is None:
        return "too few to tell"
    return f"{level(found.estimate, share)} ({interval(found.low, found.high, share)})"


def _by_group(name: str, field: CalibratedField, by: str, of: str) -> Iterator[Block]:
    share, groups, rows = _is_share(field), field.groups[by], []
    for label, one in groups.items():
        its = traced(level(one.model.estimate, share), behind({by: label, **_of_model(name, field)}))
        alone = str(one.people.cards), its, level(one.people.estimate, share)
        nps = [_reading(one.nps, False) if one.nps else "n/a"] if field.nps else []
        rows.append(TableRow(label, (*alone, strong(_reading(one.corrected, share)), *nps)))
    columns = by, f"{of}s with people", "model alone", "people alone", "corrected"
    yield Table((*columns, "corrected net promoter score") if field.nps else columns, rows)
    leads = {label: one.behind for label, one in groups.items() if one.behind}
    if clear := [
        f'"{label}" by {step(lead.estimate, share).lstrip("+")}' for label, lead in leads.items() if lead.clear
    ]:
        first, ahead = next(label for label in groups if label not in leads), first_few(clear, 5)
        yield Note(f'Once corrected, "{first}" is clearly ahead of {ahead}{" points" if share else ""}.')
    elif leads:
        tested = any(lead.method for lead in leads.values())
        yield Note("Once corrected, no group is clearly ahead of another." if tested else "Too few to compare them.")


def _options_by_group(field: CalibratedField, by: str) -> Iterator[Block]:
    rows = [
        TableRow(label, [_reading(one.groups[by][label].corrected, True) for one in field.options.values()])
        for label in field.groups[by]
    ]
    yield Table((f"{by}, corrected", *field.options), rows)


def calibration_blocks(found: Calibration, questions: Mapping[str, str]) -> Iterator[Block]:
    if not found.fields:
        yield Paragraph(strong(found.summary))
        return
    (name, first), *rest = found.fields.items()
    if TYPES[first.type].compares:  # The shares themselves are in the layout of the pairs.
        told = (Paragraph((strong(f"{label}."), f" {text}")) for label, text in _findings(first, found.of))
        small = Note(f"{found.assumption} {_provenance(found)}"), Bullets(found.cautions, "cautions")
        whose = Note(f'These findings are of "{first.option}", which has the highest share, and of its own items.')
        yield Section("People's votes", [Paragraph(found.summary), whose, *told, *small], id="votes")
        return
    would = "of people would say yes" if _is_share(first) else "would be people’s mean answer"
    would = f"of people would answer “{first.option}”" if first.options else would
    below = Note(f"{found.assumption} {_provenance(found)}"), Bullets(found.cautions, "cautions")
    figure, asked = level(first.corrected.estimate, _is_share(first)), as_heading(questions.get(name, name))
    yield Headline(figure, f"{would} to “{asked}”", [*_field(name, first, found.of), *below])
    for name, field in rest:
        yield Section(heading("People and the model", name, questions), list(_field(name, field, found.of)))


def people_first(
    found: Calibration | None,
    beside: Benchmark | None,
    questions: Mapping[str, str],
    kind: str,
    of_pairs: bool = False,
    *,
    is_news: bool = False,
) -> Iterator[Block]:
    """What stands above the model's own figures in a run that has answers of people. A new benchmark leads."""
    corrected = list(calibration_blocks(found, questions)) if found else []
    apart = list(benchmark_blocks(beside, questions, leads=is_news or found is None)) if beside else []
    yield from apart + corrected if is_news else corrected + apart
    if (found or beside) and not of_pairs:
        yield Section("The model alone", [], f"all that follows is {origin(kind)}")


def lines_with_people(found: Calibration | None, beside: Benchmark | None, of_model: Sequence[str]) -> list[str]:
    """The same, in the few lines of `tally` and `verify`."""
    said = [*(summary_lines(found) if found else ()), *(benchmark_lines(beside) if beside else ())]
    return [*said, *(f"The model alone: {line}" if said else line for line in of_model)]
