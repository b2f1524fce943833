from tests.flows.test_review import BRANCH, review, team
from tests.support.reviews import commit_files
from tests.support.scripted import git
from tests.verify.test_commits import failure


def test_a_commit_slipped_under_the_reviewed_change_fails_against_the_branch_to_merge_into(repo, agent):
    git(repo.root, "checkout", "-q", "-b", "mine")
    commit_files(repo, {"never-reviewed.txt": ""})
    review(repo, team(agent))
    assert repo.ok(f"verify --commit {BRANCH} --base mine")["status"] == "clean"
    assert "no reviewer saw" in failure(repo, f"--commit {BRANCH} --base main")


def test_the_branch_may_have_moved_on_but_only_its_history_can_tell(repo, agent, stranger):
    _, found = review(repo, team(agent))
    before = git(repo.root, "rev-parse", "main").strip()
    git(repo.root, "commit", "-q", "--allow-empty", "-m", "Other work")
    check = f"{repo.ok('report latest --proof')['file']} --commit {found['commit']} --base"
    assert repo.ok(f"verify {check} main")["passed"] and stranger.ok(f"verify {check} {before}")["passed"]
    assert "git cannot tell" in failure(stranger, f"{check} {git(repo.root, 'rev-parse', 'main').strip()}")
    assert '--base "" names no commit' in repo.swarm(f"verify {check} ''").err
    assert "--base goes with --commit" in repo.swarm("verify latest --base main").err
