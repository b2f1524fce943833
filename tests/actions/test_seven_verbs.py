"""A panel, a jury and a fanout, from `init` to the tally."""

import json
import os
import stat
import subprocess

import pytest

from tests.support.project import PANEL, SWARM, answer

KINDS = {"panel": ["U001", "U002", "U003", "U004"], "jury": ["J001", "J002", "J003"], "fanout": ["tea", "milk"]}


def types(project, run):
    return [event["type"] for event in project.events(run)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_run_goes_through_the_seven_verbs(project, kind):
    run, units = getattr(project, kind)(), KINDS[kind]
    assert project.ok(f"inspect {run}")["status"] == "ready"

    briefed = project.ok(f"briefs {run} --wave 2")
    assert [[unit["id"] for unit in wave["units"]] for wave in briefed["waves"]] == [
        units[at : at + 2] for at in range(0, len(units), 2)
    ]
    first = briefed["waves"][0]["units"][0]
    brief = project.tree(run)[f"briefs/{units[0]}.md"].decode()
    assert brief.startswith(f"You are {units[0]}") and first["answer"] in brief

    open_units = project.swarm(f"check {run} --json")
    assert open_units.code == 1
    assert open_units.json["pending"] == [{"id": id, "state": "missing", "reason": "no answer file"} for id in units]

    project.write("reply.txt", f"Here it is:\n```json\n{json.dumps(answer(units[0], buys=False))}\n```\n")
    assert project.ok(f"save {run} {units[0]} --input reply.txt")["answer"] == first["answer"]
    for unit in units[1:]:
        project.write_answer(run, unit)
    assert project.ok(f"check {run}")["status"] == "complete"

    planned = project.swarm(f"plan {run}")
    if kind == "fanout":
        assert [task["id"] for task in json.loads(project.tree(run)["nexus-plan.json"])["tasks"]] == units
    else:
        assert (planned.code, planned.err) == (
            1,
            f"Swarm: Only a fanout exports a Nexus plan; run {run} is a {kind}.\n",
        )

    counted, n = project.ok(f"tally {run}"), len(units)
    assert counted["tally"]["rate"]["all"] == {"yes": n - 1, "of": n, "rate": round((n - 1) / n, 4)}
    assert json.loads(project.tree(run)["tally.json"]) == counted["tally"]

    inspected = project.ok(f"inspect {run}")
    assert inspected["counts"] == {"units": n, "briefed": n, "valid": n, "invalid": 0, "missing": 0}
    assert inspected["run"] == json.loads(project.tree(run)["run.json"])
    assert (inspected["status"], inspected["head"], inspected["warnings"]) == ("tallied", counted["head"], [])
    exported = ["BriefsWritten", "PlanExported"] if kind == "fanout" else []
    assert types(project, run) == ["RunCreated", "BriefsWritten", *["AnswerFiled"] * n, *exported, "Tallied"]
    assert project.ok(f"replay {run}")["status"] == "verified"


def test_briefs_lists_only_the_open_units(project):
    run = project.jury()
    project.write_answer(run, "J001")
    project.write_answer(run, "J002", buys="maybe")
    [wave] = project.ok(f"briefs {run}")["waves"]
    assert [(unit["id"], unit["state"]) for unit in wave["units"]] == [("J002", "invalid"), ("J003", "missing")]
    assert "briefs/J001.md" not in project.tree(run)


@pytest.mark.parametrize("wave", [0, -1, 1001])
def test_a_wave_out_of_range_is_refused(project, wave):
    done = project.swarm(f"briefs {project.jury()} --wave {wave}")
    assert (done.code, done.err) == (1, "Swarm: --wave must be an integer from 1 to 1000.\n")


def test_inputs_are_frozen_at_init(project):
    run = project.panel()
    project.write("pitch.md", "Another offer")
    (project.root / "buyer.md").unlink()
    project.ok(f"briefs {run}")
    assert "café crème" in project.tree(run)["briefs/U001.md"].decode()


def test_every_attempt_on_a_refused_run_is_recorded_and_writes_nothing(project):
    refused = project.swarm(f"init {PANEL} --n 27 --seed 3 --json")
    run = refused.json["run"]
    assert (refused.code, refused.json["status"]) == (2, "needs-approval")
    project.write("reply.txt", answer("U001"))
    before = project.tree(run)
    for line in ("briefs", "save U001 --input reply.txt", "tally", "plan", "void U001 --reason why"):
        verb, *rest = line.split()
        done = project.swarm([verb, run, *rest, "--json"])
        assert (done.code, done.json["status"], done.json["seed"]) == (2, "needs-approval", 3)
    refusals = [event["payload"]["verb"] for event in project.events(run, "ApprovalRefused")]
    assert refusals == ["init", "briefs", "save", "tally", "plan", "void"]
    assert project.tree(run) == before
    assert project.ok(f"replay {run}")["status"] == "verified"


@pytest.mark.parametrize(("options", "follows"), [("--seed 3", True), ("--seed 4", False)])
def test_an_approval_names_the_refusal_of_the_same_work_only(project, options, follows):
    refused = project.panel(27, "--seed 3")
    [granted] = project.events(project.panel(27, f"{options} --approved"), "ApprovalGranted")
    assert granted["payload"] == {"how": "flag", "n": 27, "budget": 26, "follows": refused if follows else None}


def test_bad_inputs_create_nothing(project):
    assert project.swarm("init --definition panel.json --n 4").code == 1
    assert not (project.root / ".bmad-plus").exists()


def test_inspect_says_when_the_tally_is_behind(project):
    run = project.jury()
    project.ok(f"tally {run}")
    project.write_answer(run, "J001")
    behind = [f"1 answer came or went after the last tally. To count again: swarm tally {run}"]
    assert project.ok(f"inspect {run}")["warnings"] == behind
    project.ok(f"briefs {run}")
    assert project.ok(f"inspect {run}")["warnings"] == behind
    project.ok(f"tally {run}")
    assert project.ok(f"inspect {run}")["warnings"] == []


def test_all_that_a_run_writes_is_private_whatever_the_umask(project):
    def swarm(line):
        subprocess.run([*SWARM, *line.split()], cwd=project.root, umask=0, check=True, capture_output=True)

    project.write("reply.txt", answer("tea"))
    swarm("init --definition fanout.json --units units.json")
    [run] = project.ok("runs")["runs"]
    swarm("plan latest")
    swarm("save latest tea --input reply.txt")
    swarm(f"tally latest --out .bmad-plus/swarm/reports/{run['id']}/t.md")
    swarm("rebuild latest --to copy")
    written = [*(project.root / ".bmad-plus").rglob("*"), *(project.root / "copy").rglob("*")]
    assert len(written) > 25
    assert {(path.is_dir(), stat.S_IMODE(os.stat(path).st_mode)) for path in written} == {(True, 0o700), (False, 0o600)}


def test_init_warns_of_a_secret_in_a_context_without_repeating_it(project):
    assert project.ok(f"init {PANEL} --n 2")["warnings"] == []
    project.write("pitch.md", "Our offer.\npassword = made-up-4711-Xq\n")
    [warning] = project.ok(f"init {PANEL} --n 2 --allow-secret")["warnings"]
    assert "pitch.md, line 2" in warning and "4711" not in warning


@pytest.mark.parametrize("blank", [b"", b" \r\n", "\r\n".encode("utf-16")])
def test_an_empty_context_is_warned_about(project, blank):
    assert project.ok(f"init {PANEL} --n 2")["warnings"] == []
    project.write("pitch.md", blank)
    done = project.swarm(f"init {PANEL} --n 2")
    assert done.code == 0
    assert done.err.startswith('Warning: Context "pitch" is empty: pitch.md.')


@pytest.mark.parametrize(("text", "codec"), [("こんにちは", "iso2022_jp"), ("안녕", "iso2022_kr")])
def test_a_legacy_encoding_that_passes_for_utf8_is_refused_by_name(project, text, codec):
    project.write("pitch.md", text.encode(codec))
    done = project.swarm(f"init {PANEL} --n 2")
    assert done.code == 1
    assert "pitch.md: it is ISO-2022" in done.err
