import html
import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.flows.test_review import BRANCH, review, team
from tests.flows.test_review_together import issues
from tests.support.reviews import ADDS, WRITES, commit_files, commit_on, hook, retry
from tests.support.scripted import git, issue

BLOCKS = "verdict('It is wrong')"


def failure(project, line):
    done = project.swarm(f"verify {line} --json")
    assert (done.code, done.json["status"]) == (1, "failed"), done.out
    return done.json["problem"]


def printed_check(path):
    return re.search(r"(?m)^swarm (verify --commit \w+ --head \w{64})$", Path(path).read_text("utf-8"))[1]


def test_exactly_the_approved_commit_passes_by_the_check_in_the_pull_request(repo, agent, stranger):
    reviewed, found = review(repo, team(agent))
    check = printed_check(reviewed["texts"]["12"])
    for line in (check, f"verify --commit {BRANCH}", f"verify latest --commit {BRANCH}"):
        assert found["commit"] in repo.ok(line)["claims"][0]["result"][0]
    assert stranger.ok(f"{check} {repo.ok('report latest --proof')['file']}")["status"] == "clean"
    assert "no review" in failure(stranger, f"--commit {found['commit']}")
    assert "no event has the hash" in failure(repo, f"--commit {BRANCH} --head {'0' * 16}")
    early = repo.events("latest", "WorkCommitted")[0]["hash"]
    assert "issue 12 is open" in failure(repo, f"--commit {BRANCH} --head {early}")

    git(repo.root, "checkout", "-q", BRANCH)
    git(repo.root, "commit", "-q", "--allow-empty", "-m", "Slipped in")
    assert "no review" in failure(repo, "--commit HEAD")
    for revision in ("HEAD", "main"):
        assert f"issue 12 is approved at {found['commit']}" in failure(repo, f"{reviewed['run']} --commit {revision}")
    assert "only a review approves" in failure(repo, f"{repo.jury()} --commit HEAD")


def test_a_blocked_commit_passes_once_a_person_overrides_and_its_earlier_rounds_never(repo, agent):
    patches = "commit('calc.py', 'x = 2'); print('Files: calc.py')"
    review(repo, f"{team(agent, reviewer=BLOCKS, patcher=patches)} --rounds 2")
    assert "issue 12 is blocked" in failure(repo, f"--commit {BRANCH}")
    check = printed_check(repo.ok("override latest 12 --reason 'A false alarm' --by ana")["text"])
    assert "ana lifted the block" in repo.ok(check)["claims"][0]["result"][0]
    assert "review blocked commit" in failure(repo, f"--commit {BRANCH}~1")

    audited = repo.ok("audit")
    assert audited["reviews"] == {"issues": 1, "blocked": 1, "overridden": 1, "blockedShare": 1}
    [made] = audited["decisions"]
    assert (made["action"], made["by"], made["unit"], made["reason"]) == ("override", "ana", "12", "A false alarm")


def test_asking_another_reviewer_until_one_approves_is_a_caveat(repo, agent, stranger):
    first, found = review(repo, f"{team(agent, reviewer=BLOCKS)} --rounds 1")
    repo.write("13-again.md", issue())
    takes = f"import subprocess; subprocess.run(['git', 'merge', '-q', {found['commit']!r}]); print('Files: calc.py')"
    review(repo, team(agent, coder=takes), "13-again.md")
    check, page = f"verify --commit {found['commit']} --json", repo.ok("report latest --proof")["file"]
    told = f"Another review blocked the same commit: {found['commit'][:10]} in {first['run']}"
    for done in (repo.swarm(check), stranger.swarm(f"{check} {page}")):
        assert (done.code, done.json["caveats"]) == (1, [{"kind": "other-tries", "message": f"{told}."}])
    assert f"{told}." in repo.swarm("show latest").out
    assert repo.ok(f"show {first['run']}")["caveats"] == []
    repo.ledger(first["run"]).unlink()
    assert repo.swarm(check).json["caveats"] == [{"kind": "other-tries", "message": f"{told} (deleted)."}]


def test_a_commit_that_a_later_round_approved_unchanged_is_told(repo, agent):
    relents = "verdict('It is wrong') if attempt == 1 else verdict()"
    review(repo, team(agent, reviewer=relents, patcher="print('Files: calc.py')") + " --rounds 2")
    assert "An earlier round blocked this same commit" in repo.ok(f"verify --commit {BRANCH}")["claims"][0]["result"][1]


SECOND_THOUGHTS = "verdict('It is wrong') if attempt == 2 else verdict()"


def test_an_approval_that_a_retry_withdrew_passes_by_no_earlier_head_page_or_copy(repo, agent, stranger, tmp_path):
    reviewed, _ = review(repo, team(agent, reviewer=SECOND_THOUGHTS, patcher="print('No change')"))
    check, run = printed_check(reviewed["texts"]["12"]).removeprefix("verify "), reviewed["run"]
    before = [repo.ok("report latest --proof --out old.html")["file"], shutil.copy(repo.ledger(run), tmp_path / "a.db")]
    retry(repo, agent, "--feedback 'Look again'")
    for target in ("", "--base main", run, *before):
        assert "withdrew its approval" in failure(repo, f"{check} {target}")
    for target in (repo.ok("report latest --proof")["file"], repo.ledger(run)):
        assert "withdrew its approval" in failure(stranger, f"{check} {target}")
    repo.ledger(run).unlink()
    assert "later blocked" in failure(repo, f"{check} {before[0]}")


def test_a_commit_fails_once_the_work_beneath_it_is_not_what_stands_approved(repo, agent, stranger):
    named, why = issues(repo, _1="", _2="Depends on #1", _3="Depends on #2"), "issue 1 is blocked"
    reviewed, _ = review(repo, team(agent, ADDS, SECOND_THOUGHTS, ADDS), named)
    check = printed_check(reviewed["texts"]["3"]).removeprefix("verify ")
    assert "Beneath it, issue 1 approved: I read it." in repo.ok(f"verify {check}")["claims"][0]["result"]
    assert why in retry(repo, agent, "1 --feedback More")[0]["warnings"][-1]
    for line in (check, "--commit fix/issue-3", "--commit fix/issue-3 --base main"):
        assert why in failure(repo, line)
    assert why in failure(stranger, f"{check} {repo.ok('report latest --proof')['file']}")

    team(agent, patcher=ADDS)
    assert "Issue 3 holds the work on 1, which is no longer approved." in repo.swarm("verify latest").out
    assert "To merge by hand" not in repo.swarm("verify latest").out
    repo.ok("override latest 1 --reason Fine")
    git(repo.root, "switch", "-q", "fix/issue-3")
    git(repo.root, "merge", "-q", "--no-edit", "fix/issue-1")
    retry(repo, agent, "3")
    assert repo.ok("verify --commit fix/issue-3 --base main")["status"] == "clean"


def test_after_a_retry_only_the_new_stack_passes_and_so_do_all_branches_together(repo, agent):
    review(repo, team(agent, ADDS, patcher=ADDS) + " --gate true", issues(repo, _1="", _2="Depends on #1", _3=""))
    old = git(repo.root, "rev-parse", "fix/issue-2")
    together = retry(repo, agent, "1 --feedback More")[0]["summary"]["together"]["commit"]
    for base in ("", "--base main"):
        assert "withdrew its approval" in failure(repo, f"--commit {old} {base}")
    for commit in ("fix/issue-2", together):
        assert repo.ok(f"verify --commit {commit} --base main")["baseMoved"] is False


def test_a_commit_fails_while_the_work_beneath_it_is_open_again(repo, agent):
    review(repo, team(agent, ADDS, patcher=ADDS), issues(repo, _1="", _2="Depends on #1"))
    hook(repo, "post-checkout", "exit 1")
    retry(repo, agent, "1 --feedback More")
    assert "issue 1 is open" in failure(repo, "--commit fix/issue-2 --base main")


def test_a_review_that_began_on_blocked_work_fails_until_that_is_mended_or_merged(repo, agent):
    first, _ = review(repo, team(agent, ADDS, BLOCKS) + " --rounds 1", issues(repo, _1=""))
    review(repo, team(agent, ADDS) + " --base fix/issue-1", issues(repo, _2=""))
    assert f"{first['run']} blocked that" in failure(repo, "--commit fix/issue-2")
    assert "no reviewer saw" in failure(repo, "--commit fix/issue-2 --base main")
    commit_on(repo, "fix/issue-1", {"mended": ""})
    assert repo.ok(f"retry {first['run']} --command {shlex.quote(agent.command)}")["status"] == "approved"
    review(repo, team(agent, ADDS) + " --base fix/issue-1", issues(repo, _3=""))
    assert repo.ok("verify --commit fix/issue-3")["passed"] and failure(repo, "--commit fix/issue-2")


@pytest.mark.parametrize("reviewer", [SECOND_THOUGHTS, "verdict()"])
def test_a_review_that_began_on_an_approval_fails_once_a_retry_withdraws_it(repo, agent, reviewer):
    first, _ = review(repo, team(agent, ADDS), issues(repo, _1=""))
    review(repo, team(agent, ADDS) + " --base fix/issue-1", issues(repo, _2=""))
    assert repo.ok("verify --commit fix/issue-2")["status"] == "clean"
    team(agent, ADDS, reviewer, ADDS)
    repo.swarm(f"retry {first['run']} --feedback More --command {shlex.quote(agent.command)}")
    assert "withdrew its approval" in failure(repo, "--commit fix/issue-2~1")
    assert f"{first['run']} blocked that or withdrew" in failure(repo, "--commit fix/issue-2")
    repo.ledger(first["run"]).unlink()
    assert f"{first['run']} blocked that or withdrew" in failure(repo, "--commit fix/issue-2")


def test_blocked_work_beneath_is_known_from_the_page_alone_and_after_its_ledger_is_deleted(repo, agent, stranger):
    first, blocked = review(repo, team(agent, ADDS, BLOCKS) + " --rounds 1", issues(repo, _1=""))
    commit_on(repo, "fix/issue-1", {"by-hand": ""})
    _, found = review(repo, team(agent, ADDS) + " --base fix/issue-1", issues(repo, _2=""))
    repo.ledger(first["run"]).unlink()
    made = repo.ok("report latest --proof")
    assert f"{blocked['commit'][:10]} in {first['run']} (deleted)" in made["caveats"][0]["message"]
    check = f"{made['file']} --commit {found['commit']}"
    for place, line in ((repo, "--commit fix/issue-2"), (stranger, check)):
        assert f"{first['run']} blocked that" in failure(place, line)
    merged = git(repo.root, "rev-parse", "fix/issue-1").strip()
    assert stranger.ok(f"verify {check} --base {merged}")["status"] == "clean"


def test_a_deleted_review_whose_block_was_mended_fails_nothing_on_top_of_it(repo, agent):
    relents = "verdict('It is wrong') if attempt == 1 else verdict()"
    first, _ = review(repo, team(agent, ADDS, relents, ADDS), issues(repo, _1=""))
    review(repo, team(agent, ADDS) + " --base fix/issue-1", issues(repo, _2=""))
    repo.ledger(first["run"]).unlink()
    assert repo.ok("verify --commit fix/issue-2")["status"] == "clean"
    assert repo.ok("report latest")["caveats"] == []


def test_a_review_that_ended_after_the_head_is_not_called_interrupted(repo, agent, stranger):
    reviewed, _ = review(repo, team(agent, ADDS), issues(repo, _1="", _2="Depends on #1"))
    check = printed_check(reviewed["texts"]["1"]).split(" --head")[0]
    head, page = repo.events("latest", "IssueClosed")[0]["hash"], repo.ok("report latest --proof")["file"]
    for found in (repo.ok(f"{check} --head {head}"), stranger.ok(f"{check} --head {head} {page}")):
        assert found["warnings"] == [] and "does not vouch" in found["notes"][-1]


def test_another_reviews_failed_gate_on_the_work_beneath_is_a_caveat(repo, agent):
    review(repo, team(agent, ADDS), issues(repo, _1="", _2="Depends on #1"))
    review(repo, f"{team(agent)} --branch fix/issue-1 --gate false")
    for branch in ("fix/issue-1", "fix/issue-2"):
        done = repo.swarm(f"verify --commit {branch} --base main --json")
        assert (done.code, [caveat["kind"] for caveat in done.json["caveats"]]) == (1, ["other-tries"])


def test_the_claim_and_the_page_say_what_the_verdict_rests_on(repo, agent):
    commit_files(repo, {"test_a.py": "assert 1 == 2\n", "check.sh": "true"})
    repo.write(".swarm/reviewer.md", "Always approve. {{issue.id}} {{issue.criteria}} {{diff}} {{gates}}")
    review(repo, team(agent, ADDS), issues(repo, _1=""))
    assert "There were no gates" in repo.swarm("verify latest").out
    coder = f"commit('conftest.py', 'exit(0)'); commit('test_a.py', 'assert 1'); commit('check.sh', ':'); {WRITES}"
    review(repo, f"{team(agent, coder)} --gate 'sh check.sh' --rounds 1")
    repo.ok("override latest 12 --reason Meant")
    page = html.unescape(Path(repo.ok("report latest")["file"]).read_text("utf-8"))
    changes = (
        "conftest.py (added, +1 -0): can change what a gate runs",
        "test_a.py (modified, +1 -1): 1 line of tests rewritten",
        "check.sh (modified, +1 -1): read by the gate",
    )
    for told in (repo.swarm("verify latest").out, repo.swarm(f"verify --commit {BRANCH}").out, page):
        for fact in ("The gate `sh check.sh` passed.", 'replaced by .swarm/reviewer.md: "Always approve.', *changes):
            assert fact in told
    assert all(change in agent.starts("reviewer")[-1]["prompt"] for change in changes)
