"""A swarm's files: its frozen inputs, its briefs, and those that the ledger keeps whole."""

from collections.abc import Callable
from functools import partial

import msgspec

from ledger import layout
from ledger.contracts.images import context_file
from ledger.core.swarm.outputs import brief_renderer
from ledger.core.swarm.state import Swarm
from ledger.projections.status import Files
from ledger.text import js


def files(run: Swarm, root: str, every_unit: bool) -> Files:
    def brief(unit: str) -> bytes:
        return render(unit, layout.answer_path(root, run.id, unit))

    render = brief_renderer(run)
    inputs: dict[str, Callable[[], bytes]] = {
        "definition.json": lambda: js.dumps(msgspec.to_builtins(run.definition)),
        "cards.json": lambda: js.dumps(list(run.cards.values())),
        "template.md": partial(run.blob, run.template),
        **{context_file(name, run.blob(digest)): partial(run.blob, digest) for name, digest in run.contexts.items()},
    }
    for name, content in inputs.items():
        if (path := layout.in_tree(run.id, name)) not in run.files:
            yield path, content
    for id, unit in run.units.items() if every_unit else ():
        if unit.briefed and (path := layout.brief_file(run.id, id)) not in run.files:
            yield path, partial(brief, id)
    yield from ((path, partial(run.blob, digest)) for path, digest in run.files.items())
