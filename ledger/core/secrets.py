"""No run is made of an input that seems to hold a secret, unless a person says that it may be."""

from collections.abc import Callable, Iterator

from ledger import events as ev
from ledger.contracts.definitions.brief import image_format
from ledger.contracts.secrets import lasting_warnings, personal_ids, secret_warnings
from ledger.contracts.shape import Source
from ledger.contracts.tables.people_and_items import item_secrets
from ledger.core.approval import require_plain_answer
from ledger.core.state import Run
from ledger.core.swarm.cards import read_cards
from ledger.errors import SwarmError
from ledger.text.encoding import encode

ConfirmSecret = Callable[[str], bool]
"""Gets a warning about a likely secret, and says whether to go on."""


def _warnings(run: Run) -> Iterator[str]:
    """Likely secrets in what goes to a model, and personal data in ids, which no redaction can erase."""
    opening = run.swarm_opening or run.opening
    if isinstance(opening, ev.ChainCreated):
        yield from secret_warnings({"task": Source("Task", "the task", encode(opening.task))})
    if isinstance(opening, ev.ReviewCreated):
        for label, files in (("Issue", opening.files), ("Template", opening.templates.values())):
            for given in files:
                yield from lasting_warnings(Source(label, given.path, run.blob(given.sha256)))
    if not isinstance(opening, ev.RunCreated):
        return
    if units := opening.inputs.units:
        yield from lasting_warnings(Source("Units file", units.path, run.blob(units.sha256)))
    for label, given in run.inputs().items():
        if label.startswith("context ") and not image_format(data := run.blob(given.sha256)):
            yield from secret_warnings({label.split()[1]: Source(label, given.path, data)})
    template = opening.inputs.template
    yield from lasting_warnings(Source("Template", template.path, run.blob(template.sha256)))
    if people := opening.people:
        yield from personal_ids("People", people.file.path, [{"id": id} for id in opening.units])
    if items := opening.items:
        yield from personal_ids("Items", items.file.path, rows := tuple(read_cards(items.rows, run.blob)))
        yield from item_secrets(items.file.path, rows, items.columns)


def require_secrets_confirmed(run: Run, confirm: ConfirmSecret | None) -> None:
    """Refuse to save a new run with a likely secret in its inputs, unless a person confirms that it may be sent."""
    for warning in _warnings(run):
        if not (confirm and require_plain_answer("what confirm_secret returns", confirm(warning))):
            raise SwarmError(
                f"No run was created. {warning.partition('. ')[0]}. Take that out, and try again. "
                "If it may be sent and kept, add --allow-secret; in Python, pass confirm_secret."
            )
