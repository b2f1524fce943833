import json
from collections import Counter

import pytest
from scipy import stats

from ledger.contracts.questions.answer import Contract
from ledger.contracts.questions.fields import RankingField
from ledger.methods.briefs import shown_to
from tests.replay.forging import Forgery, mismatch
from tests.support.project import PANEL
from tests.support.survey import FIELDS, PLANS, define, surveyed

CONTRACT = Contract(("id",), {"plans": RankingField(tuple(PLANS), shuffle=True), "kept": RankingField(tuple(PLANS))})


def orders(seed, units, field="plans"):
    return [shown_to(CONTRACT, seed, f"U{unit:03}").fields[field].values for unit in range(1, units + 1)]


def brief(project, template, fields=FIELDS):
    define(project, fields, tally={}, required=["buys"])
    project.write("buyer.md", template)
    return project.ok(f"init {PANEL} --n 4 --seed 7 --dry-run")


def test_every_order_is_shown_about_as_often_and_an_unshuffled_field_keeps_its_own():
    times = Counter(orders(7, 3000))
    assert len(times) == 6 and stats.chisquare(list(times.values())).pvalue > 0.01
    assert set(orders(7, 50, "kept")) == {tuple(PLANS)}


def test_the_order_follows_from_the_seed_and_never_changes():
    assert orders(7, 2) == [("monthly", "daily", "weekly"), ("monthly", "weekly", "daily")]
    assert orders(7, 20) != orders(8, 20)


def test_questions_that_the_template_has_no_place_for_follow_it(project):
    text = brief(project, "{{unit.id}} {{context.pitch}}First: {{ask.buys}} ({{options.buys}})\n")["brief"]["text"]
    assert "First: Would you subscribe? (true or false)\n" in text and text.count("Would you subscribe?") == 1
    assert '- "appeal" (optional): How appealing is it?\n  Give an integer from 1 to 5, where 1 is "Not at all"' in text
    assert text.endswith('"monthly", "daily", "weekly".\n') and '"reason"' not in text


def test_one_placeholder_gives_the_whole_questionnaire_and_a_wording_may_quote_the_card(project):
    fields = {"buys": {"type": "boolean", "ask": "Being {{card.segment}}?"}, "why": {"type": "string", "max": 9}}
    shown = brief(project, "{{unit.id}} {{context.pitch}}{{questions}}\nEnd", fields)
    listed = '- "buys": Being retired?\n  Give true or false.\n- "why" (optional): a text of 0 to 9 characters.\nEnd'
    assert shown["brief"]["text"].endswith(listed) and shown["warnings"] == []


@pytest.mark.parametrize(
    ("template", "ask", "told"),
    [
        ("{{ask.buys}}", None, 'It takes a field that has an "ask"'),
        ("{{earlier.buys}}", None, "--from RUN"),
        ("Hello", "{{questions}}", 'the "ask" of field "buys" in panel.json'),
        ("{{questions}}" * 2000, "Well?", "repeats {{questions}} 2000 times"),
    ],
)
def test_a_placeholder_that_cannot_be_filled_is_refused(project, template, ask, told):
    define(project, {"buys": {"type": "boolean", "ask": ask}}, tally={})
    project.write("buyer.md", template)
    done = project.swarm(f"init {PANEL} --n 4")
    assert done.code == 1 and told in done.err


def test_a_run_requires_what_it_uses_and_no_more(project):
    plain = Forgery(project.ledger(project.panel())).payload("RunCreated")["requires"]
    assert all(name.startswith(("kind:", "answer:")) for name in plain)
    define(project, tally={"groupBy": ["answer.buys"], "bands": {"age": [30]}, "measure": "appeal", "base": "answered"})
    project.write("buyer.md", "{{questions}}")
    required = set(Forgery(project.ledger(surveyed(project, n=2))).payload("RunCreated")["requires"])
    assert required - set(plain) == {
        *("answer:scale", "answer:choices", "answer:ranking", "question:ask", "question:shuffle", "brief:questions"),
        *("tally:measure", "tally:base", "tally:bands", "tally:by-answer"),
    }


@pytest.mark.parametrize("field", [{"type": "scale", "min": 1, "max": 5}, {"type": "boolean", "ask": "Well?"}])
def test_an_event_of_version_1_cannot_hold_what_its_release_did_not_know(project, field):
    define(project, {"more": field}, tally={}, name="jury.json")
    forgery = Forgery(project.ledger(run := project.jury()))
    created = forgery.payload("RunCreated")
    created["cards"] = [json.loads(forgery.blobs[name].partition(b"\n")[0])[0] for name in created["cards"]]
    released = "type run n settings product inputs definition seed method cards"
    for key in created.keys() - set(released.split()):
        del created[key]
    forgery.events[0]["version"] = 1
    forgery.write()
    assert mismatch(project, run)["problem"].endswith("does not give the recorded requires")
