"""`--reuse` and the top-up, against a model server on loopback."""

import itertools
import re
import shutil
import sys
from collections import Counter

import pytest
from msgspec.structs import replace

import ledger
from ledger import events as ev
from ledger import layout
from ledger.contracts.definitions.profile import parse_profile
from ledger.contracts.shape import Source, document
from ledger.core.state import Impossible
from ledger.core.swarm.replay import check_event
from ledger.methods import dealing
from ledger.storage.ledger.open_run import open_run, to_write
from ledger.text import js
from tests.support import programs
from tests.support.images import image
from tests.support.mock_endpoint import MockEndpoint, valid
from tests.support.mock_model import MockModel
from tests.support.pairs import QUESTIONS, outputs, write_rows
from tests.support.project import FILES, PANEL, Project, answer
from tests.support.survey import cards
from tests.support.tables import ITEMS, PEOPLE, with_tables

STUDY = f"{PANEL.partition(' --context')[0]} --vary pitch=a.md,b.md,c.md,d.md"


class Buyer:
    """Runs commands against the mock, which never gives the same reply twice."""

    def __init__(self, project, server):
        self.project, self.server, numbers = project, server, itertools.count()
        self.agent = f"--agent openai --model m --price 1,5 --base-url {server.url}"
        server.script = lambda sent: valid(sent, buys=(n := next(numbers)) % 3 == 0, reason=f"My very own reason {n}")

    def tries(self, line):
        self.server.sent.clear()
        return self.project.swarm(f"run {self.agent} {line} --json")

    def run(self, line, buys):
        done = self.tries(line)
        assert (done.code, len(self.server.sent)) == (0, buys), done.out + done.err
        return done.json


@pytest.fixture
def buyer(project):
    with MockEndpoint() as server:
        yield Buyer(project, server)


def caveats(result):
    return {caveat["kind"]: caveat["message"] for caveat in result["caveats"]}


def to_a_stranger(project, run):
    """The caveats and the notes of its page, in an empty folder."""
    (elsewhere := project.root.parent / f"elsewhere-{run}").mkdir()
    project.ok(f"report {run} --proof --out {run}.html")
    found = ledger.verify(shutil.copy(project.root / f"{run}.html", elsewhere), directory=elsewhere)
    assert found.status != "failed", found.problem
    return {one.kind: one.message for one in found.caveats}, " ".join(found.notes)


def forge(project, copy, change=lambda event: event):
    """A new panel of 3, in which the answers that `copy` reused are filed."""
    other = project.panel(3)
    with (
        open_run(project.root, copy) as source,
        open_run(project.root, other) as opened,
        to_write(opened, "save", None).writing() as batch,
    ):
        for event in (entry.event for entry in source.log.entries() if isinstance(entry.event, ev.AnswerReused)):
            batch.blobs.update({name: source.log.stored(name) for name in event.blobs()})
            batch.add(change(event))
    return other


def reasons(project, run):
    with open_run(project.root, run) as opened:
        return [one["reason"] for member in opened.run.members() for one in member.answers.values()]


def test_one_changed_pitch_of_four_is_all_that_is_bought_and_all_that_the_budget_counts(project, buyer):
    for name in "abcd":
        project.write(f"{name}.md", f"Coffee {name}.\n")
    buyer.run(f"{STUDY} --n 8 --approved", 32)
    project.write("c.md", "Tea c.\n")
    assert buyer.run(f"{STUDY} --n 8 --dry-run", 0)["reusable"] == 24
    refused = buyer.tries(f"{STUDY} --n 8")
    assert refused.json["status"] == "needs-approval" and "it would save 24 answers" in refused.out
    planned = buyer.run(f"{STUDY} --n 8 --reuse --dry-run", 0)
    assert (planned["agents"], planned["reused"], planned["estimate"]["requests"]) == (8, 24, 8)
    again = buyer.run(f"{STUDY} --n 8 --reuse", 8)
    assert all("Tea c." in sent.text for sent in buyer.server.sent) and again["replayed"]
    [saved] = again["bill"]["saved"]
    assert (saved["by"], saved["answers"], saved["costUsd"], again["bill"]["costUsd"]) == ("reuse", 24, 0.036, 0.012)
    assert list(saved["runs"].values()) == [8, 8, 8] and "other-tries" in caveats(again)


@pytest.mark.parametrize("change", ["--model other", "--temperature 0.5", "--seed 8 --context pitch=other.md"])
def test_another_request_is_bought(project, buyer, change):
    project.write("other.md", "Tea.\n")
    buyer.run(f"{PANEL} --n 3", 3)
    buyer.run(f"{PANEL.partition(' --context')[0] if 'pitch' in change else PANEL} --n 3 --reuse {change}", 3)


def test_an_image_is_part_of_the_request_and_the_projects_folder_is_not(project, buyer, tmp_path):
    line = f"{PANEL.replace('pitch.md', 'pitch.png')} --n 2 --reuse"
    project.write("pitch.png", image())
    buyer.run(line, 2)
    buyer.project = moved = Project(shutil.move(project.root, tmp_path / "moved"))
    buyer.run(f"{line} --max-cost 0", 0)
    moved.write("pitch.png", image(colour="blue"))
    buyer.run(line, 2)


def test_repeats_never_share_a_paid_answer_however_often_it_was_reused(project, buyer):
    buyer.run(f"{PANEL} --n 3", 3)
    buyer.run(f"{PANEL} --n 3 --reuse", 0)
    study = buyer.run(f"{PANEL} --n 3 --reuse --repeat 3", 6)["run"]
    assert len(set(reasons(project, study))) == 9
    assert reasons(project, buyer.run(f"{PANEL} --n 3 --reuse --repeat 3", 0)["run"]) == reasons(project, study)


def test_an_answer_that_any_run_voided_is_not_reused_and_the_void_stays_in_sight(project, buyer):
    first = buyer.run(f"{PANEL} --n 3", 3)["run"]
    copy = buyer.run(f"{PANEL} --n 3 --reuse", 0)["run"]
    project.ok(f"void {first} U001 --reason 'Out of character'")
    assert "since voided 1 reused answer, which this result counts: U001" in to_a_stranger(project, copy)[0]["voided"]
    buyer.run(f"{PANEL} --n 3 --new --reuse", 1)
    buyer.run(f"{first} --no-reuse", 1)
    assert "U001" in caveats(buyer.run(f"{first} --n 4", 1))["voided"]


def test_a_second_chance_is_reused_with_the_reply_that_was_refused(project, buyer):
    buyer.server.script = lambda sent: (
        valid(sent) if "earlier reply" in sent.text else valid(sent, buys=False, price=-1)
    )
    first, again = buyer.run(f"{PANEL} --n 2", 4), buyer.run(f"{PANEL} --n 2 --reuse", 0)
    assert caveats(again)["asked-again"] == caveats(first)["asked-again"]


@pytest.mark.parametrize("named", [0, 2])
def test_an_erasure_follows_an_answer_both_ways(project, buyer, named):
    runs = [buyer.run(f"{PANEL} --n 2 --reuse", buys)["run"] for buys in (2, 0, 0)]
    said = reasons(project, runs[0])[0].encode()
    assert set(project.ok(f"redact {runs[named]} --unit U001 --reason Asked")["runs"]) == set(runs)
    assert not any(said in path.read_bytes() for path in project.root.rglob("*") if path.is_file())
    assert {ledger.verify(run, directory=project.root).status for run in runs} == {"qualified"}
    buyer.run(f"{PANEL} --n 2 --reuse", 1)


def test_the_page_verifies_alone_and_says_what_was_saved(project, buyer):
    first = buyer.run(f"{PANEL} --n 3", 3)["run"]
    larger = buyer.run(f"{first} --n 5", 2)["run"]
    assert f"It reused 3 of its 5 answers from {first}" in to_a_stranger(project, larger)[1]
    assert f"3 answers reused from {first}" in (project.root / f"{larger}.html").read_text("utf-8")


@pytest.fixture
def pair(buyer):
    """A run, and one that reused all of it."""
    return [buyer.run(f"{PANEL} --n 3 --seed 7 --reuse", buys)["run"] for buys in (3, 0)]


def test_verify_holds_a_reused_answer_to_the_request_that_its_source_made(project, pair):
    project.write("pitch.md", "Another pitch.\n")
    other = forge(project, pair[1])
    assert "for the same request" in ledger.verify(other, directory=project.root).problem
    project.ok(f"redact {other} --unit U003 --reason Asked")
    assert "for the same request" in ledger.verify(other, directory=project.root).problem


def test_an_erased_request_is_not_said_to_match(project, pair):
    assert any("3 reused answers matched" in note for note in ledger.verify(pair[1], directory=project.root).notes)
    project.swarm(f"redact {pair[1]} --context pitch --reason Asked")
    notes = " ".join(ledger.verify(pair[1], directory=project.root).notes)
    assert "The request of 3 reused answers is not checked" in notes and "matched" not in notes


def test_a_source_that_never_was_fails_and_a_deleted_one_is_a_caveat(project, pair):
    ghost = forge(project, pair[1], lambda event: replace(event, run="coffee-20260101-zzzz"))
    assert "has never had" in ledger.verify(ghost, directory=project.root).problem
    (project.root / layout.ledger_file(pair[0])).unlink()
    assert (
        "3 reused answers cannot be traced" in caveats(project.swarm(f"verify {pair[1]} --json").json)["mixed-sources"]
    )


def test_an_answer_that_was_voided_before_it_was_reused_fails(project, pair):
    project.ok(f"void {pair[0]} U001 --reason Odd")
    with open_run(project.root, pair[0]) as source:
        other = forge(project, pair[1], lambda event: replace(event, head=source.run.head))
    assert "U001 had been voided" in ledger.verify(other, directory=project.root).problem


def test_an_approval_of_what_is_bought_does_not_cover_what_was_to_be_reused(project, buyer):
    first = buyer.run(f"{PANEL} --n 3", 3)["run"]
    refused = buyer.tries(f"{first} --n 30")
    assert "needs 27 agents and the budget is 26. A person must agree" in refused.out
    approved = project.ok(f"approve {refused.json['run']} --yes")["run"]
    assert "may buy 27 answers" in buyer.tries(f"{approved} --model other").out and not buyer.server.sent
    with open_run(project.root, approved) as opened, pytest.raises(Impossible, match="buys more answers"):
        start = ev.AgentStarted(unit="U001", agent="openai", model="m", arguments=(), note="", method=2)
        run = replace(opened.run, bought=27, blob=lambda _: ledger.blobs.StandIn())
        check_event(run, ev.Entry(3, "", None, replace(start, note="erased"), ""), Counter())
    buyer.run(approved, 27)


def test_a_top_up_keeps_the_cards_the_answers_and_the_shares(project, buyer):
    first = buyer.run(f"{PANEL} --n 10", 10)["run"]
    project.write("pitch.md", "A top-up takes the frozen pitch.\n")
    larger = buyer.run("latest --n 15", 5)
    assert cards(project, larger["run"])[:10] == cards(project, first)
    assert reasons(project, larger["run"])[:10] == reasons(project, first)
    assert Counter(card["segment"] for card in cards(project, larger["run"])) == {"student": 9, "retired": 6}
    assert f"An earlier run of 10, {first}, gave 40% (4 of 10)" in caveats(larger)["extended"]
    assert buyer.tries("latest --n 45").json["status"] == "needs-approval"
    assert "An earlier run of 15," in caveats(buyer.run("latest --n 45 --approved", 30))["extended"]


def test_a_larger_n_with_reuse_is_a_top_up_and_stays_one(buyer):
    buyer.run(f"{PANEL} --n 6 --reuse", 6)
    for buys in (3, 0):
        assert "An earlier run of 6," in caveats(buyer.run(f"{PANEL} --n 9 --reuse", buys))["extended"]
    assert "extended" not in caveats(buyer.run(f"{PANEL} --n 6 --reuse", 0))


def test_a_top_up_that_would_buy_everything_or_nothing_is_refused(buyer):
    first = buyer.run(f"{PANEL} --n 3 --temperature 0.5", 3)["run"]
    assert "temperature=0.5" in buyer.tries(f"{first} --n 5").out and not buyer.server.sent
    assert "give a larger --n" in buyer.tries(f"{first} --n 2").out


def test_a_study_is_topped_up_in_every_cell(project, buyer):
    project.write("pitch.md", "Coffee for {{vary.price}}.\n")
    first = buyer.run(f"{PANEL} --vary price=4,7 --repeat 2 --n 3", 12)["run"]
    assert "for price=7, repeat 2" in caveats(buyer.run(f"{first} --n 5", 8))["extended"]


def test_a_top_up_draws_more_rows_of_the_same_table(project, buyer):
    with_tables(project)
    first = buyer.run(f"{PEOPLE} --n 2", 2)["run"]
    larger = buyer.run(f"{first} --n 3", 1)["run"]
    assert all(card in cards(project, larger) for card in cards(project, first))


def test_a_jury_reuses_its_judgements(project, buyer):
    buyer.run("--definition jury.json", 3)
    buyer.run("--definition jury.json --reuse", 0)


def test_compare_takes_no_shared_answer_as_evidence(project, buyer):
    first = buyer.run(f"{PANEL} --n 6", 6)["run"]
    copy, larger = buyer.run(f"{PANEL} --n 6 --reuse", 0)["run"], buyer.run(f"{first} --n 10", 4)["run"]
    same, grown = (ledger.compare(first, other, directory=project.root).comparison for other in (copy, larger))
    assert (same.tests[0].p, same.tests[0].low) == (None, None)
    assert (grown.tests[0].count_a, grown.tests[0].count_b) == (6, 4)
    assert "nothing was tested" in project.swarm(f"compare {first} {copy}").out


def test_no_step_changes_an_earlier_card_or_strays_from_a_share():
    values = [{"value": f"v{at}", "share": share} for at, share in enumerate((0.43, 0.43, 0.14))]
    data = js.dumps(FILES["profile.json"] | {"dimensions": [{"name": "kind", "values": values}]})
    profile = parse_profile(document(Source("Profile", "profile.json", data), []))
    for before, n in (*itertools.combinations(range(1, 14), 2), (999, 1001)):
        dealt = dealing.deal(profile, "U", n, 7, [before])
        assert dealt[:before] == dealing.deal(profile, "U", before, 7) and len({card["id"] for card in dealt}) == n
        assert all(abs(sum(card["kind"] == one["value"] for card in dealt) - one["share"] * n) < 1 for one in values)


def test_only_a_changed_item_is_judged_again_and_an_erased_one_goes_from_both_runs(project, buyer):
    with_tables(project)
    buyer.server.script = lambda sent: js.compact(
        {"id": sent.unit, "good": True, "stars": 3, "theme": None, "why": f"A remark of my own on {sent.unit}"}
    )
    first = buyer.run(ITEMS, 12)["run"]
    project.write("essays.csv", (project.root / "essays.csv").read_text("utf-8").replace("gulls", "terns"))
    second = buyer.run(f"{ITEMS} --reuse", 3)["run"]
    assert ledger.compare(first, second, directory=project.root).comparison.basis.startswith("9 answers")
    assert set(project.ok(f"redact {first} --item b --reason Asked")["runs"]) == {first, second}


def test_an_erased_context_takes_the_reused_answers_that_repeat_it(project, buyer):
    pitch = "The launch is secret until the ninth of March, in Ghent and in Lille."
    project.write("pitch.md", pitch)
    buyer.server.script = lambda sent: valid(sent, reason=pitch)
    runs = [buyer.run(f"{PANEL} --n 2 --reuse", buys)["run"] for buys in (2, 0)]
    assert set(project.ok(f"redact {runs[0]} --context pitch --reason Asked")["runs"]) == set(runs)


@pytest.mark.parametrize(("again", "buys"), [("latest --n 8", 4), (f"{PANEL} --n 6 --new --reuse", 2)])
def test_voided_answers_that_are_bought_again_stay_in_sight(project, buyer, again, buys):
    first = buyer.run(f"{PANEL} --n 6", 6)["run"]
    for unit in [
        unit for unit, reason in zip(cards(project, first), reasons(project, first), strict=True) if reason[-1] in "12"
    ]:
        project.ok(f"void {first} {unit['id']} --reason Odd")
    told = to_a_stranger(project, buyer.run(again, buys)["run"])[0]["voided"]
    assert told == f"It reuses run {first}, which had voided 2 answers (2 no, 0 yes); first answers: 33% (2 of 6)."


def test_a_larger_run_is_extended_though_its_table_has_changed(project, buyer):
    with_tables(project)
    first = buyer.run(f"{PEOPLE} --n 2 --reuse", 2)["run"]
    drawn, (head, *rows) = cards(project, first), (project.root / "customers.csv").read_text("utf-8").splitlines()
    rows.remove(next(row for row in rows if not any(row.startswith(card["id"]) for card in drawn)))
    project.write("customers.csv", "\n".join([head, *rows, ""]))
    assert "An earlier run of 2," in caveats(buyer.run(f"{PEOPLE} --n 3 --reuse", 1))["extended"]


def test_a_smaller_panel_is_taken_from_the_paid_cards_and_can_grow_again(project, buyer):
    whole = cards(project, buyer.run(f"{PANEL} --n 15 --reuse", 15)["run"])
    smaller = buyer.run(f"{PANEL} --n 5 --reuse", 0)
    assert Counter(card["segment"] for card in cards(project, smaller["run"])) == {"student": 3, "retired": 2}
    grown = buyer.run(f"{smaller['run']} --n 10", 0)
    assert cards(project, grown["run"])[:5] == cards(project, smaller["run"]) and grown["replayed"]
    assert all(card in whole for card in cards(project, grown["run"])) and smaller["replayed"]
    assert "extended" not in caveats(buyer.run(f"{PANEL} --n 15 --reuse", 0))
    assert "run of 15," in caveats(buyer.run(f"{PANEL} --n 17 --reuse", 2))["extended"]


def test_paid_cards_that_cannot_give_the_shares_are_not_left_behind_unasked(buyer, monkeypatch):
    monkeypatch.setattr(dealing, "_picked", lambda *_: [])
    buyer.run(f"{PANEL} --n 6 --reuse", 6)
    assert "leave 6 paid answers unused" in buyer.tries(f"{PANEL} --n 4 --reuse").out and not buyer.server.sent
    buyer.run(f"{PANEL} --n 3 --reuse --model other", 3)
    buyer.run(f"{PANEL} --n 4 --reuse --new", 4)


def test_a_second_top_up_of_one_run_keeps_the_first(project, buyer):
    first = buyer.run(f"{PANEL} --n 5", 5)["run"]
    for n, buys in ((10, 5), (15, 5), (12, 0), (15, 0)):
        assert cards(project, buyer.run(f"{first} --n {n}", buys)["run"])[:5] == cards(project, first)


def test_extended_follows_the_answers_and_not_the_cards(buyer):
    buyer.run(f"{PANEL} --n 3 --reuse", 3)
    assert "extended" not in caveats(buyer.run(f"{PANEL} --n 5 --reuse --model other", 5))
    assert "would buy them all again" in buyer.tries("latest --n 6").out and not buyer.server.sent


def test_until_clear_begins_with_the_pilots_answers_and_needs_no_approval_to_buy_nothing(buyer):
    buyer.run(f"{PANEL} --n 22 --reuse", 22)
    line = f"{PANEL} --n 500 --reuse --until-clear 25"
    planned = buyer.run(f"{line} --dry-run", 0)
    assert (planned["agents"], planned["reused"]) == (0, 20)
    assert buyer.run(line, 0)["replayed"]
    buyer.run(line, 0)
    narrower = buyer.tries(f"{PANEL} --n 500 --reuse --until-clear 15 --approved").json
    assert (
        narrower["bill"]["saved"][0]["answers"] == 22 and "An earlier run of 500," not in caveats(narrower)["extended"]
    )


def test_a_jury_over_items_is_topped_up(project, buyer):
    with_tables(project)
    buyer.server.script = lambda sent: js.compact(
        {"id": sent.unit, "good": True, "stars": 3, "theme": None, "why": "So"}
    )
    first = buyer.run(f"{ITEMS} --n 2", 6)["run"]
    larger = buyer.run(f"{first} --n 3", 3)
    assert larger["replayed"] and "An earlier run of 2," in caveats(larger)["extended"]


def test_an_edited_script_is_another_agent_and_its_log_is_not(project):
    script = (
        "import json, re, sys\nopen(sys.argv[1], 'a').write('.')\n"
        "id = re.search(r'U00\\d', sys.stdin.read())[0]\n"
        "print(json.dumps(ANSWER | {'id': id}))\n"
    ).replace("ANSWER", repr(answer("")))
    project.write("agent.py", script)
    project.write("calls.log", "")
    agent = f"--agent command --command '{sys.executable} {project.root}/agent.py {project.root}/calls.log'"

    def calls_after(line):
        project.ok(f"run {line} {agent}")
        return len((project.root / "calls.log").read_text("utf-8"))

    assert [calls_after(f"{PANEL} --n 2 --reuse") for _ in range(2)] == [2, 2]
    project.write("agent.py", f"{script}# Edited.\n")
    assert "files that the command names" in project.swarm(f"run latest --n 3 {agent}").err
    assert calls_after(f"{PANEL} --n 2 --reuse") == 4


def test_a_real_program_is_not_started_for_an_answer_that_it_gave(project, tmp_path, monkeypatch):
    programs.program("pi")
    with MockModel(lambda prompt: js.compact(answer(re.search(r"U00\d", prompt.user)[0]))) as model:
        programs.enter(monkeypatch, programs.environment(tmp_path / "home", model.url))
        for line, asked in ((f"{PANEL} --n 1 --reuse", 1), (f"{PANEL} --n 1 --reuse", 1), ("latest --n 2", 2)):
            assert project.ok(f"run {line} --agent pi")["replayed"] and len(model.prompts) == asked
        assert not any(prompt.tools for prompt in model.prompts)


def test_a_jury_over_pairs_is_topped_up_with_its_jurors_models(project, buyer):
    write_rows(project, outputs(4))
    jurors = '[jurors]\none = { lens = "Fair", model = "m" }\ntwo = { lens = "Harsh", model = "other" }\n'
    project.write("replies.toml", jurors + QUESTIONS)
    buyer.server.script = lambda sent: js.compact({"id": sent.unit, "why": "So", "better": "tie"})
    first = buyer.run("replies.toml --items outputs.jsonl --pair old,new --n 2", 8)["run"]
    assert Counter(sent.body["model"] for sent in buyer.server.sent) == {"m": 4, "other": 4}
    buyer.agent = buyer.agent.replace("--model m ", "")
    assert "An earlier run of 2," in caveats(buyer.run(f"{first} --n 3", 4))["extended"]
    assert Counter(sent.body["model"] for sent in buyer.server.sent) == {"m": 2, "other": 2}


@pytest.mark.parametrize(("before", "n"), [(200, 100), (200, 20), (60, 59), (1000, 333)])
def test_a_smaller_panel_has_the_quotas_of_every_dimension(before, n):
    values = [{"value": f"v{at}", "share": share} for at, share in enumerate((0.43, 0.43, 0.14))]
    data = js.dumps(FILES["profile.json"] | {"dimensions": [{"name": name, "values": values} for name in "abcd"]})
    profile = parse_profile(document(Source("Profile", "profile.json", data), []))
    paid, taken = dealing.deal(profile, "U", before, 7), dealing.deal(profile, "U", n, 7, [before])
    assert len({card["id"] for card in taken}) == n
    assert all(card in paid for card in taken) or (n == 59 and not any(card in paid for card in taken))
    for one in profile.dimensions:
        assert [sum(card[one.name] == each["value"] for card in taken) for each in values] == dealing.quotas(one, n)
