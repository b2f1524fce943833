"""Pages of runs that are long, wide or troubled, in a real browser."""

import re
import shlex
import sys

import pytest

from tests.results.samples import answer_all, redefine, tallied
from tests.results.test_report import PHONE, scrolls_sideways, visible_units
from tests.support.project import ANSWER, MEASURES
from tests.support.scripted import Scripted, issue, make_repository

UNFOLD = "for (const details of document.querySelectorAll('details')) details.open = true"
BROKEN_NUMBERS = """() => {
  const broken = [], range = document.createRange();
  for (const table of document.querySelectorAll('.chart, .grid')) {
    const texts = document.createTreeWalker(table, NodeFilter.SHOW_TEXT);
    while (texts.nextNode())
      for (const found of texts.currentNode.data.matchAll(/\\d[\\d.]+/g)) {
        range.setStart(texts.currentNode, found.index);
        range.setEnd(texts.currentNode, found.index + found[0].length);
        if (range.getClientRects().length > 1) broken.push(found[0]);
      }
  }
  return broken;
}"""


@pytest.fixture(autouse=True)
def _scratch_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "no-gitconfig"))


@pytest.fixture
def agent(tmp_path):
    return Scripted(tmp_path / "agent")


def one_step(project, agent, script, **step):
    agents = {"worker": {"tools": "read", "system": "You work."}}
    steps = [{"agent": "worker", "prompt": "$INPUT"} | step]
    project.write(".pi/agents/factory-chain.json", {"agents": agents, "chains": {"one": {"steps": steps}}})
    return project.swarm(f"chain one kite {agent.does(script)} --json").json["run"]


def test_every_closed_field_has_a_filter_and_the_rate_is_in_sight(project, visit):
    flags = {f"flag{number}": {"type": "boolean"} for number in range(10)}
    redefine(project, answer=ANSWER | {"fields": flags | ANSWER["fields"]})
    run = project.panel(3)
    for number in (1, 2, 3):
        project.write_answer(run, f"U00{number}", buys=number < 3, **dict.fromkeys(flags, number == 1))
    project.ok(f"tally {run}")
    page = visit(run)
    page.get_by_label("buys").select_option(label="yes")
    page.get_by_text(re.compile(r"\d more filters")).click()
    page.get_by_label("flag9").select_option(label="no")
    assert visible_units(page) == ["U002"]


def test_a_long_gate_keeps_its_end_and_loses_its_colours(project, agent, visit):
    tests = r"print('test_fine \x1b[32mPASSED\x1b[0m\n' * 9000 + '\x1b[1;31mFAILED\x1b[0m test_mean'); exit(1)"
    page = visit(one_step(project, agent, "print('Done')", gate=shlex.join([sys.executable, "-c", tests])))
    end = page.locator(".part pre:visible").last.inner_text()
    assert end.endswith("FAILED test_mean") and end.count("\n") == 14
    page.get_by_text("The whole log").click()
    output = page.locator(".part pre").last.inner_text()
    assert output.startswith("test_fine PASSED") and output.endswith("FAILED test_mean") and "x1b" not in output
    assert "more characters are in the ledger" in output


def test_a_crash_is_told_in_a_line_and_its_traceback_is_a_click_away(project, agent, visit):
    page = visit(one_step(project, agent, "def deep(n): return deep(n - 1) if n else 1 / 0\ndeep(2)"))
    headline = page.inner_text(".outcome")
    assert headline.startswith("Failed: step 1-worker failed") and len(headline) < 170
    assert "ZeroDivisionError" in headline and "in deep" not in page.inner_text(".timeline") + page.inner_text(
        ".part h2"
    )
    page.locator(".headline summary").click()
    assert "in deep" in page.inner_text(".headline pre")


def test_a_diff_lists_every_file_cuts_only_the_large_one_and_numbers_its_lines(project, agent, visit):
    project.write("long.py", "".join(f"value_{number} = 0\n" for number in range(1, 31)))
    make_repository(project)
    script = """
        if role == "coder":
            write("a.lock", "a locked package\\n" * 12000)
            commit("long.py", open("long.py").read().replace("value_14 = 0", "extra = 1\\nvalue_14 = 7"))
            print("Done")
        else:
            verdict()
    """
    page = visit(project.ok(f"review 12-mean.md {agent.does(script, '--coder')}")["run"])
    page.get_by_text("the change at").click()
    assert page.locator(".changed summary").all_inner_texts() == ["a.lock +12000 −0", "long.py +2 −1"]
    lines = page.locator(".numbered p:visible").evaluate_all(
        "lines => lines.map(p => [p.className, getComputedStyle(p, '::after').content, p.textContent])"
    )
    assert lines[-7:-2] == [
        ["kept", '"13"', "value_13 = 0"],
        ["removed", '"14"', "value_14 = 0"],
        ["added", '"14"', "extra = 1"],
        ["added", '"15"', "value_14 = 7"],
        ["kept", '"16"', "value_15 = 0"],
    ]
    assert "more characters of this file" in page.locator(".changed").first.text_content()


def test_failed_issues_are_counted_as_failed(project, agent, visit):
    project.write("13-median.md", issue("Add a median"))
    line = f"review 12-mean.md 13-median.md {agent.does('print(1)', '--coder')} --json"
    page = visit(make_repository(project).swarm(line).json["run"])
    assert page.inner_text(".outcome").startswith("0 of 2 issues approved; 2 failed; 0 blocked")


def test_a_comparison_with_a_long_rewrite_shows_both_texts(project, visit):
    a, b = (tallied(project, "yn", pitch="".join(f"{w} {n}\n" for n in range(213))) for w in ("Coffee", "Tea"))
    page = visit(a, b)
    assert "Coffee 99" in page.inner_text(".removed") and "Tea 99" in page.inner_text(".added")
    assert page.inner_text(".diff").count("113 more lines") == 2


def test_twelve_voids_leave_the_result_on_a_phones_first_screen_and_show_what_was_voided(project, visit):
    run = tallied(project, "n" * 12 + "y" * 15)
    for number in range(1, 13):
        project.ok(f"void {run} U{number:03} --reason Unlikely")
    answer_all(project, run, "y" * 11)
    project.ok(f"tally {run}")
    page = visit(run, **PHONE)
    figure = page.locator(".figure").bounding_box()
    assert figure["y"] + figure["height"] < 640 and "12 answers were voided" in page.inner_text(".caveats")
    assert re.findall(r"U\d+", page.inner_text(".skipped")) == ["U012"]
    first, *_, last = page.locator(".voided article").all_inner_texts()
    assert "I would go twice a week" in first and "answered again" in first and "has no answer now" in last
    assert "Approved by ops-lead" in page.inner_text("header")
    page.get_by_role("link", name="The record").click()
    assert 0 <= round(page.locator(".record").bounding_box()["y"]) < 640


def test_a_warning_about_many_units_is_given_once(project, visit):
    run = tallied(project, "n" * 12)
    answer_all(project, run, "y" * 12)
    project.ok(f"tally {run}")
    page = visit(run, **PHONE)
    assert page.inner_text(".warnings").count("edited") == 1 and "12 units (U001, " in page.inner_text(".warnings")
    assert page.locator(".figure").bounding_box()["y"] < 500


def test_no_number_breaks_on_a_phone_or_on_paper_and_tables_repeat_their_heads(project, visit):
    values = ["cost", "time", "none", *(f"other{number}" for number in range(27))]
    fields = ANSWER["fields"] | {"worry": {"type": "enum", "values": values}}
    redefine(project, answer=ANSWER | {"fields": fields}, tally=MEASURES | {"groupBy": ["segment"]})
    runs = [project.panel(120, f"--approved --seed {seed}") for seed in (1, 2)]
    for run in runs:
        for number in range(1, 121):
            project.write_answer(run, f"U{number:03}", worry="cost", price=1234567.25 * number)
        project.ok(f"tally {run}")
    for shown in (runs[:1], runs):
        page = visit(*shown, **PHONE)
        page.evaluate(UNFOLD)
        assert page.evaluate(BROKEN_NUMBERS) == [] and not scrolls_sideways(page)
        page.set_viewport_size({"width": 718, "height": 1000})
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        page.emulate_media(media="print")
        assert page.evaluate(BROKEN_NUMBERS) == [] and not scrolls_sideways(page)
        assert page.locator(".grid").count() == page.locator(".grid > thead").count() > 0


def test_a_filtered_print_names_its_filter(project, visit):
    page = visit(tallied(project, "ynnnnnn"))
    page.fill("input", "tea")
    page.get_by_label("buys").select_option(label="no")
    page.emulate_media(media="print")
    assert page.locator("[role=status]:visible").inner_text() == "1 of 7 match “tea”, buys: no."


def test_after_back_the_search_box_and_the_list_agree(project, visit):
    page = visit(tallied(project, "ynnnnnn"))
    page.fill("input", "drink tea")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_timeout(100)
    assert (page.input_value("input"), len(visible_units(page))) in (("", 7), ("drink tea", 1))


def test_a_panels_timeline_leaves_out_an_agents_error(project, agent, visit):
    run = project.panel(12)
    project.swarm(f"run {run} " + agent.does("sys.exit('Lost gpu7.corp.example:/srv/models')"))
    assert "gpu7" in project.swarm(f"log {run}").out
    page = visit(run)
    assert "Stopped early" in page.inner_text(".timeline") and "gpu7" not in page.content()


def test_a_missing_answer_that_could_change_nothing_is_said_so(project, visit):
    text = visit(tallied(project, "y" * 62 + "n" * 138 + "-")).inner_text("body")
    assert "the rate of all 201 would still be 31%" in text and "31% to 31%" not in text


def test_long_gates_break_no_word_in_the_table_of_changes(project, agent, visit):
    project.write("units.json", {"schemaVersion": 1, "units": [{"id": "recipes", "scope": "docs/recipes.md"}]})
    options = agent.does("write('docs/recipes.md', 'Soup'); answer()")
    project.ok(f"run --definition fanout.json --units units.json --isolate --gate 'true {'word ' * 30}' {options}")
    words = BROKEN_NUMBERS.replace(".chart, .grid", ".prose tr > :nth-child(-n+2)").replace("\\d[\\d.]+", "\\w+")
    for page in (visit("latest"), visit("latest", **PHONE)):
        assert page.locator(".prose tbody th").inner_text() == "recipes"
        assert page.evaluate(words) == [] and not scrolls_sideways(page)
