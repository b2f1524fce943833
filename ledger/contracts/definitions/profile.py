"""A panel's profile: the population that its cards are dealt from."""

from typing import Annotated, Any

from ledger.contracts.limits import LARGEST_NUMBER
from ledger.contracts.shape import NAME, Form, Node, SchemaVersion, listed, matching, named, read, rule, text
from ledger.text import js


def read_range(node: Node, _: Any) -> tuple[float, float]:
    bounds = node.value if isinstance(node.value, list) else []
    in_reach = all(js.is_number(bound) and abs(bound) <= LARGEST_NUMBER for bound in bounds)
    if len(bounds) != 2 or not in_reach or bounds[0] > bounds[1]:
        node.fail("must be [low, high]: two numbers within ±1e15, the lower one first")
        return 0, 0
    if all(map(js.is_whole, bounds)) and bounds[1] - bounds[0] >= 2**32:
        node.fail("may span at most 2^32 whole numbers")
    return bounds[0], bounds[1]


def read_share(node: Node, _: Any) -> float:
    if not 0 < (share := node.number()) <= 1:
        node.fail("must be above 0 and at most 1", "Write 25% as 0.25.")
    return share


_Bound = Annotated[float, rule(minimum=-LARGEST_NUMBER, maximum=LARGEST_NUMBER)]
_Pool = Annotated[tuple[Annotated[str, text(500)], ...], listed(1, 200)]
Ranges = Annotated[
    dict[str, Annotated[tuple[_Bound, _Bound], rule(read_range)]],
    named(20, "Card fields drawn from [low, high]; whole bounds give whole numbers."),
]


class Value(Form, frozen=True):
    value: Annotated[str, text(100)]
    share: Annotated[float, rule(read_share, "A dimension's shares add up to 1.", exclusiveMinimum=0, maximum=1)]
    note: Annotated[str | None, text(500, "On the card as <dimension>_note.")] = None
    ranges: Ranges = {}


class Dimension(Form, frozen=True):
    name: Annotated[str, matching(NAME)]
    values: Annotated[tuple[Value, ...], listed(1, 50)]


class Profile(Form, frozen=True):
    schema_version: SchemaVersion
    subject: Annotated[str, text(200, "What the panel is asked about.")]
    target: Annotated[str, text(500, "Whom the panel stands for.")]
    dimensions: Annotated[tuple[Dimension, ...], listed(1, 10, "Card fields dealt by quota.")]
    ranges: Ranges = {}
    pools: Annotated[dict[str, _Pool], named(20, "Card fields picked at random from a list of texts.")] = {}


def parse_profile(root: Node) -> Profile:
    profile = read(root, Profile)
    dimensions, ranges, pools = profile.dimensions, profile.ranges, profile.pools
    for position, (dimension, node) in enumerate(zip(dimensions, root["dimensions"].parts, strict=True), 1):
        if node["values"].sound:
            _check_values(root, node["values"], dimension, position)
    taken = {"id", "scope", "lens", *(f"{dimension.name}_note" for dimension in dimensions)}
    of_values = [name for dimension in dimensions for value in dimension.values[:1] for name in value.ranges]
    for name in filter(None, [*(dimension.name for dimension in dimensions), *of_values, *ranges, *pools]):
        if name in taken:
            root.report(
                f'card field "{name}" is taken',
                "rename it: no two fields share a name, and id, scope, lens and <dimension>_note are reserved.",
            )
        taken.add(name)
    return profile


def _check_values(root: Node, node: Node, dimension: Dimension, position: int) -> None:
    name, values = dimension.name, dimension.values
    node.distinct((value.value for value in values), "values")
    for value, place in zip(values, node.parts, strict=True):
        if value.ranges.keys() != values[0].ranges.keys():
            first = ", ".join(values[0].ranges) or "none"
            place["ranges"].report("must have the same names for every value", f"the first value has: {first}.")
            break  # The first value may be the odd one.
    total = 0.0
    for value in values:
        total += value.share
    if abs(total - 1) > 1e-6:
        root.report(f"dimension {position} shares must add up to 1", f'"{name}" adds up to {round(total, 7)}.')
