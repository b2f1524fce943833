"""The way to a run's calibration, whose statistics and table reader only a calibrated run pays for loading."""

from typing import TYPE_CHECKING

from ledger.core.swarm.state import Swarm
from ledger.projections.swarm.uncertainty import Uncertainty

if TYPE_CHECKING:
    from ledger.projections.swarm.calibration import Calibration


def calibration_of(run: Swarm, doubts: Uncertainty) -> "Calibration | None":
    if run.calibrated is None:
        return None
    from ledger.projections.swarm.calibration import calibration

    return calibration(run, doubts)
