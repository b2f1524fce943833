import json
import os
import re
import shutil
import sys

import pytest

from ledger.projections.swarm.differences import unified
from ledger.result.diffs import marked
from tests.results.samples import redefine, tallied
from tests.support.project import ANSWER, FILES, MEASURES

PHONE = {"viewport": {"width": 320, "height": 640}}
MARKUP = "\"'></title></script><img src=x><u>{{7*7}}&amp;"
VOTES = "ynnynnynyn-nynnyynnnynnynynn-y"


def visible_units(page):
    return page.locator(".units tbody tr:visible th span").all_inner_texts()


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")


def test_a_panels_page_opens_with_the_disclosure_and_ends_with_a_command_that_verifies_it(project, visit):
    run = tallied(project, VOTES)
    project.ok(f"void {run} U030 --reason Copied --by auditor")
    head = project.ok(f"tally {run}")["head"]
    page = visit(run)
    text = page.inner_text("body")
    assert text.startswith("These units are simulated.")
    assert "37% said yes" in text and "22% to 56%" in text and "from 33% to 43%" in text
    assert "approved by ops-lead" in text and "28 answers filed" in text
    assert re.search("U030: an answer was voided by auditor .* Copied", text) and "U011, U029: skipped" in text
    assert page.locator(".quotes figure").count() == page.locator(".quotes figure .badge").count() > 0
    command = page.inner_text(".command")
    assert command == f'swarm verify "report.html" --head {head}'
    shutil.copy(project.ok(f"report {run}")["file"], project.root)
    assert project.swarm(f"{command.removeprefix('swarm ')} --json").json["status"] == "qualified"


def test_the_chart_draws_the_rate_and_its_interval_to_scale(project, visit):
    page = visit(tallied(project, "y" * 14 + "n" * 10))
    box = "(element) => { const {x, width} = element.getBBox(); return [x, x + width]; }"
    axis, reach, dot = (page.locator(f"#rate {name}").first.evaluate(box) for name in (".axis", ".reach", "circle"))
    assert [x / axis[1] for x in (*reach, sum(dot) / 2)] == pytest.approx([0.388, 0.755, 0.583], abs=0.002)


def test_units_can_be_searched_and_filtered(project, visit):
    page = visit(tallied(project, VOTES))
    assert len(visible_units(page)) == 25
    page.get_by_role("button", name="Show all 30").click()
    assert len(visible_units(page)) == 30
    page.fill("input", "TÉA drink")
    assert visible_units(page) == ["U014", "U028"] and page.inner_text("[role=status]") == "2 of 30 match “TÉA drink”."
    page.get_by_label("worry").select_option(label="time")
    assert visible_units(page) == ["U014"]
    page.fill("input", "segment")
    assert visible_units(page) == []
    page.fill("input", "")
    page.get_by_label("worry").select_option(label="any")
    page.get_by_label("state").select_option(label="missing")
    assert visible_units(page) == ["U011", "U029"]


def marked_up(project, buys, tail):
    """A panel with markup, and words too long for a phone, in every text that a user or an agent writes."""
    text = MARKUP + "W" * 40
    fields = ANSWER["fields"] | {"worry": {"type": "enum", "values": [text, "items"]}, "ideas": {"type": "list"}}
    measures = MEASURES | {"groupBy": ["segment"]}
    redefine(project, title=text, disclosure=text, answer=ANSWER | {"fields": fields}, tally=measures)
    values = [{"value": text, "share": 0.5, "note": text}, {"value": "keys", "share": 0.5}]
    project.write("profile.json", FILES["profile.json"] | {"dimensions": [{"name": "segment", "values": values}]})
    project.write("pitch.md", text + tail), project.write("buyer.md", FILES["buyer.md"] + text.replace("{{7*7}}", ""))
    run = project.panel(4, "--seed 7")
    for unit in ("U001", "U002", "U003"):
        project.write_answer(run, unit, buys=buys, reason=text + "\u202e", worry=text, ideas=[text], price=1e300)
    project.write_answer(run, "U004", {"id": text, text: 1})
    for line in (["tally", run], ["void", run, "U003", "--reason", text], ["tally", run]):
        project.ok([*line, "--by", MARKUP])
    return run


def test_markup_stays_text_and_long_words_fit_a_phone(project, visit):
    a, b = marked_up(project, True, ""), marked_up(project, False, MARKUP)
    for page, places in (
        (visit(a, **PHONE), [".skipped", ".voided", ".quotes"]),
        (visit(a, b, **PHONE), ["#minds", ".diff", ".skipped"]),
    ):
        page.evaluate("for (const details of document.querySelectorAll('details')) details.open = true")
        assert page.locator("img, u").count() == 0 and page.locator("script").count() == 1
        assert page.title().startswith(MARKUP) and "\u202e" not in page.content()
        for place in (".disclosure", "h1", "#rate", ".counts", ".units", ".filters", ".timeline", "pre", *places):
            assert MARKUP in page.locator(place).first.text_content(), place
        assert not scrolls_sideways(page)


def test_the_page_would_run_no_script_but_its_own(project, browser):
    file = project.root / project.ok(["report", tallied(project, "yn")])["file"]
    file.write_bytes(file.read_bytes().replace(b"<main>", b"<main><script>document.title = 'ran'</script>"))
    with browser.new_page() as page:
        page.goto(file.as_uri())
        assert page.title() == "Coffee by subscription" and page.inner_text("[role=status]") == "2 of 2 match."


def luminance(colour):
    channels = [int(value) / 255 for value in re.findall(r"\d+", colour)[:3]]
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return sum(weight * c for weight, c in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


@pytest.mark.parametrize(
    ("scheme", "media", "dark"), [("light", "screen", False), ("dark", "screen", True), ("dark", "print", False)]
)
def test_every_text_is_legible_in_the_light_in_the_dark_and_on_paper(project, visit, scheme, media, dark):
    page = visit(tallied(project, "yn-"), tallied(project, "nyy"), color_scheme=scheme)
    page.emulate_media(media=media)
    ground = luminance(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert (ground < 0.1) is dark
    for ink in map(
        luminance, set(page.evaluate("[...document.body.querySelectorAll('*')].map(e => getComputedStyle(e).color)"))
    ):
        assert (max(ink, ground) + 0.05) / (min(ink, ground) + 0.05) >= 4.5


def test_paper_gets_every_row_and_every_folded_part(project, visit):
    page = visit(tallied(project, VOTES))
    page.evaluate(
        "addEventListener('beforeprint', () => { shut = document.querySelectorAll('details:not([open])').length })"
    )
    assert page.pdf().startswith(b"%PDF") and page.evaluate("window.shut") == 0
    assert page.locator("details:not([open])").count() > 0
    page.emulate_media(media="print")
    assert len(visible_units(page)) == 30 and not page.is_visible("input")


def test_without_scripts_every_unit_shows(project, visit):
    page = visit(tallied(project, VOTES), java_script_enabled=False)
    assert len(visible_units(page)) == 30 and not page.is_visible("input")


def test_a_thousand_units_make_a_page_that_is_small_and_searchable(project, visit):
    page = visit(tallied(project, "ynnn" * 250), **PHONE)
    assert len(page.content()) < 600_000 and page.locator(".timeline li").count() == 4
    page.fill("input", "U1000")
    assert visible_units(page) == ["U1000"] and not scrolls_sideways(page)


def test_a_comparison_marks_the_changed_words_and_quotes_all_who_changed(project, visit):
    a, b = tallied(project, "n" * 20), tallied(project, "y" * 15 + "n" * 5, pitch=FILES["pitch.md"].replace("20", "15"))
    page = visit(a, b)
    assert page.inner_text(".figure") == "B is higher" and page.locator("mark").all_inner_texts() == ["20", "15"]
    assert page.locator("#minds figure").count() == 15 and page.locator(".command").count() == 1
    page.get_by_label("run").select_option(label="B")
    assert page.inner_text("[role=status]") == "20 of 40 match run: B."


def test_marking_keeps_both_texts_whole():
    before, after = "  Twelve euros, at your door.\nParts are extra. ", "  Nine euros, at your  door!\nParts are extra."
    assert ["".join(text for text, _ in pieces) for _, pieces in marked(unified(before, after))[1:]] == [before, after]


def test_a_jury_is_shown_by_juror_and_a_fanout_by_what_reported_back(project, visit):
    jury, fanout = project.jury(), project.fanout()
    project.write_answer(jury, "J001"), project.write_answer(jury, "J002", buys=False, reason="Unlawful")
    project.write_answer(fanout, "tea")
    project.ok(f"tally {jury}"), project.ok(f"tally {fanout}")
    page = visit(jury)
    assert "1 of 2 jurors said yes" in page.inner_text(".figure")
    assert re.search("J002 buys: no.*law.*Unlawful", page.locator("#jurors article").nth(1).inner_text(), re.DOTALL)
    page = visit(fanout)
    assert "1 of 2 tasks reported back" in page.inner_text(".figure") and "docs/milk" in page.inner_text(".units")
    assert "1 of them said yes to “buys”" in page.inner_text(".headline") and "interval" not in page.inner_text("main")


def test_open_hands_the_file_to_the_users_browser_and_keeps_stdout_clean(project):
    browser = project.write("browser.py", "import sys, pathlib; pathlib.Path('opened').write_text(sys.argv[1])")
    environment = os.environ | {"BROWSER": f'"{sys.executable}" "{browser}" %s'}
    done = project.spawn(["report", tallied(project, "yn"), "--open", "--json"], env=environment)
    file = project.root / json.loads(done.out)["file"]
    assert (project.root / "opened").read_text() == file.as_uri()
    assert file.parent.parent == project.root / ".bmad-plus/swarm/reports"


def test_a_comparison_names_both_titles_and_who_is_not_counted_on_each_side(project, visit):
    a = tallied(project, "yn-")
    redefine(project, title="Coffee by the cup")
    page = visit(a, tallied(project, "yn" + "-" * 32))
    assert page.inner_text("h1") == "Coffee by subscription / Coffee by the cup"
    first, second = page.locator(".skipped").all_inner_texts()
    assert re.search(r"in A\s+U003: skipped", first) and re.search(r"in B\s+U003, .* U032 and 2 more: skipped", second)
    assert page.locator(".counts .grid tr").nth(1).locator("td").last.text_content() == "2 → 2"


def test_the_band_of_a_number_holds_the_middle_half(project, visit):
    run = project.panel(4)
    for number, price in enumerate((0, 20, 70, 100), 1):
        project.write_answer(run, f"U00{number}", price=price)
    project.ok(f"tally {run}")
    band = visit(run).locator(".numbers .reach").first
    assert (band.get_attribute("x1"), band.get_attribute("x2")) == ("20.0%", "70.0%")


def test_a_juror_who_left_out_the_vote_is_not_shown_to_have_said_no(project, visit):
    project.write("jury.json", FILES["jury.json"] | {"answer": ANSWER | {"required": []}})
    project.write_answer(jury := project.jury(), "J001", {"id": "J001", "reason": "Cannot tell"})
    project.ok(f"tally {jury}")
    card = visit(jury).locator("#jurors article").first.inner_text()
    assert "Cannot tell" in card and "buys" not in card


def test_the_lines_in_which_git_names_a_file_are_no_change():
    heading = ["diff --git a/q.sql b/q.sql", "--- a/q.sql", "+++ b/q.sql"]
    blocks = marked([*heading, "@@ -1 +0,0 @@", "--- a comment", *heading])
    assert [kind for kind, _ in blocks] == ["file", "hunk", "removed", "file"]
    assert blocks[0][1] == [("\n".join(heading), False)] and blocks[2][1] == [("-- a comment", False)]


def test_a_phone_shows_the_change_of_a_number_without_scrolling(project, visit):
    page = visit(tallied(project, "ynn" * 7), tallied(project, "yyn" * 7), viewport={"width": 375, "height": 640})
    assert page.locator(".numbers .wide").evaluate("table => table.scrollWidth <= table.clientWidth")
