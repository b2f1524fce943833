import pytest


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (b"id,appeal,email\nU001,5,w@example.org\nU002,2,\n", ""),
        (b"Email;ID;Rater;Appeal\nw@example.org;U001;Ren\xe9e;5\n;U002;Ren\xe9e;2\n", "--encoding windows-1252"),
    ],
)
def test_a_column_that_is_not_counted_stays_out_of_the_ledger(project, run, table, options):
    project.write("people.csv", table)
    done = project.ok(f"calibrate {run} --human people.csv {options}")
    assert done["fields"]["appeal"]["people"]["estimate"] == 3.5
    assert b"w@example.org" not in project.ledger(run).read_bytes()
    assert project.ok(f"replay {run}")["checked"]["calibrations"] == 1
