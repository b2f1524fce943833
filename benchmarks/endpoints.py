"""`--agent openai` against one mock server, beside a bare urllib3 loop and, if `inspect` is on PATH, Inspect."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import urllib3

from benchmarks.bench import Bench
from benchmarks.timing import MOST_MEGABYTES, Command, Cost, once, print_row, typical
from tests.support.project import PANEL

HERE, WAVE = Path(__file__).parent, 50
PITCH = "A coffee every day, from any of our forty cafes, for twenty euros a month. " * 27

Runner = Callable[[Bench, str, int], Command]
"""From a base URL and a number of units."""


@contextmanager
def _served() -> Iterator[str]:
    with subprocess.Popen([sys.executable, HERE / "endpoint_server.py"], stdout=subprocess.PIPE) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


def _alone(bench: Bench, *words: object) -> Command:
    """With no key or proxy of the machine's."""
    clean = ["env", "-i", f"HOME={bench.scratch}", "LANG=C.UTF-8"]
    return Command([*clean, *map(str, words)], bench.project.root, bench.clear)


def _ours(bench: Bench, url: str, n: int, price: str = "--price 1,5") -> Command:
    line = f"run {PANEL} --n {n} --wave {WAVE} --seed 7 --approved --agent openai --model gpt-5-mini {price}"
    return _alone(bench, bench.programs / "swarm", *line.split(), "--base-url", url)


def _bare(bench: Bench, url: str, n: int) -> Command:
    return _alone(bench, bench.programs / "python", HERE / "bare_loop.py", url, n, WAVE)


def _inspect(bench: Bench, url: str, n: int) -> Command:
    shutil.copy(HERE / "inspect_task.py", bench.project.root)
    line = f"eval inspect_task.py -T n={n} --model openai-api/mock/mock --max-connections {WAVE} --display none"
    return _alone(bench, "MOCK_API_KEY=dummy", f"MOCK_BASE_URL={url}", shutil.which("inspect"), *line.split())


def _in_turn(bench: Bench, origin: str, n: int, *runners: Runner, delay: float = 0, most: int = 3) -> list[Cost]:
    """The server counts the requests: Inspect's exit code is 0 even if it could not send one."""

    def counted(runner: Runner) -> Cost:
        cost = once(command := runner(bench, f"{origin}/{delay}/v1", n))
        if (asked := urllib3.request("GET", origin).json()) != n:
            raise SystemExit(f"{' '.join(command.words)} sent {asked} requests, not {n}.")
        return cost

    rounds = [[counted(runner) for runner in runners] for _ in range(min(bench.repeats, most))]
    return [typical(costs) for costs in zip(*rounds, strict=True)]


def _row(name: str, cost: Cost, ratio: float | None = None, of: str = "", target: float | None = None) -> None:
    verdict = "" if ratio is None or target is None else f"{target:g}×, {'met' if ratio <= target else 'missed'}"
    figures = f"{cost.seconds:.1f}", f"{cost.cpu:.2f}", f"{cost.peak / 1e6:.0f}"
    print_row(name, *figures, "" if ratio is None else f"{ratio:.2f}× {of}", verdict)


def _with_quick_replies(timed: Callable[..., list[Cost]]) -> float:
    """Our peak at 10,000 units."""
    bare, ours, listed = timed(10_000, _bare, _ours, partial(_ours, price=""))
    _row("Bare loop, 10,000 units", bare)
    _row("`swarm`, 10,000 units", ours, ours.cpu / bare.cpu, "the loop's CPU", 2)
    _row("The same with the listed price", listed, listed.cpu / bare.cpu, "the loop's CPU", 2)
    [many] = timed(100_000, _ours, most=1)
    _row("`swarm`, 100,000 units", many, many.cpu / ours.cpu, "the CPU of 10,000", 11)
    return max(ours.peak, listed.peak)


def _with_slow_replies(timed: Callable[..., list[Cost]]) -> None:
    """Inspect gets only the smaller run, since the larger would cost it several minutes."""
    for n in (10_000, 1000):
        bare, ours = timed(n, _bare, _ours, delay=0.5, most=1)
        _row(f"Bare loop, {n:,} replies of 0.5 s", bare)
        _row(f"`swarm`, {n:,} replies of 0.5 s", ours, ours.seconds / bare.seconds, "the loop's time", 1.05)
    if shutil.which("inspect"):
        [peer] = timed(1000, _inspect, delay=0.5, most=1)
        _row("Inspect, 1,000 replies of 0.5 s", peer, peer.cpu / ours.cpu, "our CPU")
    else:
        print_row("Inspect is left out: `inspect` is not on PATH", *[""] * 5)


def endpoints(bench: Bench) -> None:
    pitch = (bench.project.root / "pitch.md").read_bytes()
    bench.project.write("pitch.md", PITCH)
    print(f"\n### A model server, {WAVE} requests at once\n")
    print_row("Runner", "Time (s)", "CPU (s)", "Peak (MB)", "Ratio", "Target")
    print("|---|---:|---:|---:|---|---|")
    with _served() as origin:
        peak = _with_quick_replies(timed := partial(_in_turn, bench, origin))
        _with_slow_replies(timed)
    print(
        f"\nThe target of {MOST_MEGABYTES} MB at 10,000 units is {'met' if peak / 1e6 <= MOST_MEGABYTES else 'missed'}."
    )
    bench.project.write("pitch.md", pitch)
