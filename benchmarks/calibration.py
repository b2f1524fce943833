"""`calibrate`: how often its interval holds the people's mean on real ratings, and what it costs on 10,000 items."""

import random
from math import sqrt
from statistics import fmean, median

from benchmarks.bench import Bench
from benchmarks.size import driven
from benchmarks.timing import once, print_row, typical
from ledger.analysis.correction import Measure, correct
from ledger.analysis.distributions import Z
from ledger.analysis.estimates import estimate
from tests.support import ratings, tables
from tests.support.project import COMMON
from tests.support.variants import table

LEAST_COVERAGE, MOST_SECONDS, ITEMS = 0.93, 3, 10_000
_DRAWS = {"stars": 500, "prompts": 500, "relations": 100}


def coverage(_: Bench) -> None:
    print("\n### Coverage on real ratings\n")
    print_row("Set", "Items rated", "Corrected", "Lowest case", "Width", "Model alone", "Worth", "Result")
    print("|---|---:|---:|---:|---:|---:|---:|---|")
    for name in ratings.SETS:
        for size in (30, 60, 200):
            held, alone, gains, widths = [], [], [], []
            for theirs, models in ratings.questions(name):
                truth = fmean(theirs)
                for model in models:
                    found = list(ratings.draws(name, theirs, model, size, _DRAWS[name], seed=len(held)))
                    held.append(fmean(ratings.holds(one.corrected, truth) for one in found))
                    alone.append(ratings.holds(estimate(table(model, share=name == "relations")), truth))
                    error = sqrt(fmean((one.corrected.estimate - truth) ** 2 for one in found))
                    widths.append(fmean(one.corrected.high - one.corrected.low for one in found) / (2 * Z * error))
                    gains.append(median(one.gain for one in found))
            figures = (
                f"{fmean(held):.1%}",
                f"{min(held):.1%}",
                f"{median(widths):.2f}×",
                f"{sum(alone)} of {len(alone)}",
            )
            verdict = "met" if fmean(held) >= LEAST_COVERAGE else "missed"
            print_row(name, size, *figures, f"{min(gains):.1f} to {max(gains):.1f}×", verdict)

    _twins()
    _juries()


def _twins() -> None:
    held, alone, gains = [], 0, []
    for seed, (_, theirs, model) in enumerate(ratings.twins()):
        found, truth = list(ratings.twin_draws(theirs, model, 100, seed)), fmean(theirs)
        held.append(fmean(ratings.holds(one.corrected, truth) for one in found))
        alone += ratings.holds(estimate(table(model)), truth)
        gains.append(median(one.gain for one in found))
    figures = f"{fmean(held):.1%}", f"{min(held):.1%}", "", f"{alone} of {len(held)}"
    verdict = "met" if fmean(held) >= LEAST_COVERAGE else "missed"
    print_row("twins", 60, *figures, f"{min(gains):.1f} to {max(gains):.1f}×", verdict)


def _juries() -> None:
    """The best juror is picked with hindsight, by its mean width over all the draws."""
    print("\n### Six models as one jury, with 60 items rated\n")
    print_row("Set", "Corrected", "Width, against the best alone", "With the jurors' plain mean")
    print("|---|---:|---:|---:|")
    for name in ("stars", "prompts"):
        ((theirs, models),) = ratings.questions(name)
        chance, truth, held, widths = random.Random(1), fmean(theirs), [], []
        for _ in range(300):
            order = chance.choices(range(len(theirs)), k=len(theirs))
            people, jurors = [theirs[at] for at in order[:60]], [[own[at] for at in order] for own in models]
            mean = list(map(fmean, zip(*jurors, strict=True)))
            found = [
                correct(people, said[:60], said[60:], Measure(1, 5, 1), jurors=each).corrected
                for said, each in ((mean, jurors), (mean, ()), *((own, ()) for own in jurors))
            ]
            held.append(ratings.holds(found[0], truth))
            widths.append([one.high - one.low for one in found])
        jury, plain, *alone = map(fmean, zip(*widths, strict=True))
        print_row(name, f"{fmean(held):.1%}", f"{jury / min(alone):.2f}×", f"{plain / min(alone):.2f}×")


def _judged(bench: Bench, jurors: int) -> None:
    project, critics = tables.with_tables(bench.project), tables.JURY["units"]["list"][:jurors]
    bench.clear()
    project.write("essays.json", tables.JURY | COMMON | {"units": {"source": "list", "list": critics}})
    project.write("essays.csv", "id,text\n" + "".join(f"e{at},Essay number {at}\n" for at in range(ITEMS)))
    once(driven(bench, f"{tables.ITEMS} --wave 50 --approved"))


def calibration(bench: Bench) -> None:
    print(f"\n### `calibrate` on {ITEMS} items, with three fields\n")
    print_row("Jurors", "Items rated", "Raters each", "Time (s)", "CPU (s)", "Peak (MB)", f"In {MOST_SECONDS} s")
    print("|---:|---:|---:|---:|---:|---:|---|")
    for jurors in (1, 3):
        _judged(bench, jurors)
        restore = bench.snapshot()
        for rated, raters in ((200, 3), (ITEMS, 1), (ITEMS, 3)):
            rows = (
                f"e{at},r{(at + rater) % 10},{int((at + rater) % 5 > 1)},{max(1, at % 5 + rater // 2)},"
                f"{('cost', 'time', 'none')[(at + rater) % 3]}\n"
                for at in range(rated)
                for rater in range(raters)
            )
            bench.project.write("people.csv", "id,rater,buys,price,worry\n" + "".join(rows))
            restore()
            command = bench.swarm("calibrate latest --human people.csv", writes=True)
            cost = typical([once(command) for _ in range(min(bench.repeats, 3))])
            figures = f"{cost.seconds:.1f}", f"{cost.cpu:.1f}", f"{cost.peak / 1e6:.0f}"
            print_row(jurors, rated, raters, *figures, "met" if cost.seconds <= MOST_SECONDS else "missed")
