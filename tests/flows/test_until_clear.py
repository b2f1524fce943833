"""`--until-clear` through the command, with an agent whose answers its cards give."""

import random

import pytest

import ledger
from ledger import events as ev
from ledger.core.swarm import looks
from tests.support.project import COMMON, FILES

ECHO = r"""read unit arm yes
echo "$unit $arm" >> {log}
case " $yes " in *" fails "*) [ -e {log}.mended ] || exit 1 ;; esac
case " $yes " in *" $arm "*) buys=true ;; *) buys=false ;; esac
echo "{{\"id\": \"$unit\", \"buys\": $buys, \"reason\": \"It has a view\"}}"
"""
APART = {"a": 0.05, "b": 0.9, "c": 0.5}


def command(project, rates, cards=100, *, fails=(), definition=None):
    """A study of those arms, or with one arm a single run."""
    rng, arm = random.Random(3), "{{vary.arm}}" if len(rates) > 1 else "a"
    project.write("echo.sh", ECHO.format(log=project.root / "asked"))
    project.write("arms.json", FILES["panel.json"] | COMMON | {"brief": {"template": "arms.md"}} | (definition or {}))
    project.write("arms.md", f"{{{{unit.id}}}} {arm} {{{{card.yes}}}}\nGive buys and reason.\n")
    said = (" ".join(name for name, rate in rates.items() if rng.random() < rate) for _ in range(cards))
    rows = (f"c{at},to {yes}{' fails' * (at in fails)},{1 + at % 3}\n" for at, yes in enumerate(said))
    project.write("cards.csv", "id,yes,size\n" + "".join(rows))
    vary = f"--vary arm={','.join(rates)}" if len(rates) > 1 else ""
    agent = f"--agent command --command 'sh {project.root / 'echo.sh'}'"
    return f"run --definition arms.json --people cards.csv {vary} --approved {agent}"


def asked(project):
    return (project.root / "asked").read_text().splitlines()


def test_a_study_drops_the_losers_and_every_verb_takes_it_as_whole(project):
    done = project.ok(f"{command(project, APART)} --until-clear --weight size")
    found, run = done["study"], done["run"]
    assert (done["status"], done["missing"], done["caveats"], done["verified"]) == ("complete", [], [], True)
    assert found["winner"] == {"arm": "b"} and found["untilClear"]["ended"] == "ahead"
    winner, second, last = found["variants"]
    assert last["dropped"] == {"cards": 20, "behind": {"arm": "b"}} and last["behind"]["clear"]
    assert winner["dropped"] is None and 20 < winner["answers"] == second["answers"] < 100
    assert len(asked(project)) == found["valid"] == found["total"] == 300 - found["untilClear"]["saved"]
    assert len(ledger.rows(run, directory=project.root)) == found["valid"]
    assert "dropped" in project.swarm(f"show {run}").out
    page = project.ok(f"report {run}")["file"]
    for line in (f"verify {page}", f"replay {run}", f"show {run} --where card.size=1", f"inspect {run}"):
        project.ok(line)
    spared = next(f"c{at}" for at in range(100) if f"c{at} b" not in asked(project))
    for line in (f"show {run} {spared}", f"calibrate {run} --pick 12", f"rebuild {run}", f"export {run}"):
        project.ok(line)
    project.ok(f"redact {run} --unit {spared} --reason 'It asked'")
    project.ok(f"replay {run}")


def test_where_low_is_best_the_lowest_wins_over_models_and_repeats(project):
    fields = COMMON["answer"]["fields"]
    answer = COMMON["answer"] | {"fields": fields | {"buys": fields["buys"] | {"best": "low"}}}
    line = command(project, {"a": 0.9, "b": 0.05}, 40, definition={"answer": answer})
    found = project.ok(f"{line} --until-clear --vary model=x,y --repeat 2")["study"]
    assert found["winner"] == {"arm": "b"} and found["valid"] == 20 * 8


def test_variants_that_cannot_get_clear_end_the_study_with_no_winner(project):
    found = project.ok(f"{command(project, {'a': 1, 'b': 1}, 60)} --until-clear")["study"]
    assert (found["winner"], found["untilClear"]["ended"], found["tied"]) == (None, "close", [{"arm": "b"}])
    assert found["valid"] < 120


def test_answers_that_come_after_the_rule_gave_up_name_no_winner(project):
    line = f"{command(project, {'a': 0.9, 'b': 0.1}, 20, fails=range(2, 20))} --until-clear --wave 20"
    project.swarm(line)
    (project.root / "asked.mended").touch()
    found = project.ok(line)["study"]
    assert (found["winner"], found["untilClear"]["ended"]) == (None, "close")
    assert "decided without 36 answers" in found["untilClear"]["sentence"]


def test_a_dry_run_allows_for_the_looks(project):
    line = f"{command(project, APART, 200)} --dry-run"
    fixed, raced = (project.ok(line + flag)["outlook"]["detectable"] for flag in ("", " --until-clear"))
    assert (round(fixed, 2), round(raced, 2)) == (0.15, 0.19)


def test_a_failed_unit_holds_up_no_look_and_is_asked_again_by_the_same_command(project):
    line = f"{command(project, APART, fails=range(0, 100, 9))} --until-clear"
    first = project.swarm(f"{line} --json").json
    assert first["status"] == "incomplete" and first["verified"] and first["study"]["winner"] == {"arm": "b"}
    (project.root / "asked.mended").touch()
    before, done = len(asked(project)), project.ok(line)
    assert (done["run"], done["status"]) == (first["run"], "complete")
    assert len(asked(project)) - before == len(first["missing"])


def test_a_study_that_broke_off_in_a_look_ends_as_an_unbroken_one(project, monkeypatch):
    line = f"{command(project, APART)} --until-clear"
    whole, due = project.ok(line)["study"], looks.endings_due

    def breaks(runs):
        for at, ending in enumerate(due(runs)):
            yield ending
            if at == 0:
                raise ledger.SwarmError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(looks, "endings_due", breaks)
        assert project.swarm(f"{line} --json").json["status"] == "incomplete"
    again = project.ok(line)["study"]
    assert again["untilClear"] == whole["untilClear"] and len(asked(project)) == 2 * whole["valid"]


@pytest.mark.parametrize("rates", [{"a": 0.5}, {"a": 0.5, "b": 0.5}])
def test_replay_refuses_a_stop_that_the_rule_does_not_give(project, monkeypatch, rates):
    def at_once(runs):
        return [(run, ev.AskingEnded(why="close")) for run in runs if run.looks and not run.ended]

    line = f"{command(project, rates)} --until-clear {'' if 'b' in rates else 5} --json"
    with monkeypatch.context() as patch:
        patch.setattr(looks, "endings_due", at_once)
        run = project.swarm(line).json["run"]
    refused = project.swarm(f"replay {run}")
    assert refused.code and "the stopping rule does not end" in refused.out + refused.err


def test_replay_refuses_going_on_with_a_variant_that_the_rule_drops(project, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(looks, "endings_due", lambda _: [])
        run = project.swarm(f"{command(project, APART, 26)} --until-clear --json").json["run"]
    refused = project.swarm(f"replay {run}")
    assert refused.code and "was asked on where the stopping rule did not allow it" in refused.out + refused.err


@pytest.mark.parametrize("typed", ["--until-clear 15", "--until-clear=0.15", "--until-clear 15%", "--margin 15"])
def test_a_single_run_ends_when_its_interval_is_within_the_margin(project, typed):
    done = project.ok(f"{command(project, {'a': 0.5})} {typed}")
    rate, run = done["uncertainty"]["rate"]["all"], done["run"]
    assert (done["status"], done["caveats"], done["untilClear"]["margin"]) == ("complete", [], 0.15)
    assert rate["of"] == len(asked(project)) == 44 and rate["missing"] == 0
    assert max(rate["high"] - rate["rate"], rate["rate"] - rate["low"]) <= 0.15
    if "margin" in typed:
        project.ok(f"verify {project.ok(f'report {run}')['file']}")
        spared = next(f"c{at}" for at in range(100) if f"c{at} a" not in asked(project))
        assert "never asked" in project.swarm(f"show {run} {spared}").err
        for line in (f"check {run}", f"calibrate {run} --pick 5", f"redact {run} --unit {spared} --reason 'It asked'"):
            project.ok(line)
        project.ok(f"replay {run}")


@pytest.mark.parametrize(
    ("rates", "typed", "said"),
    [
        ({"a": 1}, "--until-clear", "needs a margin"),
        ({"a": 1}, "--until-clear 0", "a number above 0"),
        ({"a": 1}, "--until-clear 0.5", "under 50 points"),
        ({"a": 1}, "--until-clear --vary model=x,y", "other than the model"),
        (APART, "--until-clear 5", "with no margin"),
        (APART, "--until-clear --dry-run", "are ceilings"),
    ],
)
def test_slips_and_dry_runs_say_what_holds_and_ask_nothing(project, rates, typed, said):
    told = project.swarm(f"{command(project, rates)} {typed}")
    assert said in told.out + told.err and not (project.root / "asked").exists()
