"""`swarm new`: starters that work as they are, and that cost the user nothing they had."""

import json
import re
import shlex
import subprocess
import sys
import tomllib

import pytest

from ledger.actions.new import KINDS
from tests.support.project import REPOSITORY

CHAIN_FILE = ".pi/agents/factory-chain.json"
# Model-written answers, made from what each starter's brief says.
ANSWERS = {
    "panel": {
        "today": "I cook the same six meals.",
        "reaction": "Recipes are free everywhere, so I scroll on.",
        "objection": "no need",
        "buys": False,
        "would_pay": 0,
    },
    "jury": {
        "finding": "The old database goes before a full week has passed.",
        "evidence": "Step 4",
        "fix": "Keep it for a month.",
        "severity": "blocker",
        "ready": False,
    },
    "fanout": {"summary": "How to install and run it.", "sources": ["README.md"], "done": True},
}


def next_words(made):
    return shlex.split(made["next"])[1:]


def snapshot(project):
    return {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}


def python_agent(code):
    return ["--agent", "command", "--command", shlex.join([sys.executable, "-c", code, "{tools}"])]


@pytest.mark.parametrize("kind", ANSWERS)
def test_a_starter_goes_from_its_next_command_to_a_proven_tally(kind, project):
    made = project.ok(f"new {kind} first-try")
    assert project.ok([*next_words(made), "--dry-run"])["warnings"] == []
    run = project.ok(next_words(made))
    assert re.fullmatch(r"first-try-\d{8}-\w{4}", run["run"])
    assert not any(b"{name}" in (project.root / path).read_bytes() for path in made["files"])
    assert {project.root / path for path in made["files"]} == set((project.root / "swarm/first-try").iterdir())
    for unit in run["units"]:
        project.write_answer(run["run"], unit, {"id": unit, **ANSWERS[kind]})
    assert project.ok("tally latest")["tally"]["units"]["valid"] == run["n"]
    project.ok("replay latest")


@pytest.mark.parametrize("kind", ANSWERS)
def test_a_starter_works_with_agents_that_print_their_answer(kind, project):
    _, *inputs = next_words(project.ok(f"new {kind} x"))
    code = (
        'import json, re, sys; unit = re.search(\'"id": "(.*)"\', sys.stdin.read())[1]\n'
        f"print(json.dumps(dict(id=unit, **{ANSWERS[kind]!r})))"
    )
    project.ok(["run", *inputs, *["--n", "2"] * (kind == "panel"), *python_agent(code)])
    assert project.ok("check latest")["status"] == "complete"


@pytest.mark.parametrize("kind", ANSWERS)
def test_a_starters_brief_spells_out_every_field_in_order_with_its_values_and_limits(kind, project):
    brief = project.ok([*next_words(project.ok(f"new {kind} x")), "--dry-run"])["brief"]["text"]
    if kind == "fanout":
        fields = json.loads((project.root / "swarm/x/fanout.json").read_bytes())["answer"]["fields"]
    else:
        fields = tomllib.loads((project.root / "swarm/x/run.toml").read_text("utf-8"))["questions"]
    told = dict(re.findall(r'^- "(\w+)"(?: \(optional\))?: (.*(?:\n  .*)?)', brief, re.MULTILINE))
    assert list(told) == ["id", *fields]
    for name, field in fields.items():
        limits = [field.get(key) for key in ("min", "max", "maxItems")]
        assert all(str(said) in told[name] for said in filter(None, [*limits, *field.get("values", [])]))


@pytest.fixture
def stand_in(project, monkeypatch):
    """The options that make the guides' stand-in the agent."""
    monkeypatch.setenv("STAND_IN_PROJECTS", str(project.root))
    words = [sys.executable, "-S", str(REPOSITORY / "tests/support/stand_in.py"), "command"]
    return ["--agent", "command", "--command", shlex.join(words)]


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("chain", "review")])
def test_a_starter_runs_within_the_budget_from_the_command_that_is_printed(kind, project, stand_in):
    if kind == "follow-up":
        project.ok("new jury first")
        project.ok(["run", "swarm/first", *stand_in])
    printed = project.swarm(f"new {kind} x").out
    words = re.search("Next: swarm (.*) --agent NAME --model MODEL", printed)[1].split()
    checked = project.ok(re.search("swarm (init .* --dry-run)", printed)[1])
    assert len(checked["warnings"]) == (kind == "study")
    project.ok([*words, *stand_in])
    assert project.ok("verify latest")["status"] == "clean"


def test_the_same_command_can_be_repeated_but_an_edited_starter_is_never_overwritten(project):
    assert project.ok("new panel tea") == project.ok("new panel tea")
    project.write("swarm/tea/pitch.md", "My own pitch")
    (project.root / "swarm/tea/run.toml").unlink()
    before = snapshot(project)
    done = project.swarm("new panel tea")
    assert (done.code, snapshot(project)) == (1, before)
    assert "swarm/tea/pitch.md exists already" in done.err


@pytest.mark.parametrize("name", ["My Café", "../up", "a/b", "", "x" * 51, "nul", "日本", 'a"b', "tea\n"])
def test_a_bad_name_is_refused_with_one_that_works(name, project):
    before = snapshot(project)
    done = project.swarm(["new", "fanout", name])
    assert (done.code, snapshot(project)) == (1, before)
    project.ok(next_words(project.ok(done.err.split("Try: swarm ")[1])))


@pytest.mark.parametrize("link", [True, False])
def test_a_link_or_a_file_in_the_folders_place_is_an_error(link, project, tmp_path):
    (tmp_path / "outside").mkdir()
    (project.root / "swarm").symlink_to(tmp_path / "outside") if link else project.write("swarm", "a script")
    done = project.swarm("new jury plan")
    assert (done.code, list((tmp_path / "outside").iterdir())) == (1, [])
    assert "link" in done.err


def chain_names(project):
    return [chain["name"] for chain in project.ok("chains")["chains"]]


def test_a_first_chain_file_keeps_the_packaged_chains_says_so_and_runs(project):
    packaged = chain_names(project)
    made = project.ok("new chain ask")
    assert chain_names(project) == [*packaged, "ask"]
    assert all(name in made["notes"][0] for name in packaged)
    ran = project.ok([*next_words(made), *python_agent("import sys; print(sys.stdin.read())")])
    assert (ran["status"], ran["output"].count("How is this project tested?")) == ("passed", 2)


def test_a_new_chain_joins_an_existing_file_and_all_else_in_it_stays(project):
    own = {
        "$schema": "chains.schema.json",
        "agents": {"mine": {"tools": "read", "system": "Sé breve"}},
        "chains": {"old": {"steps": [{"agent": "mine", "prompt": "$INPUT", "gate": "make"}]}},
    }
    path = project.write(CHAIN_FILE, json.dumps(own).encode("utf-16"))
    path.chmod(0o640)
    project.ok("new chain ask")
    merged = json.loads(path.read_bytes())
    del merged["chains"]["ask"], merged["agents"]["ask-drafter"], merged["agents"]["ask-checker"]
    assert (merged, path.stat().st_mode & 0o777) == (own, 0o640)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('{"agents": {', "not valid JSON"),
        ({"agents": {"a": {"tools": ""}}, "chains": {"ask": {"steps": [{"agent": "a", "prompt": "p"}]}}}, "already"),
        (
            '{"agents": {"a": {"tools": "ls"}, "a": {"tools": ""}},'
            ' "chains": {"c": {"steps": [{"agent": "a", "prompt": "p"}]}}}',
            'the key "a" twice',
        ),
    ],
)
def test_a_chain_file_that_cannot_take_the_chain_is_left_as_it_is(content, said, project):
    project.write(CHAIN_FILE, content)
    before = snapshot(project)
    done = project.swarm("new chain ask")
    assert (done.code, snapshot(project)) == (1, before)
    assert said in done.err


def test_briefs_are_copied_out_later_without_touching_what_was_edited(project):
    project.ok("new review 12-login")
    edited = [project.write(path, "Mine") for path in ("issues/12-login.md", ".swarm/coder.md")]
    made = project.ok("new review 12-login --briefs")
    assert [path.read_bytes() for path in edited] == [b"Mine", b"Mine"]
    assert made["files"][".swarm/coder.md"] == "kept as it was"
    assert b"{{diff}}" in (project.root / ".swarm/reviewer.md").read_bytes()
    assert project.swarm("new panel tea --briefs").code == 1


def test_the_starter_issue_and_the_copied_briefs_are_fit_for_a_review(project, tmp_path, monkeypatch):
    identity = tmp_path / "gitconfig"
    identity.write_bytes(b"[user]\nname = Test\nemail = test@example.invalid\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(identity))
    for command in ("init -q", "add .", "commit -qm First"):
        subprocess.run(["git", *command.split()], cwd=project.root, check=True)
    made = project.ok("new review 12-login --briefs")
    agent = (
        "import sys; brief = sys.stdin.read(); assert 'headed \"Testing\"' in brief\n"
        "if '+## Testing' not in brief: open('README.md', 'w').write('## Testing')\n"
        'print(\'{"id": "12", "verdict": "approved", "summary": "Met."}\')'
    )
    (script := tmp_path / "agent.py").write_text(agent, "utf-8")
    command = python_agent(f"exec(open({str(script)!r}).read())")[-1]
    done = project.swarm([*next_words(made), "--coder", "command", "--reviewer", "command", "--command", command])
    assert done.code == 0, done.out + done.err
    assert "approved" in done.out
