"""`demo`: write the example project, and take it through a run with its sample replies."""

import os
from pathlib import Path

from ledger.actions.approve import approve
from ledger.actions.briefs import briefs
from ledger.actions.init import init
from ledger.actions.replay import replay
from ledger.actions.report import report
from ledger.actions.save import save
from ledger.actions.tally import tally
from ledger.errors import SwarmError
from ledger.result import Result
from ledger.storage.files.paths import PathLike
from ledger.storage.files.reading import files_under, names_in, packaged_folder, read_if_regular
from ledger.storage.files.writing import beside, write_all

PAGE = "result.html"
SAMPLES = "No model is called: the replies are model-written samples that come with swarm-ledger."


class Demonstrated(Result, frozen=True, kw_only=True):
    """The status is `written`, or once it is played, that of the replay."""

    directory: str
    note: str = SAMPLES
    run: str | None = None
    page: str | None = None
    """The report, which carries its proof."""


def demo(
    folder: PathLike = "swarm-demo", *, play: bool = True, directory: PathLike = ".", by: str | None = None
) -> Demonstrated:
    """Write the example project into `folder`. With `play`, also take its panel to a page that verifies."""
    root = _write(Path(directory, folder))
    if not play:
        return Demonstrated(status="written", directory=str(root))
    refused = init("swarm/bike-care.toml", directory=root, by=by)
    made = approve(refused.run, yes=True, directory=root, by="demo-owner")
    briefs(made.run, directory=root, by=by)
    for unit in made.units:
        save(made.run, unit, input=f"replies/{unit}.txt", directory=root, by=by)
    proof = replay(made.run, head=tally(made.run, directory=root, by=by).head, directory=root)
    report(made.run, out=PAGE, proof=True, directory=root)
    return Demonstrated(status=proof.status, directory=str(root), run=made.run, page=str(root / PAGE))


def _write(folder: PathLike) -> Path:
    """Only into an empty folder or an earlier demo: its configuration would lower a real project's budget."""
    root, files = Path(folder).resolve(), packaged_folder("data/demo")
    same = [path for path, data in files.items() if read_if_regular(root / path) == data]
    changed = [path for path in files if path not in same and os.path.lexists(root / path)]
    drafts = set(map(beside, files))  # Of a demo that was killed.
    strangers = set(names_in(root)) - {path.partition("/")[0] for path in files} - drafts
    if (
        changed
        or root.is_file()
        or (len(same) < len(files) and (strangers or set(files_under(root)) - {*same, *drafts}))
    ):
        raise SwarmError(f"The demo needs a new or empty folder, and {root} holds other files. Run: swarm demo DIR")
    write_all(root, {path: data for path, data in files.items() if path not in same})
    return root
