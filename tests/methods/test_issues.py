import pytest

from ledger.contracts.shape import Source
from ledger.methods.issues import METHODS

NESTED = "- first\n\n````md\n```sh\n# a comment\n```\n````\n\n- last"


def read(text, method=2):
    return METHODS[method](Source("Issue", "12.md", text.encode()), [])


@pytest.mark.parametrize(
    "criteria",
    [
        NESTED,
        "- first\n\nRun:\n\n    # a comment\n    make\n\n- last",
        "- first\n  # a comment\n- last",
        "- first\n\n<!--\n# a comment\n-->\n\n- last",
        "- first\n\n<pre>\n# a comment\n</pre>\n\n- last",
        "- first\n- ```sh\n  # a comment\n  ```\n- last",
    ],
)
def test_a_hash_in_code_or_a_comment_ends_no_section_though_it_did_in_method_1(criteria):
    text = f"# Title\n\n## Acceptance criteria\n{criteria}\n\n## Notes\nNone.\n"
    assert read(text).criteria == criteria
    assert "- last" not in read(text, 1).criteria


@pytest.mark.parametrize(
    "label",
    [
        "Acceptance criteria:\n",
        "Acceptance criteria: ",
        "**Acceptance criteria:**\n",
        "**Acceptance criteria:** ",
        "**Acceptance criteria**: ",
        "__Acceptance Criteria__\n",
        "*Acceptance criteria:*\n",
        "Critères d’acceptation\xa0:\n",
    ],
)
def test_a_label_begins_the_criteria_and_the_next_part_ends_them(label):
    issue = read(f"# Title\n\nIt fails.\n{label}It adds up.\nNote: to the cent.\n\nRules:\n- No float\n\nNotes:\nNone.")
    assert (issue.criteria, issue.rules) == ("It adds up.\nNote: to the cent.", "- No float")


@pytest.mark.parametrize(
    "text",
    [
        "---\nlabels: bug\n---\n# Title\n## Acceptance criteria\nOne\nTwo\n---\nThree",
        "Title\n=====\n\nAcceptance criteria\n---\nOne",
        "    # Title\n    ## Acceptance criteria\n    One",
        "#\xa0Title\n<details>\n## Acceptance criteria\nOne\n</details>",
        "# Title\nRules engine does this:\n- a\n  ## Acceptance criteria\n  One",
    ],
)
def test_what_method_1_read_well_is_read_the_same(text):
    assert read(text) == read(text, 1)
    assert (read(text).title, read(text).criteria[:3], read(text).rules) == ("Title", "One", "")


def test_a_label_in_code_is_no_criterion():
    assert read("# Title\n```\nAcceptance criteria: none\n```").criteria == ""


@pytest.mark.parametrize(
    ("start", "title"),
    [
        ('---\ntitle: "Slug | pipes"\nlabels: [bug]\n---\n', "Slug | pipes"),
        ("\ufeff---\r\nlabels: bug\r\nTitle: Fix: #12 again \r\n---\r\n# Context\r\n", "Fix: #12 again"),
        ("---\ntitle: ''\n---\n# IssueHeading\n", "IssueHeading"),
        ("---\ntitle: >-\n  Folded\n---\n", "12"),
        ("---\nlabels: bug\n---\ntitle: prose\n\n---\n", "12"),
    ],
)
def test_front_matter_may_state_the_title(start, title):
    assert read(f"{start}\n## Acceptance criteria\nOne", 3).title == title
