"""The page as its reader uses it, in a real browser: the opening sentence, the clicks, the pictures and a phone."""

import re
import shutil
import struct

import pytest

from ledger.projections.swarm import roster
from tests.results.samples import redefine, tallied
from tests.results.test_report import PHONE, VOTES, scrolls_sideways, visible_units
from tests.results.test_report_at_length import UNFOLD, _scratch_home, agent, one_step  # noqa: F401
from tests.support.project import ANSWER, MEASURES
from tests.support.scripted import issue, make_repository
from tests.support.study import Buyers
from tests.support.survey import cards
from tests.support.tables import ITEMS, JURY, with_tables

CLICK_ALL = """() => [...document.querySelectorAll('[data-behind]')].map((figure) => {
  figure.dispatchEvent(new MouseEvent('click', { bubbles: true }));
  const told = figure.classList.contains('leads') ? document.querySelector('[role=status]').textContent : 'nowhere';
  return [parseInt(told), document.querySelectorAll('.units tbody tr:not([hidden])').length, told];
})"""
NOTE_WHAT_IS_WRITTEN = """() => {
  const write = CanvasRenderingContext2D.prototype.fillText;
  window.written = new Map();
  CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
    written.set(`${x} ${y} ${text}`, text);
    window.canvas = this.canvas;
    write.call(this, text, x, y);
  };
}"""
BACKGROUND = "Every essay was written for the same evening class, on the same wet Tuesday in March. " * 4
ENDING = "and so the last line of the essay arrives."
ESSAYS = {"gulls": "The keeper counts gulls. ", "ovens": "Seven bakers share an oven. ", "maps": "A map of a kitchen. "}


def status(page):
    return page.inner_text("[role=status]")


def each_figure_lists_its_count(page):
    clicked = page.evaluate(CLICK_ALL)
    assert clicked and [told for count, listed, told in clicked if count != listed] == []


def saved(page, chart):
    """The size of a chart's picture, and the words in it."""
    page.evaluate(NOTE_WHAT_IS_WRITTEN)
    with page.expect_download() as download:
        page.locator(f"{chart} + button").first.click()
    data = download.value.path().read_bytes()
    assert download.value.suggested_filename.endswith(".png") and data.startswith(b"\x89PNG")
    return struct.unpack(">II", data[16:24]), " ".join(page.evaluate("[...written.values()]"))


def ten_jurors(project, **stars):
    """On three essays with one background. The last two jurors dispute the ovens."""
    jurors = [{"id": f"j{number}", "lens": f"critic {number}"} for number in range(10)]
    fields = JURY["answer"]["fields"] | {"stars": {"type": "scale", "min": 1, "max": 5, "ask": "How good?"} | stars}
    changes = {"units": {"source": "list", "list": jurors}, "answer": JURY["answer"] | {"fields": fields}}
    with_tables(project).write("essays.json", JURY | changes | {"tally": {"measure": "stars"}})
    project.write("critic.md", "Be {{card.lens}}.\n{{item.background}}\n{{item.text}}\nYou are {{unit.id}}.\n")
    rows = (f'{key},"{BACKGROUND}",{text * 9}{ENDING}\n' for key, text in ESSAYS.items())
    project.write("essays.csv", "id,background,text\n" + "".join(rows))
    run = project.ok(f"init {ITEMS} --approved")["run"]
    for key, given in {"gulls": [3] * 10, "ovens": [5] * 8 + [1, 1], "maps": [2] * 10}.items():
        for at, value in enumerate(given):
            said = {"id": f"{key}-j{at}", "good": value > 2, "stars": value, "why": f"Critic {at} on the {key}"}
            project.write_answer(run, said["id"], said | {"theme": "food" if key == "ovens" else "sea"})
    project.ok(f"tally {run}")
    return run


def surveyed(project):
    """Twelve units by bands of age. All but the last answer a choice of several and a ranking."""
    more = {
        "days": {"type": "choices", "values": ["Monday", "Friday", "Sunday"]},
        "order": {"type": "ranking", "values": ["taste", "price", "speed"]},
    }
    measures = MEASURES | {"groupBy": ["age"], "bands": {"age": [30, 60]}}
    redefine(project, answer=ANSWER | {"fields": ANSWER["fields"] | more}, tally=measures)
    run = project.panel(12, "--seed 7")
    for number in range(1, 13):
        days = ["Monday", "Friday"] if number <= 3 else ["Sunday", "Friday"] if number <= 5 else ["Sunday"]
        order = ["taste", "price", "speed"] if number % 4 else ["speed", "taste", "price"]
        said = {"days": days, "order": order} if number < 12 else {}
        project.write_answer(run, f"U{number:03}", price=110 - number * 9, buys=number > 7, **said)
    project.ok(f"tally {run}")
    return run


def test_a_click_on_a_figure_lists_the_answers_behind_it(project, visit):
    page = visit(tallied(project, VOTES))
    page.fill("input", "tea")
    page.locator(".figure a").click()
    assert visible_units(page) == [f"U{at:03}" for at, vote in enumerate(VOTES, 1) if vote == "y"]
    assert status(page) == "11 answers behind this figure (buys: yes)."
    assert 0 <= page.locator("[role=status]").bounding_box()["y"] < 720
    for row in page.locator("#rate tbody tr").all():
        row.locator(".plot").click()
        assert status(page).split()[0] == re.search(r"(\d+) of \d+", row.inner_text())[1]
    page.get_by_role("button", name="buys: yes").click()
    assert status(page).startswith(re.search(r"\d+ of (\d+)", row.inner_text())[1] + " of 30 match segment: ")
    page.get_by_role("button", name="Back to the figure").click()
    assert 0 <= row.bounding_box()["y"] < 720
    page.get_by_role("button", name="Every unit").click()
    assert status(page) == "30 of 30 match."
    each_figure_lists_its_count(page)


def test_a_large_run_counts_every_answer_and_says_that_it_holds_only_some(project, visit, monkeypatch):
    monkeypatch.setattr(roster, "_MOST_LINES", 20)
    page = visit(tallied(project, "y" * 58 + "nn"))
    assert page.locator(".units tbody tr").count() == 20 and "20 of the 60 units" in page.inner_text("#units h2")
    page.locator(".figure a").click()
    assert status(page) == "58 answers behind this figure (buys: yes). This page holds only 18 of them."
    page.get_by_role("link", name="cost", exact=True).click()
    assert visible_units(page) == ["U060"]


def test_filters_cover_cards_bands_choices_and_rankings_in_order(project, visit):
    page = visit(surveyed(project))
    page.evaluate(UNFOLD)
    offered = page.locator("select").evaluate_all("all => all.map(s => [s.name, [...s.options].map(o => o.text)])")
    offered = {name.split()[0]: options[1:] for name, options in offered}
    assert offered["age"] == ["under 30", "30 to under 60", "60 and over"]
    assert offered["segment"] == ["retired", "student"] and offered["order"] == ["(no answer)", "speed", "taste"]
    assert offered["price"] == [str(price) for price in range(2, 102, 9)]
    page.locator("select[name^=days]").select_option(label="Friday")
    page.locator("select[name^=order]").select_option(label="speed")
    assert visible_units(page) == ["U004"] and "1. speed\n2. taste\n3. price" in page.inner_text(".units")
    each_figure_lists_its_count(page)


def test_a_chart_is_saved_as_a_slide_with_its_disclosure_even_from_a_dark_phone(project, visit):
    page = visit(tallied(project, VOTES), color_scheme="dark", **PHONE)
    assert page.locator(".save").count() == page.locator(".chart").count() > 1
    size, words = saved(page, "#rate .chart")
    assert size == (1920, 1080) and "These units are simulated." in words and "Coffee by subscription" in words
    assert "39%" in words and "11 of 28" in words and "2 of 30 units have no valid answer" in words
    colours = page.evaluate(
        "[...new Set(new Uint32Array(canvas.getContext('2d').getImageData(0,0,1920,1080).data.buffer))]"
    )
    assert colours[0] == 0xFFFFFFFF and 0xFFBF5F1F in colours


def test_a_jurys_page_names_its_best_item_and_leads_from_an_item_to_its_reasons(project, visit):
    page = visit(run := ten_jurors(project))
    opening = page.inner_text("header + *")
    assert opening.startswith("“Seven bakers share") and "ranks first of 3 items on “How good?”" in opening
    assert opening in project.swarm(f"show {run}").out and "mean of 4.2" in opening
    assert [text[:8] for text in page.locator("#items th small").all_inner_texts()] == [
        "Seven ba",
        "The keep",
        "A map of",
    ]
    assert page.locator("#disputed tbody td").all_inner_texts() == ["5"] * 8 + ["1", "1"]
    page.locator("#items").get_by_role("link", name="ovens").click()
    assert status(page).startswith("10 answers") and "Critic 9 on the ovens" in page.inner_text(".units")
    assert ESSAYS["ovens"] * 9 + ENDING in page.inner_text(".behind") and "gulls" not in page.inner_text("#units table")
    page.locator("#disputed tbody td a").last.click()
    assert visible_units(page) == ["ovens-j9"]
    each_figure_lists_its_count(page)


def test_where_low_is_best_the_lowest_item_is_named(project):
    found = project.ok(["show", ten_jurors(project, best="low")])["items"]
    assert [each["item"] for each in found["ranking"]] == ["maps", "gulls", "ovens"]
    assert found["outcome"].startswith("“A map of") and "lower is better" in found["outcome"]


def test_files_are_named_by_what_they_say_after_a_shared_opening_until_they_are_erased(project):
    with_tables(project)
    for key, text in ESSAYS.items():
        project.write(f"essays/{key}.md", f"# Evening class\n\n{BACKGROUND}\n{text}")
    run = project.ok("init --definition essays.json --items essays/*.md")["run"]
    for card in cards(project, run):
        good = "ovens" in card["item"]
        project.write_answer(run, card["id"], {"id": card["id"], "good": good, "stars": 3, "why": "It reads so"})
    found = project.ok(f"tally {run}")["items"]
    assert found["outcome"].startswith("“... Seven bakers share an oven.” (ovens) ranks first of 3 items")
    project.swarm(["redact", run, "--item", found["ranking"][0]["item"], "--reason", "Withdrawn"])
    page = (project.root / project.ok(f"report {run}")["file"]).read_text("utf-8")
    assert "bakers" not in page and "<small>... The keeper counts gulls." in page


def test_on_a_phone_a_wide_table_says_so_and_keeps_its_labels(project, visit):
    page = visit(ten_jurors(project), **PHONE)
    assert page.is_visible("#disputed .sideways") and not scrolls_sideways(page)
    label = page.locator("#disputed tbody th").first
    before = label.bounding_box()["x"]
    assert page.locator("#disputed .wide").evaluate("wide => { wide.scrollLeft = 9999; return wide.scrollLeft }") > 0
    assert label.bounding_box()["x"] == before
    page.set_viewport_size({"width": 1200, "height": 800})
    page.locator("#disputed .sideways").wait_for(state="hidden")


def test_a_studys_page_names_no_path_and_its_variants_lead_to_their_answers(project, visit):
    buyers = Buyers(project)
    shutil.move(project.root / "good.md", project.write("offers/Good pitch.md", ""))
    vary = "--vary 'pitch=plain.md,offers/Good pitch.md' --vary price=4,6,9"
    run, cells = buyers.study("--approved", n=16, vary=vary)
    page = visit(run, **PHONE)
    assert not re.search(r"offers/|\.md", page.inner_text("header + *") + page.text_content("#units"))
    page.locator("#variants tbody .plot").first.click()
    assert status(page).startswith("14 answers") and len(visible_units(page)) == 14
    each_figure_lists_its_count(page)
    sizes = "all => all.map(text => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a)"
    assert min(page.locator(".curve text").evaluate_all(sizes)) >= 12
    assert "These units are simulated." in saved(page, ".curve")[1]
    cut = visit(run, "--where", "answer.buys=true", "--split", "segment")
    each_figure_lists_its_count(cut)
    assert "approved by the user" not in visit(cells[0]).inner_text("body")


def test_a_comparison_opens_in_words_and_its_figures_lead_to_the_pairs_that_count(project, visit):
    page = visit(tallied(project, "yyy" + "n" * 17), tallied(project, "-" + "y" * 14 + "n" * 5, pitch="Half price.\n"))
    assert page.inner_text("header + *") == (
        "In run B, 74% said yes to “buys”, against 11% in run A: clearly higher. What differs: context pitch."
    )
    for figure in page.locator("#rate td small").all():
        figure.click()
        assert status(page).split()[0] == re.search(r"\d+", figure.inner_text())[0]
    page.locator("#rate td small").first.click()
    assert visible_units(page) == ["U002", "U003"]
    each_figure_lists_its_count(page)


def test_a_cuts_groups_lead_to_their_answers_and_its_pictures_say_what_was_chosen(project, visit):
    page = visit(tallied(project, VOTES), "--split", "answer.worry", "--where", "segment=student")
    assert page.locator("#rate tbody tr").count() > 2
    for row in page.locator("#rate tbody tr").all():
        row.locator(".plot").click()
        assert status(page).split()[0] == re.search(r"(\d+) of \d+", row.inner_text())[1]
    assert "retired" not in page.text_content(".units") and "after the answers were seen" in saved(page, ".chart")[1]
    each_figure_lists_its_count(page)


def test_a_calibrated_pages_banner_takes_nothing_back_and_its_options_are_in_peoples_order(project, visit):
    redefine(project, disclosure="These buyers are simulated. No real person was asked.")
    run = tallied(project, "n" * 24)
    project.write("people.csv", "id,worry\n" + "".join(f"U{at:03},none\n" for at in range(1, 21)))
    project.ok(f"calibrate {run} --human people.csv")
    page = visit(run)
    assert "No real person" not in page.inner_text(".disclosure") and "real people" in page.inner_text(".disclosure")
    assert re.search(r"none|cost|time", page.inner_text(".headline"))[0] == "none"


def test_a_caveat_leads_to_its_section_and_a_void_has_its_time(project, visit):
    run = tallied(project, "ynn-")
    project.ok(f"void {run} U001 --reason Copied"), project.ok(f"tally {run}")
    page = visit(run)
    for kind, told in (("voided", r"voided by .* at \d{4}-\d\d-\d\d \d\d:\d\d"), ("incomplete", "U004")):
        page.locator(".caveats").get_by_role("link", name=kind).click()
        assert re.search(told, page.inner_text(":target"))
    assert "within budget" in page.inner_text(".facts") and "nobody" not in page.inner_text(".facts")


def test_a_failed_unit_has_its_cause(project, agent, visit):  # noqa: F811
    run = project.panel(3)
    project.swarm(f"run {run} " + agent.does("sys.exit(3) if os.environ['SWARM_UNIT'] == 'U002' else answer()"))
    assert re.search(r"U002: .*agent failed", visit(run).inner_text(".skipped"))


@pytest.mark.parametrize(("name", "named"), [("For Q3.html", "For Q3.html"), ("$(report).html", "<this file>")])
def test_the_command_that_checks_a_page_names_no_other_file(project, browser, name, named):
    file = shutil.copy(project.root / project.ok(["report", tallied(project, "yn")])["file"], project.root / name)
    with browser.new_page() as page:
        page.goto(file.as_uri())
        assert page.inner_text(".command").startswith(f'swarm verify "{named}" --head ')
        assert "swarm replay" not in page.inner_text("body")


def test_a_chains_page_has_its_system_prompts_and_a_reviews_its_issues(project, agent, visit):  # noqa: F811
    page = visit(one_step(project, agent, "print('Done')"))
    assert page.inner_text("header + *") == "The task “kite” went through its one step."
    page.get_by_text("System prompt").click()
    assert "You work." in page.inner_text(".part")
    project.write("13-median.md", issue("Add a median").replace("\n", "\n\nAccountants asked for it.\n", 1))
    line = f"review 13-median.md {agent.does('print(1)', '--coder')} --json"
    page = visit(make_repository(project).swarm(line).json["run"])
    assert page.inner_text("header + *") == "Failed: “Add a median”."
    page.get_by_text("The issue", exact=True).click()
    assert "Accountants asked for it." in page.inner_text(".part")
