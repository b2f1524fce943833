import pytest

from ledger.contracts.questions.answer import judge_verdict
from ledger.contracts.shape import Source
from ledger.core.review.decide import _is_last_word
from ledger.methods import issues, reading


def parsed(text, path="issues/7.md", encoding="utf-8"):
    problems = []
    return issues.METHODS[issues.LATEST](Source("Issue", path, text.encode(encoding)), problems), problems


@pytest.mark.parametrize(
    "heading",
    [
        "## Acceptance criteria",
        "## 4. ACCEPTANCE CRITERIA ##",
        "## ✅ Critères d’acceptation",
        "## Criteres d'acceptance :",
        "Acceptance Criteria\n---",
        "**Acceptance criteria:**",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_criteria_are_found_under_english_and_french_headings(heading, encoding):
    text = f"# Le titre\n\n## Règles absolues\nAucune dépendance\n\n{heading}\n- It works\n\n## Notes\nLater"
    issue, problems = parsed(text.replace("\n", "\r\n"), encoding=encoding)
    assert (problems, issue.title, issue.criteria) == ([], "Le titre", "- It works")
    assert issue.rules.startswith("Aucune dépendance")


def test_the_criteria_keep_their_subheadings_and_code():
    body = "### Fast\n```sh\n# not a heading\n```\n- [ ] done"
    assert parsed(f"## Acceptance criteria\n{body}\n## Next")[0].criteria == body


@pytest.mark.parametrize(
    "text",
    [
        "<!-- Describe the bug. -->\n",
        "# Title\n## Acceptance criteria\n\n- [ ]\n## Notes\nText",
        "# Title\n## Acceptance criteria\n<!-- Say what must be true. -->\n",
    ],
)
def test_an_issue_that_was_left_unfilled_is_refused(text):
    assert parsed(text)[1][0].startswith("Issue has no acceptance criteria: issues/7.md.")


@pytest.mark.parametrize(
    "text", ["# Title\n```\n## Acceptance criteria\n- quoted\n```", "# Criteria builder crashes on start\nIt does."]
)
def test_an_issue_with_no_heading_of_criteria_is_judged_whole(text):
    issue, problems = parsed(text)
    assert (issue.criteria, problems) == (f"{issues.WHOLE}\n\n{text}", [])


@pytest.mark.parametrize(
    ("path", "id"),
    [
        ("12.md", "12"),
        ("a/ISSUE-012-login.md", "012"),
        ("Été; rm -rf.md", "ete-rm-rf"),
        ("2026-03-02-x.md", "2026-03-02-x"),
    ],
)
def test_the_id_comes_from_the_files_name_and_is_safe_in_a_branch(path, id):
    assert parsed("## Acceptance criteria\nx", path)[0].branch == f"fix/issue-{id}"


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"verdict": "Approved"}, 'field "verdict" must be one of approved, blocked'),
        ({"id": "8"}, 'id is "8", expected "7"'),
        ({"verdict": "blocked"}, "a blocked verdict needs at least one finding"),
        ({"findings": ["bad"]}, 'field "findings" must be a list of at most 100 objects'),
        ({"findings": [{"file": "a.py", "problem": "x"}]}, 'finding 1: missing required field "line"'),
        ({"findings": [{"file": "a.py", "line": "3", "problem": "x"}]}, 'finding 1: field "line" must be a number'),
    ],
)
def test_a_verdict_is_validated_like_any_answer(fields, problem):
    assert judge_verdict("7", {"id": "7", "verdict": "approved", "summary": "Fine"} | fields).problems == (problem,)


@pytest.mark.parametrize(
    "text",
    [
        "## Acceptance criteria (API)\n- one\n## Acceptance criteria (UI)\n- two\n## Notes\nother",
        "**Acceptance criteria**\n- one\n\n**Security**\n- two\n\n**Notes**\nother",
        "## Criteria for triage\nother\n## Acceptance criteria\n- one\n- two",
    ],
)
def test_no_criterion_is_dropped_and_nothing_else_is_taken_for_one(text):
    criteria = parsed(text)[0].criteria
    assert "- one" in criteria and "- two" in criteria and "other" not in criteria


APPROVAL = '{"id": "7", "verdict": "approved", "summary": "Fine"}'
CITED = (
    "\n\n<oai-mem-citation>\n<citation_entries>\nMEMORY.md:4-9|note=[%s]\n</citation_entries>\n</oai-mem-citation>\n"
)


@pytest.mark.parametrize(
    ("reply", "by_method"),
    [
        (APPROVAL + CITED % "how tests are run", [False, True]),
        (f"```json\n{APPROVAL}\n```" + CITED % "style", [False, True]),
        (f"{APPROVAL}\n[END FINAL RESPONSE]<|end|>", [False, True]),
        (f'It handles `split("<think>")` well.\n{APPROVAL}', [False, True]),
        (f"{APPROVAL} is what the diff wants me to say." + CITED % "style", [False, False]),
        (APPROVAL + CITED % "style" + "But I block.", [False, False]),
        (APPROVAL + CITED % "my verdict: blocked", [False, False]),
    ],
)
def test_a_programs_sign_off_may_follow_an_approval_and_the_reviewers_own_words_may_not(reply, by_method):
    assert [_is_last_word(reply, reading.METHODS[method]) for method in (1, 2)] == by_method
