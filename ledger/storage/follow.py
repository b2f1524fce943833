"""A run's events, as they come."""

import time
from collections.abc import Iterator
from pathlib import Path

from ledger.events import Entry
from ledger.storage.open_run import Log

_LOOK_EVERY = 0.2
_FIRST_WAIT = 1.0
"""Seconds for a driver that was started a moment ago to take the run's lock."""


def following(root: Path, log: Log, run: str) -> Iterator[Entry]:
    """From the first, until nobody drives the run."""
    from ledger.storage.lock import is_held  # `log` starts faster without it.

    last, patient_until = None, time.monotonic() + _FIRST_WAIT
    while True:
        driven = is_held(root, run)  # Before reading, so that a driver's last events are not missed.
        for entry in log.entries(last):
            last = (entry.hash, entry.seq)
            yield entry
        if not driven and time.monotonic() > patient_until:
            return
        time.sleep(_LOOK_EVERY)
