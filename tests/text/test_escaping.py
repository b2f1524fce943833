import json
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ledger.text.escaping import fenced, json_safe, line, lines, markdown

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [*"\\`*_[]()<>|~#+=-!&$:.;1aé \xa0", "1.", "2) ", "&amp;", "&#35;", "<b>", "---", "![a](b)", "<http://a.b>"]
markup = st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join).filter(str.strip)
anything = st.text(st.characters(max_codepoint=0xA0) | st.sampled_from("\u2028\u202e\u2066😀"))


def outline(source):
    """The blocks' types, and the texts in them; fails on any inline markup."""
    tokens = PARSER.parse(source)
    inline = [token.children for token in tokens if token.type == "inline"]
    assert all(child.type == "text" for children in inline for child in children), source
    return [token.type for token in tokens], ["".join(child.content for child in children) for children in inline]


@settings(max_examples=250)
@given(markup)
@pytest.mark.parametrize("frame", ["{}", "> {}", "- {}", "## {}", "| {} | b |\n|---|---|"])
def test_any_text_renders_as_itself_wherever_it_stands(frame, text):
    blocks, texts = outline(frame.format(markdown(text)))
    assert blocks == outline(frame.format("a"))[0]
    assert texts[0].split() == text.split()


@given(anything)
def test_no_control_character_survives_in_any_form(text):
    encoded = json_safe(json.dumps(text, ensure_ascii=False))
    shown = "".join([line(text), *lines(text), markdown(text), encoded])
    assert not [c for c in shown if unicodedata.category(c) in ("Cc", "Zl") or c in "\u202e\u2066"]
    assert json.loads(encoded) == text


def test_controls_are_spelled_out_and_other_text_is_left_alone():
    assert line("a\x1b[2J\n\ud83d é👩\u200d🎨") == "a\\x1b[2J\\n\\ud83d é👩\u200d🎨"
    assert markdown("would_pay: 4.5 (R&D), $5") == "would_pay: 4.5 (R&D), $5"


@given(st.text("`~\n a"))
def test_nothing_closes_a_fence_from_inside(text):
    (block,) = PARSER.parse(fenced(text))
    assert block.content == text.removesuffix("\n") + "\n"
