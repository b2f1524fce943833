import shutil

import pytest

from tests.actions.test_redact import GOLDEN, PERSON, holding
from tests.support.project import Project
from tests.support.scripted import assert_whole


@pytest.fixture
def colleague(tmp_path):
    return Project(tmp_path / "colleague")


@pytest.fixture
def run(project, colleague):
    """The colleague's jury, which the project has imported."""
    run = colleague.jury()
    colleague.write_answer(run, "J001", reason=PERSON)
    colleague.ok(f"tally {run}")
    project.ok(["import", colleague.ledger(run)])
    return run


def test_a_longer_copy_brings_the_ledger_and_its_files_up_to_date(project, colleague, run):
    colleague.ok(f"void {run} J001 --reason Twice")
    colleague.write_answer(run, "J002", buys=False)
    head = colleague.ok(f"tally {run}")["head"]
    done = project.ok(["import", colleague.ledger(run)])
    assert (done["already"], done["gained"]) == (False, 3)
    assert project.tree(run) == colleague.tree(run)  # The voided answer's file would have been taken in again.
    assert project.ok(f"replay {run} --head {head}")["status"] == "verified"
    assert project.ok(["import", colleague.ledger(run)])["already"]


def test_a_ledger_goes_back_and_forth(project, colleague, run):
    for worker, other, unit in ((project, colleague, "J002"), (colleague, project, "J003")):
        worker.write_answer(run, unit)
        worker.ok(f"tally {run}")
        assert other.ok(["import", worker.ledger(run)])["gained"]
        assert worker.ok(["import", other.ledger(run)])["already"]
    assert project.ok(f"check {run}")["valid"] == 3
    assert_whole(project, run)


def test_an_answer_file_that_is_not_on_record_survives(project, colleague, run):
    file = project.write_answer(run, "J003")
    colleague.ok(f"briefs {run}")
    project.ok(["import", colleague.ledger(run)])
    assert file.exists() and project.ok(f"tally {run}")["tally"]["units"]["valid"] == 2


def test_a_redaction_comes_along_and_an_older_copy_does_not_undo_it(project, colleague, run):
    shutil.copy(colleague.ledger(run), project.root / "old.db")
    project.ok(f"report {run}")
    colleague.ok(f"redact {run} --unit J001 --reason 'request 41'")
    done = project.swarm(["import", colleague.ledger(run)])
    assert "It brought a redaction" in done.err and "request 41" in done.err and holding(project, PERSON) == []
    assert project.ok("import old.db")["already"] and holding(project, PERSON) == []
    assert_whole(project, run)


def test_copies_that_part_are_named_by_the_event_and_an_unmet_redaction_is_told(project, colleague, run):
    head = project.ok(f"tally {run} --by ana")["head"]
    colleague.ok(f"redact {run} --unit J001 --reason asked --by bob")
    done = project.swarm(["import", colleague.ledger(run)])
    assert done.code == 1 and 'part at event 4: ours goes on with "Tallied: 1 of 3 units counted" (ana' in done.err
    assert 'theirs with "Texts of J001 erased: asked" (bob' in done.err and "has erased nothing here" in done.err
    assert project.ok(f"replay {run}")["head"] == head


def test_a_format_1_ledger_catches_up_with_a_copy_that_has_salt(project, colleague):
    for one in (project, colleague):
        run = one.ok(["import", GOLDEN / "panel.db"])["run"]
    shutil.copy(GOLDEN / "panel.db", project.ledger(run))
    colleague.write_answer(run, "U006")
    colleague.ok(f"tally {run}")
    assert project.ok(["import", colleague.ledger(run)])["gained"] == 3
    assert_whole(project, run)
