"""A study's folder holds only its `run.json`, which names the cells. Their folders have the rest."""

from ledger.core.study.state import Study
from ledger.projections.status import Files


def files(study: Study, root: str, every_unit: bool) -> Files:
    return iter(())
