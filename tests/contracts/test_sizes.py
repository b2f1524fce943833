import pytest

from ledger.contracts import limits
from tests.support.project import FILES, PANEL

INIT = f"init {PANEL} --n 2"


def refusal(project, line=INIT):
    done = project.swarm(line)
    assert done.code == 1 and not list(project.root.glob(".bmad-plus/swarm/ledger/*.db"))
    return done.err


def test_a_brief_is_held_to_its_limit_before_any_is_built(project):
    project.write("pitch.md", "a" * (1 << 20))
    project.write("buyer.md", "{{context.pitch}}" * 3000)
    assert "{{context.pitch}} stands 3000 time" in refusal(project)
    project.write("buyer.md", "{{context.pitch}}" * 31)
    assert project.ok(INIT)["status"] == "ready"


def test_the_longest_card_counts_towards_it(project):
    units = [{"id": "a", "scope": "a", "topic": "x"}, {"id": "b", "scope": "b", "topic": "é" * 2000}]
    project.write("units.json", {"schemaVersion": 1, "units": units})
    project.write("writer.md", "{{card.topic}}" * 9000)
    assert "A brief would have 35 MiB" in refusal(project, "init --definition fanout.json --units units.json")


@pytest.mark.parametrize(
    ("file", "content", "said"),
    [
        ("buyer.md", lambda: "{{unit.id}}" * (limits.MOST_PLACEHOLDERS + 1), "more than 100000 placeholders: buyer.md"),
        ("profile.json", lambda: [0] * (limits.MOST_JSON_VALUES + 1), "more than 1200000 values: profile.json"),
        ("_bmad/config.yaml", lambda: "swarm:\n" + "a: b\n" * limits.CONFIG_BYTES, "config.yaml exceeds 131072 bytes"),
    ],
)
def test_a_file_past_its_limit_is_refused(project, file, content, said):
    project.write(file, content())
    assert said in refusal(project)


def test_a_table_of_endless_empty_rows_is_refused(project):
    project.write("units.csv", "id,scope\n" + "\n" * limits.MOST_UNITS_LINES)
    assert "more than 1500000 lines" in refusal(project, "init --definition fanout.json --units units.csv")


def test_commas_in_a_text_are_not_values(project):
    project.write("profile.json", FILES["profile.json"] | {"$schema": '\\",' * (limits.MOST_JSON_VALUES + 1)})
    assert project.ok(INIT)["status"] == "ready"


def test_anchors_that_double_at_each_step_stay_small(project):
    steps = "".join(f"a{i + 1}: &a{i + 1} {{<<: [*a{i}, *a{i}]}}\n" for i in range(60))
    project.write("_bmad/config.yaml", f"a0: &a0 {{budget: 3, wave: 2}}\n{steps}swarm: {{<<: *a60, wave: 1}}\n")
    made = project.ok(INIT)
    assert (made["budget"], made["wave"]) == (3, 1)


def test_a_chains_prompt_may_not_repeat_its_input_without_end(project):
    step = {"agent": "a", "prompt": "$INPUT" * 33}
    project.write("c.json", {"agents": {"a": {"tools": "read"}}, "chains": {"c": {"steps": [step]}}})
    assert "step 1 repeats $INPUT 33 times" in refusal(project, "chain c task --file c.json --dry-run")


def test_a_reviews_issue_and_briefs_have_limits(project):
    project.write("1.md", "Acceptance criteria: it works")
    project.write(".swarm/coder.md", "{{issue.text}}" * 33)
    assert "repeats {{issue.text}} 33 times" in refusal(project, "review 1.md --dry-run")
    project.write("1.md", "- a\n" * (limits.MOST_ISSUE_LINES + 1))
    assert "Issue has more than 20000 lines" in refusal(project, "review 1.md --dry-run")
    project.write("1.md", "a" * (limits.ISSUE_BYTES + 1))
    assert "Issue exceeds 1048576 bytes" in refusal(project, "review 1.md --dry-run")


def test_a_dry_run_prints_both_ends_of_a_huge_brief_and_its_json_has_all(project):
    project.write("pitch.md", "first\n" + "a\n" * 200_000 + "last\n")
    printed = project.swarm(f"{INIT} --dry-run").out
    assert all(part in printed for part in ("first", "characters left out", "last"))
    assert project.ok(f"{INIT} --dry-run")["brief"]["text"].count("a\n") >= 200_000
