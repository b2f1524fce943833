"""Where the `swarm` program begins and ends."""

import atexit
import gc
import gettext
import os
import sys


def _leave(codes: list[int]) -> None:
    """Python would now free every object one by one, which takes a tenth of a short verb's time and gains nothing."""
    if codes:
        try:
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
        except (OSError, ValueError):
            return
        os._exit(codes[0])


def start() -> int:
    """Neither modules nor a large run's state, which is many small objects, leave cycles worth collecting."""
    gc.set_threshold(100_000)
    gettext.gettext = str  # type: ignore[assignment]  # Or click searches the disk for a translation of each message.
    codes: list[int] = []
    atexit.register(_leave, codes)  # The first to be registered runs last, after every thread and other handler.
    from .main import main

    codes.append(main())
    return codes[0]
