"""Erasing one issue of a review leaves the others, and the user's notes on them."""

from pathlib import Path

from tests.support.reviews import ADDS, review, team


def two_issues(repo):
    repo.write("1-a.md", "# Add apples\n\n## Acceptance criteria\n- Apples are counted in the basket\n")
    repo.write("2-b.md", "# Fix pears\n\n## Acceptance criteria\n- Pears do not rot in the cellar\n")
    return "1-a.md 2-b.md"


def test_notes_in_the_text_of_another_issues_pull_request_are_kept(repo, agent):
    text = Path(review(repo, team(agent, ADDS), two_issues(repo))[0]["texts"]["2"])
    text.write_text(text.read_text() + "\nMy own notes\n")
    done = repo.swarm("redact latest --unit 1 --reason asked --json")
    [kept] = repo.root.glob(".bmad-plus/swarm/reports/*/kept/*")
    assert "My own notes" in kept.read_text() and kept.name in done.json["warnings"][0]
    assert done.json["remains"] == []


def test_a_stock_phrase_of_other_issues_and_the_words_of_a_gate_do_not_fail_an_erasure(repo, agent):
    options = team(agent, ADDS.replace("Done", "I have done all that the issue asks for."))
    options += " --gate 'echo ============ test session starts ============'"
    review(repo, options, two_issues(repo))
    repo.write("3-c.md", "# Wash plums\n\n## Acceptance criteria\n- Plums are clean when they are sold\n")
    review(repo, options, "3-c.md")
    assert repo.ok("redact latest --unit 3 --reason asked")["status"] == "redacted"


def test_the_words_of_a_gate_do_not_fail_the_erasure_of_a_lone_issue(repo, agent):
    review(repo, team(agent, ADDS) + " --gate 'echo tests/test_oauth2_login_flow.py has passed'")
    assert repo.ok("redact latest --unit 12 --reason asked")["status"] == "redacted"
