"""What a fanout's agent is told of its scope, and what a person sees of its work."""

import json

from ledger.projections.swarm import results
from tests.flows.test_isolate import RUN, WRITES, only_tea
from tests.support.scripted import git


def test_an_agent_has_its_scope_in_its_environment(project, agent):
    only_tea(project, ["docs/tea.md", "img"])
    options = agent.does(WRITES)
    for line in (f"{RUN} --no-isolate", RUN):
        project.ok(f"{line} {options}")
    assert [start["env"]["SWARM_SCOPE"] for start in agent.starts()] == ["docs/tea.md\nimg"] * 2


def test_work_that_was_dropped_can_be_read_and_applied_until_it_is_erased(repo, agent):
    only_tea(repo, "docs")
    repo.write("docs/tea.md", "One\nTwo\n")
    repo.write("docs/old.md", "Old\n")
    script = r"""
    Path("docs/tea.md").write_bytes(b"One\nThree"), Path("docs/new leaf.md").write_bytes(b"Sencha\r\n")
    Path("docs/cup.png").write_bytes(b"\0"), os.remove("docs/old.md")
    answer()
    """
    repo.swarm(f"{RUN} --gate false {agent.does(script)}")
    said = repo.swarm("show latest tea").out
    assert "  -Two\n" in said and "  +Three\n" in said and "being binary or a link: docs/cup.png" in said
    repo.write("tea.patch", repo.ok("show latest tea")["diff"].encode())
    git(repo.root, "apply", "tea.patch")
    found = {path.name: path.read_bytes() for path in (repo.root / "docs").iterdir()}
    assert found == {"tea.md": b"One\nThree", "new leaf.md": b"Sencha\r\n"}
    repo.ok("redact latest --unit tea --reason Private")
    assert "Sencha" not in json.dumps(shown := repo.ok("show latest tea")) and shown["diff"] is None


def test_a_file_past_the_limit_is_named_and_the_others_are_compared(project, agent):
    only_tea(project, "docs")
    script = f"write('docs/a.md', 'x\\n' * {results.MOST_LINES + 1}); write('docs/b.md', 'Short'); answer()"
    project.ok(f"{RUN} {agent.does(script)}")
    shown = project.ok("show latest tea")["diff"]
    assert "lines: docs/a.md" in shown and "+Short" in shown and "+x" not in shown


def test_work_that_waits_for_its_gate_is_not_called_unanswered(project, agent):
    only_tea(project)
    stopped = project.swarm(f"{RUN} --gate no-such-linter --json {agent.does(WRITES)}").json
    assert stopped["missing"] == [{"id": "tea", "reason": "its work is kept, and has yet to be checked"}]
