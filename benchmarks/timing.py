"""Time a command against a baseline, turn and turn about, and print the medians as a Markdown table."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

MOST_MEGABYTES = 100


@dataclass(frozen=True)
class Command:
    words: Sequence[str]
    folder: Path
    prepare: Callable[[], object] = lambda: None
    """Puts back what the last run changed. It is not timed."""
    code: int = 0


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu: float
    peak: float


@dataclass(frozen=True)
class Case:
    name: str
    command: Command
    baseline: Command
    target: float
    """The most that the command may take, in baselines."""


def once(command: Command) -> Cost:
    command.prepare()
    stopwatch = [sys.executable, "-S", str(Path(__file__).with_name("stopwatch.py"))]
    plain = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "SWARM_"))}
    done = subprocess.run(
        [*stopwatch, *command.words],
        cwd=command.folder,
        env=plain,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    code, *figures = done.stdout.split() or ["none"]
    if code != str(command.code):
        raise SystemExit(f"{' '.join(command.words)} gave exit code {code}, not {command.code}.\n{done.stderr}")
    return Cost(*map(float, figures))


def typical(costs: Sequence[Cost]) -> Cost:
    return Cost(median(c.seconds for c in costs), median(c.cpu for c in costs), max(c.peak for c in costs))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_table(title: str, baseline: str, cases: Iterable[Case], repeats: int) -> None:
    print(f"\n### {title}\n")
    print_row("Command", "Time (ms)", "CPU (ms)", f"{baseline} (ms)", "Ratio", "Target", "Peak (MB)", "Result")
    print("|---|---:|---:|---:|---:|---:|---:|---|")
    for case in cases:
        pairs = [(once(case.command), once(case.baseline)) for _ in range(repeats)]
        cost, base = (typical(costs) for costs in zip(*pairs, strict=True))
        ratio, megabytes = cost.seconds / base.seconds, cost.peak / 1e6
        result = "met" if ratio <= case.target and megabytes < MOST_MEGABYTES else "missed"
        times = (f"{seconds * 1000:.0f}" for seconds in (cost.seconds, cost.cpu, base.seconds))
        print_row(case.name, *times, f"{ratio:.2f}×", f"{case.target:g}×", f"{megabytes:.0f}", result)
