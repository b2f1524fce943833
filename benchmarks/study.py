"""What a study costs beside one run of as many units."""

from statistics import median

from benchmarks.bench import Bench
from benchmarks.size import driven
from benchmarks.timing import Cost, once, print_row
from tests.support.project import PANEL

MOST_RATIO = 1.2
_STUDY = "--vary pitch=a.md,b.md,c.md,d.md --vary price=4,7,10 --n 1000"


def _cost(bench: Bench, line: str, wave: int) -> Cost:
    bench.clear()
    return once(driven(bench, f"{line} --wave {wave} --seed 7 --approved"))


def study(bench: Bench) -> None:
    print("\n### A study of 12 cells of 1000, and one run of 12,000\n")
    print_row("At once", "Measure", "One run", "The study", "Ratio", "Target", "Result")
    print("|---:|---|---:|---:|---:|---:|---|")
    for name in "abcd":
        bench.project.write(f"{name}.md", f"Coffee {name}, every day for {{{{vary.price}}}} € a month.\n")
    lines = f"{PANEL} --n 12000", f"{PANEL.partition(' --context')[0]} {_STUDY}"
    for wave in (10, 50):
        pairs = [[_cost(bench, line, wave) for line in lines] for _ in range(min(bench.repeats, 3))]
        for label, name, scale in (("CPU (s)", "cpu", 1), ("Time (s)", "seconds", 1), ("Peak (MB)", "peak", 1e6)):
            run, whole = (median(getattr(cost, name) for cost in side) / scale for side in zip(*pairs, strict=True))
            verdict = "met" if whole <= MOST_RATIO * run else "missed"
            print_row(wave, label, f"{run:.1f}", f"{whole:.1f}", f"{whole / run:.2f}×", f"{MOST_RATIO}×", verdict)
