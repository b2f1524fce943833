"""Write tests/golden/VERSION from scripted answers: ledgers, and pages with proof. Run it when a shape changes."""

import getpass
import hashlib
import json
import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any, get_args

REPOSITORY = Path(__file__).resolve().parents[1]
sys.path.append(str(REPOSITORY))

from ledger.events import Event  # noqa: E402
from ledger.version import VERSION  # noqa: E402
from tests.golden.scenes import SCENES, surroundings  # noqa: E402
from tests.support.project import Project  # noqa: E402

RELEASED = ("0.1.0", "0.2.0")
"""Their files, in format-1 and format-2, are kept as they wrote them. Add a version here when it is released."""
WITH_PAGES = ("panel", "chain", "review", "study", "isolated", "items", "calibrated")


def expectations(project: Project, run: str) -> dict[str, Any]:
    """Only JSON files are held to their bytes: briefs name the project's folder, and prose may improve."""
    replayed = project.ok(f"replay {run}")
    files = sorted((name, data) for name, data in project.tree(run).items() if name.endswith(".json"))
    return {
        "run": run,
        "status": project.ok(f"inspect {run}")["status"],
        "head": replayed["head"],
        "checked": {name: count for name, count in replayed["checked"].items() if count and name != "files"},
        "sha256": {name: hashlib.sha256(data).hexdigest() for name, data in files},
    }


def shapes_in(ledger: Path) -> set[tuple[str, int]]:
    with closing(sqlite3.connect(ledger)) as db:
        return set(db.execute("SELECT type, version FROM events"))


def require_anonymous(ledger: Path, scratch: Path) -> None:
    data = ledger.read_bytes()
    for private in (str(scratch), str(REPOSITORY), sys.prefix, f"{Path.home()}/", f'"name":"{getpass.getuser()}"'):
        if private.encode() in data:
            sys.exit(f"{ledger.name} holds {private}. Mend its scene in tests/golden/scenes.py. Nothing was written.")


def play(scratch: Path) -> Path:
    """The folder of ledgers, with what is expected of them."""
    ((made := scratch / "made") / "pages").mkdir(parents=True)
    expected, pages, shapes = {}, {}, set()
    for name, scene in SCENES.items():
        project = Project(scratch / name)
        run = scene(project)
        expected[name] = expectations(project, run)
        cells = [cell["run"] for cell in project.ok(f"inspect {run}")["run"].get("cells", ())]
        for id, file in ((run, name), *zip(cells, cells, strict=True)):
            ledger = shutil.copyfile(project.ledger(id), made / f"{file}.db")
            require_anonymous(ledger, scratch)
            shapes |= shapes_in(ledger)
        if name in WITH_PAGES:
            reported = project.ok(f"report {run} --proof")
            require_anonymous(shutil.copyfile(reported["file"], made / f"pages/{name}.html"), scratch)
            pages[name] = {"heads": reported["heads"], "caveats": [caveat["kind"] for caveat in reported["caveats"]]}
    if lacking := sorted(shape.__name__ for shape in get_args(Event) if (shape.__name__, shape.VERSION) not in shapes):
        sys.exit(f"No scene gives {', '.join(lacking)}. Add one to tests/golden/scenes.py. Nothing was written.")
    for name, listing in (("expected.json", expected), ("pages/pages.json", pages)):
        (made / name).write_text(json.dumps(listing, indent=2) + "\n", encoding="utf-8")
    return made


def main() -> None:
    if VERSION in RELEASED:
        sys.exit(f"Version {VERSION} is released, so its golden files are never made again.")
    target = REPOSITORY / "tests/golden" / VERSION
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        variables = surroundings(scratch) | {"HOME": str(Path.home())}
        os.environ.clear()  # Or the ledgers would say from within which assistant they were made.
        os.environ.update(variables)
        made = play(scratch)
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(made, target)
    print(f"Wrote {target.relative_to(REPOSITORY)}")


if __name__ == "__main__":
    main()
