"""Seeded studies and runs whose truth is known, put through the real stopping rule and the real findings."""

from statistics import fmean

from msgspec.structs import replace

from ledger import events as ev
from ledger.analysis.estimates import estimate
from ledger.analysis.table import table_of
from ledger.contracts.definitions.options import Options
from ledger.core.study import Study
from ledger.core.swarm import decide, looks
from ledger.projections.study.findings import findings
from ledger.storage.inputs.swarm import prepare, prepare_study
from ledger.storage.ledger.create import unsaved_run
from tests.support.project import COMMON, FILES
from tests.support.variants import NORMAL

GRID = [(rate - less) / 100 for rate in (50, 40, 33, 25) for less in (0, 10, 20)]
ALIKE = 0.4
"""The latent correlation between a card's answers."""
_NOBODY = ev.Actor("", "login", False, None)


def planned(project, variants, cards, **options):
    """A study of so many variants, or with one a single run, as it begins. Its measure is `buys`, unless told."""
    tally = {"tally": {"numbers": ["price"]} if options.pop("mean", False) else {"rate": "buys"}}
    project.write("plain.json", FILES["panel.json"] | COMMON | tally | {"brief": {"template": "plain.md"}})
    project.write("plain.md", "{{unit.id}} gives buys and reason." + " {{vary.arm}}" * (variants > 1))
    given = Options(definition="plain.json", profile="profile.json", n=cards, seed=7, **options)
    if variants > 1:
        made = prepare_study(project.root, replace(given, vary={"arm": tuple(f"v{at}" for at in range(variants))}))
    else:
        made = prepare(project.root, given, cards)
    run = unsaved_run(made.opening, made.blobs, _NOBODY, approved=True)
    cells = list(run.members())
    for cell in cells:
        decide.drawn_order(cell)  # Once, for all its copies.
    return replace(run, cells=cells) if isinstance(run, Study) else run


def _played(planned_runs, answers):
    """Copies of those runs after the rule has had its way. `answers` gives one card's answer to each."""
    runs = [
        replace(run, units={id: type(unit)(id) for id, unit in run.units.items()}, looks=[], asked_after=[])
        for run in planned_runs
    ]
    order, done = decide.drawn_order(runs[0]), 0
    for cards in runs[0].stopping.looks:
        for id in order[done:cards]:
            for run, answer in zip(runs, answers(), strict=True):
                if not run.ended:
                    run.units[id].answer, run.answered = answer, run.answered + 1
        done = cards
        for run in (run for run in runs if run.next_look):
            run.apply(ev.Entry(2, "", _NOBODY, ev.LookTaken(cards=cards), ""))
        for run, ended in list(looks.endings_due(runs)):
            run.apply(ev.Entry(3, "", _NOBODY, ended, ""))
        if all(run.ended for run in runs):
            break
    return runs


def studies(rng, study, rates, times):
    """How often a winner is named, and it is the best; the mean answers; how often one of the best is dropped, and is
    called behind; and how often a variant's interval, and a lead's, holds the truth."""
    cuts, rows = [NORMAL.inv_cdf(rate) for rate in rates], []

    def answers():
        bent = rng.gauss(0, ALIKE**0.5)
        return [{"buys": bent + rng.gauss(0, (1 - ALIKE) ** 0.5) < cut} for cut in cuts]

    def truth(values):
        return rates[int(values["arm"][1:])]

    for _ in range(times):
        found = findings(replace(study, cells=_played(study.cells, answers)))
        leads = [
            one.behind.low
            <= truth(one.dropped.behind if one.dropped else found.leader) - truth(one.values)
            <= one.behind.high
            for one in found.variants[1:]
        ]
        assert (found.until_clear.ended == "ahead") == bool(found.winner)
        rows.append(
            (
                bool(found.winner),
                bool(found.winner) and truth(found.winner) == max(rates),
                found.valid,
                any(one.dropped and truth(one.values) == max(rates) for one in found.variants),
                any(one.behind.clear and truth(one.values) == max(rates) for one in found.variants[1:]),
                fmean(one.low <= truth(one.values) <= one.high for one in found.variants),
                fmean(leads),
            )
        )
    return [fmean(column) for column in zip(*rows, strict=True)]


def single_runs(run, draw, truth, times):
    """The mean answers, how often the interval holds the truth, and its longest reach in a run that stopped."""
    name, rows = run.stopping.measure, []
    for _ in range(times):
        [played] = _played([run], lambda: [{name: draw()}])
        found = estimate(table_of([played], name))
        reach = max(found.high - found.estimate, found.estimate - found.low) if played.ended else 0
        rows.append((played.answered, found.low <= truth <= found.high, reach))
    answers, covered, reaches = zip(*rows, strict=True)
    return fmean(answers), fmean(covered), max(reaches)
