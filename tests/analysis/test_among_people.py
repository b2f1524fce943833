"""Estimates and comparisons of tables that carry people's answers."""

import csv
import random
from statistics import fmean

import pytest

from ledger.analysis.calibration import calibrated
from ledger.analysis.comparisons import compare, has_winner, more_to_tell, ranking, slope
from ledger.analysis.estimates import estimate
from ledger.analysis.table import AnswerRow, AnswerTable, as_jurors, joined
from ledger.contracts.questions.fields import BooleanField, NumberField, ScaleField
from tests.support import ratings
from tests.support.variants import table

shared = pytest.mark.skipif(not ratings.FOLDER.is_dir(), reason="../shared/human-ratings is absent")


def answered(model, people=None, variant=0, field=None):
    """`people` has an answer by the card's number."""
    found = AnswerTable(
        field or BooleanField(), [AnswerRow(str(at), str(at), said, variant=variant) for at, said in enumerate(model)]
    )
    return found if people is None else found.with_people({str(at): {"": said} for at, said in people.items()})


def study(chance, rates, each, cards=60):
    """The model prefers the later variants, whatever people do. Each person sees one variant."""
    moods = [chance.random() for _ in range(cards)]
    return [
        answered(
            [mood < 0.2 + 0.6 * at / len(rates) for mood in moods],
            {
                n: (moods[n] if chance.random() < 0.6 else chance.random()) < rate
                for n in range(at * each, (at + 1) * each)
            },
            at,
        )
        for at, rate in enumerate(rates)
    ]


@pytest.mark.parametrize(("rates", "each"), [((0.5, 0.5), 6), ((0.5, 0.3), 30), ((0.4, 0.4, 0.2, 0.2), 8)])
def test_a_corrected_gap_holds_the_truth_and_the_models_favourite_is_not_confirmed(rates, each):
    chance, half, held, ahead = random.Random(1), len(rates) // 2, [], []
    for _ in range(200):
        variants = study(chance, rates, each)
        gap = compare(first := joined(variants[:half]), joined(variants[half:])).judged()
        held.append((ratings.holds(gap, rates[-1] - rates[0]), ratings.holds(estimate(first), rates[0])))
        ahead.append(gap.clear and gap.estimate > 0)
    assert min(map(fmean, zip(*held, strict=True))) >= 0.93 and fmean(ahead) <= 0.05


def test_people_overturn_the_model_in_a_ranking_and_a_slope():
    variants = study(random.Random(2), (0.9, 0.1), 30)
    places, alone = ranking(variants), ranking([one.model_alone for one in variants])
    assert (places[0].index, alone[0].index) == (0, 1) and has_winner(places) and has_winner(alone)
    assert places[1].behind.cards == 60 and slope([4, 6], variants).estimate == pytest.approx(
        -places[1].behind.estimate / 2, abs=1e-4
    )


def test_what_people_did_not_answer_never_gets_the_models_figure():
    seen, few = (answered([True] * 40, dict.fromkeys(range(size), False)) for size in (20, 4))
    unseen = answered([True] * 40, {}, variant=1)
    for part in (unseen, joined([seen, unseen]), seen.cut({"rest": map(str, range(20, 40))})["rest"]):
        assert estimate(part).estimate is None
    assert not has_winner(ranking([seen, unseen])) and compare(seen, unseen).value is None
    gap = compare(few, answered([True] * 40, dict.fromkeys(range(20, 40), True))).judged()
    assert (gap.estimate, gap.low, gap.method, gap.clear) == (1, None, None, False)


def test_people_who_saw_both_variants_are_compared_with_themselves():
    chance = random.Random(3)
    said = {at: chance.gauss(0, 10) for at in range(20)}
    moved = {at: value + chance.gauss(1, 0.5) for at, value in said.items()}
    a, b = (answered([0] * 50, people, field=NumberField()) for people in (said, moved))
    gap, plain = compare(a, b).judged(), compare(*(table(list(one.values())) for one in (said, moved))).judged()
    assert gap.clear and (gap.low, gap.high) == pytest.approx((plain.low, plain.high), abs=0.05)
    assert not compare(a, b, paired=False).judged().clear


def test_it_advises_the_textbooks_number_of_people_or_a_few_more():
    a, b = (answered([False] * 99, {at + start: at < yes for at in range(40)}) for start, yes in ((0, 16), (40, 24)))
    assert 2 * 97 <= 80 + more_to_tell(compare(a, b).judged(), step=1) <= 2.2 * 97
    a, b = (answered([False] * 99, {at + start: at < yes for at in range(5)}) for start, yes in ((0, 2), (40, 3)))
    assert 2 * 97 <= 10 + more_to_tell(compare(a, b).judged(), step=1) <= 2.3 * 97


@pytest.mark.parametrize(("noises", "widest"), [((0.2, 9, 9), 1.05), ((0.8, 0.8, 0.8), 0.92), ((9,) * 5, 1.02)])
def test_several_models_correct_no_worse_than_the_best_alone(noises, widest):
    chance, held, widths = random.Random(4), [], []
    for _ in range(120):
        truth = [chance.gauss(0, 1) for _ in range(120)]
        people = {str(at): {"": truth[at] + chance.gauss(0, 0.3)} for at in range(40)}
        models = [answered([x + chance.gauss(1, noise) for x in truth], field=NumberField()) for noise in noises]
        jury, best = (estimate(one.with_people(people)) for one in (as_jurors(models), models[0]))
        held.append(ratings.holds(jury, 0))
        widths.append((jury.high - jury.low) / (best.high - best.low))
    assert fmean(held) >= 0.92 and fmean(widths) < widest


@shared
def test_sixty_people_correct_the_twins_whose_own_intervals_seldom_hold():
    held, alone = [], []
    for seed, (_, theirs, model) in enumerate(ratings.twins()):
        truth = fmean(theirs)
        held += [ratings.holds(one.corrected, truth) for one in ratings.twin_draws(theirs, model, 4, seed)]
        alone.append(ratings.holds(estimate(table(model)), truth))
    assert (len(alone), sum(alone)) == (163, 13) and fmean(held) >= 0.93


@shared
def test_opting_out_moves_the_twins_and_not_clearly_the_people():
    with open(ratings.FOLDER / "defaults.csv", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    arms = [
        answered(
            [row["organ_twin"] == "1" for row in own], {at: row["organ_person"] == "1" for at, row in enumerate(own)}
        )
        for own in ([row for row in rows if row["organ_arm"] == arm] for arm in ("in", "out"))
    ]
    people, twins = (compare(*two, paired=False).judged() for two in (arms, [arm.model_alone for arm in arms]))
    assert (round(twins.estimate, 3), twins.clear, round(people.estimate, 3), people.clear) == (
        0.418,
        True,
        0.044,
        False,
    )


def test_a_scales_best_two_and_net_promoter_score_are_peoples():
    people = {at: (10, 8, 3, 3)[at % 4] for at in range(40)}
    groups = {"half": {"even": [str(at) for at in range(0, 80, 2)], "odd": [str(at) for at in range(1, 80, 2)]}}
    found = calibrated(answered([10] * 80, people, field=ScaleField(0, 10, nps=True)), 0.1, groups=groups)
    assert (found.top_two.estimate, found.nps.estimate) == (0.25, -25)
    assert [one.nps.estimate for one in found.groups["half"].values()] == [0, -50]
