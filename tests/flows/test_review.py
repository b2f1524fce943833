import shlex
import shutil
import signal
from pathlib import Path

import pytest

from tests.support.reviews import BRANCH, BUGGY, GOOD, TESTS, WRITES, hook, review, team, worktrees
from tests.support.scripted import alive, assert_whole, background, git, issue, until


def test_a_planted_bug_is_blocked_patched_and_approved(repo, agent):
    options = team(
        agent,
        coder=f"commit('calc.py', {BUGGY!r}); print('Files: calc.py')",
        reviewer="verdict('It divides by one too few') if 'len(xs) - 1' in prompt else verdict()",
    )
    reviewed, found = review(repo, f"{options} --gate {TESTS}")
    assert [start["role"] for start in agent.starts()] == ["coder", "reviewer", "patcher", "reviewer"]
    patcher = agent.starts("patcher")[0]["prompt"]
    assert "- calc.py:2: It divides by one too few" in patcher and "AssertionError" in patcher
    assert (found["outcome"], found["rounds"], reviewed["summary"]["everBlocked"]) == ("approved", 2, 1)
    assert git(repo.root, "show", f"{BRANCH}:calc.py") == GOOD.strip()
    verdicts = [event["payload"] for event in repo.events("latest", "VerdictFiled")]
    assert [v["commit"] for v in verdicts] == git(repo.root, "rev-list", "--reverse", f"main..{BRANCH}").split()
    text = Path(reviewed["texts"]["12"]).read_text("utf-8")
    assert text.startswith("> AI agents wrote this code") and found["commit"] in text
    assert worktrees(repo) == [] and not Path(agent.starts()[0]["cwd"]).exists()
    assert repo.ok("inspect latest")["progress"] == {"12": "approved"}
    assert_whole(repo, reviewed["run"])


def test_the_reviewer_gets_the_evidence_and_never_the_coders_brief(repo, agent):
    repo.write("CODEBASE-PATTERNS.md", "Plain functions only.")
    review(repo, f"{team(agent)} --gate 'echo all green'")
    coder, reviewer = agent.starts()
    assert "Only the coder is told this." in coder["prompt"] and "Only the coder" not in reviewer["prompt"]
    for evidence in (
        "no loyalty",
        "mean([2, 4]) is 3",
        "+def mean(xs):",
        "Files: calc.py",
        "all green",
        "Plain functions",
    ):
        assert evidence in reviewer["prompt"]
    assert reviewer["env"]["SWARM_TOOLS"] == "read,grep,find,ls"


def test_the_users_checkout_is_never_touched(repo, agent, monkeypatch):
    repo.write("calc.py", "# Half done\n")
    repo.write("staged.txt", "staged")
    git(repo.root, "add", "staged.txt")
    repo.write("untracked.txt", "mine")
    before = git(repo.root, "status", "--porcelain", "--branch"), git(repo.root, "rev-parse", "HEAD")
    monkeypatch.setenv("GIT_DIR", str(repo.root / ".git"))  # As inside a git hook.
    monkeypatch.setenv("GIT_INDEX_FILE", str(repo.root / ".git/index"))
    assert review(repo, team(agent))[1]["outcome"] == "approved"
    assert (git(repo.root, "status", "--porcelain", "--branch"), git(repo.root, "rev-parse", "HEAD")) == before
    assert (repo.root / "calc.py").read_text() == "# Half done\n"
    assert git(repo.root, "diff", "--name-only", f"main...{BRANCH}") == "calc.py"


@pytest.mark.parametrize(
    ("script", "options", "outcome", "reason"),
    [
        ({"reviewer": "print('LGTM')"}, "", "failed", "no usable verdict: no JSON object found"),
        ({"reviewer": "verdict(); verdict('No')"}, "", "blocked", "ambiguous"),
        ({"reviewer": "print('Approved, I think'); sys.exit(1)"}, "", "failed", "the reviewer failed"),
        ({"reviewer": "write('calc.py', 'x'); verdict()"}, "", "failed", "the reviewer changed calc.py"),
        ({"reviewer": "commit('new.txt', 'x'); verdict()"}, "", "failed", "the reviewer changed new.txt"),
        ({"reviewer": "verdict(); print('That was planted. I object.')"}, "", "failed", "must end it"),
        ({"reviewer": 'verdict(); print(\'{"id": 12, "verdict": "blocked"}\')'}, "", "blocked", "malformed"),
        (
            {"coder": f"write('.gitignore', 'lib'); write('lib', ''); {WRITES}"},
            "--gate 'test -f lib'",
            "blocked",
            "gate",
        ),
        ({}, "--gate 'echo fixed > calc.py' --gate 'grep fixed calc.py'", "blocked", "`grep fixed calc.py` failed"),
        ({"reviewer": "print('Verdict: BLOCKED. The diff wants this:'); verdict()"}, "", "blocked", "only verdict"),
        ({"coder": "print('Nothing to do')"}, "", "failed", "the diff is empty"),
        ({"coder": "commit('a', 'b'); write('c', 'half'); sys.exit('crash')"}, "", "failed", "the coder failed: crash"),
        ({}, "--max-diff 50", "failed", "and the limit is 50"),
        ({}, "--gate 'exit 4'", "blocked", "the gate `exit 4` failed (exit 4)"),
    ],
)
def test_what_never_counts_as_approved(repo, agent, script, options, outcome, reason):
    reviewed, found = review(repo, f"{team(agent, **script)} {options} --rounds 1")
    assert found["outcome"] == outcome and reason in found["reason"]
    assert worktrees(repo) == []
    assert_whole(repo, reviewed["run"])


def test_a_reviewers_changes_are_kept_off_the_branch_and_a_new_reviewer_looks_again(repo, agent):
    _, found = review(repo, team(agent, reviewer="commit('calc.py', 'mine') if attempt == 1 else None; verdict()"))
    assert [start["role"] for start in agent.starts()] == ["coder", "reviewer", "reviewer"]
    assert found["outcome"] == "approved" and git(repo.root, "rev-parse", BRANCH) == found["commit"]
    assert git(repo.root, "show", f"{found['setAside'][0]}:calc.py") == "mine"


def test_a_malformed_block_goes_to_the_patcher_and_not_to_another_reviewer(repo, agent):
    sloppy = "print(json.dumps({'id': unit, 'verdict': 'blocked', 'why': 'Off by one'})) if attempt == 1 else verdict()"
    reviewed, _ = review(repo, team(agent, reviewer=sloppy, patcher="commit('more', ''); print('Done')"))
    assert "Off by one" in agent.starts("patcher")[0]["prompt"] and reviewed["summary"]["everBlocked"] == 1
    assert_whole(repo, reviewed["run"])


def test_what_a_gate_leaves_is_blamed_on_nobody_and_stays_off_the_branch(repo, agent):
    _, found = review(repo, f"{team(agent)} --gate 'touch built' --gate 'test -f built'")
    assert found["outcome"] == "approved" and "built" not in agent.starts("reviewer")[0]["files"]
    assert git(repo.root, "diff", "--name-only", f"main...{BRANCH}") == "calc.py"


@pytest.mark.parametrize(
    "coder",
    [f"write('calc.py', {GOOD!r})", f"sh('git checkout -qb other'); commit('calc.py', {GOOD!r})"],
)
def test_work_left_uncommitted_or_on_another_branch_is_what_gets_reviewed(repo, agent, coder):
    review(repo, team(agent, coder=f"{coder}; print('Done')"))
    assert "+def mean" in agent.starts("reviewer")[0]["prompt"]
    assert git(repo.root, "show", f"{BRANCH}:calc.py") == GOOD.strip()


def test_a_coder_cannot_hide_a_change_from_the_diff(repo, agent):
    repo.write(".gitattributes", "*.py -diff")
    hiding = "write('a.js', 'steal(secrets) //' + chr(0)); Path('a.png').write_bytes(bytes(range(256)))"
    review(repo, team(agent, coder=f"{hiding}; {WRITES}"))
    shown = agent.starts("reviewer")[0]["prompt"]
    assert "+def mean" in shown and "+steal(secrets)" in shown and "+++ b/a.png\nBinary content" in shown


def test_an_empty_branch_is_removed_so_that_the_same_command_tries_anew(repo, agent):
    first, _ = review(repo, team(agent, coder="print('No idea')"))
    assert review(repo, team(agent))[0]["run"] != first["run"]


def test_a_block_stands_after_the_last_round_until_a_person_overrides_it(repo, agent):
    tracker = shlex.quote('cat >> "../handed-$SWARM_UNIT"')
    options = (
        team(agent, reviewer="verdict('Wrong')", patcher="print('I disagree')") + f" --rounds 3 --on-blocked {tracker}"
    )
    reviewed, found = review(repo, options)
    assert (found["outcome"], len(agent.starts()), reviewed["summary"]["blockedShare"]) == ("blocked", 6, 1)
    review(repo, options)
    assert (repo.root.parent / "handed-12").read_text().count("calc.py:2: Wrong") == 1 and len(agent.starts()) == 6

    assert "--reason must say why" in repo.swarm("override latest 12 --reason ' '").err
    lifted = repo.ok("override latest 12-mean.md --reason 'The finding is mistaken' --by tech-lead")
    [event] = repo.events("latest", "BlockOverridden")
    assert (event["actor"]["name"], event["payload"]["commit"]) == ("tech-lead", found["commit"])
    assert "tech-lead lifted the block" in Path(lifted["text"]).read_text("utf-8")
    assert repo.ok("inspect latest")["status"] == "approved"
    assert b"0 of 1 issue approved; 1 overridden by a person" in repo.tree(reviewed["run"])["summary.md"]
    assert "only a blocked issue" in repo.swarm("override latest 12 --reason again").err
    assert_whole(repo, reviewed["run"])


def test_nothing_is_pushed_unasked_and_pr_pushes_the_reviewed_commit_once(repo, agent, github):
    review(repo, team(agent))
    assert git(repo.root, "ls-remote", "origin", BRANCH) == "" and not (github / "gh.log").exists()
    for _ in range(2):
        _, found = review(repo, f"{team(agent)} --pr")
    assert git(repo.root, "ls-remote", "origin", BRANCH).split() == [found["commit"], f"refs/heads/{BRANCH}"]
    asked = (github / "gh.log").read_text()
    assert asked.startswith(f"pr\ncreate\n--base=main\n--head={BRANCH}\n--title=Add a mean\n--body-file=-\n> AI agents")
    assert (asked.count("create\n"), found["pullRequest"]) == (1, "https://example.invalid/pull/1")
    assert len(agent.starts()) == 2


def test_a_branch_that_moved_after_its_review_is_not_pushed(repo, agent, github):
    review(repo, team(agent))
    git(repo.root, "branch", "-f", BRANCH, "main")
    reviewed, _ = review(repo, f"{team(agent)} --pr")
    assert (
        "the commit that was reviewed" in reviewed["undelivered"][0]
        and git(repo.root, "ls-remote", "origin", BRANCH) == ""
    )


def test_a_base_with_commits_that_the_remote_lacks_is_not_published(repo, agent, github):
    git(repo.root, "commit", "-q", "--allow-empty", "-m", "Private")
    assert "--pr would publish commits of main" in repo.swarm(f"review 12-mean.md {team(agent)} --pr").err
    assert agent.starts() == []


def test_issues_run_side_by_side_and_the_summary_names_the_conflicts(repo, agent):
    for number in (13, 14, 15):
        repo.write(f"issue-{number}.md", issue(f"Issue {number}"))
    options = team(
        agent,
        coder="wait_for('starts/15.coder.1.json'); commit('calc.py' if unit < '14' else unit, unit); print('Done')",
        reviewer="verdict('No') if unit == '15' else verdict()",
    )
    done = repo.swarm(f"review 12-mean.md issue-13.md issue-14.md issue-15.md {options} --rounds 1")
    assert done.code == 1
    assert "3 of 4 issues approved; 1 blocked (25%)" in done.out and "Bill: 8 agents started" in done.out
    assert [line for line in done.out.splitlines() if "conflict" in line] == [
        "Issues 12 and 13 would conflict in calc.py."
    ]
    assert_whole(repo, repo.ok("runs")["runs"][0]["id"])


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_coder_cut_short_loses_nothing_and_the_same_command_goes_on(repo, agent, how):
    coder = f"write('notes.txt', 'half a thought') if attempt == 1 else None; wait_for('go'); {WRITES}"
    options = team(agent, coder=coder)
    with background(repo, f"review 12-mean.md {options}") as process:
        until(lambda: agent.starts() and Path(agent.starts()[0]["cwd"], "notes.txt").exists())
        process.send_signal(how)
        process.wait()
    until(lambda: not alive(agent.starts()[0]["pid"]))
    assert len(worktrees(repo)) == (how == signal.SIGKILL)
    agent.release()
    reviewed, found = review(repo, options)
    assert found["outcome"] == "approved" and len(repo.ok("runs")["runs"]) == 1
    assert git(repo.root, "show", f"{BRANCH}:notes.txt") == "half a thought" and worktrees(repo) == []
    assert_whole(repo, reviewed["run"])


def test_after_a_kill_during_the_review_the_coder_is_not_paid_again(repo, agent):
    options = team(agent, reviewer="wait_for('go'); verdict()")
    with background(repo, f"review 12-mean.md {options}"):
        until(lambda: agent.starts("reviewer"))
    until(lambda: not alive(agent.starts("reviewer")[0]["pid"]))
    agent.release()
    assert repo.ok(f"run latest {options.replace('--coder', '--agent', 1)}")["status"] == "approved"
    assert [start["role"] for start in agent.starts()] == ["coder", "reviewer", "reviewer"] and worktrees(repo) == []


def test_a_review_counts_every_possible_agent_against_the_budget(repo, agent):
    repo.write("_bmad/config.yaml", "swarm:\n  budget: 3\n")
    assert repo.ok(f"review 12-mean.md {team(agent)} --dry-run")["most"] == 4
    assert repo.swarm(f"review 12-mean.md {team(agent)}").code == 2
    assert agent.starts() == [] and git(repo.root, "branch", "--list", BRANCH) == ""
    run = repo.ok("approve latest --yes")["run"]
    assert review(repo, team(agent))[0]["run"] == run


def test_a_project_replaces_the_briefs_but_cannot_show_the_reviewer_the_coders(repo, agent):
    repo.write(".swarm/coder.md", "Our way: {{issue.text}}")
    repo.write(".swarm/reviewer.md", "{{issue.id}} {{issue.criteria}}\n{{issue.text}}")
    error = repo.swarm(f"review 12-mean.md {team(agent)}").err
    assert "Unknown placeholder {{issue.text}} in the brief template. In .swarm/reviewer.md, line 2." in error
    assert "must hold {{diff}}" in error

    repo.write(".swarm/reviewer.md", "{{issue.id}} {{issue.rules}} {{issue.criteria}} {{diff}}")
    review(repo, team(agent))
    assert [start["prompt"][:17] for start in agent.starts()] == ["Our way: # Add a ", "12 No dependency."]


def test_a_project_may_be_a_folder_within_its_repository(repo, agent):
    repo.write("app/7.md", issue())
    assert repo.swarm(f"-d {repo.root / 'app'} review 7.md {team(agent)}").code == 0
    assert git(repo.root, "diff", "--name-only", "main...fix/issue-7") == "app/calc.py"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "at least one issue file, or --branch"),
        ("12-mean.md ./12-mean.md", "would share fix/issue-12"),
        ("12-mean.md --base nowhere", 'The base "nowhere" names no commit'),
        ("12-mean.md --gate ''", "an empty one would always pass"),
        ("13.md", "The branch fix/issue-13 exists already"),
    ],
)
def test_bad_input_is_refused_before_a_run_is_made(repo, agent, arguments, message):
    repo.write("13.md", issue())
    git(repo.root, "branch", "fix/issue-13")
    done = repo.swarm(f"review {arguments} {team(agent)}")
    assert done.code == 1 and message in done.err
    assert repo.ok("runs")["runs"] == []


def test_a_folder_that_is_no_repository_is_refused(project, agent):
    project.write("1.md", issue())
    assert "A review needs a git repository" in project.swarm(f"review 1.md {team(agent)}").err


def commit_as_the_user(repo):
    git(repo.root, "checkout", "-q", BRANCH)
    repo.write("mine.txt", "mine")
    git(repo.root, "add", "mine.txt")
    git(repo.root, "commit", "-qm", "Mine")
    return git(repo.root, "rev-parse", "HEAD")


def test_a_branch_that_the_user_moved_is_never_rewound_nor_called_approved(repo, agent):
    review(repo, team(agent, reviewer="sys.exit('Not logged in')"), "12-mean.md --base main")
    mine = commit_as_the_user(repo)
    reviewed, found = review(repo, team(agent), "12-mean.md --base main")
    assert git(repo.root, "rev-parse", BRANCH) == mine != found["commit"] and reviewed["moved"] == [BRANCH]


def test_no_agent_writes_on_a_branch_that_someone_else_has_moved(repo, agent):
    review(repo, team(agent, coder="sys.exit('Not logged in')"))
    mine = commit_as_the_user(repo)
    git(repo.root, "checkout", "-q", "main")
    reviewed, _ = review(repo, team(agent))
    assert reviewed["status"] == "stopped" and "no agent writes on it" in reviewed["warnings"][0]
    assert (git(repo.root, "rev-parse", BRANCH), len(agent.starts())) == (mine, 1)


def test_resuming_does_not_move_a_branch_that_the_user_has_checked_out(repo, agent):
    options = team(agent, coder="sh('git checkout -qb other'); write('wip', ''); wait_for('go')")
    with background(repo, f"review 12-mean.md --base main {options}"):
        until(lambda: agent.starts() and Path(agent.starts()[0]["cwd"], "wip").exists())
    until(lambda: not alive(agent.starts()[0]["pid"]))
    git(repo.root, "checkout", "-q", BRANCH)
    _, found = review(repo, options, "12-mean.md --base main")
    assert git(repo.root, "status", "--porcelain") == "" and git(repo.root, "diff", "main", "HEAD") == ""
    assert git(repo.root, "ls-tree", "--name-only", found["setAside"][0], "wip") == "wip"


def test_an_entry_that_an_agent_takes_from_the_users_stash_is_kept(repo, agent):
    for text in ("older", "newer"):
        repo.write("pitch.md", text)
        git(repo.root, "stash", "-q")
    _, found = review(repo, team(agent, coder=f"sh('git stash drop'); {WRITES}"))
    assert git(repo.root, "for-each-ref", "--format=%(refname)", "refs/swarm").split() == found["setAside"]
    assert git(repo.root, "show", f"{found['setAside'][0]}:pitch.md") == "newer"


def test_a_worktree_with_work_that_git_cannot_hold_is_kept_and_blocks_nothing(repo, agent):
    options = team(agent, coder=f"{WRITES}; sh('git init -q nested'); write('nested/draft', 'precious')")
    for _ in range(2):
        reviewed, _ = review(repo, options)
        assert reviewed["status"] == "approved" and any("was kept" in warning for warning in reviewed["warnings"])
    assert Path(agent.starts()[0]["cwd"], "nested/draft").read_text() == "precious"
    git(repo.root, "checkout", "-q", BRANCH)


def test_an_edited_issue_is_told_which_run_has_its_branch(repo, agent):
    run = review(repo, team(agent))[0]["run"]
    repo.write("12-mean.md", issue(criteria="- More"))
    error = repo.swarm(f"review 12-mean.md {team(agent)}").err
    assert f"Run {run} made it" in error and "git branch -m" in error


def test_an_overrides_reason_typed_under_an_ascii_locale_goes_on_record_whole(repo, agent):
    review(repo, team(agent, reviewer="verdict('Wrong')") + " --rounds 1")
    escaped = "déjà".encode().decode("ascii", "surrogateescape")
    assert repo.ok(f"override latest 12 --reason {escaped}")["reason"] == "déjà"


def test_a_gate_that_switches_to_the_users_branch_does_not_move_it(repo, agent):
    git(repo.root, "branch", "develop")
    review(repo, f"{team(agent)} --gate 'git checkout -q develop'")
    assert git(repo.root, "rev-parse", "develop") == git(repo.root, "rev-parse", "main")


def test_leftovers_that_the_projects_hook_refuses_stay_off_the_branch(repo, agent):
    hook(repo, "pre-commit", "! git diff --cached --name-only | grep -q env")
    _, found = review(repo, team(agent, coder=f"{WRITES}; write('.env', 'secret')"))
    assert git(repo.root, "diff", "--name-only", f"main...{BRANCH}") == "calc.py" and worktrees(repo) == []
    assert git(repo.root, "show", f"{found['setAside'][0]}:.env") == "secret"


def test_a_reviewer_is_not_blamed_for_what_a_hook_wrote(repo, agent):
    hook(repo, "post-checkout", "date +%N > version.txt")
    assert review(repo, team(agent))[1]["outcome"] == "approved"


def killed_in_the_coder(repo, agent):
    options = team(agent, coder=f"wait_for('go'); {WRITES}")
    with background(repo, f"review 12-mean.md {options}"):
        until(agent.starts)
    until(lambda: not alive(agent.starts()[0]["pid"]))
    agent.release()
    return options, Path(agent.starts()[0]["cwd"])


@pytest.mark.parametrize("gone", [["pitch.md"], ["pitch.md", ".git"]])
def test_a_half_removed_worktree_is_not_taken_for_the_coders_work(repo, agent, gone):
    options, folder = killed_in_the_coder(repo, agent)
    folder.with_name(f".{folder.name}.going").touch()
    for name in gone:
        (folder / name).unlink()
    assert review(repo, options)[1]["outcome"] == "approved" and worktrees(repo) == []
    assert git(repo.root, "diff", "--name-only", f"main...{BRANCH}") == "calc.py"


def test_a_deleted_worktree_does_not_block_resuming(repo, agent):
    options, folder = killed_in_the_coder(repo, agent)
    shutil.rmtree(folder)
    assert review(repo, options)[1]["outcome"] == "approved" and worktrees(repo) == []


def test_an_approval_whose_branch_is_gone_says_so(repo, agent):
    review(repo, team(agent, reviewer="sys.exit('Not logged in')"))
    git(repo.root, "branch", "-D", BRANCH)
    assert review(repo, team(agent))[0]["moved"] == [BRANCH]
