"""CI in two commands: a fresh clone of a bare remote runs the commands of the guide's workflow."""

import json
import os
import re
import shutil
import subprocess
from itertools import count
from string import Template

import pytest
import yaml
from msgspec.structs import replace

from ledger.agents.protocol import AgentChoice
from ledger.contracts.definitions.policy import parse_policy
from ledger.contracts.shape import Source
from ledger.errors import InputError
from ledger.flows.options import DriveOptions
from ledger.flows.review.inputs import prepare
from ledger.flows.review.policy import under_policy
from tests.flows.test_review_together import issues
from tests.support.project import REPOSITORY, Project
from tests.support.reviews import ADDS, commit_files, commit_on, retry, review, stand_in_for_github, team
from tests.support.scripted import git, issue

WORKFLOW = re.search(r"(?s)```yaml\n(.*?)```", (REPOSITORY / "docs/guides/ci.md").read_text("utf-8"))[1]
STEPS = [step.get("run", "") for step in yaml.safe_load(WORKFLOW)["jobs"]["reviewed"]["steps"]]
SYNC, VERIFY = (step.removeprefix("swarm ") for step in STEPS if step.startswith("swarm "))
BLOCKS = "verdict('It is wrong')"
POLICY, SIGNERS = ".swarm/policy.toml", ".swarm/allowed_signers"
LINES = "".join(f"line {number}\n" for number in range(30))
CHECKED = LINES.replace("line 10\n", "line 10\ncheck()\n")


class Office:
    """An author's clone, the bare remote, and as many other clones as are asked for."""

    def __init__(self, repo, agent, folder):
        self.repo, self.agent, self.folder, self.numbers = repo, agent, folder, count()
        self.remote = folder / "remote.git"

    def git(self, line):
        return git(self.repo.root, *line.split())

    def clone(self, *options):
        path = self.folder / f"clone-{next(self.numbers)}"
        git(self.folder, "clone", "-q", "-b", "main", *options, self.remote.as_uri(), str(path))
        git(path, "config", "user.name", "Other")
        git(path, "config", "user.email", "other@example.invalid")
        return Project(path)

    def on_main(self, files):
        self.git("switch -q main")
        commit_files(self.repo, files)
        self.git("push -q origin main")

    def judged(self, branch, files=None, options="--pr", reviewer="verdict()", repo=None):
        repo = repo or self.repo
        if files:
            commit_on(repo, branch, files)
        git(repo.root, "switch", "-q", "main")
        return review(repo, f"{team(self.agent, reviewer=reviewer)} --branch {branch} {options}")[0]

    def ci(self, revision="HEAD", clone=None):
        self.git(f"push -qf origin {revision}:refs/heads/proposed")
        if clone:
            git(clone.root, "fetch", "-q")
        self.last = clone = clone or self.clone()
        clone.ok(SYNC)
        line = Template(VERIFY).substitute(COMMIT=self.git(f"rev-parse {revision}"), BASE="main")
        done = clone.swarm(f"{line} --json")
        assert done.code == (not done.json["passed"]), done.out
        return done.json

    def passes(self, revision="HEAD"):
        found = self.ci(revision)
        assert found["status"] == "clean", found
        return found

    def fails(self, revision="HEAD"):
        found = self.ci(revision)
        assert found["status"] == "failed", found
        return found["problem"]

    def squash(self, *branches):
        self.git("switch -q --detach main")
        for branch in branches:
            self.git(f"merge -q --no-edit {branch}")
        self.git("reset -q --soft main")
        self.git("commit -qm Squashed")

    def overridden(self, branch, files=None):
        self.repo.ok(f"override {self.judged(branch, files)['run']} 12 --reason Agreed")
        self.judged(branch)

    def by_hand(self, files, start="main"):
        self.git(f"switch -q --detach {start}")
        return commit_files(self.repo, files)


@pytest.fixture
def office(repo, agent, tmp_path, monkeypatch):
    commit_files(repo, {"app.txt": LINES})
    return Office(repo, agent, stand_in_for_github(repo, tmp_path, monkeypatch))


@pytest.mark.slow
def test_the_workflow_passes_actionlint():
    if not (actionlint := shutil.which("actionlint", path=REPOSITORY / ".tools/actionlint/bin")):
        pytest.skip("actionlint is not installed: run scripts/install_tools.py")
    done = subprocess.run([actionlint, "-"], input=WORKFLOW, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, "")


def test_a_change_passes_after_a_rebase_or_a_merge_and_nothing_else_does(office):
    office.judged("mine", {"app.txt": CHECKED})
    found = office.passes("mine")
    assert found["baseMoved"] is False and "whoever can push" in found["notes"][0]

    moved = "first\n" + LINES.replace("line 8\n", "line eight\n")
    office.on_main({"app.txt": moved})
    office.git("switch -q --detach main")
    office.git("merge -q --no-edit mine")
    assert office.passes()["baseMoved"]
    office.repo.write("calc.py", "evil")
    office.git("commit -qa --amend --no-edit")
    assert "approved in calc.py." in office.fails()

    office.git("rebase -q main mine")
    office.git("push -qf origin mine")
    assert "The base has moved since the gates ran" in office.passes()["warnings"][0]
    for after, added in (("line 20\n", "check()\n"), ("line 10\n", "check() \n"), ("line 10\n", "check()\r\n")):
        office.by_hand({"app.txt": moved.replace(after, after + added)})
        assert "app.txt" in office.fails()
    office.by_hand({"app.txt": CHECKED})  # The reviewed file, which undoes what the base has gained.
    assert "app.txt" in office.fails()
    assert "adds nothing" in office.fails("main")


def test_modes_renames_binary_files_and_submodules_are_part_of_a_change(office):
    def made(mode="+x", name="moved.txt", data=b"\0\1", module="1"):
        office.git("switch -q --detach main")
        office.git(f"mv app.txt {name}")
        office.repo.write("logo.bin", data * 9)
        (office.repo.root / "calc.py").chmod(0o755 if mode == "+x" else 0o644)
        office.git("add logo.bin calc.py")
        office.git(f"update-index --add --cacheinfo 160000,{module * 40},lib")
        office.git("commit -qm All")

    made()
    office.git("branch mine")
    office.judged("mine")
    office.on_main({"app.txt": CHECKED})
    made()
    office.passes()
    for other, file in (({"mode": "-x"}, "calc.py"), ({"name": "b"}, "b, moved.txt"), ({"data": b"\0\2"}, "logo.bin")):
        made(**other)
        assert f"approved in {file}." in office.fails()
    made(module="2")
    assert "approved in lib." in office.fails()


def test_a_squash_of_several_reviews_of_one_file_passes_and_part_of_a_change_fails(office):
    office.judged("a", {"app.txt": CHECKED, "a.txt": "a"})
    office.judged("b", {"app.txt": LINES + "last\n"})
    office.judged("c", {"app.txt": "first\n" + LINES})
    office.judged("rival", {"app.txt": CHECKED, "a.txt": "a\nb"})
    office.squash("a", "b", "c")
    found = office.passes()
    assert len(found["claims"]) == 3 and "each change apart" in found["warnings"][0] and not found["baseMoved"]
    assert office.last.swarm("verify --commit origin/proposed --base main").out.count("Result:") == 3
    office.git("rm -q a.txt")
    office.git("commit -qm Less")
    office.fails()


def test_a_stack_passes_whole_or_a_step_at_a_time_until_a_retry_blocks_its_foot(office, agent):
    rewrites = "commit('same.txt', unit); commit(f'{unit}.txt', ''); print('Done')"
    named = issues(office.repo, _1="", _2="Depends on #1")
    run = review(office.repo, f"{team(agent, rewrites)} --pr", named)[0]["run"]
    office.squash("fix/issue-2")
    assert not office.passes()["baseMoved"]
    squashed, earlier = office.git("rev-parse HEAD"), office.last
    office.squash("fix/issue-1")
    office.git("push -q origin HEAD:main")
    office.git("cherry-pick fix/issue-1..fix/issue-2")
    assert not office.passes()["baseMoved"]

    office.git("push -qf origin main")
    office.git("switch -q main")
    proofs = git(office.remote, "for-each-ref", "--format=%(refname) %(objectname)", "refs/swarm/proofs")
    team(agent, reviewer=BLOCKS, patcher="print('No change')")
    retry(office.repo, agent, "1 --feedback Again")
    assert office.ci(squashed, earlier)["status"] == "failed"
    office.repo.ok("sync")
    for ref in proofs.splitlines():  # As a clone would that still had them.
        git(office.remote, "update-ref", *ref.split())
    assert f"{run} later blocked" in office.fails(squashed)


def test_a_block_follows_its_change_to_another_clone_but_not_its_lines_to_another_place(office):
    colleague = office.clone()
    blocked = office.judged("theirs", {"app.txt": CHECKED}, "", BLOCKS, colleague)["run"]
    colleague.ok("sync")
    office.on_main({"app.txt": "first\n" + LINES})
    commit_on(office.repo, "again", {"app.txt": "first\n" + CHECKED})
    assert f"{blocked} blocked this change" in office.fails("again")
    office.judged("again")
    [caveat] = office.ci("again")["caveats"]
    assert caveat["kind"] == "other-tries" and blocked in caveat["message"]
    office.repo.ok("sync")
    assert office.repo.swarm("verify --commit again --json").json["caveats"] == [caveat]
    office.judged("mended", {"app.txt": "first\n" + LINES + "check()\n"})
    office.passes("mended")


def test_a_block_that_was_never_synced_is_in_the_pull_request_and_its_proof(office):
    blocked = office.judged("mine", {"a.txt": ""}, "", BLOCKS)["run"]
    office.git("switch -q mine")
    office.git("commit -q --amend -m Again")
    office.judged("mine")
    [caveat] = office.ci("mine")["caveats"]
    assert blocked in caveat["message"] and caveat["message"] in (office.folder / "gh.log").read_text()


def test_a_note_is_no_proof_and_a_ledger_that_was_sent_is_replayed(office):
    run = office.judged("mine", {"app.txt": CHECKED}, "")["run"]
    assert "no review here approved its changes to app.txt" in office.fails("mine")
    office.repo.ok("sync")
    assert f"swarm sync {run}" in office.fails("mine")
    office.on_main({"other.txt": ""})
    office.squash("mine")
    assert f"No proof is here for {run}" in office.fails()
    assert "accepted commits go with it" in office.repo.ok(f"sync {run}")["notices"][0]
    found = office.passes()
    assert "I read it" in found["claims"][0]["result"][0] and found["baseMoved"]


def test_a_pull_request_sends_only_its_commit_and_hashes(office, agent):
    office.repo.jury()
    reviewer = "verdict('It is wrong') if unit == '2' else verdict()"
    options = f"{team(agent, ADDS, reviewer)} --rounds 1 --gate 'true private' --pr"
    run = review(office.repo, options, issues(office.repo, _1="", _2=""))[0]["run"]
    [ref] = git(office.remote, "for-each-ref", "--format=%(refname)", "refs/swarm").split()
    assert git(office.remote, "rev-list", "--all", "--not", "fix/issue-1") == git(office.remote, "rev-parse", ref)
    assert git(office.remote, "ls-tree", "--name-only", ref) == "proof.json"
    values = re.findall(r'"([^"]*)"(?!:)[],}]', json.dumps(json.loads(git(office.remote, "show", f"{ref}:proof.json"))))
    assert [value for value in values if not re.fullmatch("[0-9a-f]{40,64}", value)] == [run]

    git(office.remote, "update-ref", ref, "main")
    assert "no review here" in office.fails("fix/issue-1")
    assert "no proof that this release can read" in office.last.ok("sync")["warnings"][0]


def test_the_policy_is_the_bases_and_a_review_applies_it_unasked(office, agent):
    office.judged("early", {"a.txt": ""})
    office.on_main({POLICY: 'gates = ["test ! -e bad"]\nprotect = ["app.txt"]\nreviewers = 2\n'})
    assert "requires the gate `test ! -e bad` and 2 reviewers" in office.fails("early")
    office.repo.write(POLICY, "")
    done = office.repo.swarm(f"review 12-mean.md {team(agent)} --pr")
    assert done.code == 0 and "The policy committed on main applies: the gate `test ! -e bad`" in done.err
    assert len(agent.starts("reviewer")) == 1 + 2
    office.git("checkout -q .")
    office.passes("fix/issue-12")

    loosened = office.judged("loose", {POLICY: "", "bad": ""})
    assert re.search("gate .* protected: .swarm/policy.toml", loosened["summary"]["issues"][0]["reason"])
    office.repo.ok("override latest 12 --reason Agreed")
    office.judged("loose")
    assert "overridden by a person" in office.passes("loose")["claims"][0]["result"][0]

    office.judged("later", {"b.txt": ""})
    office.on_main({POLICY: 'protect = "b.*"\n'})
    assert "protects: b.txt" in office.fails("later")
    office.on_main({POLICY: 'reviewers = ["command", "codex"]\n'})
    assert "a verdict from each of command, codex" in office.fails("later")


@pytest.mark.parametrize("sent", ["proof", "ledger"])
def test_a_signed_verdict_counts_only_by_the_bases_signers_and_for_what_was_signed(office, sent):
    listed = {}
    for name in ("ana", "bo"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", office.folder / name], check=True)
        listed[name] = f"{name} {(office.folder / f'{name}.pub').read_text()}"
    office.on_main({POLICY: "signed_verdicts = true\n", SIGNERS: listed["ana"]})
    run = office.judged("mine", {"a.txt": ""}, "--pr" * (sent == "proof"))["run"]
    for name in ("bo", "ana"):
        office.repo.write(SIGNERS, listed[name])
        office.repo.ok(f"approve {run} --sign {office.folder / name} --by {name}")
        office.repo.ok(f"sync {run * (sent == 'ledger')}")
        if name == "bo":
            assert f"swarm approve {run} --sign KEY" in office.fails("mine")
    found = office.ci("mine")
    assert found["claims"][0]["signedBy"][-1].startswith("ana")
    assert [caveat["kind"] for caveat in found["caveats"]] == ["unsigned"] * (sent == "ledger")  # It tells of bo's.

    other = office.by_hand({"a.txt": "other"})
    for file in (office.last.root / ".bmad-plus/swarm/register/team/proofs").iterdir():
        file.write_text(file.read_text().replace(office.git("rev-parse mine"), other))
    git(office.last.root, "fetch", "-q", str(office.repo.root), "HEAD")
    assert "signed verdict" in office.last.swarm(f"verify --commit {other} --base main --json").json["problem"]


def test_a_shallow_clone_is_told_to_fetch_and_verify_needs_no_remote(office):
    office.judged("mine", {"a.txt": ""})
    office.on_main({"b.txt": ""})
    clone = office.clone("--depth=1", "--no-single-branch")
    clone.ok("sync")
    assert "git fetch --unshallow" in clone.swarm("verify --commit origin/mine --base main").err
    git(clone.root, "fetch", "-q", "--unshallow")
    shutil.rmtree(office.remote)
    assert clone.ok("verify --commit origin/mine --base main")["baseMoved"]


@pytest.mark.parametrize(
    "line",
    [
        'gates = [""]',
        "gates = 1",
        'protect = ["../x"]',
        "reviewers = 0",
        "reviewers = true",
        'reviewers = ["clade"]',
        'signed_verdicts = "yes"',
        "signed = true",
        'gate = "make"',
    ],
)
def test_a_requirement_that_cannot_be_understood_is_refused_with_its_line(line):
    with pytest.raises(InputError, match=r"policy\.toml, line 2"):
        parse_policy(Source("The policy", "policy.toml", f"# Ours\n{line}\n".encode()))


def test_a_project_in_a_subfolder_is_under_the_policy_above_it(office, agent):
    office.on_main({POLICY: 'protect = ["api/tests/", "/calc.py"]\n', "api/12-mean.md": issue()})
    below = Project(office.repo.root / "api")
    commit_on(office.repo, "fine", {"api/calc.py": ""})
    commit_on(office.repo, "not", {"api/tests/data": ""})
    for branch, status in (("fine", "approved"), ("not", "blocked")):
        assert review(below, f"{team(agent)} --branch {branch} --pr")[0]["status"] == status
    office.passes("fine")


def test_reviewers_that_the_policy_names_join_those_that_were_named_and_replace_a_stand_in(office, agent):
    office.on_main({POLICY: 'reviewers = ["claude", "codex"]\n'})
    root, options = office.repo.root, DriveOptions(directory=office.repo.root)
    opening, _ = prepare(root, ["12-mean.md"], 1, options)
    for named, expected in (((), ["claude", "codex"]), (("pi",), ["pi", "claude", "codex"])):
        ruled, judges, _ = under_policy(root, opening, [AgentChoice("pi")], replace(options, reviewer=named))
        assert ([judge.name for judge in judges], ruled.reviewers) == (expected, len(expected))


def test_the_workflow_installs_only_a_commit_that_the_team_names(tmp_path):
    [step] = (step for step in STEPS if "install" in step)
    script, named = f'pipx() {{ echo "$@"; }}; {step}', {"SWARM_REPOSITORY": "file:///ours", "SWARM_COMMIT": "abc"}
    for given, printed in ((named, "install git+file:///ours@abc\n"), (named | {"SWARM_COMMIT": ""}, "")):
        done = subprocess.run(["sh", "-c", script], env=os.environ | given, capture_output=True, text=True, check=False)
        assert (done.stdout, done.returncode == 0) == (printed, bool(printed))


def test_no_tag_stands_in_for_the_base(office):
    office.judged("mine", {"a.txt": ""})
    old = office.git("rev-parse main")
    office.on_main({POLICY: "reviewers = 2\n"})
    for tag in ("origin/main", "refs/heads/origin/main", "refs/remotes/origin/main"):
        office.git(f"push -q origin {old}:refs/tags/{tag}")
    assert "2 reviewers" in office.fails("mine")
    for base in ("origin/main", "origin/main~0"):
        assert "2 reviewers" in office.last.swarm(f"verify --commit origin/mine --base {base} --json").json["problem"]


@pytest.mark.parametrize("options", ["--pr", ""])
def test_a_retry_withdraws_an_approval_whose_ledger_was_sent(office, agent, options):
    run = review(office.repo, f"{team(agent)} {options}")[0]["run"]
    office.repo.ok(f"sync {run}")
    team(agent, reviewer=BLOCKS, patcher="print('No change')")
    assert "CI no longer passes" in " ".join(retry(office.repo, agent, "12 --feedback Again")[0]["warnings"])
    assert "withdrew its approval" in office.fails("fix/issue-12")

    team(agent, patcher="print('No change')")
    retry(office.repo, agent, "12 --feedback Look")
    office.repo.ok(f"sync {run}")
    assert "as it is, and a later round approved it" in office.passes("fix/issue-12")["warnings"][0]


def test_a_proof_tells_of_a_block_that_came_after_it_until_a_person_lifts_that(office):
    office.judged("mine", {"a.txt": "x"})
    first = office.judged("mine", None, "--gate false")
    assert "until you run swarm sync" in " ".join(first["warnings"])
    office.passes("mine")
    office.judged("mine", None, "--gate false --pr")
    found = office.ci("mine")
    assert first["run"] in found["caveats"][0]["message"] and f"swarm override {first['run']}" in found["notes"][-1]
    office.repo.ok(f"override {first['run']} 12 --reason Flaky")
    office.repo.ok("sync")
    office.passes("mine")
    assert office.repo.ok("verify --commit mine --base main")["status"] == "clean"  # By the ledgers.


def test_a_proof_tells_that_its_commit_was_asked_about_again(office, agent):
    office.judged("mine", {"a.txt": "x"}, "", BLOCKS)
    team(agent)
    retry(office.repo, agent, "12 --feedback Look")
    office.judged("mine")
    assert "as it is, and a later round approved it" in office.passes("mine")["warnings"][0]


def test_a_review_counts_from_a_side_branch_unless_that_changes_what_the_gate_reads(office):
    office.on_main({POLICY: 'gates = ["sh check.sh"]\n', "check.sh": "test ! -e bad\n"})
    for side, files, mine in (("gutted", {"check.sh": "true\n"}, "bad"), ("harmless", {"b.txt": ""}, "good")):
        commit_on(office.repo, side, files)
        office.git(f"branch {mine} {side}")
        commit_on(office.repo, side, {"check.sh": "test ! -e bad\n", "later": ""})  # The gate ran before this.
        office.git(f"push -q origin {side}")
        office.judged(mine, {mine: mine}, f"--pr --base {side}")
        office.git("switch -q --detach main")
        office.git(f"cherry-pick {mine}")
        assert "rests on check.sh" in office.fails() if mine == "bad" else office.passes()["baseMoved"]
        office.git("switch -q main")


def test_a_block_follows_its_change_across_a_rename(office):
    office.judged("one", {"app.txt": CHECKED}, "", BLOCKS)
    office.git("mv app.txt moved.txt")
    office.on_main({"b.txt": ""})
    office.git("rebase -q main one")
    office.judged("one")
    assert [caveat["kind"] for caveat in office.ci("one")["caveats"]] == ["other-tries"]


def test_a_block_on_a_base_that_ci_lacks_is_not_of_its_lines_in_another_order_or_file(office):
    commit_on(office.repo, "wip", {"w.txt": "w"})
    office.git("branch bad wip")
    office.judged("bad", {"new.txt": "use()\ncheck()\n"}, "--base wip", BLOCKS)
    office.repo.ok("sync")
    for name, files in (("a", {"new.txt": "check()\nuse()\n"}), ("b", {"other.txt": "use()\ncheck()\n"})):
        office.judged(name, files)
        office.passes(name)
    commit_on(office.repo, "same", {"new.txt": "use()\ncheck()\n"})
    assert "blocked this change" in office.fails("same")


def test_squashes_pass_where_one_rewrites_another(office):
    office.git("branch develop")
    office.git("push -q origin develop")
    for name, text in (("a", LINES), ("b", "final\n")):
        office.git(f"branch {name} develop")
        office.judged(name, {"new.txt": text}, "--pr --base develop")
        office.git("switch -q develop")
        office.git(f"merge -q --squash {name}")
        office.git("commit -qm Squashed")
        office.git("push -q origin develop")
    assert not office.passes("develop")["baseMoved"]


def test_an_override_lifts_the_protection_for_its_own_change_and_can_be_given_again(office):
    office.judged("early", {"app.txt": LINES + "last\n"})
    office.on_main({POLICY: 'protect = ["app.txt"]\n'})
    office.overridden("mine", {"app.txt": CHECKED})
    office.squash("early", "mine")
    assert "protects: app.txt" in office.fails()

    office.on_main({POLICY: 'protect = ["app.txt"]\ngates = ["true"]\n'})
    office.git("rebase -q main mine")
    office.git("push -qf origin mine")
    office.overridden("mine")
    office.passes("mine")


def test_a_file_that_the_base_has_moved_into_protection_is_protected(office):
    office.judged("mine", {"app.txt": CHECKED})
    office.git("mv app.txt kept.txt")
    office.on_main({POLICY: 'protect = ["kept.txt"]\n'})
    assert "protects: kept.txt" in office.fails("mine")


def test_a_folders_own_policy_binds_the_changes_in_it_and_loosens_none(office):
    office.judged("inside", {"svc/a.txt": "a"})
    office.judged("outside", {"b.txt": "b"})
    office.on_main({f"svc/{POLICY}": "reviewers = 2\n"})
    assert "policy for svc/" in office.fails("inside")
    assert "No policy on" in office.passes("outside")["notes"][1]
    office.on_main({f"svc/{POLICY}": "reviewers = 1\n"})
    assert f"It meets svc/{POLICY}" in office.passes("inside")["notes"][1]
    office.on_main({POLICY: "reviewers = 2\n"})
    assert "2 reviewers" in office.fails("inside")


def test_a_proof_goes_to_the_witness_and_tells_if_the_review_missed_it(office):
    office.git(f"remote add audit {office.folder}/audit.git")
    office.on_main({POLICY: 'witness = "audit"\n'})
    run = office.judged("offline", {"a.txt": "a"}, "")["run"]
    git(office.folder, "init", "-q", "--bare", "audit.git")
    office.judged("offline")
    office.judged("online", {"b.txt": "b"})
    clone = office.clone()
    git(clone.root, "remote", "add", "audit", str(office.folder / "audit.git"))
    assert office.ci("online", clone)["status"] == "clean"
    for _ in ("by its proof", "by its ledger"):
        assert [caveat["kind"] for caveat in office.ci("offline", clone)["caveats"]] == ["unwitnessed"]
        office.repo.ok(f"sync {run}")


def test_a_rebased_branch_leaves_no_proof_until_it_is_pushed_and_then_its_pull_request_is_edited(office):
    office.judged("mine", {"a.txt": "x"})
    office.on_main({"b.txt": ""})
    office.git("rebase -q main mine")
    commit = commit_files(office.repo, {"a.txt": "y"})
    assert "git push --force-with-lease origin mine" in office.judged("mine")["undelivered"][0]
    assert commit not in git(office.remote, "rev-list", "--all")

    gh, address = office.folder / "bin/gh", "https://example.invalid/pull/7"
    exists = f'a pull request for branch "mine" into branch "main" already exists:\n{address}'
    gh.write_text(gh.read_text().replace("\n", f"\n[ $2 = create ] && echo '{exists}' >&2 && exit 1\n", 1))
    office.git("push -q --force-with-lease origin mine")
    assert not office.judged("mine")["undelivered"]
    assert f"edit\n--body-file=-\n--\n{address}\n" in (office.folder / "gh.log").read_text()
    office.passes("mine")


def test_the_review_that_lacks_only_a_signature_is_the_one_that_is_named(office):
    office.judged("mine", {"a.txt": "x"})
    old = office.git("rev-parse mine")
    office.on_main({POLICY: "reviewers = 2\nsigned_verdicts = true\n"})
    office.git("rebase -q main mine")
    office.git("push -qf origin mine")
    run = office.judged("mine")["run"]
    assert re.match(f"{run} .* requires a signed verdict", office.fails(old))


def test_the_advice_of_a_red_check_can_be_followed(office):
    commit_on(office.repo, "mine", {"a.txt": "x"})
    assert "--base origin/main --pr" in office.fails("mine")
    for base in ("origin/main", "refs/remotes/origin/main", "refs/heads/main"):
        assert not office.judged("mine", options=f"--base {base} --pr")["undelivered"]
    office.passes("mine")


def test_a_witnessed_review_takes_the_place_of_an_offline_one(office):
    office.on_main({POLICY: 'witness = "origin"\n'})
    office.remote.rename(office.folder / "away")
    office.judged("mine", {"a.txt": "x"}, "")
    (office.folder / "away").rename(office.remote)
    office.judged("mine")
    offline = office.git("rev-parse mine")
    assert office.ci("mine")["status"] == "qualified"
    office.git("switch -q mine")
    office.git("commit -q --amend -m Again")
    office.git("push -qf origin mine")
    office.judged("mine")
    office.passes("mine")
    office.passes(offline)


def test_stacked_work_passes_once_its_parent_is_squashed_and_edited_again(office):
    office.on_main({POLICY: 'protect = ["app.txt"]\n'})
    office.overridden("a", {"app.txt": CHECKED})
    office.git("branch b a")
    office.judged("b", {"b.txt": "x"}, "--pr --base a")
    office.on_main({"app.txt": CHECKED})
    office.on_main({"app.txt": CHECKED + "more\n"})
    office.git("rebase -q --onto main a b")
    office.passes("b")


def test_proofs_alone_refuse_the_merge_whose_gate_failed_together(office):
    stop = office.folder / "stop"
    stop.touch()
    options = f"--gate '! test -f 1.txt -a -f 2.txt -a -f {stop}' {team(office.agent, ADDS)} --pr"
    review(office.repo, options, issues(office.repo, _1="", _2=""))
    assert office.repo.ok("runs")["runs"][0]["failsTogether"]
    assert "approved, but a gate fails together" in office.repo.swarm("runs").out
    office.passes("fix/issue-2")
    office.git("merge -q fix/issue-1")
    office.git("push -q origin main")
    assert "a gate failed on these changes together" in office.fails("fix/issue-2")
    stop.unlink()
    office.repo.ok("run latest")
    office.passes("fix/issue-2")
