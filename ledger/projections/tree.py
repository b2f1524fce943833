"""Every file of a run but its answers, by path in the project. Content is rendered only when it is asked for."""

from collections.abc import Callable
from functools import partial

import msgspec

from ledger import layout
from ledger.core.state import AnyRun, Chain, Review, Swarm
from ledger.methods.briefs import Blobs, answer_path, renderer
from ledger.projections.record import record
from ledger.text import js
from ledger.text.encoding import decode, encode

Tree = dict[str, Callable[[], bytes]]


def tree(run: AnyRun, root: str, blob: Blobs) -> Tree:
    """`root` is the project's folder, which briefs name in their answer's path."""
    files = _of_swarm(run, root, blob) if isinstance(run, Swarm) else _of_flow(run, blob)
    return files | {layout.in_tree(run.id, "run.json"): lambda: js.dumps(record(run))}


def has_answers_folder(run: AnyRun) -> bool:
    return isinstance(run, Swarm) and run.status in ("briefed", "tallied")


def _of_swarm(run: Swarm, root: str, blob: Blobs) -> Tree:
    def text(digest: str) -> bytes:
        return encode(decode(blob(digest)))

    def brief(unit: str) -> bytes:
        return render(unit, answer_path(root, run.id, unit))

    render = renderer(run, blob)
    inputs: Tree = {
        "definition.json": lambda: js.dumps(msgspec.to_builtins(run.definition)),
        "cards.json": lambda: js.dumps(run.opening.cards),
        "template.md": partial(text, run.template),
        **{f"context/{name}.md": partial(text, digest) for name, digest in run.contexts.items()},
    }
    return {
        **{layout.in_tree(run.id, name): content for name, content in inputs.items()},
        **{layout.brief_file(run.id, id): partial(brief, id) for id, unit in run.units.items() if unit.briefed},
        **{path: partial(blob, digest) for path, digest in run.files.items()},
    }


def _of_flow(run: Chain | Review, blob: Blobs) -> Tree:
    from ledger.projections.chain import files as chain
    from ledger.projections.review import files as review  # The bookkeeping verbs start faster without them.

    files = chain.files(run, blob) if isinstance(run, Chain) else review.files(run, blob)
    return {layout.in_tree(run.id, name): content for name, content in files.items()}
