"""An erasure reaches every run and report, loses no file of the user's, and fails for as long as it is not whole."""

import shutil
import sqlite3
import tempfile
import threading
from contextlib import closing
from pathlib import Path

import pytest

import ledger
from ledger.actions import import_run as importing
from ledger.actions.redact import NotErased
from ledger.storage.files import outputs
from ledger.storage.ledger.store import Store
from tests.actions.test_redact import PERSON, _scripted, agent, holding, left  # noqa: F401
from tests.contracts.test_table_reader import workbook
from tests.support import tables
from tests.support.project import FILES, Project
from tests.support.scripted import assert_whole

NOTE = "keeps seven llamas"
"""Of the customer c4, the fourth in the table."""
ROWS = tables.CUSTOMERS.splitlines(keepends=True)


@pytest.fixture
def shop(project):
    project.write("buyer.md", "You are {{unit.id}}, a {{card.segment}} who {{card.secret_note}}. {{context.pitch}}\n")
    return tables.with_tables(project)


def panel_of(project, rows, path="customers.csv", definition="panel.json", more=""):
    project.write(path, "".join(rows))
    return project.ok(f"init --definition {definition} --people {path} --context pitch=pitch.md {more}")["run"]


def unnumbered(rows):
    return [row.partition(",")[2] for row in rows]


def answered(project, said=PERSON):
    run = project.panel(2)
    project.write_answer(run, "U001", reason=f"I am {said}")
    project.write_answer(run, "U002")
    project.ok(f"tally {run}")
    return run


def erased_in(project, what):
    return set(project.ok(f"redact {what} --reason asked")["runs"])


def test_one_command_erases_a_customer_from_panels_a_study_a_follow_up_and_a_calibration(shop, agent):  # noqa: F811
    first = shop.ok(f"run {tables.PEOPLE} {agent.does('answer()')}")["run"]
    shop.write("people.csv", "id,buys\nc4,no\nc1,yes\n")
    shop.ok(f"calibrate {first} --human people.csv")
    later = shop.ok(f"init --definition panel.json --from {first} --context pitch=pitch.md")["run"]
    shop.write("other.md", "Tea every day.\n")
    varied = "--definition panel.json --people customers.csv --vary pitch=pitch.md,other.md"
    study = shop.ok(f"run {varied} {agent.does('answer()')}")["run"]
    grown = panel_of(shop, [*ROWS, "c7,Gil Gray,gil@example.org,student,20,1,1,whistles all day\n"], "spring.csv")
    moved = panel_of(shop, [row.replace("retired,71", "student,72") for row in ROWS])
    shop.ok(f"export {first} --out rows.csv")
    assert len(shop.ok(f"redact {later} --unit c4 --reason asked --dry-run")["runs"]) == 7

    done = shop.ok(f"redact {later} --unit c4 --reason asked")

    assert {first, later, study, grown, moved} < set(done["runs"]) and len(done["runs"]) == 7
    assert (done["human"], done["removed"], holding(shop, "llamas")) == (1, ["rows.csv"], [])
    assert shop.ok("search llamas")["status"] == "absent" and holding(shop, "prefers pigeons")
    [caveat] = (one for one in shop.swarm(f"verify {study} --json").json["caveats"] if one["kind"] == "redacted")
    assert caveat["message"].count("A redaction erased") == 1
    for run in (first, later, study, grown, moved):
        assert shop.ok(f"replay {run}")["status"] == "verified"


def test_the_same_id_in_another_table_or_a_dealt_panel_is_another_person(shop):
    ours = panel_of(shop, unnumbered(ROWS))
    shop.write("second.json", FILES["panel.json"] | {"units": {"source": "profile", "idPrefix": "B"}})
    same_file = panel_of(shop, unnumbered(ROWS), definition="second.json")
    others = panel_of(shop, unnumbered([ROWS[0], *ROWS[5:], *ROWS[1:4]]))
    shop.write("buyer.md", FILES["buyer.md"])
    dealt = shop.panel(5)
    assert erased_in(shop, f"{ours} --unit U004") == {ours, same_file}
    assert [event["payload"]["unit"] for event in shop.events(same_file, "Redacted")] == ["B004"]
    assert shop.events(others, "Redacted") == shop.events(dealt, "Redacted") == holding(shop, NOTE) == []


def test_a_person_whose_number_moved_is_named_and_the_one_who_took_it_is_kept(shop):
    ours, shifted = panel_of(shop, unnumbered(ROWS)), panel_of(shop, unnumbered([ROWS[0], *ROWS[2:]]))
    [place] = left(shop, f"{ours} --unit U004")
    assert place["commands"] == [f"swarm redact {shifted} --unit U003"] and shop.events(shifted, "Redacted") == []
    assert erased_in(shop, f"{shifted} --unit U003") == {shifted}
    assert erased_in(shop, f"{ours} --unit U004") == set() and holding(shop, "sings at midnight")


def test_a_row_that_may_or_may_not_be_the_same_is_kept_and_fails_the_erasure(shop):
    ours = panel_of(shop, ROWS)
    shop.write("buyer.md", "You are {{unit.id}}, aged {{card.age}}. {{context.pitch}}\n")
    shop.write("plain.json", FILES["panel.json"] | {"tally": {"rate": "buys"}})
    unsure = panel_of(shop, ROWS[:-1], definition="plain.json")
    for _ in range(2):
        assert [one["commands"] for one in left(shop, f"{ours} --unit c4")] == [[f"swarm redact {unsure} --unit c4"]]
    shop.ok(f"redact {unsure} --unit c4 --reason asked")
    assert shop.ok(f"redact {ours} --unit c4 --reason asked")["status"] == "unchanged"


def test_an_item_goes_from_each_jury_over_its_file(shop):
    runs = {shop.ok(f"init {tables.ITEMS}")["run"] for _ in range(2)}
    assert erased_in(shop, "latest --item a") == runs and holding(shop, "lighthouse") == []


def test_a_rater_goes_from_the_runs_of_one_sheet_and_a_namesake_is_named(project):
    first, second, other = (answered(project) for _ in range(3))
    for run, buys in ((first, "yes"), (second, "yes"), (other, "no")):
        project.write("people.csv", f"id,rater,buys\nU001,annabel,{buys}\nU001,rater 1,no\nU002,rater 10,no\n")
        project.ok(f"calibrate {run} --human people.csv")
    for place in left(project, f"{first} --rater annabel"):
        assert place["commands"][0] == f"swarm redact {other} --rater NAME"
    assert project.events(second, "Redacted") and not project.events(other, "Redacted")
    assert erased_in(project, f"{first} --rater annabel --keep {other}") == set()
    assert len(left(project, f"{other} --rater 'rater 1'")) == 2
    for run in (first, second):
        project.swarm(f"redact {run} --rater 'rater 1' --reason asked")
    assert erased_in(project, f"{other} --rater 'rater 1'") == set() and holding(project, "rater 10")


@pytest.mark.parametrize("id", ["U002", "2"])
def test_tables_that_agree_only_in_a_coarse_column_are_not_taken_for_one(project, id):
    project.write("buyer.md", "You are {{unit.id}}, a {{card.segment}}. {{context.pitch}}\n")
    rows = ["id,segment\n", "1,student\n", "2,retired\n", "3,parent\n", "4,parent\n"]
    rows = rows if id == "2" else unnumbered(rows)
    berlin, paris = (
        panel_of(project, rows, "berlin.csv"),
        panel_of(project, [*rows, rows[-1].replace("4", "5")], "paris.csv"),
    )
    [place] = left(project, f"{berlin} --unit {id}")
    assert f"--keep {paris}" in place["message"]
    assert erased_in(project, f"{berlin} --unit {id} --keep {paris}") == set()
    assert project.events(paris, "Redacted") == list(project.root.rglob("unfinished*")) == []
    assert "only for other runs" in project.swarm(f"redact {paris} --unit {id} --keep {paris} --reason asked").err


@pytest.mark.parametrize("segment", ["student", "retired"])
def test_somebody_who_took_over_an_id_is_not_erased(shop, segment):
    ours = panel_of(shop, ROWS)
    theirs = panel_of(shop, [*ROWS[:4], f"c4,Zed Zorn,z@example.org,{segment},71,1,1,hums in lifts\n", *ROWS[5:]])
    assert [one["commands"] for one in left(shop, f"{ours} --unit c4")] == [[f"swarm redact {theirs} --unit c4"]]
    assert erased_in(shop, f"{ours} --unit c4 --keep {theirs}") == set() and holding(shop, "hums in lifts")


@pytest.mark.parametrize("key", ["id", "n"])
def test_two_sheets_of_a_workbook_are_two_tables(project, key):
    sheets = {
        name: [[key, name, "segment"], [1, f"{name} one", "student"], [2, f"{name} two", "retired"]]
        for name in ("customer", "employee")
    }
    project.write("book.xlsx", workbook(**sheets))
    runs = []
    for name in sheets:
        project.write("buyer.md", "You are {{unit.id}}, {{card." + name + "}}. {{context.pitch}}\n")
        runs.append(project.ok("init --definition panel.json --people book.xlsx --context pitch=pitch.md")["run"])
    left(project, f"{runs[0]} --unit {'2' if key == 'id' else 'U002'}")
    assert holding(project, "employee two") and not holding(project, "customer two")


def test_an_edition_with_new_amounts_in_every_row_has_the_same_customer(project):
    project.write("buyer.md", "You are {{unit.id}}, {{card.age}}, and spent {{card.spend}}. {{context.pitch}}\n")
    rows = ["c1,student,21", "c2,retired,70", "c3,parent,40", "c4,student,22"]
    runs = [panel_of(project, ["id,segment,age,spend\n", *(f"{row},{spend}\n" for row in rows)]) for spend in (4, 9)]
    assert erased_in(project, f"{runs[0]} --unit c2") == set(runs)


def table_of(project, path, columns, rows):
    """A run that uses these columns of the table, whose first row is its headings."""
    project.write("plain.json", FILES["panel.json"] | {"tally": {"rate": "buys"}})
    project.write("buyer.md", " ".join("{{card." + name + "}}" for name in columns.split()) + " {{context.pitch}}\n")
    project.write(path, "".join(",".join(map(str, row)) + "\n" for row in rows))
    return project.swarm(f"init --definition plain.json --people {path} --context pitch=pitch.md --json").json


NAMES = ["Ann Abel", "Bo Brandt", "Cy Chen", "Di Dunn", "Ed Eng", "Flo Fox", "Gus Gold", "Hal Hart"]
"""Model-written."""


def test_a_constant_column_and_one_equal_age_do_not_make_two_people_one(project):
    runs = [
        table_of(
            project, path, "country age", [("id", "country", "age"), *((i, "DE", a) for i, a in enumerate(ages, 1))]
        )
        for path, ages in (("berlin.csv", (34, 21, 55, 62, 47)), ("munich.csv", (34, 70, 29, 41, 58)))
    ]
    assert erased_in(project, f"{runs[0]['run']} --unit 1") == {runs[0]["run"]}


def test_the_same_desks_under_other_names_are_not_the_same_people(project):
    first, second = (
        table_of(
            project, path, "name desk", [("id", "name", "desk"), *((i, n, f"D{i}") for i, n in enumerate(names, 1))]
        )
        for path, names in (("y25.csv", [*NAMES[:4], NAMES[3]]), ("y26.csv", [name[::-1] for name in NAMES[:5]]))
    )
    assert erased_in(project, f"{first['run']} --unit 1 --keep {second['run']}") == {first["run"]}
    assert project.events(second["run"], "Redacted") == []


def test_two_people_with_no_email_are_not_taken_for_one(project):
    def edition(last):
        named = enumerate(["Ann", "Bob", "Ann", "Cy", "Bob", "Di"])
        rows = [
            ("id", "name", "email"),
            *((f"p{i}", name, f"user{i}@example.org") for i, name in named),
            ("pg", last, ""),
        ]
        return table_of(project, "people.csv", "name email", rows)["run"]

    first, second = edition("Ed"), edition("Zoe")
    assert {one["commands"][0] for one in left(project, f"{first} --unit pg")} == {f"swarm redact {second} --unit pg"}


def test_a_time_that_changes_in_every_row_does_not_hide_an_edition(project):
    def edition(day):
        rows = ((f"c{i}", name, f"2026-02-0{day}T10:0{i}:00Z") for i, name in enumerate(NAMES))
        return table_of(project, "people.csv", "name seen", [("id", "name", "seen"), *rows])

    runs = [edition(day)["run"] for day in (1, 2)]
    assert erased_in(project, f"{runs[0]} --unit c3") == set(runs)
    assert "still has c3" in edition(3)["error"]


def test_a_run_with_the_same_ids_and_no_column_in_common_is_named(project):
    rows = [("id", "name", "age"), *((f"c{i}", name, 20 + i) for i, name in enumerate(NAMES))]
    first, second = table_of(project, "jan.csv", "name", rows[:-1]), table_of(project, "feb.csv", "age", rows)
    [place] = left(project, f"{first['run']} --unit c2")
    assert place["commands"] == [f"swarm redact {second['run']} --unit c2"]


@pytest.mark.parametrize("key", ["id", "n"])
@pytest.mark.parametrize("path", ["jan.csv", "feb.csv"])
def test_a_later_edition_is_refused_until_the_erased_row_is_out_though_the_rows_are_numbered_again(project, key, path):
    def edition(path, names, older):
        rows = [(key, "name", "age"), *((i, name, ord(name[0]) + older) for i, name in enumerate(names, 1))]
        return table_of(project, path, "name age", rows)

    erased_in(project, f"{edition('jan.csv', NAMES, 0)['run']} --unit {'6' if key == 'id' else 'U006'}")
    assert "still has" in edition(path, [*NAMES, "Ida Ives"], 1)["error"]
    assert edition(path, NAMES[:5] + NAMES[6:], 1)["status"] == "ready"


def test_a_run_that_did_not_draw_the_customer_leads_to_those_that_did(shop):
    whole, few = panel_of(shop, ROWS), panel_of(shop, ROWS, more="--n 1")
    id = "c3" if "c4" in shop.events(few, "RunCreated")[0]["payload"]["units"] else "c4"
    assert erased_in(shop, f"{few} --unit {id}") == {whole}
    assert "Unknown unit" in shop.swarm(f"redact {few} --unit c9 --reason asked").err


def test_a_fanouts_task_is_erased_from_that_run_alone(project):
    ours, other = (project.ok("init --definition fanout.json --units units.json")["run"] for _ in range(2))
    assert project.swarm(f"redact {ours} --unit tea --reason asked --json").json["runs"] == [ours]
    assert project.events(other, "Redacted") == []


def test_an_annotated_copy_of_a_report_is_kept_by_an_erasure_and_by_its_import(project, tmp_path):
    run, colleague = answered(project), Project(tmp_path / "colleague")
    colleague.ok(["import", project.ledger(run)])
    for one, command in (
        (project, f"redact {run} --unit U001 --reason asked"),
        (colleague, ["import", project.ledger(run)]),
    ):
        page = Path(one.ok(f"report {run}")["file"])
        (copy := page.with_name("for-the-board.html")).write_bytes(page.read_bytes() + b"<p>My notes</p>")
        done = one.swarm(command)
        assert done.code == 1 and copy.name in done.out + done.err and copy.exists() and not page.exists()


def test_what_we_wrote_is_found_under_any_name_and_with_columns_deleted(project):
    run = answered(project)
    rows = project.swarm(f"export {run}").out
    project.write("rows.csv.bak", rows)
    project.write("lines.txt", project.swarm(f"export {run} --format jsonl").out)
    project.write("trimmed.csv", f"unit,answer_reason\nU001,I am {PERSON}\n")
    project.write("shown.json", project.swarm(f"show {run} U001 --json").out)
    Path(project.ok(f"report {run}")["file"]).rename(project.root / "slides.pptx")
    project.ok(f"rebuild {run} --to snapshot")
    files = {"rows.csv.bak", "lines.txt", "trimmed.csv", "shown.json", "slides.pptx", "snapshot/answers/U001.json"}
    assert files <= {one["path"] for one in left(project, f"{run} --unit U001")}
    assert files <= {one["path"] for one in project.swarm(["search", PERSON, "--json"]).json["places"]}
    shutil.rmtree(project.root / "snapshot")
    for name in files:
        (project.root / name).unlink(missing_ok=True)
    assert erased_in(project, f"{run} --unit U001") == set()


def test_it_fails_each_time_until_the_text_is_gone_and_then_keeps_nothing_of_it(project):
    run = answered(project)
    notes = project.write(".bmad-plus/notes.txt", f"She said: I am {PERSON}")
    assert [one["path"] for one in left(project, f"{run} --unit U001")] == holding(project, PERSON)
    notes.write_text(f"Edited, and still: I am {PERSON}")
    with pytest.raises(NotErased, match=r"notes\.txt holds") as raised:
        ledger.redact(run, unit="U001", reason="asked", directory=project.root)
    assert raised.value.result.status == "incomplete"
    notes.write_text("She said something.")
    assert project.ok(f"redact {run} --unit U001 --reason asked")["status"] == "unchanged"
    assert list(project.root.rglob("unfinished*")) == []


def test_a_full_disk_in_the_third_cell_is_told_and_the_same_command_finishes(project, agent, monkeypatch):  # noqa: F811
    project.write("buyer.md", FILES["buyer.md"] + "It costs {{vary.price}}.\n")
    script = f"answer(reason='I am {PERSON}' if unit == 'U001' else 'Fine'); "
    inputs = "--definition panel.json --profile profile.json --context pitch=pitch.md --vary price=1,2,3,4,5,6 --n 1"
    study = project.ok(f"run {inputs} {agent.does(script)}")["run"]
    erase = Store.erase

    def with_no_room(store, stand_ins):
        if "cell01" not in store.path.name and "cell02" not in store.path.name:
            store._all("PRAGMA max_page_count = 1")
            store._all("CREATE TABLE filler AS SELECT zeroblob(1 << 22)")
        erase(store, stand_ins)

    with monkeypatch.context() as patch:
        patch.setattr(Store, "erase", with_no_room)
        done = project.swarm(f"redact {study} --unit U001 --reason asked")
    assert done.code == 1 and done.out.startswith("2 runs (") and "Nothing was recorded" not in done.out + done.err
    assert done.out.count("is not erased") == 4 and "disk is full" in done.out
    assert len(erased_in(project, f"{study} --unit U001")) == 4 and holding(project, PERSON) == []
    assert project.ok(f"replay {study}")["status"] == "verified"


def test_what_we_wrote_with_out_is_found_and_removed(project):
    run, written = answered(project), ["out/page.html", "out/rows.csv", "out/rows.sqlite"]
    project.ok(f"report {run} --proof --out {written[0]}")
    for path in written[1:]:
        project.ok(f"export {run} --out {path}")
    assert set(written) < {place["path"] for place in project.swarm(["search", PERSON, "--json"]).json["places"]}
    assert project.ok(f"redact {run} --unit U001 --reason asked")["removed"] == written
    assert list((project.root / "out").iterdir()) == []


@pytest.mark.parametrize("how", ["edited", "renamed"])
def test_an_export_that_is_the_users_is_kept_until_they_take_the_row_out(project, how):
    run = answered(project)
    file = Path(project.ok(f"export {run} --out rows.csv")["file"])
    file = file.rename(file.with_name("mine.csv")) if how == "renamed" else file
    file.write_bytes(file.read_bytes().replace(b"close by", b"near (checked)"))
    assert [one["path"] for one in left(project, f"{run} --unit U001")] == [file.name]
    assert f"{file.name} holds the text" in project.swarm(["search", PERSON]).out
    file.write_bytes(b"".join(line for line in file.read_bytes().splitlines(True) if b"U001" not in line))
    assert project.ok(f"redact {run} --unit U001 --reason asked")["removed"] == [] and file.exists()


def test_a_sheet_that_is_on_no_record_is_searched_too(shop):
    run = panel_of(shop, ROWS)
    shop.write("sheet.csv", f"\ufeffid,card_secret_note,buys\r\nc4,{NOTE},yes\r\n")
    assert [one["path"] for one in left(shop, f"{run} --unit c4")] == ["sheet.csv"]
    assert "sheet.csv holds the text" in shop.swarm("search llamas").out


def test_an_edited_tally_is_set_aside_and_named(project):
    run = answered(project)
    with (project.folder(run) / "tally.md").open("a") as tally:
        tally.write("My own conclusions\n")
    [place] = left(project, f"{run} --unit U001")
    assert "My own conclusions" in (project.root / place["path"]).read_text()


def test_a_text_that_sqlite_spreads_over_pages_is_found(project):
    file = project.ok(f"export {answered(project)} --out rows.sqlite")["file"]
    text = "".join(f"{number:04}-" for number in range(2000))
    with closing(sqlite3.connect(file)) as db, db:
        db.execute("CREATE TABLE mine AS SELECT ? AS note", (text,))
    cut = next(part for at in range(len(text)) if (part := text[at : at + 12]).encode() not in Path(file).read_bytes())
    assert "rows.sqlite holds the text" in project.swarm(["search", "--", cut]).out


def test_a_report_that_is_being_written_does_not_outlive_the_erasure(project, monkeypatch):
    run, note, done = answered(project), outputs._note, []
    erasing = threading.Thread(
        target=lambda: done.append(ledger.redact(run, unit="U001", reason="asked", directory=project.root))
    )

    def while_erasing(*arguments):
        if erasing.ident is None:
            erasing.start()
            erasing.join(1)
        note(*arguments)

    monkeypatch.setattr(outputs, "_note", while_erasing)
    ledger.report(run, out="page.html", directory=project.root)
    erasing.join()
    assert done[0].removed == ("page.html",) and not (project.root / "page.html").exists()


def test_what_killed_commands_left_goes_too(project, tmp_path, monkeypatch):
    run, unpacked = answered(project), tmp_path / "temporary/swarm-ledger-x"
    unpacked.mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(unpacked.parent))
    copies = [unpacked / f"{run}.db", project.ledger(run).with_name(".new-0123456789abcdef")]
    for copy in copies:
        shutil.copy(project.ledger(run), copy)
    project.ok(f"redact {run} --unit U001 --reason asked")
    assert not any(copy.exists() for copy in copies)


def test_an_import_that_is_killed_after_its_commit_has_left_no_report(project, tmp_path, monkeypatch):
    run, colleague = answered(project), Project(tmp_path / "colleague")
    colleague.ok(["import", project.ledger(run)])
    colleague.ok(f"redact {run} --unit U001 --reason asked")
    project.ok(f"report {run} --out page.html")
    take_over = importing._take_over

    def killed(ours, *arguments, **options):
        take_over(ours, *arguments, **options)
        ours._all("COMMIT")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(importing, "_take_over", killed)
        assert project.swarm(["import", colleague.ledger(run)]).code == 1
    assert project.ok(["import", colleague.ledger(run)])["already"]
    assert project.ok(["search", PERSON])["status"] == "absent"


def test_an_import_fails_while_an_edited_export_shows_what_its_redaction_erased(project, tmp_path):
    run, colleague = answered(project), Project(tmp_path / "colleague")
    colleague.ok(["import", project.ledger(run)])
    colleague.ok(f"redact {run} --unit U001 --reason asked")
    file = Path(project.ok(f"export {run} --out rows.csv")["file"])
    file.write_bytes(file.read_bytes() + b"mine\n")
    done = project.swarm(["import", colleague.ledger(run)])
    assert done.code == 1 and "rows.csv shows what was erased" in done.err and file.exists()


@pytest.mark.parametrize("work", ["os.remove('docs/tea.md')", "write('docs/tea.md', 'New')"])
def test_the_only_copy_of_a_draft_that_a_unit_replaced_is_saved(project, agent, work):  # noqa: F811
    project.write("docs/tea.md", "My only draft")
    script = f"{work} if unit == 'tea' else None; answer()"
    run = project.ok(f"run --definition fanout.json --units units.json --isolate {agent.does(script)}")["run"]
    assert "only copy of docs/tea.md" in project.swarm(f"redact {run} --unit tea --reason asked --dry-run").out
    for _ in range(2):
        [place] = left(project, f"{run} --unit tea")
    assert holding(project, "My only draft") == [place["path"]]
    (project.root / place["path"]).rename(project.root / "draft.md")
    project.ok(f"redact {run} --unit tea --reason asked")
    assert_whole(project, run)


def test_an_id_that_is_a_phone_number_fails_the_erasure(shop):
    rows = [ROWS[0], *(f"030-555-123{at},{row}" for at, row in enumerate(unnumbered(ROWS[1:])))]
    run = panel_of(shop, rows, more="--allow-secret")
    [place] = left(shop, f"{run} --unit 030-555-1233")
    assert "Only deleting those runs" in place["message"] and holding(shop, NOTE) == []
