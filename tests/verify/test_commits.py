import re
from pathlib import Path

from tests.flows.test_review import BRANCH, review, team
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
