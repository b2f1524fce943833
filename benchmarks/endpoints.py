"""`--agent openai` against a mock server, beside lm-deluge, the fastest peer that we found.

The peer is installed into a scratch environment, unless BENCH_PEER names the folder of one that has it.
"""

import http.client
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.timing import MOST_MEGABYTES, Command, Cost, once, print_row, typical
from ledger.agents.programs.system import allow_many_pipes
from tests.support.project import PANEL

HERE, PEER = Path(__file__).parent, "lm-deluge==0.0.168"
UNITS, WAVE, WIDE_WAVE, SLOW_SECONDS = 10_000, 50, 1000, 2
SENTENCE = "A coffee every day, from any of our forty cafes, for twenty euros a month. "
PITCH = SENTENCE * 27

Runner = Callable[[str, int], Command]
"""From a base URL and a wave."""


@contextmanager
def served() -> Iterator[int]:
    allow_many_pipes()  # The server and the peer inherit the limit on open files.
    with subprocess.Popen([sys.executable, HERE / "endpoint_server.py"], stdout=subprocess.PIPE) as server:
        try:
            yield int(server.stdout.readline())
        finally:
            server.kill()


def _peers_python(bench: Bench) -> Path:
    if named := os.environ.get("BENCH_PEER"):
        return Path(named, "bin/python").absolute()
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv := bench.scratch / "peer"], check=True)
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--python", str(venv / "bin/python")]
    subprocess.run([*pip, "install", "--quiet", PEER], check=True)
    return venv / "bin/python"


def alone(bench: Bench, *words: object) -> Command:
    """With no key or proxy of the machine's."""
    clean = ["env", "-i", f"HOME={bench.scratch}", "LANG=C.UTF-8", "MOCK_API_KEY=dummy"]
    return Command([*clean, *map(str, words)], bench.project.root, bench.clear)


def _ours(bench: Bench, url: str, wave: int) -> Command:
    line = f"run {PANEL} --n {UNITS} --wave {wave} --seed 7 --approved --agent openai --model gpt-5-mini --price 1,5"
    return alone(bench, bench.programs / "swarm", *line.split(), "--base-url", url)


def _peer(bench: Bench, python: Path, url: str, wave: int) -> Command:
    return alone(bench, python, HERE / "endpoint_peer.py", url, UNITS, wave)


def _timed(port: int, runner: Runner, wave: int, delay: float = 0) -> Cost:
    """The server counts the requests, so a runner that sends too few or too many is not timed."""
    cost = once(command := runner(f"http://127.0.0.1:{port}/{delay}/v1", wave))
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as server:
        server.request("GET", "/")
        if (asked := int(server.getresponse().read())) != UNITS:
            raise SystemExit(f"{' '.join(command.words)} sent {asked} requests, not {UNITS}.")
    return cost


def _row(name: str, cost: Cost, ratio: float, of: str, target: float | None = None) -> None:
    figures = f"{cost.seconds:.1f}", f"{cost.cpu:.2f}", f"{cost.peak / 1e6:.0f}", f"{ratio:.2f}× {of}"
    print_row(name, *figures, f"{target:g}×, {'met' if ratio <= target else 'missed'}" if target else "")


def endpoints(bench: Bench) -> None:
    ours, peer = partial(_ours, bench), partial(_peer, bench, _peers_python(bench))
    pitch, ideal = (bench.project.root / "pitch.md").read_bytes(), UNITS / WIDE_WAVE * SLOW_SECONDS
    print(f"\n### A model server, {UNITS:,} units\n")
    print_row("Runner", "Time (s)", "CPU (s)", "Peak (MB)", "Ratio", "Target")
    print("|---|---:|---:|---:|---|---|")
    with served() as port:
        bench.project.write("pitch.md", PITCH)
        rounds = [[_timed(port, runner, WAVE) for runner in (peer, ours)] for _ in range(min(bench.repeats, 3))]
        theirs, cost = (typical(costs) for costs in zip(*rounds, strict=True))
        _row(f"lm-deluge, {WAVE} at once", theirs, 1, "its CPU")
        _row(f"`swarm`, {WAVE} at once", cost, cost.cpu / theirs.cpu, "its CPU", 1.5)
        is_small = cost.peak / 1e6 <= MOST_MEGABYTES
        for name, runner, target in (("lm-deluge", peer, None), ("`swarm`", ours, 1.1)):
            cost = _timed(port, runner, WIDE_WAVE, SLOW_SECONDS)
            _row(f"{name}, {WIDE_WAVE} at once of {SLOW_SECONDS} s", cost, cost.seconds / ideal, "the ideal", target)
    print(f"\nThe target of {MOST_MEGABYTES} MB, with {WAVE} at once, is {'met' if is_small else 'missed'}.")
    bench.project.write("pitch.md", pitch)
