"""Write a report: one HTML file that needs nothing else."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

from ledger.core.caveats import Caveat, ProjectKnowledge
from ledger.core.erasure.decide import files_kept
from ledger.core.provenance import provenance
from ledger.core.state import Run
from ledger.core.swarm.cuts import Cut, cut_of
from ledger.core.swarm.state import rounds_behind
from ledger.errors import SwarmError
from ledger.projections.pages.manifest import Manifest, manifest_line
from ledger.projections.views import caveats_of, disclosure_of
from ledger.result import Result
from ledger.seal import encode
from ledger.storage.files.outputs import destination, holding_outputs, make_room, write_output
from ledger.storage.files.paths import PathLike, project_root
from ledger.storage.ledger import catalog
from ledger.storage.ledger.rounds import ledger_of
from ledger.storage.proof.view import KnowsMore, open_view
from ledger.text.encoding import digest
from ledger.text.escaping import first_few
from ledger.version import VERSION

GIVES_AWAY = (
    "The page holds all that replay needs: every input, every raw reply, refused and voided ones too, each command "
    "and error of the agents, and who acted when. Send it only to someone who may read all of that."
)


class Reported(Result, frozen=True, kw_only=True):
    disclosure: str
    provenance: str
    file: str
    heads: dict[str, str]
    """By run."""
    proof: bool = False
    """The page carries the ledger."""
    warnings: tuple[str, ...]
    caveats: tuple[Caveat, ...] = ()


def _ledgers(root: Path, name: PathLike, run: Run) -> dict[str, Path]:
    path = catalog.locate(root, os.fspath(name))[0]
    earlier = {id: found for id in rounds_behind(run) if (found := ledger_of(root, id, path))}
    return {run.id: path} | earlier | {part: path.with_name(f"{part}.db") for part in run.parts()}


def _of_people(run: Run) -> Iterator[str]:
    if not run.has_people:
        return
    files = first_few(files_kept(run), 5)
    whole = (
        f" It also has {files}. To keep only what is counted, first run: "
        f"swarm redact {run.id} --human-file --reason TEXT"
    )
    yield f"The page holds what each real person answered, with their id and any rater's name.{whole if files else ''}"


def write_report(
    run: PathLike,
    other: PathLike | None,
    out: PathLike | None,
    directory: PathLike,
    more: KnowsMore,
    *,
    proof: bool,
    cut: Cut | None = None,
) -> Reported:
    # `swarm --help` imports this module, and needs no renderer.
    from ledger.storage.proof.pages import page_of

    if cut and other is not None:
        raise SwarmError("A comparison cannot be cut. Report each run by itself, or quote a value that has a space.")
    root = project_root(directory)
    with holding_outputs(root, run, other), ExitStack() as stack:
        names = [name for name in (run, other) if name is not None]
        views = [stack.enter_context(open_view(root, name, more, cut)) for name in names]
        runs = [view.run for view in views]
        alone = f"cut-{digest(encode(cut))[:8]}.html" if cut else "report.html"
        path = destination(root, out, runs[0].id, alone if other is None else f"compared-with-{runs[1].id}.html")
        body, warnings = page_of(views, proof=proof)
        of_people = [said for one in runs for said in _of_people(one)] if proof else []
        page: Iterable[bytes] = [body, manifest_line(Manifest(VERSION, tuple(view.basis for view in views)))]
        if proof:
            from ledger.storage.proof.embedded import embedded

            ledgers = {
                id: file
                for name, one in zip(names, runs, strict=True)
                for id, file in _ledgers(root, name, one).items()
            }
            page, warnings = chain(page, embedded(ledgers)), (*warnings, *of_people, GIVES_AWAY)
        warnings += make_room(root, runs[0].id, path) if out is None else ()
        file = write_output(root, path, page, "report", runs)
    return Reported(
        status="reported",
        disclosure=disclosure_of(*runs),
        provenance=provenance(*runs),
        file=file,
        heads={state.id: state.head for state in runs},
        proof=proof,
        warnings=warnings,
        caveats=caveats_of(views),
    )


def _with_history(root: Path, run: Run, known: ProjectKnowledge) -> ProjectKnowledge:
    """With what only git can tell of a review."""
    if run.kind != "review":
        return known
    from ledger.workspace.commits import with_blocks_under  # Only a review pays for it.

    return with_blocks_under(root, run, known)


def report(
    run: PathLike,
    other: PathLike | None = None,
    *,
    out: PathLike | None = None,
    proof: bool = False,
    split: str | Sequence[str] | None = None,
    where: str | Sequence[str] | None = None,
    measure: str | Sequence[str] | None = None,
    nps: str | Sequence[str] | None = None,
    best: str | Sequence[str] | None = None,
    directory: PathLike = ".",
) -> Reported:
    """The page of a run or a ledger file as of its last tally, or of `other` against it. Records nothing.

    With `proof`, the page carries what replay needs, for `verify` and `import_run`. Cuts are as in `show`.
    """
    cut = cut_of(split=split, where=where, measure=measure, nps=nps, best=best)
    return write_report(run, other, out, directory, _with_history, proof=proof, cut=cut)
