"""Made-up answers to a study's variants, whose true rates are known."""

from statistics import NormalDist

from ledger.analysis.table import AnswerRow, AnswerTable
from ledger.contracts.questions.fields import BooleanField, NumberField

NORMAL = NormalDist()


def simulate(rng, rates, cards, repeats, *, loyalty=0.8, alike=0.5, share=True):
    """Each variant's repeats: a yes where a normal value is above zero, or else the values themselves.

    `loyalty` is the part of its variance that a card repeats for one variant, and `alike` the part of that which it
    brings to every variant.
    """
    bents = [rng.gauss(0, (loyalty * alike) ** 0.5) for _ in range(cards)]
    variants = []
    for rate in rates:
        own = [bent + rng.gauss(0, (loyalty * (1 - alike)) ** 0.5) + NORMAL.inv_cdf(rate) for bent in bents]
        felt = [[x + rng.gauss(0, (1 - loyalty) ** 0.5) for x in own] for _ in range(repeats)]
        variants.append([[float(x > 0) for x in column] for column in felt] if share else felt)
    return variants


def table(*repeats, share=False, field=None, weights=None, variant=0):
    """Each repeat has a value for each card, or None."""
    rows = [
        AnswerRow(str(at), str(at), value, weights[at] if weights else 1, variant, repeat=repeat)
        for repeat, values in enumerate(repeats)
        for at, value in enumerate(values)
    ]
    return AnswerTable(field or (BooleanField() if share else NumberField()), rows)


def by_item(items, share=True):
    """Each item has a value for each of its jurors."""
    rows = [
        AnswerRow(f"{at}-{j}", str(at), x, juror=j) for at, values in enumerate(items) for j, x in enumerate(values)
    ]
    return AnswerTable(BooleanField() if share else NumberField(), rows)


def scored(variants, share=True):
    return [table(*repeats, share=share, variant=at) for at, repeats in enumerate(variants)]
