"""The Python API is a promise: a change that fails here breaks someone's program."""

import ast
import inspect
import json
import pickle
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

import ledger
from ledger.cli.main import VERBS
from tests.support.project import REPOSITORY, answer

WHERE = "directory: Path = '.'"
WHO = f"{WHERE}, by: str | None = None"
SIGNATURES = {
    "init": "(definition: Path, *, profile: Path | None = None, units: Path | None = None, "
    "contexts: Mapping[str, Path] | None = None, n: int | None = None, seed: int | None = None, "
    f"approved: bool = False, {WHO}) -> Created",
    "briefs": f"(run: str, *, wave: int | None = None, {WHO}) -> Briefed",
    "check": f"(run: Path, *, {WHERE}) -> Checked",
    "save": f"(run: str, unit: str, reply: str | bytes, *, {WHO}) -> Saved",
    "tally": f"(run: str, *, out: Path | None = None, {WHO}) -> Counted",
    "inspect": f"(run: Path, *, {WHERE}) -> Inspected",
    "plan": f"(run: str, *, out: Path | None = None, {WHO}) -> Planned",
    "log": f"(run: Path, *, types: Iterable[str] = (), unit: str | None = None, {WHERE}) -> Logged",
    "replay": f"(run: Path, *, head: str | None = None, {WHERE}) -> Replayed",
    "rebuild": f"(run: Path, *, at: int | None = None, to: Path | None = None, {WHO}) -> Rebuilt",
    "runs": f"(*, {WHERE}) -> Listed",
}
FIELDS = {
    "Created": "run kind n seed budget wave approval units directory next warnings",
    "Briefed": "run wave units pending waves instruction disclosure",
    "Checked": "run units valid pending warnings",
    "Saved": "run unit answer warnings",
    "Counted": "run files tally uncertainty head bill warnings",
    "Inspected": "run counts budget disclosure approved approved_as progress bill head warnings",
    "Planned": "run plan plans tasks max_parallel next",
    "Logged": "run disclosure events head",
    "Replayed": "run disclosure head checked notes mismatch",
    "Rebuilt": "run seq directory files warnings",
    "Listed": "runs",
}


def test_every_released_name_is_still_public():
    assert set(ledger.__all__) >= {*SIGNATURES, *FIELDS, "SwarmError", "NeedsApproval"}
    assert [getattr(ledger, name).__name__ for name in ledger.__all__] == ledger.__all__


def test_every_verb_is_a_documented_function():
    names = [{"import": "import_run"}.get(verb, verb) for verb in VERBS]
    reference = (REPOSITORY / "docs/reference/python.md").read_text("utf-8")
    assert [name for name in names if not (getattr(ledger, name).__doc__ and f"`{name}(" in reference)] == []


def test_a_type_checker_sees_every_public_name_where_it_really_is():
    nodes = ast.walk(ast.parse(Path(ledger.__file__).read_bytes()))
    imported = {alias.name: node.module for node in nodes if isinstance(node, ast.ImportFrom) for alias in node.names}
    assert {name: getattr(ledger, name).__module__ for name in ledger.__all__}.items() <= imported.items()


@pytest.mark.parametrize("verb", SIGNATURES)
def test_a_released_call_still_fits(verb):
    """A verb may gain defaults, and keyword arguments that have one."""
    now = inspect.signature(getattr(ledger, verb)).parameters
    released = ast.parse(f"def verb{SIGNATURES[verb]}: ...").body[0].args
    positional = [name for name, given in now.items() if given.kind is given.POSITIONAL_OR_KEYWORD]
    assert positional == [given.arg for given in released.args]
    defaults = dict(zip(released.kwonlyargs, map(ast.literal_eval, released.kw_defaults), strict=True))
    assert {given.arg: now[given.arg].default for given in defaults} == {g.arg: d for g, d in defaults.items()}
    assert all(given.default is not given.empty for given in now.values() if given.kind is given.KEYWORD_ONLY)


@pytest.mark.parametrize("result", FIELDS)
def test_a_result_loses_no_field(result):
    assert set(getattr(ledger, result).__struct_fields__) >= {"schema_version", "status", *FIELDS[result].split()}


def test_importing_the_package_loads_no_verb():
    code = "import sys, ledger; print(sorted(name for name in sys.modules if name.startswith(('ledger.', 'click'))))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert done.stdout.strip() == b"['ledger.version']"


def test_a_run_from_python_prints_nothing_and_gives_what_json_prints(project, monkeypatch, capfd):
    monkeypatch.chdir(project.root)
    run = ledger.init(Path("fanout.json"), units="units.json", by="script").run
    for unit in ledger.briefs(run).waves[0].units:
        ledger.save(run, unit.id, f"Done: {json.dumps(answer(unit.id))}")
    assert ledger.plan(run).plans[0].tasks == 2
    counted = ledger.tally(run)
    assert ledger.replay(project.ledger(run), head=counted.head).status == "verified"
    assert len(ledger.log(run, types="AnswerFiled").events) == 2
    assert capfd.readouterr() == ("", "")
    for verb in ("check", "inspect", "log", "replay", "rebuild"):
        assert json.loads(msgspec.json.encode(getattr(ledger, verb)(run))) == project.ok([verb, run])
    assert pickle.loads(pickle.dumps(counted)) == counted
    with pytest.raises(AttributeError):
        counted.head = ""


def test_over_budget_init_returns_and_the_other_verbs_raise(project):
    inputs = {"profile": "profile.json", "contexts": {"pitch": "pitch.md"}, "n": 27, "seed": 5}
    made = ledger.init("panel.json", **inputs, directory=project.root)
    assert made.status == "needs-approval"
    with pytest.raises(ledger.SwarmError) as raised:
        ledger.briefs(made.run, directory=project.root)
    needs = pickle.loads(pickle.dumps(raised.value))
    assert (type(needs), needs.run, needs.n, needs.budget, needs.seed) == (ledger.NeedsApproval, made.run, 27, 26, 5)


def test_a_refused_reply_is_recorded_and_a_path_is_not_taken_for_a_reply(project):
    run = project.jury()
    with pytest.raises(ledger.SwarmError, match="No JSON object found"):
        ledger.save(run, "J001", "No.", directory=project.root)
    with pytest.raises(TypeError, match="the text that the agent printed"):
        ledger.save(run, "J001", Path("reply.txt"), directory=project.root)
    assert len(project.events(run, "AnswerRefused")) == 1


@pytest.mark.parametrize("wrong", [{"n": "4"}, {"n": True}, {"n": 2.5}, {"seed": "7"}, {"seed": 1.5}])
def test_a_number_of_the_wrong_type_creates_no_run(project, wrong):
    inputs = {"profile": "profile.json", "contexts": {"pitch": "pitch.md"}, "n": 4} | wrong
    with pytest.raises(ledger.SwarmError):
        ledger.init("panel.json", **inputs, directory=project.root)
    assert ledger.runs(directory=project.root).runs == ()


@pytest.mark.parametrize("approved", ["no", "false", 1])
def test_only_true_approves(project, approved):
    with pytest.raises(TypeError, match="True or False"):
        ledger.init("jury.json", approved=approved, directory=project.root)
