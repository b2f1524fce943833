"""Make a report, and hold one to its ledgers: replay them, make the page again, and compare."""

import os
import re
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from ledger import layout
from ledger.core.caveats import ProjectKnowledge
from ledger.core.state import Run
from ledger.core.swarm.state import Swarm
from ledger.errors import Mismatch, NeedsUpgrade, SwarmError
from ledger.projections.pages.manifest import check_headline, printed_heads, require_same
from ledger.projections.pages.report import report_page
from ledger.projections.swarm.compared import comparable, compared
from ledger.projections.views import TalliedView
from ledger.storage.files.reading import packaged
from ledger.storage.ledger.open_run import open_run
from ledger.storage.proof.embedded import Page, open_page
from ledger.storage.proof.replay import no_such_head
from ledger.storage.proof.verification import CheckedClaim, VerifyRequest, seq_of, verify_claim
from ledger.storage.proof.view import view_of
from ledger.version import VERSION


def _packaged(name: str) -> str:
    return packaged(f"projections/pages/{name}").decode("utf-8").replace("\r\n", "\n")


def page_of(views: Sequence[TalliedView[Run]], *, proof: bool) -> tuple[bytes, tuple[str, ...]]:
    """The page of one run or of two, and its warnings."""
    return report_page(views, _packaged("report.css"), _packaged("report.js"), proof)


def _ledger(root: Path, file: Path, page: Page, run: str) -> Path:
    """In the page; or for a page with no proof, in the project or beside the page."""
    places = [page.ledgers.get(run)] if page.ledgers else [root / layout.ledger_file(run), file.with_name(f"{run}.db")]
    if found := next((path for path in places if path and os.path.isfile(path)), None):
        return found
    raise Mismatch(
        None,
        f"the page carries no proof of run {run}, whose ledger is neither in this project nor beside the page. "
        f"Ask for a page made with: swarm report {run} --proof",
    )


def _event(path: Path, head: str) -> int:
    try:
        seq = seq_of(path, head) if re.fullmatch("[0-9a-f]{64}", head) else None
    except NeedsUpgrade:
        raise
    except SwarmError:
        raise Mismatch(None, "the page's ledger is damaged, or is no ledger") from None
    if seq is None:
        raise Mismatch(None, "the page's head is not in its ledger: one was changed, or it is another run's")
    return seq


def _leave_skips_out(run: Run) -> None:
    """Count a study as release 0.2.0 did for its page, whatever `tally.base` says. This changes only the state."""
    for cell in run.members() if run.kind == "study" else ():
        if isinstance(cell, Swarm):
            cell.definition = replace(cell.definition, tally=replace(cell.definition.tally, base="answered"))


def hold_page(asked: VerifyRequest, file: Path) -> list[CheckedClaim]:
    """One for each run that it shows. Raises Mismatch."""
    root = asked.root
    with open_page(file) as page, ExitStack() as stack:
        manifest = page.manifest
        heads = {basis.run: basis.head for basis in manifest.shown} if manifest else printed_heads(page.body)
        told = (
            {basis.run: basis.known for basis in manifest.shown}
            if manifest
            else dict.fromkeys(heads, ProjectKnowledge())
        )
        if not heads:
            why = "it is not a report, they were taken out, or it was saved again as UTF-16"
            raise Mismatch(None, f"the page names no run and no head: {why}. Ask for the file that swarm wrote")
        paths = {run: _ledger(root, file, page, run) for run in heads}
        shown = {run: _event(paths[run], head) for run, head in heads.items()}
        given = {run: seq for run, path in paths.items() if asked.head and (seq := seq_of(path, asked.head))}
        if asked.head and not given:
            raise no_such_head(asked.head)
        own = {run: run for run, path in paths.items() if path == root / layout.ledger_file(run)}
        seqs = {run: min(seq, given.get(run, seq)) for run, seq in shown.items()}
        cuts = {basis.run: basis.cut for basis in manifest.shown} if manifest else {}
        held = [
            verify_claim(asked, path, own.get(run), seqs[run], told[run], cuts.get(run)) for run, path in paths.items()
        ]
        if [one.claim.run for one in held] != list(paths):
            raise Mismatch(None, "the page's ledger is that of another run than it names")
        views = []
        for run, path in paths.items():
            opened = stack.enter_context(open_run(root, path, or_file=True, most=shown[run]))
            opened.open_parts(proved=False)
            views.append(view_of(opened, told[run], cuts.get(run)))
        if manifest and manifest.release == "0.2.0":
            _leave_skips_out(views[0].run)
        again, _ = page_of(views, proof=bool(page.ledgers))
        if views[1:] and seqs == shown:
            held[0] = replace(held[0], comparison=compared(*map(comparable, views)).comparison.sentence)
    if page.body != again and (erased := [one for one in held if one.redacted_at > shown[one.claim.run]]):
        raise Mismatch(
            None,
            f"the page is from before the redaction at event {erased[0].redacted_at}, so its ledger can no longer tell "
            "whether it was edited. It may still show what was erased: delete it, and make another",
        )
    if page.body == again or (manifest and manifest.release == VERSION):
        require_same(page.body, again)
        return held
    of_items = isinstance(first := views[0].run, Swarm) and first.items is not None
    caveat = check_headline(page.body, again, manifest.release if manifest else None, of_items=of_items)
    return [replace(held[0], caveats=(*held[0].caveats, caveat)), *held[1:]]
