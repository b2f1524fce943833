from collections.abc import Iterator
from importlib import import_module
from typing import Any

import ledger
from ledger import DryRun, Ran
from ledger.contracts.definitions.options import given_to, overridden
from ledger.core.caveats import caveat_lines
from ledger.projections.bill import bill_lines
from ledger.projections.swarm.judged_tables import item_lines
from ledger.projections.swarm.status import WAS_ERASED, source_lines
from ledger.storage.files.paths import project_root
from ledger.storage.inputs.config import names_folder, read_run_options
from ledger.text.escaping import clipped, first_few

from .options import flags, suggested, typed_options
from .shared.command import Call, run_argument, verb
from .shared.driving import (
    drive,
    going_on,
    show_dry_run,
)


def _chosen(call: Call, run: str | None) -> dict[str, Any]:
    """The options that were typed, over those that a FOLDER holds."""
    typed = given_to("run", typed_options())
    if run is None or not names_folder(root := project_root(call.directory), run):
        return typed
    return overridden(read_run_options(root, run), typed)


def _lines(ran: Ran, by_name: str) -> Iterator[str]:
    units = ran.tally["units"]
    yield f"Disclosure: {ran.disclosure}"
    yield f"Provenance: {ran.provenance}"
    yield f"{ran.run}: {units['valid']} of {units['total']} units answered."
    yield from item_lines(ran.items)
    yield from caveat_lines(ran.caveats)
    by_reason: dict[str, list[str]] = {}
    for unit in ran.missing:
        by_reason.setdefault(unit.reason, []).append(unit.id)
    yield from (f"  {first_few(ids, 100)}  missing: {clipped(reason, 400)}" for reason, ids in by_reason.items())
    if ran.stopped or by_reason.keys() - {WAS_ERASED}:
        yield from going_on(ran.stopped, ran.message, by_name)
    yield from (f"Changed outside every scope: {path}" for path in ran.outside_scopes[:20])
    if files := [path for paths in ran.brought_back.values() for path in paths]:
        yield f"Brought back: {first_few(files, 20)}"
    yield from source_lines(ran.sources)
    yield from bill_lines(ran.bill, ran.sources)
    yield f"Tally: {ran.files.markdown}"
    yield f"Head: {ran.head}{' (replay verified)' if ran.verified else ''}"
    yield f"Next: swarm show {ran.run}"


@verb(
    "run",
    "swarm run swarm/launch --agent openai --model gpt-6-luna --dry-run",
    "swarm run swarm/launch --vary pitch=a.md,b.md --vary price=4,7 --agent claude",
    "swarm run latest --agent claude --model haiku --max-cost 1",
    "swarm run --definition jury.json --context plan=plan.md --agent llm",
    "swarm run latest --agent command --command 'ollama run --nowordwrap llama3.2'",
    late=lambda: flags("run"),
)
@run_argument(required=False, metavar="[RUN|FOLDER]")
def command(call: Call, run: str | None, **_: Any) -> int:
    """Have agents answer a run's open units, then tally and verify it.

    Name a RUN, or for a new one give a FOLDER that `swarm new` wrote, or --definition and its files. Options that you
    type win over the folder's. After Ctrl-C or a crash, the same command goes on. The exit
    code is 0 when every unit answered, else 1; the tally is written either way.
    """
    chosen = _chosen(call, run)
    try:
        done = drive(ledger.run, run)
    except ledger.UnfinishedRun as stop:
        raise ledger.UnfinishedRun(stop.run, stop.left, suggested("run", stop.run, given=chosen)) from None
    if isinstance(done, DryRun):
        return show_dry_run(call, done)
    if isinstance(done, Ran):
        call.show(
            done, _lines(done, suggested("run", done.run, given=chosen)), done.warnings + done.uncertainty.warnings
        )
        return 0 if done.succeeded else 1
    if isinstance(done, ledger.Studied):
        from .shared.study import studied_lines

        call.show(done, studied_lines(done, suggested("run", done.run, given=chosen)), done.warnings)
        return 0 if done.succeeded else 1
    kind = "chain" if isinstance(done, ledger.Chained) else "review"
    code: int = import_module(f".{kind}", __package__).conclude(call, done)  # A swarm starts faster without them.
    return code
