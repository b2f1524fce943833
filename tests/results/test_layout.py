"""One list of blocks, drawn for a terminal, a notebook and a page."""

import html
import re
from pathlib import Path

import pytest

import ledger
from ledger.result import blocks, terminal
from ledger.result.html import in_notebook
from tests.support.survey import define, surveyed

HOSTILE = "\"'><script>alert(1)</script>"


def text_of(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def tags_of(markup):
    return set(re.findall(r"<(\w+)", markup))


def views(project, run):
    page = Path(project.ok(["report", run])["file"]).read_text("utf-8")
    notebooks = (verb(run, directory=project.root)._repr_html_() for verb in (ledger.show, ledger.tally))
    return [" ".join(re.sub("[█░]", "", project.swarm(["show", run]).out).split()), *map(text_of, (page, *notebooks))]


@pytest.mark.parametrize(("base", "share"), [("all", "25%"), ("answered", "50%")])
def test_every_view_takes_a_share_of_the_tallys_base(project, base, share):
    define(project, {"worry": {"type": "enum", "values": ["cost", "time"]}}, {"counts": ["worry"], "base": base})
    run = surveyed(project, lambda at: [{"worry": "cost"}, {"worry": "time"}, {}, {}][at], n=4)
    for text in views(project, run):
        assert f"cost 1 ({share})" in text


def test_a_ranking_is_numbered_on_a_page(project):
    define(project, {"plans": {"type": "ranking", "values": ["daily", "weekly"]}}, {})
    run = surveyed(project, lambda at: {"plans": ["weekly", "daily"]}, n=1)
    assert "plans 1. weekly 2. daily" in views(project, run)[1]


def test_a_warning_is_told_once_and_a_terminal_keeps_it_for_stderr():
    said = [blocks.Bullets(["Tiny.", "Tiny."], "warnings")]
    assert (list(terminal.draw(said)), terminal.warnings_in(said)) == ([], ["Tiny."])
    assert text_of(in_notebook(said)) == "Tiny."


def test_a_panel_of_one_voice_is_warned_of_once_for_all_its_questions(project):
    define(project, {"why": {"type": "string"}, "how": {"type": "string"}}, {})
    run = surveyed(project, lambda at: {"why": "It is close by", "how": "On my way to work"})
    [warning] = project.ok(["show", run])["uncertainty"]["warnings"]
    assert warning.startswith('100% of the answers to "why" and 100% of those to "how" are nearly the same text.')


def test_a_wide_table_is_drawn_in_parts_that_each_have_the_rows_labels():
    table = blocks.Table(["", *"abcdefghi"], [blocks.TableRow("row", [*"123456789"])])
    assert [line.split() for line in terminal.draw([table])][2:] == [["i"], ["row", "9"]]


def test_text_stays_text_in_an_element_an_attribute_and_any_field():
    fields = {HOSTILE: [{HOSTILE: [HOSTILE]}], "more": HOSTILE + "\u202e"}
    drawn = in_notebook([blocks.Section(blocks.Span(HOSTILE, link=HOSTILE), [], id=HOSTILE)], fields)
    assert (
        "script" not in tags_of(drawn)
        and text_of(drawn) == f"{HOSTILE} All fields {f'{HOSTILE} ' * 3}more {HOSTILE}\\u202e"
    )


def test_two_prices_make_no_formula():
    assert in_notebook([blocks.Paragraph("$4 or $7")]) == "<p><span>$</span>4 or <span>$</span>7</p>\n"


def test_a_long_list_says_what_it_leaves_out():
    assert text_of(in_notebook([], {"units": list(range(80))})).endswith("48 49 and 30 more")
