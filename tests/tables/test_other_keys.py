"""Erasure and approval where `--id` names the key, and an erasure that a colleague imports."""

import shutil

import pytest

RUN = 'people = "customers.csv"\ncards = ["Town"]\nquestions.buys.type = "boolean"\n'


@pytest.fixture
def customers(project):
    project.write("customers.csv", "Ref,Town\nz9,Aberystwyth Pier\nc2,Llandudno Junction\nk5,Much Wenlock\n")
    project.write("run.toml", RUN)
    return project


def test_an_erasure_reaches_the_same_table_under_another_key(customers):
    numbered, keyed = (customers.ok(f"init run.toml {more}")["run"] for more in ("", "--id Ref"))
    assert set(customers.ok(f"redact {keyed} --unit z9 --reason Asked")["runs"]) == {numbered, keyed}
    assert customers.swarm("search Aberystwyth --json").json["status"] == "absent"
    assert len(customers.swarm("search Llandudno --json").json["places"]) == 2


def test_a_sample_under_another_key_is_named(customers):
    numbered, keyed = (customers.ok(f"init run.toml {more}")["run"] for more in ("--n 2", "--id Ref"))
    done = customers.swarm(f"redact {keyed} --unit z9 --reason Asked")
    assert done.code == 1 and f"Run {numbered} read the same table under other ids" in done.out + done.err
    customers.ok(f"redact {keyed} --unit z9 --keep {numbered} --reason Asked")


def test_an_import_accepts_a_page_from_after_the_erasure_and_names_runs_that_still_have_the_row(customers, tmp_path):
    customers.write("customers.csv", "id,Town\nc007,Aberystwyth Pier\nc008,Much Wenlock\n")
    first, second = (customers.ok("init run.toml")["run"] for _ in range(2))
    for id in ("c007", "c008"):
        customers.write_answer(second, id, {"id": id, "buys": True})
    customers.ok(f"tally {second}")
    shutil.copytree(customers.root, theirs := tmp_path / "colleague")
    customers.ok(f"report {second} --proof --out old.html")
    shutil.copy(customers.root / "old.html", tmp_path)
    customers.ok(f"redact {second} --unit c007 --reason Asked")
    assert not any(place["commands"] for place in customers.swarm("search c007 --json").json["places"])
    customers.ok(f"report {second} --proof --out new.html")
    shutil.copy(customers.root / "new.html", theirs)
    line = f"import {theirs}/new.html -d {theirs}"
    assert f"still in {first}" in customers.ok(line)["warnings"][-1]
    shutil.copy(tmp_path / "old.html", theirs)
    assert "old.html shows what was erased" in customers.swarm(line).err


def test_approval_reads_a_units_file_with_the_headings_that_the_run_was_given(project):
    project.write("units.csv", "Ref,Folder,scope\n" + "".join(f"u{at},a{at},b{at}\n" for at in range(27)))
    project.write("work.toml", 'units = "units.csv"\nbrief = "Tidy {{card.scope}}."\nquestions.done.type = "boolean"\n')
    refused = project.swarm("init work.toml --id Ref --column scope=Folder")
    assert refused.code == 2, refused.err
    assert not project.ok("approve latest --yes")["warnings"]
