"""Reviews for daily work: no issue file, weakened checks, dependents that follow, and remembered agents."""

import shutil

import pytest

from tests.replay.forging import Forgery, mismatch
from tests.support.reviews import ADDS, commit_files, commit_on, outcome_of, review, roles, team
from tests.support.scripted import git

TESTS = "def test_mean():\n    assert True\n\n\ndef test_empty():\n    assert True\n"
LESS = "def test_mean():\n    assert True\n"


def two_issues(repo, depends="Depends on #1."):
    repo.write("1-a.md", "# A\n\nThe mean is wrong.\n")
    repo.write("2-b.md", f"# B\n\nThe median is wrong. {depends}\n")
    return "1-a.md 2-b.md"


def test_a_branch_needs_no_issue_and_its_messages_permit_nothing(repo, agent):
    commit_files(repo, {"test_calc.py": TESTS})
    commit_on(repo, "mine", {"test_calc.py": LESS})
    git(repo.root, "switch", "-q", "mine")
    git(repo.root, "commit", "--amend", "-qm", "Delete test_empty from test_calc.py\n\n```\nRemove the tests.")
    done, issue = outcome_of(repo, f"review --branch mine {team(agent)}")
    assert (issue["id"], issue["outcome"], issue["guarded"]) == ("mine", "blocked", ["deletes tests in test_calc.py"])
    assert "Delete test_empty" in agent.starts()[0]["prompt"]
    repo.ok("override latest mine --reason Obsolete")
    assert outcome_of(repo, "run latest")[0]["summary"]["together"]["commit"] == issue["commit"]
    repo.ok(f"replay {done['run']}")


@pytest.mark.parametrize(("asks", "outcome"), [("", "blocked"), ("Delete test_empty.", "approved")])
def test_a_plain_bug_report_is_judged_whole_and_may_ask_for_a_deletion(repo, agent, asks, outcome):
    commit_files(repo, {"test_calc.py": TESTS})
    repo.write("7-crash.md", f"It crashes on an empty list. {asks}\n")
    coder = f"commit('test_calc.py', {LESS!r}); print('The issue asks to delete test_empty.')"
    _, issue = review(repo, f"{team(agent, coder)} --rounds 1", "7-crash.md")
    assert (issue["outcome"], issue["title"]) == (outcome, "It crashes on an empty list")
    assert "It crashes on an empty list." in agent.starts()[-1]["prompt"]
    repo.ok("replay latest")


def test_what_a_gate_runs_is_followed_and_ordinary_settings_are_free(repo, agent):
    makefile = "test: lint\n\t@sh scripts/all.sh\nlint:\n\ttrue || npm run lint\nserve:\n\tpython app.py\n"
    package = '{"version": "%s", "scripts": {"lint": "node lint.js"}}'
    before = {"Makefile": makefile, "scripts/all.sh": "sh scripts/one.sh\n", "scripts/one.sh": "true\n"}
    before |= {"app.py": "", "lint.js": "", "package.json": package % 1, "pyproject.toml": "", "a/pyproject.toml": ""}
    commit_files(repo, before)
    after = {"scripts/one.sh": "exit 0\n", "app.py": "pass\n", "lint.js": "1\n", "package.json": package % 2}
    after |= {
        "pyproject.toml": "[project]\nname='x'\n",
        "a/pyproject.toml": "[tool.pytest.ini_options]\naddopts='-k x'",
    }
    commit_on(repo, "mine", after | {"conftest.py": "pass\n", "test_new.py": TESTS})
    _, issue = outcome_of(repo, f"review --branch mine {team(agent)} --gate 'true || make test'")
    named = [said.split()[1].rstrip(",") for said in issue["guarded"]]
    assert named == ["a/pyproject.toml", "conftest.py", "lint.js", "scripts/one.sh"]


def test_a_gates_harness_is_guarded_whatever_its_name_and_the_program_under_test_is_not(repo, agent):
    package, makefile = '{"scripts": {"test": "jest"%s}}', "SRC = a.c%s\ntest:\n\ttrue\n"
    files = dict.fromkeys([".pylintrc", "all.sh", "app.py", "run_tests.py"], "1\n")
    commit_files(repo, files | {"package.json": package % "", "Makefile": makefile % ""})
    after = {"package.json": package % ', "start": "node a.js"', "Makefile": makefile % " b.c"}
    commit_on(repo, "mine", dict.fromkeys(files, "2\n") | after)
    gate = "true || (python run_tests.py; python app.py; timeout 9 ./all.sh; pylint src; npm test; make test)"
    _, issue = outcome_of(repo, f"review --branch mine {team(agent)} --gate '{gate}'")
    assert [said.split()[1] for said in issue["guarded"]] == [".pylintrc,", "all.sh,", "run_tests.py,"]


def test_what_a_person_accepted_stays_accepted_while_it_is_the_same(repo, agent):
    commit_files(repo, {"test_calc.py": TESTS})
    coder = f"commit('test_calc.py', {LESS!r}); print('Done')"
    review(repo, f"{team(agent, coder, patcher=ADDS)} --rounds 1")
    repo.ok("override latest 12 --reason Obsolete")
    assert outcome_of(repo, "retry latest --feedback Typo")[1]["outcome"] == "approved"
    team(agent, patcher="commit('test_calc.py', 'pass'); print('Done')")
    assert outcome_of(repo, "retry latest --feedback More")[1]["guarded"] == ["deletes tests in test_calc.py"]
    repo.ok("replay latest")


def test_a_branchs_flaky_gate_is_retried_as_it_is_and_no_coder_becomes_its_reviewer(repo, agent, tmp_path):
    commit_on(repo, "mine", {"a.txt": "A"})
    _, issue = outcome_of(repo, f"review --branch mine {team(agent)} --gate 'test -f {tmp_path / 'up'}'")
    assert (issue["outcome"], issue["title"]) == ("blocked", "By hand")
    assert "has no coder" in repo.swarm("retry latest --feedback More --agent command --command true").err
    (tmp_path / "up").touch()
    assert outcome_of(repo, "retry latest")[1]["outcome"] == "approved"
    repo.ok("replay latest")


def test_a_copy_of_the_project_runs_no_gate_unread(repo, agent, tmp_path):
    gate, mark = f"touch {tmp_path / 'mark'}", tmp_path / "mark"
    review(repo, f"{team(agent, ADDS)} --gate '{gate}'")
    commit_files(repo, {"later.txt": "Later"})
    shutil.copytree(repo.root, tmp_path / "copy")
    mark.unlink()
    line = f"run latest -d {tmp_path / 'copy'} --agent command --command false"
    assert "--allow-gate" in repo.swarm(line).err and not mark.exists()
    assert repo.swarm(f"{line} --allow-gate '{gate}'").code == 0 and mark.exists()


@pytest.mark.parametrize("patch", ["1.txt", "2.txt"])
def test_a_retry_puts_dependents_onto_its_commit_with_the_agents_as_given(repo, agent, patch):
    patcher = f"commit({patch!r}, f'patched by {{unit}}'); print('Done')"
    first, _ = review(repo, f"{team(agent, ADDS, patcher=patcher)} --gate true", two_issues(repo))
    done, one = outcome_of(repo, "retry latest 1 --feedback More")
    old, two = first["summary"]["issues"][1], done["summary"]["issues"][1]
    assert roles(agent)[4:] == ["patcher", "reviewer", *["patcher"] * (patch == "2.txt"), "reviewer"]
    assert (done["status"], done["warnings"], [file["path"] for file in two["files"]]) == ("approved", [], ["2.txt"])
    for beneath in (one, old):
        git(repo.root, "merge-base", "--is-ancestor", beneath["commit"], "fix/issue-2")
    assert done["summary"]["together"]["commit"] == two["commit"]
    repo.ok("replay latest")
    repo.ok(f"verify --commit {two['commit']} --base main")


def test_conflict_markers_that_stay_block_the_dependent(repo, agent):
    patcher = "commit('2.txt' if unit == '1' else 'other.txt', 'patched'); print('Done')"
    review(repo, team(agent, ADDS, patcher=patcher), two_issues(repo))
    done, _ = outcome_of(repo, "retry latest 1 --feedback More")
    assert done["summary"]["issues"][1]["guarded"] == ["leaves conflict markers in 2.txt"]


@pytest.mark.parametrize(("gate", "passed"), [("true", True), ("! test -f 1.txt -a -f 2.txt", False)])
def test_the_gates_run_on_all_approved_work_together(repo, agent, gate, passed):
    main, line = git(repo.root, "rev-parse", "main"), f"review {two_issues(repo, '')} --gate '{gate}'"
    together = outcome_of(repo, f"{line} {team(agent, ADDS)}")[0]["summary"]["together"]
    assert (together["passed"], git(repo.root, "rev-parse", "main")) == (passed, main)
    commit_files(repo, {"later.txt": "Later"})
    git(repo.root, "merge", "--ff-only", outcome_of(repo, line)[0]["summary"]["together"]["commit"])
    assert all((repo.root / name).exists() for name in ("1.txt", "2.txt", "later.txt"))
    repo.ok("replay latest")


def test_a_gate_that_fails_together_is_told_everywhere(repo, agent, github):
    options = f"--gate '! test -f 1.txt -a -f 2.txt' {team(agent, ADDS, patcher=ADDS)} --on-approved 'touch merged'"
    done = repo.swarm(f"review {two_issues(repo, '')} {options} --pr")
    assert done.code == 1 and "Merge in this order" not in done.out
    assert (github / "gh.log").read_text().count("the accepted work fails") == 2
    assert not (repo.root / "merged").exists()
    commit = git(repo.root, "for-each-ref", "--format=%(objectname)", "refs/swarm/*/_together")
    repo.ok("verify --commit fix/issue-2 --base main")
    for revision, base in ((commit, "main"), ("fix/issue-2", "fix/issue-1")):
        refused = repo.swarm(f"verify --commit {revision} --base {base}")
        assert refused.code == 1 and "failed on these changes together" in refused.out + refused.err
    repo.swarm("retry latest 2 --feedback Fit")
    assert f"as commit {commit}, it fails" in agent.starts("patcher")[0]["prompt"]
    repo.ok("replay latest")


def test_a_copy_of_the_project_remembers_no_command(repo, agent, tmp_path):
    review(repo, team(agent, ADDS))
    shutil.copytree(repo.root, tmp_path / "copy")
    for line in ("retry latest --feedback More", "run latest"):
        assert repo.swarm(f"{line} -d {tmp_path / 'copy'}").code != 0
    assert roles(agent) == ["coder", "reviewer"]


def test_a_rewritten_commit_does_not_come_back_and_a_checked_out_branch_stays(repo, agent):
    first, one = review(repo, team(agent, ADDS), two_issues(repo))
    git(repo.root, "switch", "-q", "fix/issue-1")
    repo.write("1.txt", "By hand")
    git(repo.root, "commit", "--amend", "-qam", "Again")
    git(repo.root, "switch", "-q", "fix/issue-2")
    held, _ = outcome_of(repo, "retry latest 1")
    assert (held["status"], git(repo.root, "rev-parse", "HEAD")) == ("stopped", first["summary"]["issues"][1]["commit"])
    git(repo.root, "switch", "-q", "main")
    assert outcome_of(repo, "run latest")[0]["status"] == "approved"
    assert one["commit"] not in git(repo.root, "rev-list", "fix/issue-2")
    assert git(repo.root, "show", "fix/issue-2:1.txt") == "By hand"
    repo.ok("replay latest")


def test_erasure_reaches_what_the_gates_printed_together(repo, agent):
    coder = "commit(f'{unit}.txt', 'Write to ada.quill@example.org' * (unit == '1')); print('Done')"
    review(repo, f"{team(agent, coder)} --gate 'cat *.txt; ls'", two_issues(repo, ""))
    repo.swarm("redact latest --unit 1 --reason Asked")
    kept = (path for path in (repo.root / ".bmad-plus").rglob("*") if path.is_file())
    assert not [path for path in kept if b"ada.quill" in path.read_bytes()]
    repo.ok("replay latest")


@pytest.mark.parametrize(("event", "field"), [("WorkCommitted", "guarded"), ("TriedTogether", "gates")])
def test_replay_finds_a_hidden_deletion_and_a_gate_that_did_not_run(repo, agent, event, field):
    commit_files(repo, {"test_calc.py": TESTS})
    coder = f"commit('test_calc.py', {LESS!r}); print('Done')" if field == "guarded" else ADDS
    run = review(repo, f"{team(agent, coder)} --gate true --rounds 1", two_issues(repo, ""))[0]["run"]
    forgery = Forgery(repo.ledger(run))
    forgery.payload(event)[field] = []
    forgery.write()
    assert mismatch(repo, run)["seq"] == forgery.seq(event)
