"""The skill tells the truth about the command, and the manifests about the package."""

import json
import re
import shlex

import click
import pytest
import yaml

from ledger.actions.new import KINDS
from ledger.cli.main import swarm
from ledger.methods.briefs import INSTRUCTION
from tests.starters.test_new import ANSWERS, stand_in  # noqa: F401
from tests.support.project import REPOSITORY

SKILL = (REPOSITORY / "ledger/data/assistants/skills/swarm/SKILL.md").read_text(encoding="utf-8")
IN_BLOCKS = re.findall(r"^ *swarm (.+)", SKILL, re.MULTILINE)
IN_PROSE = re.findall(r"`swarm ([^`]+)`", SKILL)


@pytest.mark.parametrize("line", sorted({*IN_BLOCKS, *IN_PROSE}))
def test_the_command_line_takes_every_command_in_the_skill(line):
    verb, *words = shlex.split(line)
    context = click.Context(swarm)
    assert swarm.get_command(context, verb).make_context(verb, words, parent=context).args == []


def test_the_skills_loop_runs_as_it_is_written(project):
    project.write("reply.txt", "Here it is: " + json.dumps({"id": "B001", **ANSWERS["panel"]}))
    loop = [IN_BLOCKS[0], *IN_BLOCKS[IN_BLOCKS.index("init swarm/NAME") :]]
    values = {"NAME": "tea", "RUN": "latest", "UNIT": "B001", "FILE": "reply.txt"}
    codes = [(line.split()[0], project.swarm(re.sub("[A-Z]+", lambda m: values[m[0]], line)).code) for line in loop]
    assert codes == [("new", 0), ("init", 0), ("briefs", 0), ("check", 1), ("save", 0), ("tally", 0), ("verify", 1)]


def test_the_skills_run_and_its_savings_do_what_it_says(project, stand_in):  # noqa: F811
    def run(line):
        line = line.replace("NAME", "tea").replace("RUN", "latest").replace("--agent AGENT", shlex.join(stand_in))
        return project.swarm(line)

    for line in IN_BLOCKS[: IN_BLOCKS.index("init swarm/NAME")]:
        assert run(line).code == 0, line
    cut, reuse, more, *_ = re.findall(r"`swarm ([^`]+)`", SKILL.partition("## Spend less")[2])
    assert "Chosen after the answers were seen" in run(cut).out
    assert "20 answers reused" in run(reuse).out
    assert "4 agents started" in run(more).out
    refused = run(more.replace("24", "60"))
    assert refused.code == 2 and run("approve RUN --yes").code == 0
    assert "36 agents started" in run("run RUN --agent AGENT").out


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("chain", "review")])
def test_the_files_that_the_skill_says_to_replace_are_the_starters(kind, project):
    (row,) = re.findall(rf"^\| {kind} \|(.*)", SKILL, re.MULTILINE)
    named = {f"swarm/x/{name}" for name in re.findall(r"`(\w+\.\w+)`", row)}
    files = project.ok(f"new {kind} x")["files"]
    assert {path for path, purpose in files.items() if "put your" in purpose} <= named <= set(files)


def test_the_skill_has_portable_front_matter_and_the_very_instruction_that_briefs_prints():
    front = yaml.safe_load(SKILL.split("---\n")[1])
    assert front["name"] == "swarm"
    assert 0 < len(front["description"]) <= 1024
    assert INSTRUCTION in SKILL


def test_the_manifests_have_the_packages_version_and_leave_pis_packages_to_pi():
    plugin, package = (
        json.loads((REPOSITORY / n).read_bytes()) for n in (".claude-plugin/plugin.json", "package.json")
    )
    assert "version" not in plugin and "version" not in package  # Both are installed from git, and go by the commit.
    extension = (REPOSITORY / package["pi"]["extensions"][0]).read_text(encoding="utf-8")
    assert package["peerDependencies"] == dict.fromkeys(re.findall(r'from "(?!node:)(.+)";', extension), "*")
    assert "pi-package" in package["keywords"]
