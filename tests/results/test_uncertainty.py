import json

import pytest

from ledger.analysis.agreement import sameness
from ledger.text.figures import amount, chance, percent, points
from tests.results.samples import NO, YES, redefine, tallied
from tests.support.project import ANSWER


def test_tally_gives_the_interval_and_the_bounds_beside_an_unchanged_tally(project):
    run = tallied(project, "y" * 14 + "n" * 10 + "--")
    counted = project.ok(f"tally {run}")
    assert counted["uncertainty"]["rate"]["all"] == {
        **{"yes": 14, "of": 24, "rate": 0.5833, "low": 0.3883, "high": 0.7553},
        **{"missing": 2, "lowest": 0.5385, "highest": 0.6154},
    }
    assert "not real people" in counted["uncertainty"]["note"]
    assert json.loads(project.tree(run)["tally.json"]) == counted["tally"]
    assert counted["tally"]["rate"]["all"] == {"yes": 14, "of": 24, "rate": 0.5833}
    text = project.swarm(f"tally {run}").out
    assert "buys: 58% (14 of 24), 95% interval 39% to 76%." in text and "from 54% to 62%" in text


def test_a_fanouts_tasks_are_no_sample_and_get_no_interval(project):
    run = project.fanout()
    for unit in ("tea", "milk"):
        project.write_answer(run, unit)
    text = project.swarm(f"tally {run}").out
    assert "buys: 100% (2 of 2)." in text and "interval" not in text and text.count("not people") == 1


def test_a_small_change_has_no_idle_decimal():
    assert (points(0.0096), points(0.004), percent(0.9904)) == ("+1", "+0.4", "99%")


def test_with_no_answer_anything_is_possible(project):
    found = project.ok(f"tally {project.panel()}")["uncertainty"]
    assert [found["rate"]["all"][key] for key in ("rate", "low", "high", "lowest", "highest")] == [None] * 3 + [0, 1]


def test_a_group_is_tiny_below_ten_answers(project):
    assert project.swarm(f"tally {tallied(project, 'ynn' * 8 + 'y')}").err == ""
    warned = project.swarm(f"tally {tallied(project, 'ynn' * 7 + 'y')}").err
    assert 'Tiny groups by "segment", with fewer than 10 answers: retired (9).' in warned


def test_a_panel_with_one_voice_is_warned_about_and_a_jury_that_agrees_is_not(project):
    run = project.panel(25)
    for number in range(1, 26):
        project.write_answer(
            run, f"U{number:03}", reason=f"As a person of {20 + number}, I find this offer good value."
        )
    assert '100% of the answers to "reason" are nearly the same' in project.swarm(f"tally {run}").err
    redefine(project, kind="jury", tally={}, brief={"template": "juror.md"}, units=JURORS)
    jury = project.ok("init --definition panel.json")["run"]
    for number in range(1, 7):
        project.write_answer(jury, f"J{number:03}")
    assert project.ok(f"tally {jury}")["uncertainty"]["warnings"] == []


JURORS = {"source": "list", "idPrefix": "J", "list": [{"lens": lens} for lens in "abcdef"]}
THAI = (
    "ฉันดื่มกาแฟทุกเช้าอยู่แล้ว ราคานี้ถูกกว่าที่จ่ายอยู่ตอนนี้มาก และร้านก็อยู่ใกล้ที่ทำงานของฉันด้วย",
    "ไม่อยากสมัครสมาชิกอะไรเพิ่มอีกแล้ว เพราะยังยกเลิกฟิตเนสไม่ได้เลย เสียดายเงินที่ต้องจ่ายทุกเดือน",
    "ผมชงกาแฟเองที่บ้านมาสามสิบปีแล้ว แทบไม่เสียเงินเลย และรสชาติก็ถูกใจกว่าร้านข้างนอกมาก",
    "ช่วงหน้าร้อนฉันไม่อยู่บ้านเกือบครึ่งหนึ่ง และไม่คิดว่าเขาจะยอมให้หยุดพักการเป็นสมาชิกได้",
    "ตอนแปดโมงเช้าคิวยาวมากอยู่แล้ว ถ้ามีคนมาเพิ่มอีกฉันคงไปทำงานสายทุกวันแน่นอน",
    "ค่าเช่าห้องต้องมาก่อน พอถึงสัปดาห์สุดท้ายของเดือนฉันก็ไม่มีเงินเหลือไว้ซื้ออะไรแล้ว",
)


@pytest.mark.parametrize(
    ("texts", "alike"),
    [
        (YES + NO, False),
        ([f"As a {who}, I find the offer convenient but a little pricey." for who in "abcdef"], True),
        (["Too dear for me.", "A fine idea, count me in!"] * 10, True),
        (["太贵了我不会买", "我觉得太贵了不会买", "太贵了我不买", "太贵了我是不会买", "真太贵了我不会买"], True),
        (["太贵了", "每天都喝咖啡", "离家很近", "我只喝茶", "排队时间长"], False),
        (THAI, False),
        ([THAI[0] + text[:9] for text in THAI], True),
        (["12", "15", "3", "40", "7"], False),
    ],
)
def test_sameness_sees_through_small_changes(texts, alike):
    assert (sameness(texts) >= 0.8) is alike


def test_answers_that_leave_out_an_optional_rate_are_pointed_out(project):
    redefine(project, answer=ANSWER | {"required": []})
    run = project.panel()
    project.write_answer(run, "U001", {"id": "U001"})
    assert '"buys" is absent from 1 answer, which the rate counts as no' in project.swarm(f"tally {run}").err


def test_rounding_never_hides_the_side_of_a_limit_that_a_figure_is_on():
    assert [percent(x) for x in (0, 0.0001, 0.125, 0.9996, 1)] == ["0%", "0.1%", "13%", "99.9%", "100%"]
    assert [points(x) for x in (0, 0.003, -0.003, -0.125)] == ["0", "+0.3", "-0.3", "-13"]
    assert [amount(x) for x in (4.0149, -0.1429, 0.0004)] == ["4.01", "-0.14", "0.0004"]
    assert chance(0.0497) == "p = 0.0497"
