"""Any order of verbs and of meddling with the files, against a model of a few lines."""

import json
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from tests.faults.scenes import STRESS, rebuilt
from tests.support.project import Project, answer

UNITS = ("tea", "milk")
units = st.sampled_from(UNITS)
contents = st.sampled_from(["yes", "no", "yes, indented", "maybe", "torn"])
BUYS = {"yes": True, "no": False, "yes, indented": True}
"""The valid contents."""

steps = Counter()


def text(unit, content):
    whole = json.dumps(answer(unit, buys=BUYS.get(content, "maybe")), indent=4 if "indented" in content else None)
    return whole[:20] if content == "torn" else whole


class Run(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scratch = Path(tempfile.mkdtemp())
        self.project = Project(self.scratch / "project")
        self.run = self.project.fanout()
        self.filed = {}  # What each unit with a valid answer says.
        self.refused = set()  # Open units whose file was taken in and found invalid.
        self.written = {}  # Files that no verb has taken in yet.
        self.voidings = 0
        self.hashes = []

    def teardown(self):
        shutil.rmtree(self.scratch)

    def take_in(self, only=UNITS):
        for unit in only:
            content = self.written.pop(unit, None)
            if content in BUYS:
                self.filed.setdefault(unit, BUYS[content])
            elif content:
                self.refused.add(unit)

    def assert_files_match_the_log(self):
        tree, again = self.project.tree(self.run), rebuilt(self.project, self.run)
        for unit, content in self.written.items():
            again.pop(f"answers/{unit}.json", None)
            found = tree.pop(f"answers/{unit}.json")
            assert unit in self.filed or found.decode() == text(unit, content), "bytes not on record were overwritten"
        assert tree == again

    @rule(unit=units, content=contents)
    def write_or_edit_an_answer_file(self, unit, content):
        self.project.write_answer(self.run, unit, text(unit, content))
        self.written[unit] = content

    @rule(unit=units)
    def delete_an_answer_file(self, unit):
        (self.project.folder(self.run) / f"answers/{unit}.json").unlink(missing_ok=True)
        self.written.pop(unit, None)

    @rule(name=st.sampled_from(["run.json", "cards.json", "tally.md", "briefs/tea.md", "nexus-plan.json"]))
    def delete_another_file(self, name):
        (self.project.folder(self.run) / name).unlink(missing_ok=True)

    @rule()
    def delete_the_tree(self):
        shutil.rmtree(self.project.folder(self.run), ignore_errors=True)
        self.written.clear()

    @rule(unit=units, content=contents)
    def save(self, unit, content):
        self.take_in([unit])
        self.project.write("reply.txt", f"My answer: {text(unit, content)}")
        accepted = content in BUYS and unit not in self.filed
        assert self.project.swarm(f"save {self.run} {unit} --input reply.txt").code == (0 if accepted else 1)
        if accepted:
            self.filed[unit] = BUYS[content]
        self.assert_files_match_the_log()

    @rule(unit=units)
    def void(self, unit):
        self.take_in()
        assert self.project.swarm(f"void {self.run} {unit} --reason Duplicate").code == (unit not in self.filed)
        if self.filed.pop(unit, None) is not None:
            self.refused.discard(unit)
            self.voidings += 1
            self.assert_files_match_the_log()

    @rule()
    def briefs(self):
        self.take_in()
        waves = self.project.ok(["briefs", self.run])["waves"]
        assert {unit["id"] for wave in waves for unit in wave["units"]} == set(UNITS) - set(self.filed)
        self.assert_files_match_the_log()

    @rule()
    def tally(self):
        self.take_in()
        tally = self.project.ok(["tally", self.run])["tally"]
        assert (tally["rate"]["all"]["yes"], tally["rate"]["all"]["of"]) == (sum(self.filed.values()), len(self.filed))
        assert len(tally.get("voided", [])) == self.voidings
        self.assert_files_match_the_log()

    @rule(verb=st.sampled_from(["plan", "rebuild"]))
    def plan_or_rebuild(self, verb):
        self.take_in()
        self.project.ok([verb, self.run])
        self.assert_files_match_the_log()

    @invariant()
    def check_agrees_with_the_model(self):
        pending = self.project.swarm(["check", self.run, "--json"]).json["pending"]
        assert {unit["id"]: unit["state"] for unit in pending} == {
            unit: "invalid" if unit in self.refused or unit in self.written else "missing"
            for unit in UNITS
            if unit not in self.filed and self.written.get(unit) not in BUYS
        }

    @invariant()
    def the_ledger_alone_gives_the_filed_answers(self):
        files = rebuilt(self.project, self.run)
        assert {unit: json.loads(files[f"answers/{unit}.json"])["buys"] for unit in self.filed} == self.filed

    @invariant()
    def the_log_only_grows_and_replays(self):
        hashes = [event["hash"] for event in self.project.events(self.run)]
        assert hashes[: len(self.hashes)] == self.hashes
        self.hashes = hashes
        assert self.project.ok(["replay", self.run, "--head", hashes[-1]])["status"] == "verified"
        steps["checked"] += 1


def test_any_order_of_verbs_edits_and_deletions_keeps_log_files_and_model_in_step():
    examples, length = (60, 40) if STRESS else (6, 20)
    run_state_machine_as_test(Run, settings=settings(max_examples=examples, stateful_step_count=length))
    print(f"\nstate machine: {examples} runs, {steps['checked']} states checked")
