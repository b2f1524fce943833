"""Each way to mislead a reader with a ledger that replays, and the caveat that tells of it."""

import html
import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

import ledger
from tests.results.samples import answer_all, redefine, tallied
from tests.support.project import FILES, PANEL, answer


def says(project, buys, name="agent"):
    script = project.write(f"{name}.sh", f"printf {json.dumps(answer('%s', buys=buys))!r} $SWARM_UNIT")
    return f"--agent command --command 'sh {script}'"


def caveats(project, target, options=""):
    done = project.swarm(f"verify {target} {options} --json")
    found = {caveat["kind"]: caveat["message"] for caveat in done.json["caveats"]}
    assert (done.json["status"], done.code) == (("qualified", 1) if found else ("clean", 0)), done.out
    return found


def test_a_run_made_once_and_left_alone_has_none(project):
    ran = project.ok(f"run {PANEL} --n 3 {says(project, True)}")
    assert ran["caveats"] == [] and caveats(project, "latest") == {}
    assert [project.ok(f"{verb} latest")["caveats"] for verb in ("show", "report", "export")] == [[], [], []]


def test_voiding_every_no_and_asking_again_shows_on_every_surface(project):
    other, run = tallied(project, "y" * 12, pitch="Another pitch."), tallied(project, "ynn" * 4)
    for number in (n for n in range(1, 13) if n % 3 != 1):
        project.ok(f"void {run} U{number:03} --reason Odd")
        project.write_answer(run, f"U{number:03}")
    told = "8 answers were voided (8 no, 0 yes); first answers: 33% (4 of 12)."
    assert project.ok(f"tally {run}")["tally"]["rate"]["all"]["rate"] == 1
    assert caveats(project, run) == {"voided": told}
    for line in ("tally", "show", "report", "export --out a.csv", f"compare {other}"):
        assert told in project.swarm(f"{line} {run}").out
        assert [c["kind"] for c in project.ok(f"{line} {run}")["caveats"] if told in c["message"]] == ["voided"]
    piped = project.swarm(f"export {run}")
    assert told in piped.err and told not in piped.out
    for line in (f"report {run}", f"report {other} {run}"):
        assert told in html.unescape(Path(project.ok(line)["file"]).read_text("utf-8"))
    with closing(sqlite3.connect(project.ok(f"export {run} --format sqlite")["file"])) as db:
        assert told in db.execute("SELECT caveats FROM runs").fetchone()[0]
    with pytest.warns(UserWarning, match="voided") as warned:
        ledger.rows(run, directory=project.root)
    assert told in str(warned[-1].message)
    assert "caveats" not in json.loads(project.tree(run)["tally.json"])


@pytest.mark.parametrize("ending", ["", "sys.exit(1)"])
def test_a_no_that_was_refused_for_a_slip_and_came_back_as_a_yes(project, tmp_path, ending):
    no, yes = (json.dumps(answer("UNIT", **given)) for given in ({"buys": False, "slip": 1}, {"buys": True}))
    script = project.write(
        "agent.py",
        "import os, pathlib, sys\n"
        f"unit = os.environ['SWARM_UNIT']; seen = pathlib.Path({str(tmp_path)!r}, unit)\n"
        "first = unit != 'U001' and not seen.exists(); seen.touch()\n"
        f"print(({no!r} if first else {yes!r}).replace('UNIT', unit))\n"
        f"if first: {ending or 'pass'}\n",
    )
    ran = project.ok(f"run {PANEL} --n 4 --agent command --command '{sys.executable} {script}'")
    told = (
        '3 units had given another "buys" in a reply that was refused or failed (U002, U003, U004); '
        "with what each said first: 25% (1 of 4)."
    )
    assert ran["tally"]["rate"]["all"]["rate"] == 1 and ran["caveats"] == [{"kind": "asked-again", "message": told}]
    assert caveats(project, project.ok("report latest --proof")["file"]) == {"asked-again": told}


def test_a_mended_slip_an_unreadable_value_and_another_units_reply_are_no_change_of_mind(project):
    run = project.panel(3)
    refused = [answer("U001", buys=True, slip=1), answer("U002", buys="no"), answer("U001", buys=False)]
    for number, reply in enumerate(refused, 1):
        project.write("reply.txt", json.dumps(reply))
        assert project.swarm(f"save {run} U00{number} --input reply.txt").code == 1
        project.write_answer(run, f"U00{number}", buys=True)
    project.ok(f"tally {run}")
    assert caveats(project, run) == {}


def test_voiding_a_unit_twice_keeps_its_first_answer_in_sight(project):
    run = tallied(project, "ny")
    for buys in (True, True):
        project.ok(f"void {run} U001 --reason Odd")
        project.write_answer(run, "U001", buys=buys)
        project.ok(f"tally {run}")
    assert caveats(project, run) == {"voided": "2 answers were voided (1 no, 1 yes); first answers: 50% (1 of 2)."}


def test_without_a_rate_a_void_is_told_by_the_mean(project):
    redefine(project, tally={"numbers": ["price"]})
    run = tallied(project, "yn")
    project.ok(f"void {run} U002 --reason Cheap")
    assert caveats(project, run)["voided"] == "1 answer was voided (mean 6); first answers: a mean of 12 (2 answers)."


def test_typed_answers_are_not_passed_off_as_the_models(project):
    run = project.panel(12)
    answer_all(project, run, "y" * 11)
    ran = project.ok(f"run {run} {says(project, False)}")
    shares = "1 from agents that swarm started (0 yes), 11 as files (11 yes)"
    told = f"Some answers were handed in, and anyone may have typed them: {shares}."
    assert ran["caveats"] == [{"kind": "mixed-sources", "message": told}]
    assert told in project.swarm(f"run {run} {says(project, False)}").out
    assert "no model on record, handed in as files (11)" in project.swarm(f"verify {run}").out


def test_typing_every_answer_after_the_agents_failed_is_told_too(project):
    run = project.panel(2)
    project.swarm(f"run {run} --agent command --command 'echo no idea'")
    answer_all(project, run, "yy")
    project.ok(f"tally {run}")
    assert "0 from agents that swarm started, 2 as files" in caveats(project, run)["mixed-sources"]


def test_a_second_command_for_the_open_units_is_another_model(project):
    run, reply = project.panel(3), json.dumps(answer("U001", buys=False))
    project.swarm(["run", run, "--agent", "command", "--command", f"echo {reply!r}"])
    project.ok(f"run {run} {says(project, True, 'secret-host')}")
    told = "2 models or commands answered: 1 from command #1 (0 yes), 2 from command #2 (2 yes)."
    assert caveats(project, run) == {"mixed-models": told}


def test_a_deleted_first_try_is_told_by_the_project_and_by_the_file_alone(project, stranger):
    first = tallied(project, "ynn")
    project.ledger(first).unlink()
    shutil.rmtree(project.folder(first))
    second = tallied(project, "yyy", seed=8)
    told = f"The same question was asked in 1 other run. {first} (deleted): 33% (1 of 3)."
    assert caveats(project, second) == {"other-tries": told}
    assert caveats(stranger, project.ledger(second)) == {"other-tries": told.replace(" (deleted)", "")}


def test_a_later_try_is_told_by_the_project_and_by_its_page(project, stranger):
    first, later = tallied(project, "yyy"), tallied(project, "nnn", seed=8)
    project.ledger(later).unlink()
    assert f"{later} (deleted): 0% (0 of 3)" in caveats(project, first)["other-tries"]
    assert caveats(stranger, project.ok(f"report {first} --proof")["file"]) == caveats(project, first)


def test_a_try_that_was_looked_at_and_never_tallied_counts(project):
    first = project.panel(2)
    project.write("reply.txt", answer("U001", buys=False))
    project.ok(f"save {first} U001 --input reply.txt")
    second = tallied(project, "yy")
    project.ledger(first).unlink()
    assert f"{first} (deleted): 0% (0 of 1)" in caveats(project, second)["other-tries"]


def test_mending_an_earlier_try_afterwards_does_not_hide_what_it_gave(project):
    first, second = tallied(project, "n"), tallied(project, "y")
    project.ok(f"void {first} U001 --reason Odd")
    project.write_answer(first, "U001")
    project.ok(f"tally {first}")
    assert f"{first}: 0% (0 of 1), later 100% (1 of 1)" in caveats(project, second)["other-tries"]


def test_another_name_title_or_white_space_is_the_same_question(project):
    first = tallied(project, "n")
    redefine(project, id="espresso", title="A fresh look")
    second = tallied(project, "yy", pitch="\ufeff" + FILES["pitch.md"].replace(" ", "  ").replace("\n", "\r\n\r\n"))
    assert second.startswith("espresso") and first in caveats(project, second)["other-tries"]


def test_a_refused_run_another_pitch_and_other_tasks_are_no_tries(project):
    project.panel(30)
    tallied(project, "y", pitch="Another pitch.")
    assert caveats(project, tallied(project, "y")) == {}
    project.fanout()
    project.write("units.json", {"schemaVersion": 1, "units": [{"id": "jam", "scope": "docs/jam.md"}]})
    assert "other-tries" not in caveats(project, project.fanout())


def test_the_run_that_an_approval_makes_names_the_tries_since_the_refusal(project, stranger):
    refused, between = project.panel(30), tallied(project, "n")
    approved = project.ok(f"approve {refused} --yes")["run"]
    assert caveats(stranger, project.ledger(approved))["other-tries"].endswith(f"{between}: 0% (0 of 1).")


def test_many_tries_are_summed_up_and_all_counted(project, stranger, monkeypatch):
    monkeypatch.setattr("ledger.storage.ledger.project_knowledge.MOST_NAMED", 6)
    last = [tallied(project, votes) for votes in ("yn", "nn", "yn", "yn", "yn", "yn", "yy", "yy")][-1]
    for reader in (project, stranger):
        told = caveats(reader, project.ledger(last))["other-tries"]
        assert "7 other runs" in told and told.endswith("and 2 more, with rates from 0% to 100% in all.")


def test_an_old_head_states_the_old_result_and_names_the_new(project):
    run = tallied(project, "y-")
    head = project.ok(f"show {run}")["head"]
    answer_all(project, run, "-n")
    project.ok(f"tally {run}")
    assert caveats(project, run) == {}
    assert caveats(project, run, f"--head {head}")["superseded"].endswith("Now: 50% (1 of 2).")
    assert "100% (1 of 1)" in project.swarm(f"verify {run} --head {head}").out


def test_stopping_while_ahead_is_incomplete(project):
    told = "2 of 4 units have no valid answer; with every answer the rate could be anywhere from 50% to 100%."
    assert caveats(project, tallied(project, "yy--")) == {"incomplete": told}


def test_answers_kept_out_of_the_tally_are_incomplete(project):
    run = tallied(project, "y-")
    answer_all(project, run, "-n")
    project.ok(f"briefs {run}")
    assert caveats(project, run) == {"incomplete": "1 answer came or went after the last tally."}


def test_a_refused_run_is_not_clean(project):
    assert "not approved" in caveats(project, project.panel(30))["incomplete"]


def test_a_file_changed_outside_every_scope_is_a_breach(project):
    script = project.write("agent.sh", f"echo x > stray.txt; printf {json.dumps(answer('%s'))!r} $SWARM_UNIT")
    project.swarm(f"run {project.fanout()} --no-isolate --agent command --command 'sh {script}'")
    told = "1 file outside every scope changed while agents worked: stray.txt."
    assert caveats(project, "latest") == {"scope-breach": told}


def test_the_exit_code_is_0_only_when_each_kind_is_allowed(project):
    run = tallied(project, "yn")
    project.ok(f"void {run} U002 --reason Odd")
    assert "add: --allow incomplete" in project.swarm(f"verify {run} --allow voided").out
    assert project.swarm(f"verify {run} --allow voided").code == 1
    for both in ("--allow voided --allow incomplete", "--allow voided,incomplete"):
        assert project.ok(f"verify {run} {both}")["status"] == "qualified"
    assert "voided" in project.swarm(f"verify {run} --allow void").err
    assert ledger.verify(run, allow=["voided", "incomplete"], directory=project.root).passed
