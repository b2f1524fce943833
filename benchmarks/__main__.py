"""`python -m benchmarks [SECTION]...` prints Markdown tables."""

import os
import platform
import sqlite3
import tempfile
from pathlib import Path

import click

from benchmarks.bench import FLOOR, Bench
from benchmarks.sections import SECTIONS


@click.command()
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)))
@click.option("--repeats", type=click.IntRange(1), default=11, show_default=True, help="Runs of each command.")
def main(sections: tuple[str, ...], repeats: int) -> None:
    """Time the installed wheel. With no section named, all of them."""
    print(
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, "
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}. Medians of {repeats} processes. "
        f'The floor is `python -c "{FLOOR}"`.'
    )
    with tempfile.TemporaryDirectory(prefix="swarm-bench-") as scratch:
        os.environ["XDG_STATE_HOME"] = scratch  # For worktrees and isolated copies.
        bench = Bench(Path(scratch), repeats)
        for name in sections or SECTIONS:
            bench.clear()
            SECTIONS[name](bench)


main()
