"""`tally`: count the valid answers."""

from typing import Any

from msgspec import Struct

from ledger import events as ev
from ledger import layout
from ledger.core.state import Swarm
from ledger.identity.actor import actor
from ledger.methods import counting
from ledger.methods.tally_markdown import LAYOUT, tally_markdown
from ledger.projections.bill import Bill, bill
from ledger.projections.swarm.notices import notices
from ledger.projections.swarm.uncertainty import Uncertainty, uncertainty
from ledger.result import Result
from ledger.storage.answer_files import take_in
from ledger.storage.open_run import Book, open_swarm
from ledger.storage.out_paths import require_writable, target
from ledger.storage.paths import PathLike
from ledger.text import js
from ledger.text.encoding import digest


class TallyFiles(Struct, frozen=True):
    json: str
    markdown: str


class Counted(Result, frozen=True, kw_only=True):
    run: str
    files: TallyFiles
    tally: dict[str, Any]
    """As in `tally.json`."""
    uncertainty: Uncertainty
    head: str
    """The hash of the tally's event. Kept elsewhere, it lets `replay` show that the log was not cut or rewritten."""
    bill: Bill | None
    warnings: tuple[str, ...]


def tally(run: str, *, out: PathLike | None = None, directory: PathLike = ".", by: str | None = None) -> Counted:
    """Take in the answer files, then write `tally.json` and the Markdown (at `out`, if given). Raises NeedsApproval."""
    with open_swarm(directory, run, "tally") as book:
        who = actor(by)
        book.require_approval(who, "tally")
        return record_tally(book, who, out)


def record_tally(book: Book[Swarm], who: ev.Actor, out: PathLike | None = None) -> Counted:
    state, path = book.run, target(book, out, "tally.md")
    with book.writing(who) as page:
        require_writable(book, [path])
        take_in(book.root, state, page)
        counted = counting.tally(state)
        json, markdown = js.dumps(counted), tally_markdown(counted)
        event = ev.Tallied(
            method=counting.METHOD,
            layout=LAYOUT,
            valid=counted["units"]["valid"],
            total=state.n,
            json=digest(json),
            markdown=digest(markdown),
            out=path,
        )
        page.add(event, json, markdown)
        return Counted(
            status="tallied",
            run=state.id,
            files=TallyFiles(book.path(layout.in_tree(state.id, "tally.json")), book.path(path)),
            tally=counted,
            uncertainty=uncertainty(state),
            head=state.head,
            bill=bill(state.attempts.values()),
            warnings=notices(state),
        )
