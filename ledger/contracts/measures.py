"""A definition's `tally`: what is counted, what it is broken down by, and what a comparison tests."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from msgspec import Struct

from ledger.contracts import limits
from ledger.contracts.answer import Contract
from ledger.contracts.base_field import Measure
from ledger.contracts.fields import TYPES
from ledger.contracts.shape import NAME, Node, Pattern

BASES = ("all", "answered")
GROUP = Pattern(
    rf"(?:answer\.|earlier\.|item\.)?{NAME.regex}",
    f"{NAME.rule}; after answer. or earlier. for an answer, and after item. for an item's column",
)
ALWAYS_COUNTED: tuple[Measure, ...] = ("scales", "choices", "rankings")
NUMERIC = "a boolean, a scale, an integer or a number"


class Measures(Struct, frozen=True, omit_defaults=True, rename="camel"):
    rate: str | None
    group_by: tuple[str, ...]
    counts: tuple[str, ...]
    quotes: dict[str, int]
    numbers: tuple[str, ...]
    measure: tuple[str, ...] = ()
    """The fields that a comparison tests, where the definition names them."""
    base: str = "all"
    """Of a rate: every valid answer, or only those that `answered` the question."""
    bands: dict[str, tuple[int | float, ...]] = {}
    """For a number in `group_by`: where each band after the first starts."""


def tested_fields(measures: Measures, contract: Contract) -> tuple[str, ...]:
    """Those named; else the rate and the scales; else the numbers. The first is the one that a result leads with."""
    scales = [name for name, field in contract.fields.items() if field.measure == "scales"]
    return measures.measure or tuple(filter(None, [measures.rate, *scales])) or measures.numbers


def score(answer: Mapping[str, Any], field: str) -> float | None:
    """The answer to a numeric field, with yes as 1 and no as 0. None where the question was skipped."""
    return float(answer[field]) if field in answer else None


def parse_measures(node: Node, contract: Contract, declared: Node) -> Measures:
    if not node.given:
        return Measures(None, (), (), {}, ())
    node.keys("rate", "groupBy", "counts", "quotes", "numbers", "measure", "base", "bands")
    unclear = [key for key in contract.fields if declared[key]["type"].failed]  # They have been reported already.
    always = [key for key, each in contract.fields.items() if each.measure in ALWAYS_COUNTED]

    def field(name: Node, measure: Measure) -> str:
        fitting = [key for key, each in contract.fields.items() if each.measure == measure or key in unclear]
        types = " or ".join(tag for tag, struct in TYPES.items() if struct.measure == measure)
        return name.naming(fitting, f"an answer field of type {types}", declared)

    def fields(measure: Measure) -> tuple[str, ...]:
        names = node[measure].items(*limits.MEASURED_FIELDS)
        return tuple(dict.fromkeys(field(name, measure) for name in names if name.value not in always))

    quotes = node["quotes"].entries(limits.MOST_FIELDS)
    for name, keep in quotes.items():
        field(keep.child(name, keep.place), "quotes")
    rate = field(node["rate"], "rate") if node["rate"].given else None
    groups = [name.matching(GROUP) for name in node["groupBy"].items(*limits.GROUP_BY)]
    bands = {name: _cuts(cuts) for name, cuts in node["bands"].entries(limits.GROUP_BY.most, GROUP).items()}
    numeric = [key for key, each in contract.fields.items() if each.numeric or key in unclear]
    named = node["measure"]
    tested = [named] if isinstance(named.value, str) else named.items(*limits.MEASURED_FIELDS)
    return Measures(
        rate=rate,
        group_by=tuple(dict.fromkeys(filter(GROUP.fits, [*groups, *bands]))),
        counts=fields("counts"),
        quotes={name: keep.integer(*limits.QUOTES) for name, keep in quotes.items()},
        numbers=fields("numbers"),
        measure=tuple(dict.fromkeys(name.naming(numeric, f"a field that is {NUMERIC}", declared) for name in tested)),
        base=node["base"].one_of(BASES) if node["base"].given else "all",
        bands=bands,
    )


def _cuts(node: Node) -> tuple[int | float, ...]:
    cuts = tuple(cut.number() for cut in node.items(*limits.BAND_CUTS))
    if node.sound and any(low >= high for low, high in pairwise(cuts)):
        node.fail("must rise: each number is where a band starts")
    return cuts
