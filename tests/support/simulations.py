"""Seeded studies and comparisons whose truth is known, and how often the analysis gets them right."""

from statistics import fmean

from ledger.analysis.comparisons import compare, has_winner, ranking
from ledger.analysis.estimates import estimate
from ledger.contracts.questions.fields import BooleanField, NumberField, ScaleField
from tests.support.variants import NORMAL, simulate, table

_CUTS = (-1.3, -0.5, 0.3, 1.1)
"""Where each point of the scale ends, on the normal value behind an answer."""
KINDS = {
    "rate": (BooleanField(), lambda x: x > 0, lambda rate: rate),
    "number": (NumberField(), float, NORMAL.inv_cdf),
    "scale": (
        ScaleField(1, 5),
        lambda x: 1 + sum(x > cut for cut in _CUTS),
        lambda rate: 1 + sum(NORMAL.cdf(NORMAL.inv_cdf(rate) - cut) for cut in _CUTS),
    ),
}
"""For each: its field, the answer that a normal value gives, and the true mean at a rate."""
_STEADY = {"loyalty": 0.97, "alike": 1}
DESIGNS = {
    "Rate": ("rate", {}),
    "Rate, few cards moving": ("rate", _STEADY),
    "Rate, 3 repeats": ("rate", {"repeats": 3}),
    "Rate, weighted": ("rate", {"weighted": True}),
    "Rate, unpaired": ("rate", {"paired": False}),
    "Scale": ("scale", {}),
    "Scale, few cards moving": ("scale", _STEADY),
    "Scale, weighted": ("scale", {"weighted": True}),
    "Scale, unpaired": ("scale", {"paired": False}),
    "Number, 3 repeats": ("number", {"repeats": 3}),
}


def tables(rng, rates, cards, kind, repeats=1, weighted=False, **bond):
    field, answer, _ = KINDS[kind]
    weights = [rng.lognormvariate(0, 0.6) for _ in range(cards)] if weighted else None
    return [
        table(*(map(answer, column) for column in own), field=field, weights=weights, variant=at)
        for at, own in enumerate(simulate(rng, rates, cards, repeats, share=False, **bond))
    ]


def contradicts(gap):
    """Whether its verdict, its p and its interval do not all say the same."""
    return gap.clear != (gap.p_holm < 0.05) or (gap.low is not None and gap.clear != (gap.low > 0 or gap.high < 0))


def studies(rng, times, rates, cards, repeats, kind):
    """How often a winner is named, and how often any of the truly best variants is called behind."""
    found = []
    for _ in range(times):
        places = ranking(tables(rng, rates, cards, kind, repeats))
        assert not any(contradicts(place.behind) for place in places[1:])
        found.append((has_winner(places), any(p.behind.clear and rates[p.index] == max(rates) for p in places[1:])))
    return [fmean(column) for column in zip(*found, strict=True)]


def comparisons(rng, times, design, cards):
    """How often equal rates of 40% differ clearly; and at 30% and 55%, both intervals cover and the change is found.

    A figure that has no interval is not counted as covered or missed.
    """
    kind, options = DESIGNS[design][0], dict(DESIGNS[design][1])
    paired, truth = options.pop("paired", True), KINDS[kind][2]

    def drawn(*rates):
        both = [rates] if paired else [[rate] for rate in rates]
        a, b = (one for own in both for one in tables(rng, own, cards, kind, **options))
        gap = compare(a, b, paired=paired).judged()
        assert not contradicts(gap)
        return estimate(a), gap

    def covers(figures, value):
        return fmean(one.low <= value <= one.high for one in figures if one.low is not None)

    false = fmean(drawn(0.4, 0.4)[1].clear for _ in range(times))
    owns, gaps = zip(*(drawn(0.3, 0.55) for _ in range(times)), strict=True)
    return false, covers(owns, truth(0.3)), covers(gaps, truth(0.55) - truth(0.3)), fmean(gap.clear for gap in gaps)
