"""`search`: find a person's data or a key in all that the project keeps, before and after a redaction."""

from ledger.errors import SwarmError
from ledger.identity.actor import as_typed
from ledger.methods.human_cells import PSEUDONYM, rater_kept
from ledger.result import Result
from ledger.storage.erasure.erase import project_outputs
from ledger.storage.erasure.remnants import Remnant, find_remnants
from ledger.storage.files.paths import PathLike, project_root
from ledger.storage.ledger import catalog
from ledger.text.search import SearchText

MOST_TEXTS = 100
SHORTEST, LONGEST = 3, 1000


class Searched(Result, frozen=True, kw_only=True):
    """The status is `found`, also where something could not be searched; or `absent`. It never repeats the texts."""

    ledgers: int
    places: tuple[Remnant, ...]


def search(*texts: str, directory: PathLike = ".") -> Searched:
    """Name each ledger, file of a run, report, export or sheet that holds any of `texts`, and what erases it."""
    root, typed = project_root(directory), [as_typed(text).strip() for text in texts]
    if not 1 <= len(typed) <= MOST_TEXTS or not all(SHORTEST <= len(text) <= LONGEST for text in typed):
        raise SwarmError(f"search takes 1 to {MOST_TEXTS} texts, each of {SHORTEST} to {LONGEST} characters.")
    ledgers = catalog.ledger_ids(root)
    kept = {rater_kept(text, run) for text in typed for run in ledgers} - {*typed}
    pseudonyms, texts_sought = {one.encode() for one in kept}, SearchText(typed)

    def found_in(data: bytes) -> bool:
        named = PSEUDONYM.findall(data.replace(b"\0", b"")) if pseudonyms else ()
        return texts_sought.found_in(data) or not pseudonyms.isdisjoint(named)

    places = find_remnants(root, found_in, "the text", project_outputs(root))
    if not (ledgers or places):
        raise SwarmError(f"There is no run in {root}, so nothing was searched. Name a project with -d.")
    return Searched(status="found" if places else "absent", ledgers=len(ledgers), places=places)
