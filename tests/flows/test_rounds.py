"""Units that hear each other, and run files that list their rounds, against a model server on loopback."""

import json
import re
import shutil
from collections import Counter

import pytest

import ledger
from ledger.agents.endpoints.agent import EndpointAgent
from ledger.flows import rounds as flow
from ledger.flows.jobs import JobPool, until_others_move
from ledger.methods.hearing import MOST_PEERS, Circle, listed
from tests.support.images import image
from tests.support.mock_endpoint import MockEndpoint

PANEL = """
n = 6
seed = 3
contexts = { pitch = { text = "Coffee by bicycle." } }
[questions.buys]
type = "boolean"
ask = "Would you buy it?"
[questions.why]
type = "string"
"""
JURY = """
items = "items.csv"
jurors = ["Facts", "Style", "Tone"]
[questions.buys]
type = "boolean"
[questions.why]
type = "string"
"""
WORDS = r"The very own words of (\S+) in round (\d)"
pytestmark = pytest.mark.filterwarnings("ignore:This is a follow-up", "ignore:Caveat")


class Debaters:
    """Those with an odd number say yes in the first round, and all do later."""

    def __init__(self, project, server):
        self.project, self.server, self.asked, self.prompts = project, server, Counter(), {}
        self.agent = f"--agent openai --model m --price 1,5 --base-url {server.url}"
        self.own = lambda unit, number, prompt: {}
        server.script = self.reply

    def reply(self, sent):
        unit = re.search(r'"id": "([^"]+)"', sent.text)[1]
        number = int(found[1]) if (found := re.search(r"-round(\d)-", sent.text)) else 1 + ("you answered" in sent.text)
        self.prompts[unit, number] = sent.text
        said = {"buys": number > 1 or int(unit[-1]) % 2 == 1, "why": f"The very own words of {unit} in round {number}"}
        said = {name: value for name, value in said.items() if f'"{name}"' in sent.text}
        return json.dumps({"id": unit} | said | self.own(unit, number, sent.text))

    def run(self, text, more="", code=0):
        self.project.write("debate.toml", text)
        done = self.project.swarm(f"run debate.toml {self.agent} {more} --json")
        assert done.code == code, done.out + done.err
        return done.json

    def heard(self, unit, number):
        return [id for id, _ in re.findall(WORDS, self.prompts[unit, number]) if id != unit]

    def ok(self, line):
        done = self.project.swarm(line)
        assert done.code == 0, done.out + done.err
        return done.out

    def holding(self, text):
        return [path for path in self.project.root.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


@pytest.fixture
def debate(project):
    project.write("items.csv", "id,text,old,new\n" + "".join(f"i{n},Text {n},Old {n},Newer {n}\n" for n in range(3)))
    with MockEndpoint() as server:
        yield Debaters(project, server)


def test_each_is_heard_equally_often_and_never_by_itself():
    ids = [f"U{n}" for n in range(200)]
    for most in (1, MOST_PEERS):
        circle = Circle(ids, ids, 7)
        heard = {id: circle.heard_by(id, most) for id in ids}
        assert Counter(other for others in heard.values() for other in others) == dict.fromkeys(ids, most)
        assert not any(id in others for id, others in heard.items())
    assert [Circle(ids, ids, 8).heard_by(id, 1) for id in ids] != [heard[id][:1] for id in ids]
    few = Circle(ids[:4], ids[2:8], 7)
    assert sorted(Counter(few.heard_by(id, 1)[0] for id in ids[2:8]).values()) == [1, 1, 2, 2]
    assert listed([("A", "one\n- B: two")], 3) == "(1 of the 3 others, drawn at random)\n- A: one\n    - B: two"


def test_a_debate_is_one_approval_and_one_page_that_verifies_alone(project, debate, tmp_path_factory):
    text = f"rounds = 3\n{PANEL.replace('n = 6', 'n = 10')}"
    planned = debate.run(text, "--dry-run")
    assert (planned["agents"], planned["estimate"]["requests"], planned["approval"]) == (30, 30, "pending")
    refused = debate.run(text, code=2)
    assert not debate.server.sent
    approved = project.swarm(f"approve {refused['run']} --yes --json").json["run"]
    done = project.swarm(f"run {approved} {debate.agent} --json").json
    assert (done["status"], done["bill"]["agents"], len(debate.server.sent), done["caveats"]) == (
        "complete",
        30,
        30,
        [],
    )
    assert len(debate.heard("B001", 3)) == 9 and "Coffee by bicycle." in debate.prompts["B001", 3]
    assert "words of B001 in round 1" in debate.prompts["B001", 3]
    rounds, first = done["rounds"], project.swarm(f"show {approved} --json").json
    assert rounds["first"]["questions"]["buys"]["all"] == first["questions"]["buys"]["all"]
    assert [one["unit"] for one in rounds["changed_minds"]["buys"]["units"]] == [f"B{n:03}" for n in (2, 4, 6, 8, 10)]
    for line in ("show {}", "verify {}", "tally {}", "show {} --split money", f"compare {approved} {{}}"):
        assert re.search(r"(\d+)%", debate.ok(line.format(done["run"])).replace("95%", ""))[1] == "50", line
    assert "buys: 100% (5 of 5)" in debate.ok(
        f"show {done['run']} --where earlier.buys=yes --where id=B001,B003,B005,B007,B009"
    )
    debate.ok(f"report {done['run']} --proof --out page.html")
    elsewhere = tmp_path_factory.mktemp("stranger")
    page = shutil.copy(project.root / "page.html", elsewhere)
    said = project.swarm(f"verify {page} --directory {elsewhere}")
    assert said.code == 0 and "Round 1, run" in said.out + said.err and "30 agents, budget 26" in said.out, said.out


def test_a_caveat_of_the_first_round_is_one_of_the_debate(project, debate):
    done = debate.run(f"rounds = 2\n{PANEL}")
    debate.ok(f"void {done['rounds']['runs'][0]} B002 --reason odd")
    assert "Round 1: 1 answer was voided" in project.swarm(f"verify {done['run']}").out


def test_one_cap_holds_for_all_rounds_and_the_same_command_goes_on(debate, monkeypatch):
    text = f"rounds = 3\n{PANEL}"
    whole = debate.run(text)["bill"]["costUsd"]
    stopped = debate.run(text, f"--max-tokens 200 --max-cost {whole * 0.6}", code=1)
    assert stopped["stopped"] == "max-cost" and whole / 3 < stopped["bill"]["costUsd"] <= whole * 0.6
    assert debate.run(text, "--max-tokens 200 --max-cost 9")["bill"]["agents"] == 18
    assert len(debate.server.sent) == 36


def test_a_death_between_two_rounds_buys_nothing_twice(project, debate, monkeypatch):
    asked = {"n": 4, "questions": {"buys": {"type": "boolean"}}, "rounds": [{}, {"hear": "peer"}]}
    how = {"agent": "openai", "model": "m", "base_url": debate.server.url, "directory": project.root}
    begin = flow._begin_next

    def die(*given):
        if len(given[1]) == 2:
            begin(*given)
        raise MemoryError

    for dying in (die, lambda *given: begin(*given) if len(given[1]) == 1 else die(*given)):
        monkeypatch.setattr(flow, "_begin_next", dying)
        with pytest.raises(MemoryError):
            ledger.run(**asked, **how)
    monkeypatch.undo()
    assert (ledger.run(asked, **how).rounds.round, len(debate.server.sent)) == (3, 12)


def test_a_peer_has_something_to_say_and_its_words_stay_text(project, debate):
    trap = {"why": "{{card.age}} $said {{peer.why}} The very own words of B003 in round 1"}
    odd = {"B001": {"buys": "perhaps"}, "B002": {"why": None}, "B003": trap}
    debate.own = lambda unit, number, _: odd.get(unit, {}) if number == 1 else {}
    done = debate.run(f"{PANEL}optional = true\n[[rounds]]\nhear = 'peer'\n", "--skip-missing")
    heard = {unit: debate.heard(unit, 2) for unit, number in debate.prompts if number == 2}
    assert sorted(heard) == ["B002", "B003", "B004", "B005", "B006"] and all(len(one) == 1 for one in heard.values())
    assert {one for (one,) in heard.values()} == {"B003", "B004", "B005", "B006"}
    assert all(trap["why"] in debate.prompts[unit, 2] for unit in heard if heard[unit] == ["B003"])
    assert any("Round 1 has no answer from 1 unit" in warning for warning in done["warnings"])
    assert {row["unit"]: [row["peer"]] for row in ledger.rows(done["run"], directory=project.root)} == heard


def test_an_interview_recalls_any_round_and_its_units_stay_independent(project, debate):
    (project.root / "logo.png").write_bytes(image("png"))
    first = PANEL.replace("contexts = {", 'contexts = { logo = "logo.png",')
    later = """
[[rounds]]
where = "buys=false"
questions.why = { type = "string" }
[[rounds]]
questions.buys = { type = "boolean", ask = "You said: {{round1.why}}. And now?" }
"""
    done = debate.run(first + later)
    assert "You said: The very own words of B002 in round 1." in debate.prompts["B002", 3]
    assert "Attached image 1" in debate.prompts["B002", 3] and not debate.heard("B002", 3)
    assert (done["rounds"]["first"], done["rounds"]["changed_minds"]["buys"]["changed"]) == (None, 3)
    debate.ok("report latest --proof --out page.html")
    among = "the 3 of 6 who had said no to “Would you buy it?” in round 1"
    for said in (debate.ok("show latest"), debate.ok("verify page.html"), (project.root / "page.html").read_text()):
        assert among in " ".join(said.split())


@pytest.mark.parametrize(
    ("later", "told"),
    [
        ("questions.a = { type = 'string', ask = '{{peer.wyh}}' }", "peer.why"),
        ("questions.a = { type = 'string', ask = '{{round2.why}}' }", "Unknown placeholder"),
        ("where = 'byus=false'", "buys"),
        ("hear = 'all'", "peers"),
        ("n = 3", "move it up"),
    ],
)
def test_a_slip_in_a_later_round_is_told_before_anything_is_bought(project, debate, later, told):
    project.write("debate.toml", f"{PANEL}[[rounds]]\n{later}\n")
    done = project.swarm(f"run debate.toml {debate.agent}")
    assert (done.code, debate.server.sent) == (1, []) and told in done.err, done.err


def test_over_items_the_peers_are_the_items_other_jurors(project, debate):
    debate.own = lambda unit, number, prompt: {"buys": "perhaps"} if "Text 0" in prompt and "Tone" in prompt else {}
    done = debate.run(f"rounds = 2\n{JURY}", "--skip-missing")
    items = {row["unit"]: row["item"] for row in ledger.rows(done["run"], directory=project.root)}
    assert len(items) == 8
    for unit, item in items.items():
        assert sorted(debate.heard(unit, 2)) == [other for other in items if items[other] == item and other != unit]
        assert f"Text {item[1]}" in debate.prompts[unit, 2]
    first = project.swarm(f"show {done['rounds']['runs'][0]} --json").json["questions"]["buys"]["all"]
    assert done["rounds"]["first"]["questions"]["buys"]["all"]["rate"] == first["rate"]
    debate.ok(f"report {done['run']} --proof")
    debate.ok(f"redact {done['run']} --item i1 --reason asked")
    assert not any(debate.holding(f"words of {unit} in") for unit in items if items[unit] == "i1")
    debate.ok(f"replay {done['run']}")


def test_over_pairs_the_peers_read_the_same_texts_in_the_same_order(project, debate):
    def prefers(unit, number, prompt):
        return {"better": "first" if number == 1 or prompt.index("Newer") < prompt.index("Old") else "second"}

    debate.own = prefers
    text = JURY.replace("buys", "better").replace("boolean", "preference")
    done = debate.run(f"rounds = 2\npair = ['old', 'new']\n{text}", "--approved")
    rows = ledger.rows(done["run"], directory=project.root)
    seats = {row["unit"]: (row["item"], row["card_first"]) for row in rows}
    assert all([seats[other] for other in debate.heard(unit, 2)] == [seat] * 2 for unit, seat in seats.items())
    assert done["rounds"]["first"]["pairs"]["systems"]["new"]["estimate"] == 0.5
    assert (done["pairs"]["systems"]["new"]["estimate"], done["pairs"]["winner"]) == (1, None)
    assert "name no winner" in debate.ok(f"show {done['run']}") and "name no winner" in debate.ok("verify latest")
    assert "9 from old to new" in done["rounds"]["changed_minds"]["better"]["sentence"]
    debate.ok(f"report {done['run']} --proof --out page.html")
    debate.ok("verify page.html")


@pytest.mark.parametrize("where", ["", "where = 'buys=false'"])
def test_erasing_a_unit_erases_its_words_wherever_they_were_shown_or_repeated(project, debate, where):
    words = "The very own words of B001 in round 1"
    debate.own = lambda unit, number, _: {"why": f"I doubt this: {words}."} if (unit, number) == ("B002", 2) else {}
    brief = """'{{peers.why}} {{run.id}} "id": "{{unit.id}}" {{questions}}'"""
    done = debate.run(f"{PANEL}[[rounds]]\n{where}\n[[rounds]]\nbrief = {{ text = {brief} }}\n")
    debate.ok(f"report {done['run']} --proof")
    assert len(debate.holding(words)) > 6
    debate.ok(f"redact {done['rounds']['runs'][0]} --unit B001 --reason asked")
    assert not debate.holding("words of B001") and debate.holding("words of B002 in round 1")
    assert debate.holding("words of B002 in round 3") and debate.holding("words of B004 in round 2")
    for run in done["rounds"]["runs"]:
        debate.ok(f"replay {run}")


def test_a_follow_up_by_hand_hears_peers_and_a_context_is_erased_from_every_round(project, debate):
    first = debate.run(PANEL)
    done = debate.run("from = 'latest'\nhear = 'peer'\n[questions.buys]\ntype = 'boolean'\n")
    assert len(debate.heard("B001", 2)) == 1 and done["rounds"]["first"]["run"] == first["run"]
    debate.ok(f"redact {first['run']} --context pitch --reason secret")
    assert not debate.holding("Coffee by bicycle")
    debate.ok(f"replay {done['run']}")


def test_each_juror_keeps_its_model_in_every_round(debate):
    text = JURY.replace(
        '["Facts", "Style", "Tone"]', '[{ lens = "Facts", model = "a" }, { lens = "Tone", model = "b" }]'
    )
    debate.agent = debate.agent.replace("--model m --price 1,5", "")
    done = debate.run(f"rounds = 3\n{text}")
    assert len({(sent.unit, sent.body["model"]) for sent in debate.server.sent}) == 6
    assert (done["bill"]["models"], done["caveats"]) == ({"openai/a": 9, "openai/b": 9}, [])


def test_rounds_that_are_each_over_the_budget_need_one_approval(debate):
    text = f"rounds = 2\n{PANEL.replace('n = 6', 'n = 27')}"
    assert (debate.run(text, code=2)["n"], debate.server.sent) == (54, [])
    assert debate.run(text, "--approved")["bill"]["agents"] == 54


def test_the_next_round_waits_for_the_missing_and_the_same_command_asks_them_first(debate):
    debate.own = lambda unit, *_: {"buys": "perhaps"} if unit == "B002" else {}
    stopped = debate.run(text := f"rounds = 2\n{PANEL}", code=1)
    assert stopped["status"] == "incomplete" and "--skip-missing" in stopped["warnings"][-1]
    assert {number for _, number in debate.prompts} == {1}
    debate.own = lambda *_: {}
    done = debate.run(text)
    assert (done["rounds"]["runs"][0], done["rounds"]["first"]["answered"]) == (stopped["run"], 6)
    assert not any("follow-up" in one for one in done["warnings"])


def test_a_unit_that_was_left_out_and_the_whole_bill_are_on_every_later_result(project, debate, tmp_path_factory):
    debate.own = lambda unit, *_: {"buys": "perhaps"} if unit == "B002" else {}
    debate.run(text := f"rounds = 3\n{PANEL}", code=1)
    done, lost = debate.run(text, "--skip-missing"), "Round 1: 1 of 6 units has no valid answer"
    assert lost in done["caveats"][0]["message"] and done["bill"]["agents"] == len(debate.server.sent)
    assert project.swarm("show latest --json").json["caveats"] == done["caveats"]
    assert all(project.swarm(f"{verb} latest --json").json["bill"] == done["bill"] for verb in ("show", "inspect"))
    debate.ok("report latest --proof --out page.html")
    page = (project.root / "page.html").read_text()
    assert lost in page and f"{len(debate.server.sent)} agents started" in page and "of B001 in round 2" in page
    there = f"--directory {(elsewhere := tmp_path_factory.mktemp('stranger'))}"
    debate.ok(f"import {project.root / 'page.html'} {there}")
    said = project.swarm(f"verify {done['run']} {there}")
    assert said.code == 1 and said.out.count(lost) == 1 and "not at hand" not in said.out
    next(elsewhere.rglob(f"{done['rounds']['runs'][0]}.db")).unlink()
    for verb in ("show", "verify"):
        assert "(incomplete): Round 1: Its ledger" in project.swarm(f"{verb} {done['run']} {there}").out
    assert debate.run(text, "--skip-missing")["run"] != done["run"]


def test_a_void_in_a_closed_round_says_so(debate):
    first, last = debate.run(f"rounds = 2\n{PANEL}")["rounds"]["runs"]
    assert "round is closed" in debate.ok(f"void {first} B002 --reason odd")
    assert "the figures here are from before that" in " ".join(debate.ok(f"show {last}").split())


def test_two_debates_are_compared_by_their_first_rounds(project, debate):
    runs, text = [], f"rounds = 2\n{PANEL.replace('n = 6', 'n = 12')}"
    for first, then in ((False, True), (True, True), (True, False)):
        debate.own = lambda _, number, __, said=(first, then): {"buys": said[number - 1]}
        runs.append(debate.run(text, "--new")["run"])
    for a, b, is_clear in ((*runs[:2], True), (*runs[1:], False)):
        found = project.swarm(f"compare {a} {b} --json").json
        assert found["comparison"]["tests"][0]["clear"] is is_clear
        assert [(one["p"], one["clear"]) for one in found["later"]["tests"]] == [(None, False)]
    debate.ok(f"report {runs[0]} {runs[1]} --proof --out page.html")
    assert "Before any unit had heard another: B is higher" in project.swarm("verify page.html").out


def test_a_split_does_not_move_the_first_rounds_total(project, debate):
    chosen = debate.run(f"{PANEL}[[rounds]]\nwhere = 'buys=false'\nhear = 'peers'\n")["run"]
    first = project.swarm("show latest --split money --json").json["rounds"]["first"]
    whole = debate.run(f"rounds = 2\n{PANEL}")["rounds"]["runs"]
    assert project.swarm(f"compare {chosen} {whole[1]} --json").json["comparison"]["paired"]
    assert project.swarm(f"compare {whole[0]} {whole[1]} --json").json["comparison"]["tests"][0]["p"] is None
    assert (first["figure"], first["answered"]) == ("50%", 6) and "not split here" in first["lines"][-1]


def test_a_jury_keeps_its_first_ranking_and_agreement(project, debate):
    debate.own = lambda unit, n, prompt: {"buys": "perhaps" if unit == "i2-J001" else n > 1 or "Text 1" in prompt}
    first, last = debate.run(f"rounds = 2\n{JURY}", "--skip-missing")["rounds"]["runs"]
    own, kept = project.swarm(f"show {first} --json").json, project.swarm(f"show {last} --json").json["rounds"]["first"]
    assert all(kept["items"][name] == own["items"][name] for name in ("ranking", "agreement"))
    assert "Ranking: 1. i1 (100%)" in debate.ok(f"show {last}")


def test_a_round_whose_ledger_is_gone_makes_no_stray_run(project, debate):
    first, last = debate.run(f"rounds = 2\n{PANEL}")["rounds"]["runs"]
    (path := next(project.root.rglob(f"{last}.db"))).unlink()
    said = project.swarm(f"run {first} {debate.agent}")
    assert said.code == 1 and "is gone" in said.err and not list(path.parent.glob("*round2*.db"))


def test_jobs_that_all_wait_for_each_other_end_in_an_error():
    def waits():
        while True:
            yield from until_others_move()

    failures = []
    pool = JobPool([waits(), waits()], 2, None, failures.append)
    pool.advance()
    pool.wake()
    assert pool.active == 0 and "none was at work" in failures[0]


def test_an_agent_that_was_stopped_is_not_asked_for_ever(debate, monkeypatch):
    submit = EndpointAgent.submit

    def stopped(agent, request):
        agent._client.stop()
        return submit(agent, request)

    monkeypatch.setattr(EndpointAgent, "submit", stopped)
    done = debate.run(PANEL, code=1)
    assert (done["stopped"], done["bill"]["agents"] <= 6) == ("error", True) and "was stopped" in done["message"]
