"""Finding one's way: `--help`, and completion through click's protocol and in bash."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ledger.cli.main import JOBS, VERBS, main


def test_help_lists_every_verb_under_its_job_in_a_whole_sentence(project):
    text = project.swarm("--help").out
    for job, verbs in JOBS.items():
        section = text.split(f"\n{job}:\n")[1].split("\n\n")[0]
        assert tuple(re.findall(r"^  (\w+)", section, re.MULTILINE)) == verbs
        assert "..." not in section


@pytest.mark.parametrize("verb", VERBS)
def test_each_verbs_help_has_an_example(verb, project):
    assert re.search(rf"Examples?:\n.*swarm {verb}", project.swarm(f"{verb} --help").out)


def test_json_after_a_double_dash_is_an_argument(project):
    done = project.swarm("check -- --json")
    assert (done.code, done.out) == (1, "")


@pytest.fixture
def complete(project, monkeypatch, capfd):
    def complete(line, cwd=project.root):
        monkeypatch.chdir(cwd)
        monkeypatch.setenv("_SWARM_COMPLETE", "bash_complete")
        monkeypatch.setenv("COMP_WORDS", line)
        monkeypatch.setenv("COMP_CWORD", str(len(shlex.split(line)) - (not line.endswith(" "))))
        with pytest.raises(SystemExit, match="0"):
            main([])
        printed = capfd.readouterr()
        assert printed.err == ""
        return [item.removeprefix("plain,") for item in printed.out.split()]

    return complete


def test_verbs_runs_and_units_are_completed(project, complete):
    panel, jury = project.panel(n=2), project.jury()
    assert complete("swarm ins") == ["install", "inspect"]
    assert complete("swarm new j") == ["jury"]
    assert complete("swarm tally ") == ["latest", panel, jury]
    assert complete(f"swarm compare {panel} cr") == [jury]
    assert complete("swarm run cof") == [panel]
    assert complete("swarm -d sw") == ["dir,sw"]
    for verb in ("save", "void", "show", "schema answer"):
        assert complete(f"swarm {verb} coffee ") == ["U001", "U002"]
    assert complete("swarm void --reason x latest J") == ["J001", "J002", "J003"]


@pytest.mark.parametrize("line", ["swarm -d project show co U", "swarm show -d ~/project co U"])
def test_completion_follows_the_directory_option(line, project, complete, monkeypatch):
    project.panel(n=1)
    monkeypatch.setenv("HOME", str(project.root.parent))
    assert complete(line, project.root.parent) == ["U001"]


def test_agents_are_completed(complete):
    for line in ("run --agent", "chain --agent", "review --coder", "review --reviewer"):
        assert complete(f"swarm {line} c") == ["claude", "codex", "command"]


def test_completion_offers_nothing_rather_than_fail(project, complete):
    run = project.panel()
    project.ledger(run).write_bytes(b"not a ledger")
    for line in (f"swarm show {run} ", "swarm show nothing ", "swarm -d nowhere check ", "swarm init --context x --zz"):
        assert complete(line) == []


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is not installed")
def test_the_documented_line_sets_up_completion_in_bash(project):
    project.panel(n=2)
    script = """
        eval "$(_SWARM_COMPLETE=bash_source swarm)"
        COMP_WORDS=(swarm save latest U) COMP_CWORD=3
        "$(complete -p swarm | sed 's/.*-F //; s/ .*//')" swarm
        echo "${COMPREPLY[@]}"
    """
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", script], cwd=project.root, env=env, capture_output=True, check=True)
    assert (done.stdout, done.stderr) == (b"U001 U002\n", b"")


@pytest.mark.parametrize(
    ("verb", "choices"),
    [
        ("new", "panel, customers, study, jury, items, pairs, follow-up, debate, fanout, chain, review"),
        ("install", "claude, pi, codex"),
    ],
)
def test_a_missing_choice_is_listed_in_one_plain_sentence(verb, choices, project):
    assert f"Choose from: {choices}. See: swarm {verb} --help" in project.swarm(verb).err
