"""What the four verbs share: they show what their head vouches for, say what it leaves out, and record nothing."""

import json
import shutil

import pytest

from tests.results.samples import answer_all, tallied
from tests.support.project import FILES


def results(project, run, other):
    """By verb: its JSON, and the head that it gives for `run`."""
    shown, compared = project.ok(["show", run]), project.ok(["compare", run, other])
    reported, exported = project.ok(["report", run]), project.ok(["export", run])
    heads = shown["head"], compared["comparison"]["a"]["head"], *reported["heads"].values(), *exported["heads"].values()
    return list(zip((shown, compared, reported, exported), heads, strict=True))


def test_later_answers_voidings_and_files_are_left_out_and_said_to_be(project):
    other, run = tallied(project, "yyyy"), tallied(project, "yn--")
    tally = project.ok(f"tally {run}")
    project.write("reply.txt", {"id": "U003", "buys": True, "reason": "Late"})
    project.ok(f"save {run} U003 --input reply.txt")
    project.ok(f"void {run} U001 --reason 'Wrong pitch'")
    project.write_answer(run, "U004")
    before = project.ledger(run).read_bytes(), project.tree(run)
    found = results(project, run, other)
    for result, head in found:
        said = " ".join(result["warnings"])
        assert head == tally["head"]
        assert "2 answers filed or voided after its last tally" in said and "1 answer file not yet taken in" in said
    assert found[0][0]["tally"] == tally["tally"] and "Late" not in found[3][0]["content"]
    assert (project.ledger(run).read_bytes(), project.tree(run)) == before
    assert project.ok(f"replay {run} --head {tally['head']}")["status"] == "verified"


def test_without_a_tally_the_log_so_far_is_shown_but_no_answer_file(project):
    other, run = tallied(project, "yyyy"), project.panel()
    answer_all(project, run, "y")
    project.ok(f"briefs {run}")
    answer_all(project, run, "-n")
    found = results(project, run, other)
    assert {head for _, head in found} == {project.events(run)[-1]["hash"]}
    assert all("no tally yet" in result["warnings"][0] for result, _ in found)
    assert found[0][0]["tally"]["units"]["valid"] == 1


def test_a_ledger_file_alone_gives_the_same_results(project, tmp_path):
    other, run = tallied(project, "yyyy", pitch="Another pitch."), tallied(project, "yn-y")
    here = results(project, run, other)
    copy = shutil.move(project.ledger(run), tmp_path / "colleague.db")
    shutil.rmtree(project.folder(run))
    assert results(project, copy, other) == here and here[0][0]["warnings"] == []


@pytest.mark.parametrize("verb", ["show", "report", "export"])
def test_a_refused_run_says_that_nobody_was_asked_and_records_no_attempt(project, verb):
    run = project.panel(30)
    events = project.events(run)
    assert "not approved" in project.ok([verb, run])["warnings"][0]
    assert project.events(run) == events


@pytest.mark.parametrize(
    "line", ["report --out page", "export --out a/b", "export --format jsonl --out x", "export --out x.db"]
)
def test_only_an_earlier_output_is_replaced(project, line):
    first, second = tallied(project, "yn", pitch="Another pitch."), tallied(project, "nn")
    file = project.root / line.split()[-1]
    project.ok(f"{line} {first}"), project.ok(f"{line} {second}")
    assert second.encode() in file.read_bytes() and first.encode() not in file.read_bytes()
    for mine in (b"my notes\n", project.ledger(first).read_bytes()):
        file.write_bytes(mine)
        done = project.swarm(f"{line} {first}")
        assert done.code == 1 and "it is kept" in done.err and file.read_bytes() == mine


@pytest.mark.parametrize(
    ("out", "reason"),
    [
        (".bmad-plus/swarm/runs/{run}/answers/U002.json", "state tree"),
        (".git/page", "may not reach .git"),
        ("new/", "is a folder"),
        ("pitch.md/page", "must be a real folder"),
        ("x" * 300, "could not be written"),
    ],
)
def test_a_bad_out_is_refused_and_leaves_nothing(project, out, reason):
    run = tallied(project, "y-")
    project.ok(f"report {run}")  # It makes the lock and the record that all outputs share.
    before = sorted(project.root.parent.rglob("*"))
    for verb in ("report", "export"):
        done = project.swarm([verb, run, "--out", out.format(run=run)])
        assert done.code == 1 and reason in done.err
    assert sorted(project.root.parent.rglob("*")) == before


def test_a_run_imported_from_a_tree_has_results_too(project):
    other = tallied(project, "yyyy")
    project.write("profile.json", json.dumps(FILES["profile.json"], indent=1))
    run = tallied(project, "yn-y")
    project.ledger(run).unlink()
    project.ok(f"import {run}")
    found = results(project, run, other)
    assert all("imported from bmad-plus swarm" in result["warnings"][-1] for result, _ in found)
    assert found[1][0]["comparison"]["change"]["pairs"] == {"both": 2, "lost": 0, "gained": 1, "neither": 0}
