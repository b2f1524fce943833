"""A panel's profile: the population that its cards are dealt from."""

from msgspec import Struct

from ledger.contracts import limits
from ledger.contracts.shape import NAME, Node
from ledger.text import js

Ranges = dict[str, tuple[int | float, int | float]]


class Value(Struct, frozen=True):
    value: str
    share: float
    note: str | None
    ranges: Ranges


class Dimension(Struct, frozen=True):
    name: str
    values: tuple[Value, ...]


class Profile(Struct, frozen=True):
    dimensions: tuple[Dimension, ...]
    ranges: Ranges
    pools: dict[str, tuple[str, ...]]


def parse_profile(root: Node) -> Profile:
    root.keys("schemaVersion", "subject", "target", "dimensions", "ranges", "pools")
    root["schemaVersion"].integer(*limits.SCHEMA_VERSION)
    root["subject"].text(limits.SUBJECT_LENGTH)
    root["target"].text(limits.TARGET_LENGTH)
    nodes = root["dimensions"].items(*limits.DIMENSIONS)
    dimensions = tuple(_dimension(root, node, i) for i, node in enumerate(nodes, 1))
    ranges = _ranges(root["ranges"])
    pools = {
        name: tuple(text.text(limits.POOL_TEXT_LENGTH) for text in pool.items(*limits.POOL_TEXTS))
        for name, pool in root["pools"].entries(limits.MOST_POOLS).items()
    }
    taken = {"id", "scope", "lens", *(f"{dimension.name}_note" for dimension in dimensions)}
    of_values = [name for dimension in dimensions for value in dimension.values[:1] for name in value.ranges]
    for name in filter(None, [*(dimension.name for dimension in dimensions), *of_values, *ranges, *pools]):
        if name in taken:
            root.report(
                f'card field "{name}" is taken',
                "rename it: no two fields share a name, and id, scope, lens and <dimension>_note are reserved.",
            )
        taken.add(name)
    return Profile(dimensions, ranges, pools)


def _dimension(root: Node, node: Node, position: int) -> Dimension:
    node.keys("name", "values")
    name, nodes = node["name"].matching(NAME), node["values"].items(*limits.DIMENSION_VALUES)
    values = tuple(map(_value, nodes))
    if not node["values"].sound:
        return Dimension(name, values)
    node["values"].distinct((value.value for value in values), "values")
    for value, place in zip(values, nodes, strict=True):
        if value.ranges.keys() != values[0].ranges.keys():
            first = ", ".join(values[0].ranges) or "none"
            place["ranges"].report("must have the same names for every value", f"the first value has: {first}.")
            break  # The first value may be the odd one.
    total = 0.0
    for value in values:
        total += value.share
    if abs(total - 1) > 1e-6:
        root.report(f"dimension {position} shares must add up to 1", f'"{name}" adds up to {round(total, 7)}.')
    return Dimension(name, values)


def _value(node: Node) -> Value:
    node.keys("value", "share", "note", "ranges")
    value, share = node["value"].text(limits.VALUE_LENGTH), node["share"]
    if not 0 < share.number() <= 1:
        share.fail("must be above 0 and at most 1", "Write 25% as 0.25.")
    note = node["note"].text(limits.NOTE_LENGTH) if node["note"].given else None
    return Value(value, share.number(), note, _ranges(node["ranges"]))


def _ranges(node: Node) -> Ranges:
    ranges: Ranges = {}
    for name, pair in node.entries(limits.MOST_RANGES).items():
        bounds = pair.value if isinstance(pair.value, list) else []
        in_reach = all(js.is_number(bound) and abs(bound) <= limits.LARGEST_NUMBER for bound in bounds)
        if len(bounds) != 2 or not in_reach or bounds[0] > bounds[1]:
            pair.fail("must be [low, high]: two numbers within ±1e15, the lower one first")
            bounds = [0, 0]
        elif all(map(js.is_whole, bounds)) and bounds[1] - bounds[0] >= 2**32:
            pair.fail("may span at most 2^32 whole numbers")
        ranges[name] = (bounds[0], bounds[1])
    return ranges
