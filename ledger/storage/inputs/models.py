"""The jurors' models that a follow-up keeps."""

from pathlib import Path

from ledger import events as ev
from ledger.contracts.definitions.options import Options
from ledger.core.swarm.cards import FollowedUnits
from ledger.core.swarm.state import Swarm
from ledger.storage.ledger.open_run import open_run


def earlier_models(root: Path, options: Options, earlier: FollowedUnits | None) -> dict[str, ev.JurorModel]:
    if earlier is None or earlier.kind != "jury":
        return {}
    name = options.from_run if options.from_run and (root / options.from_run).is_file() else earlier.run
    with open_run(root, name, or_file=True, most=1) as opened:
        return opened.run.models if isinstance(opened.run, Swarm) else {}
