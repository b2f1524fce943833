"""Where the `swarm` program begins."""

import gc


def start() -> int:
    """Neither modules nor a large run's state, which is many small objects, leave cycles worth collecting."""
    gc.set_threshold(100_000)
    from .main import main

    return main()
