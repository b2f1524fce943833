"""The released commit, installed from this repository's history, meets today's ledgers, and we meet its own."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.golden.scenes import AGENT, CODER, FIRST_SCENES, SCENES, surroundings
from tests.support.project import PANEL, REPOSITORY, Done, Project, answer, words

RELEASE = "c72f983"
GOLDEN = Path(__file__).with_name("format-1")
EXPECTED = json.loads((GOLDEN / "expected.json").read_text("utf-8"))
UPGRADE = "Upgrade (swarm-ledger|it)"
VERBS = [
    "inspect {run}",
    "check {run}",
    "log {run}",
    "replay {run}",
    "show {run}",
    "show {run} {unit}",
    "schema answer {run}",
    "compare {run} {run}",
    "report {run}",
    "export {run}",
    "rebuild {run}",
    "briefs {run}",
    "plan {run}",
    "void {run} {unit} --reason Again",
    "save {run} {unit} --input reply.txt",
    "tally {run}",
    "override {run} 13 --reason Fine",
    f"run {{run}} {AGENT}",
    "approve {run} --yes",
    "replay {run}",
]
UNITS = {"refused": "U001", "panel": "U001", "fanout": "tea", "chain": "1-planner", "review": "12"}


class Released(Project):
    """The same folder, with the released `swarm`."""

    def __init__(self, root, worker):
        self.root, self.worker = root, worker

    def swarm(self, line):
        print(json.dumps(["-d", str(self.root), *words(line)]), file=self.worker.stdin, flush=True)
        return Done(*json.loads(self.worker.stdout.readline()))


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    archive = ["git", "archive", "--output", folder / "source.tar.gz", "--prefix=source/", RELEASE]
    if subprocess.run(archive, cwd=REPOSITORY, capture_output=True, check=False).returncode:
        pytest.skip(f"This checkout's history lacks the released commit {RELEASE}. Run: git fetch --unshallow")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    subprocess.run([*pip, "--target", folder / "site", folder / "source.tar.gz"], cwd=folder, check=True)
    return folder / "site"


@pytest.fixture(scope="module")
def worker(installed, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in surroundings(tmp_path_factory.mktemp("surroundings")).items():
            patch.setenv(name, value)
        command = [sys.executable, "-P", Path(__file__).with_name("release_worker.py"), installed]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            yield process


@pytest.fixture
def old(project, worker):
    return Released(project.root, worker)


def lines_for(project, name, run):
    unit = UNITS.get(name, "J001")
    project.write("reply.txt", answer(unit))
    return [f"{verb} --json".replace("{run}", run).replace("{unit}", unit) for verb in VERBS]


def asks_for_upgrade(done):
    said = done.out + done.err
    assert not re.search('damaged|"mismatch",|Traceback', said), said
    return done.code == 1 and bool(re.search(UPGRADE, said))


def assert_project_verbs_cope(old, run, tmp_path):
    """Those that look at every ledger of the project, and `import`, which is given one."""
    listed = old.swarm("runs --json")
    assert asks_for_upgrade(listed) or run in listed.out
    created = old.swarm(f"init {PANEL} --n 6 --seed 7 --approved --json")
    assert asks_for_upgrade(created) or created.code == 0
    other = Project(tmp_path / "other")
    taken = Released(other.root, old.worker).swarm(["import", old.ledger(run), "--json"])
    if asks_for_upgrade(taken):
        assert not other.ledger(run).exists()
    else:
        assert other.ok(f"replay {run}")["status"] == "verified"


@pytest.mark.parametrize("name", SCENES)
def test_each_released_verb_asks_for_an_upgrade_on_a_new_ledger_and_changes_nothing(project, old, name, tmp_path):
    run = SCENES[name](project)
    before = project.ledger(run).read_bytes(), project.tree(run)
    assert [line for line in lines_for(project, name, run) if not asks_for_upgrade(old.swarm(line))] == []
    assert_project_verbs_cope(old, run, tmp_path)
    assert (project.ledger(run).read_bytes(), project.tree(run)) == before
    assert project.ok(f"replay {run}")["status"] == "verified"


@pytest.mark.parametrize(
    ("name", "line"),
    [("chain", f"chain twice 'a kite' {AGENT}"), ("review", f"review 12-mean.md {CODER}")],
    ids=["chain", "review"],
)
def test_the_released_flows_leave_a_new_ledger_of_the_same_work_alone(project, old, name, line):
    run = SCENES[name](project)
    before = project.ledger(run).read_bytes()
    done = old.swarm(f"{line} --json")
    assert asks_for_upgrade(done) or done.json.get("run") != run
    assert project.ledger(run).read_bytes() == before


def reopened(unit):
    return f"void {{run}} {unit} --reason Duplicate"


APPENDED = [
    # The golden ledger, what we do to it, and whether the release can still read it.
    ("refused", ["briefs {run}"], False),
    ("refused", [f"run {{run}} {AGENT}"], False),
    ("panel", ["save {run} U006 --input U006.txt"], False),
    ("panel", ["save {run} U006 --input pitch.md"], False),
    ("panel", [f"run {{run}} {AGENT}"], False),
    *(
        case
        for name, unit in (("panel", "U001"), ("fanout", "tea"), ("imported", "J001"))
        for case in (
            (name, ["tally {run}"], True),
            (name, [reopened(unit)], True),
            (name, [reopened(unit), "briefs {run}", "tally {run}"], True),
            (name, [reopened(unit), f"save {{run}} {unit} --input {unit}.txt", "tally {run}"], False),
            (name, [reopened(unit), f"run {{run}} {AGENT}"], False),
        )
    ),
    ("fanout", ["plan {run}"], True),
    *((name, [], True) for name in EXPECTED),
]


def assert_right_or_asks(project, old, name, run, readable, ours, tmp_path):
    """Right is what today's code does with a copy of the project: the same exit code, status and new events."""
    lines = lines_for(project, name, run)
    shutil.copytree(project.root, tmp_path / "twin")
    twin = Project(tmp_path / "twin")
    project.ok(f"rebuild {run}"), twin.ok(f"rebuild {run}")
    for line in lines:
        before = project.ledger(run).read_bytes()
        done = old.swarm(line)
        if readable and line.startswith(("replay", "run")) and "tally" in ours and asks_for_upgrade(done):
            twin.swarm(line)  # Only a replay, with which a run ends, needs the method by which we tallied.
            continue
        assert asks_for_upgrade(done) != readable, (line, done)
        if readable:
            right = twin.swarm(line)
            assert (done.code, done.json.get("status")) == (right.code, right.json.get("status")), (line, done, right)
        else:
            assert project.ledger(run).read_bytes() == before, line
    assert sorted(e["type"] for e in project.events(run)) == sorted(e["type"] for e in twin.events(run))
    assert_project_verbs_cope(old, run, tmp_path)
    assert project.ok(f"replay {run}")["status"] == "verified"


@pytest.mark.parametrize(
    ("name", "ours", "readable"),
    APPENDED,
    ids=[f"{name}-{'+'.join(line.split()[0] for line in ours) or 'import'}" for name, ours, _ in APPENDED],
)
def test_a_released_ledger_that_we_added_to_is_handled_rightly_or_asks(project, old, name, ours, readable, tmp_path):
    run = EXPECTED[name]["run"]
    if ours:
        project.ledger(run).parent.mkdir(parents=True)
        shutil.copyfile(GOLDEN / f"{name}.db", project.ledger(run))
        project.ok(f"rebuild {run}")
    else:
        project.ok(["import", shutil.copyfile(GOLDEN / f"{name}.db", tmp_path / "sent.db")])
    for unit in ("U001", "U006", "J001", "tea"):
        project.write(f"{unit}.txt", answer(unit))
    for line in ours:
        project.swarm(line.replace("{run}", run))
    assert len(project.events(run)) >= EXPECTED[name]["checked"]["events"] + max(1, len(ours))
    readable = readable and (bool(ours) or not asks_for_upgrade(old.swarm(f"inspect {run}")))
    assert_right_or_asks(project, old, name, run, readable, " ".join(ours), tmp_path)


def test_our_override_of_a_released_review_is_read_rightly(project, old, tmp_path):
    SCENES["review"](old)
    project.write("13-median.md", (project.root / "13-median.md").read_text("utf-8") + "- It is sorted\n")
    subprocess.run(["git", "branch", "-qD", "fix/issue-13"], cwd=project.root, check=True)
    run = old.swarm(f"review 13-median.md {CODER} --rounds 1 --json").json["run"]
    project.ok(f"override {run} 13 --reason Fine")
    assert old.ok(f"inspect {run}")["progress"] == project.ok(f"inspect {run}")["progress"] == {"13": "overridden"}
    assert old.ok(f"replay {run}")["status"] == "verified"


def within(theirs, ours):
    """`ours`, cut down to the fields that `theirs` has."""
    if isinstance(theirs, dict) and isinstance(ours, dict):
        return {name: within(theirs[name], ours[name]) for name in theirs if name in ours}
    if isinstance(theirs, list) and isinstance(ours, list) and len(theirs) == len(ours):
        return [within(*pair) for pair in zip(theirs, ours, strict=True)]
    return ours


def oddly_encoded(project):
    run = project.panel(8)
    project.ok(f"briefs {run}")
    encodings = ("utf-32", "utf-32-le", "utf-32-be", "utf-16", "utf-16-le", "utf-8-sig")
    for number, encoding in enumerate(encodings, 1):
        project.write_answer(run, f"U00{number}", json.dumps(answer(f"U00{number}")).encode(encoding))
    project.write_answer(run, "U007", b"\0" * 64)
    project.write_answer(run, "U008", json.dumps(answer("U008")).encode() + b"\0" * 8)
    project.swarm(f"tally {run}")
    refused = {event["payload"]["unit"] for event in project.events(run, "AnswerRefused")}
    assert refused >= {"U001", "U007", "U008"}
    project.write("reply.txt", json.dumps(answer("U001")).encode("utf-32"))
    project.swarm(f"save {run} U001 --input reply.txt")
    return run


@pytest.mark.parametrize("scene", [*FIRST_SCENES, oddly_encoded], ids=lambda scene: scene.__name__)
def test_what_the_release_writes_replays_here_and_its_log_keeps_every_field(project, old, scene):
    run = scene(old)
    assert project.ok(f"replay {run}")["checked"].items() >= old.ok(f"replay {run}")["checked"].items()
    theirs, ours = old.ok(f"log {run}"), project.ok(f"log {run}")
    assert json.dumps(within(theirs, ours), indent=1) == json.dumps(theirs, indent=1)
