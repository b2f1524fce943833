"""Keep the books for a swarm of agents.

The names in `__all__` are the whole public API: the verbs of the `swarm` command, the struct that each returns
(which its `--json` prints), and the errors. Every submodule is private, and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ledger.version import VERSION

__version__ = VERSION

_NAMES = {
    "actions.approve": ("ApprovedRun", "approve"),
    "actions.audit": ("Audited", "audit"),
    "actions.briefs": ("Briefed", "briefs"),
    "actions.calibrate": ("Corrected", "Picked", "SheetRead", "calibrate"),
    "actions.chain": ("chain",),
    "actions.chains": ("Chains", "chains"),
    "actions.check": ("Checked", "check"),
    "actions.compare": ("compare",),
    "actions.demo": ("Demonstrated", "demo"),
    "actions.export": ("Exported", "export", "rows"),
    "actions.import_run": ("Imported", "import_run"),
    "actions.init": ("init",),
    "actions.inspect": ("Inspected", "inspect"),
    "actions.install": ("Installed", "install"),
    "actions.log": ("Logged", "LoggedEvent", "log", "stream_log"),
    "actions.new": ("Starter", "new"),
    "actions.override": ("Overridden", "override"),
    "actions.plan": ("Planned", "plan"),
    "actions.rebuild": ("Rebuilt", "rebuild"),
    "actions.redact": ("Erased", "NotErased", "redact"),
    "actions.replay": ("Replayed", "replay"),
    "actions.report": ("Reported", "report"),
    "actions.retry": ("retry",),
    "actions.review": ("review",),
    "actions.run": ("run",),
    "actions.runs": ("Listed", "runs"),
    "actions.save": ("Saved", "save"),
    "actions.schema": ("schema",),
    "actions.search": ("Searched", "search"),
    "actions.show": ("show",),
    "actions.sync": ("Synced", "sync"),
    "actions.tally": ("tally",),
    "actions.verify": ("Verification", "verify"),
    "actions.void": ("Voided", "void"),
    "core.approval": ("Proposal",),
    "core.caveats": ("Caveat",),
    "errors": ("Interrupted", "NeedsApproval", "SwarmError", "UnfinishedRun"),
    "flows.chain": ("Chained",),
    "flows.review.drive": ("Reviewed",),
    "flows.start": ("DryRun",),
    "flows.study": ("Studied",),
    "flows.swarm": ("Ran",),
    "projections.log": ("Progress",),
    "projections.status": ("Created",),
    "projections.study.results": ("CountedStudy", "ShownCard", "ShownStudy"),
    "projections.swarm.compared": ("Compared",),
    "projections.swarm.counted": ("Counted",),
    "projections.swarm.preview": ("Previewed",),
    "projections.swarm.results": ("ShownTally", "ShownUnit"),
    "projections.views": ("ShownFlow", "ShownPart"),
}
"""The public names, by the module that has each. After a change, run `python scripts/generate.py`."""

if TYPE_CHECKING:
    # generated: begin
    from ledger.actions.approve import ApprovedRun as ApprovedRun
    from ledger.actions.approve import approve as approve
    from ledger.actions.audit import Audited as Audited
    from ledger.actions.audit import audit as audit
    from ledger.actions.briefs import Briefed as Briefed
    from ledger.actions.briefs import briefs as briefs
    from ledger.actions.calibrate import Corrected as Corrected
    from ledger.actions.calibrate import Picked as Picked
    from ledger.actions.calibrate import SheetRead as SheetRead
    from ledger.actions.calibrate import calibrate as calibrate
    from ledger.actions.chain import chain as chain
    from ledger.actions.chains import Chains as Chains
    from ledger.actions.chains import chains as chains
    from ledger.actions.check import Checked as Checked
    from ledger.actions.check import check as check
    from ledger.actions.compare import compare as compare
    from ledger.actions.demo import Demonstrated as Demonstrated
    from ledger.actions.demo import demo as demo
    from ledger.actions.export import Exported as Exported
    from ledger.actions.export import export as export
    from ledger.actions.export import rows as rows
    from ledger.actions.import_run import Imported as Imported
    from ledger.actions.import_run import import_run as import_run
    from ledger.actions.init import init as init
    from ledger.actions.inspect import Inspected as Inspected
    from ledger.actions.inspect import inspect as inspect
    from ledger.actions.install import Installed as Installed
    from ledger.actions.install import install as install
    from ledger.actions.log import Logged as Logged
    from ledger.actions.log import LoggedEvent as LoggedEvent
    from ledger.actions.log import log as log
    from ledger.actions.log import stream_log as stream_log
    from ledger.actions.new import Starter as Starter
    from ledger.actions.new import new as new
    from ledger.actions.override import Overridden as Overridden
    from ledger.actions.override import override as override
    from ledger.actions.plan import Planned as Planned
    from ledger.actions.plan import plan as plan
    from ledger.actions.rebuild import Rebuilt as Rebuilt
    from ledger.actions.rebuild import rebuild as rebuild
    from ledger.actions.redact import Erased as Erased
    from ledger.actions.redact import NotErased as NotErased
    from ledger.actions.redact import redact as redact
    from ledger.actions.replay import Replayed as Replayed
    from ledger.actions.replay import replay as replay
    from ledger.actions.report import Reported as Reported
    from ledger.actions.report import report as report
    from ledger.actions.retry import retry as retry
    from ledger.actions.review import review as review
    from ledger.actions.run import run as run
    from ledger.actions.runs import Listed as Listed
    from ledger.actions.runs import runs as runs
    from ledger.actions.save import Saved as Saved
    from ledger.actions.save import save as save
    from ledger.actions.schema import schema as schema
    from ledger.actions.search import Searched as Searched
    from ledger.actions.search import search as search
    from ledger.actions.show import show as show
    from ledger.actions.sync import Synced as Synced
    from ledger.actions.sync import sync as sync
    from ledger.actions.tally import tally as tally
    from ledger.actions.verify import Verification as Verification
    from ledger.actions.verify import verify as verify
    from ledger.actions.void import Voided as Voided
    from ledger.actions.void import void as void
    from ledger.core.approval import Proposal as Proposal
    from ledger.core.caveats import Caveat as Caveat
    from ledger.errors import Interrupted as Interrupted
    from ledger.errors import NeedsApproval as NeedsApproval
    from ledger.errors import SwarmError as SwarmError
    from ledger.errors import UnfinishedRun as UnfinishedRun
    from ledger.flows.chain import Chained as Chained
    from ledger.flows.review.drive import Reviewed as Reviewed
    from ledger.flows.start import DryRun as DryRun
    from ledger.flows.study import Studied as Studied
    from ledger.flows.swarm import Ran as Ran
    from ledger.projections.log import Progress as Progress
    from ledger.projections.status import Created as Created
    from ledger.projections.study.results import CountedStudy as CountedStudy
    from ledger.projections.study.results import ShownCard as ShownCard
    from ledger.projections.study.results import ShownStudy as ShownStudy
    from ledger.projections.swarm.compared import Compared as Compared
    from ledger.projections.swarm.counted import Counted as Counted
    from ledger.projections.swarm.preview import Previewed as Previewed
    from ledger.projections.swarm.results import ShownTally as ShownTally
    from ledger.projections.swarm.results import ShownUnit as ShownUnit
    from ledger.projections.views import ShownFlow as ShownFlow
    from ledger.projections.views import ShownPart as ShownPart
    # generated: end
else:
    _MODULE_OF = {name: module for module, names in _NAMES.items() for name in names}
    __all__ = [*_MODULE_OF]  # noqa: PLE0604

    def __getattr__(name: str) -> object:
        """Each verb loads when it is first used: start-up is most of a command's time."""
        if name in _MODULE_OF:
            return getattr(import_module(f"ledger.{_MODULE_OF[name]}"), name)
        raise AttributeError(f"module 'ledger' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
