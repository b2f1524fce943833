from hypothesis import given as for_any
from hypothesis import settings
from hypothesis import strategies as st

from ledger.core.swarm.answers import void
from ledger.core.swarm.outputs import tally_of
from ledger.methods.counting import numbers
from ledger.methods.tally_markdown import tally_markdown
from ledger.text import js
from tests.contracts.inputs import changed
from tests.contracts.javascript import doubles, node_process
from tests.core.given import RUN, answered, given, then
from tests.support.project import FILES
from tests.text.test_escaping import outline


def jury(*sizes):
    definition = changed(FILES["jury.json"], "units.list", [{"lens": "cost", "size": size} for size in sizes])
    return changed(definition, "tally.groupBy", ["size"])


def counted():
    run = given("jury", {"jury.json": jury("big", 10, 2, "big", "big", True)})
    answered(run, "J005", reason="Fifth", price=1, worry="cost")
    answered(run, "J004", reason="Fourth", buys=False, price=2.00005)
    answered(run, "J002", reason="Second", buys="yes")
    answered(run, "J001", reason=" \ufeff", worry="cost")
    return run


def test_every_dealt_value_has_a_group_and_only_valid_answers_count():
    result = tally_of(counted())
    assert result["units"]["skipped"][:2] == [
        {"unit": "J002", "reason": 'field "buys" must be true or false'},
        {"unit": "J003", "reason": "no answer file"},
    ]
    assert result["rate"]["all"] == {"yes": 2, "of": 3, "rate": 0.6667}
    assert list(result["rate"]["groups"]["size"]) == ["2", "10", "big", "true"]
    assert result["rate"]["groups"]["size"]["10"] == {"yes": 0, "of": 0, "rate": None}
    assert result["counts"]["worry"]["all"] == {"cost": 2, "time": 0, "none": 0}
    assert [quote["text"] for quote in result["quotes"]["reason"]["all"]] == ["Fourth", "Fifth"]
    assert result["numbers"]["price"]["all"] == {"count": 2, "median": 1.5, "mean": 1.5, "min": 1, "max": 2.00005}


def test_the_median_and_the_mean_are_javascripts_to_the_last_bit():
    source = """(all) => {
      const n = all.sort((a, b) => a - b).length, round = (x) => Math.round(x * 1e4) / 1e4;
      const median = n % 2 ? all[n >> 1] : (all[n / 2 - 1] + all[n / 2]) / 2;
      return JSON.stringify([round(median), round(all.reduce((a, b) => a + b, 0) / n)]);
    }"""
    with node_process() as node:

        @settings(max_examples=200)
        @for_any(st.lists(doubles | st.integers(-(10**6), 10**6).map(lambda n: n / 20000), min_size=1))
        def agree(given_values):
            ours = numbers([{"x": js.number(value)} for value in given_values], "x")
            assert js.compact([ours["median"], ours["mean"]]) == node(source, given_values)

        agree()


def test_the_markdown_opens_with_the_disclosure_and_has_each_section():
    text = tally_markdown(tally_of(counted())).decode()
    assert text.startswith(f"> These units are simulated.\n\n# Three critics (run {RUN})\n\n3 of 6 units counted; 3 sk")
    assert [line.split()[1] for line in text.splitlines() if line.startswith("## ")] == [
        *("Rate:", "Counts:", "Quotes:", "Numbers:", "Skipped")
    ]
    assert "| All | 2 | 3 | 66.7% |\n| size: 2 | 0 | 0 | n/a |" in text


def test_a_mean_that_overflows_is_null_as_in_javascript():
    result = tally_of(answered(given(), "U001", price=1e308))
    assert js.loads(js.compact(result))["numbers"]["price"]["all"]["mean"] is None
    assert "| All | 1 | n/a | n/a | 1e+308 | 1e+308 |" in tally_markdown(result).decode()


def test_a_voided_answer_is_disclosed_even_after_the_unit_answers_again():
    run = counted()
    answered(then(run, void(run, run.units["J001"], "wrong brief")), "J001")
    assert "- J001, by ops-lead at 2026-03-02T09:14:07.000Z: wrong brief" in tally_markdown(tally_of(run)).decode()


def test_hostile_text_stays_text_in_every_place_that_takes_text():
    def page(text):
        definition = jury(text, text, text) | {"title": text, "disclosure": text}
        run = given("jury", {"jury.json": changed(definition, "answer.fields.worry.values", [text])})
        answered(answered(answered(run, "J001", reason=text, worry=text), "J002", **{text: 1}), "J003")
        return outline(tally_markdown(tally_of(then(run, void(run, run.units["J003"], text)))).decode())

    hostile = "# a|b\\| <img src=x> [c](d) **e** `f` &lt;\n\n---\n- g ~~h~~"
    (blocks, texts), (plain_blocks, plain_texts) = page(hostile), page("PLAIN")
    assert blocks == plain_blocks
    assert texts == [text.replace("PLAIN", " ".join(hostile.split())) for text in plain_texts]
