"""Ledgers as each format's release wrote them, with scripted answers. They are never regenerated: a later release must
open them whole and replay them."""

import hashlib
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from ledger.seal import SHAPES
from ledger.storage.ledger.store import FORMAT
from tests.support.project import answer

HERE = Path(__file__).parent
LEDGERS = [
    pytest.param(listing.with_name(f"{name}.db"), expected, id=f"{listing.parent.name}/{name}")
    for listing in sorted(HERE.glob("*/expected.json"))
    for name, expected in json.loads(listing.read_text("utf-8")).items()
]

PAGES = [
    pytest.param(listing.with_name(f"{name}.html"), expected, id=f"{listing.parent.parent.name}/{name}")
    for listing in sorted(HERE.glob("*/pages/pages.json"))
    for name, expected in json.loads(listing.read_text("utf-8")).items()
]


def adopt(project, ledger, run):
    project.ledger(run).parent.mkdir(parents=True)
    shutil.copyfile(ledger, project.ledger(run))
    for cell in ledger.parent.glob(f"*-cell*-{run[-4:]}.db"):
        shutil.copyfile(cell, project.ledger(cell.stem))


@pytest.mark.parametrize(("ledger", "expected"), LEDGERS)
def test_a_released_ledger_opens_whole_replays_and_gives_its_files(project, ledger, expected):
    adopt(project, ledger, run := expected["run"])
    replayed = project.ok(f"replay {run} --head {expected['head']}")
    assert replayed["checked"].items() >= expected["checked"].items()
    cells = [cell["run"] for cell in project.ok(f"inspect {run}")["run"].get("cells", ())]
    assert sum(len(project.events(one)) for one in (run, *cells)) == expected["checked"]["events"]
    assert project.ok(f"inspect {run}")["status"] == expected["status"]
    project.ok(f"rebuild {run}")
    tree = project.tree(run)
    assert {name: hashlib.sha256(tree[name]).hexdigest() for name in expected["sha256"]} == expected["sha256"]


@pytest.mark.parametrize(("ledger", "expected"), [p for p in LEDGERS if p.id.endswith("/panel")])
def test_a_released_ledger_can_be_added_to(project, ledger, expected):
    adopt(project, ledger, run := expected["run"])
    project.write("reply.txt", answer("U006"))
    project.ok(f"save {run} U006 --input reply.txt")
    assert project.ok(f"tally {run}")["tally"]["units"]["valid"] == 6
    assert project.ok(f"replay {run} --head {expected['head']}")["status"] == "verified"


@pytest.mark.parametrize(("page", "expected"), PAGES)
def test_a_released_page_with_proof_verifies_with_its_caveats_and_gives_up_its_ledgers(project, page, expected):
    found = project.swarm(["verify", page, "--json"]).json
    assert found["problem"] is None
    assert {claim["run"]: claim["head"] for claim in found["claims"]} == expected["heads"]
    assert {caveat["kind"] for caveat in found["caveats"]} >= set(expected["caveats"])
    project.ok(["import", page])
    for run, head in expected["heads"].items():
        assert project.ok(f"replay {run} --head {head}")["status"] == "verified"


@pytest.mark.parametrize("kept", sorted(HERE.glob("*/project")), ids=lambda path: path.parent.name)
def test_a_released_register_gives_the_same_audit_and_can_be_added_to(project, kept):
    shutil.copytree(kept, project.root / ".bmad-plus/swarm")
    then = json.loads((kept / "audit.json").read_text("utf-8"))
    now = project.ok(f"audit --head {then['head']} --allow missing")
    assert (now["runs"], now["reviews"], now["altered"]) == (then["runs"], then["reviews"], [])
    for listed in ("decisions", "spend", "missing"):
        assert all(new.items() >= old.items() for old, new in zip(then[listed], now[listed], strict=True))
    project.jury()
    assert project.ok(f"audit --head {then['head']} --allow missing")["runs"] == then["runs"] + 1


def test_an_event_that_gains_a_field_gets_a_new_version():
    """An older release takes an unknown field for damage, but asks for an upgrade at a higher version.

    Some fields are written only where they are set, so each must stand in some golden event of that version.
    """
    written = {}
    for ledger in HERE.glob("*/*.db"):
        with closing(sqlite3.connect(f"{ledger.as_uri()}?immutable=1", uri=True)) as db:
            for type, version, payload in db.execute("SELECT type, version, payload FROM events"):
                shape, _ = SHAPES[type.encode(), b"%d" % version]
                if version == shape.VERSION and not shape.__struct_config__.omit_defaults:
                    written.setdefault(shape, set()).update(json.loads(payload))
    assert written == {shape: {"type", *shape.__struct_encode_fields__} for shape in written}


def test_every_format_and_every_shape_of_event_has_a_golden_ledger():
    formats, shapes = set(), set()
    for ledger in HERE.glob("*/*.db"):
        with closing(sqlite3.connect(f"{ledger.as_uri()}?immutable=1", uri=True)) as db:
            formats.add(db.execute("PRAGMA user_version").fetchone()[0])
            shapes |= {
                (type.encode(), b"%d" % version) for type, version in db.execute("SELECT type, version FROM events")
            }
    assert (formats, shapes) == (set(range(1, FORMAT + 1)), set(SHAPES))


def test_a_study_says_that_its_skips_count_as_no(project):
    run = project.ok(["import", HERE / "format-2/pages/study_with_skips.html"])["run"]
    assert '"buys" is absent from 2 answers, which the rate counts as no' in " ".join(
        project.ok(f"show {run}")["warnings"]
    )
