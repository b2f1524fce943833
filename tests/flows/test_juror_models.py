"""A model for each juror, against model servers on loopback."""

import json
from collections import Counter

import pytest
from msgspec.structs import replace

import ledger
from ledger.core.state import Impossible
from ledger.core.swarm.replay import check_event
from ledger.storage.ledger.open_run import open_run
from tests.support.mock_batches import MockBatches
from tests.support.mock_endpoint import MockEndpoint, Raw, Said, completion, error

ASK = '[questions.good]\ntype = "boolean"\n'
PRICED = """[jurors]
cheap = { model = "small", price = [1, 10] }
dear = { model = "large", price = [10, 100], lens = "Risk" }
"""


def good(sent):
    return json.dumps({"id": sent.unit, "good": True})


@pytest.fixture
def server(project):
    project.write("items.csv", "id,text,other\nx,Red apples,Plums\ny,Green pears,Figs\n")
    with MockEndpoint(good) as mock:
        yield mock


def tries(project, server, line, toml=None):
    if toml is not None:
        project.write("jury.toml", toml)
    server.sent.clear()
    return project.swarm(f"run {line} --agent openai --base-url {server.url} --json")


def ran(project, server, line, toml=None):
    done = tries(project, server, line, toml)
    assert done.code == 0, done.out + done.err
    return done.json


def asked(server):
    return {sent.unit: sent.body["model"] for sent in server.sent}


def kinds(result):
    return {caveat["kind"] for caveat in result["caveats"]}


@pytest.mark.parametrize(
    ("top", "line"),
    [
        ('models = ["a", "b"]\n', ""),
        ('model = ["a", "b"]\n', ""),
        ('jurors = [{ model = "a" }, { model = "b" }]\n', ""),
        ('models = ["a", "z"]\njurors = { a = "Cost", b = "Risk" }\n', "--model b=b"),
        ("", "--model a --model b"),
        ("", "--models a,b"),
        ('jurors = { a = "Cost", b = "Risk" }\n', "--model b --model a=a"),
    ],
)
def test_each_spelling_gives_each_juror_its_model(project, server, top, line):
    found = ran(project, server, f"jury.toml {line}", top + ASK)
    assert asked(server) == found["models"] == {"a": "a", "b": "b"}
    assert found["replayed"] and "mixed-models" not in kinds(found)


def test_each_is_estimated_and_billed_at_its_own_price_and_reused_for_its_own_model(project, server):
    toml = 'items = "items.csv"\n' + PRICED + ASK
    price = ran(project, server, "jury.toml --dry-run", toml)["estimate"]["price"]
    assert "small at $1" in price and "large at $10" in price
    found = ran(project, server, "jury.toml --max-cost 5")
    assert found["bill"]["costUsd"] == pytest.approx(0.044) and not any("large" in one.text for one in server.sent)
    assert found["bill"]["costs"] == {"openai/large": 0.04, "openai/small": 0.004}
    assert "Cost by model: openai/large $0.04" in project.swarm("show latest").out
    ran(project, server, "jury.toml --reuse --model dear=other")
    assert asked(server) == {"x-dear": "other", "y-dear": "other"}
    assert "Each juror's model" in project.swarm("show latest").out
    assert "--price is one model's" in tries(project, server, "jury.toml --models p,q --price 1,2").out


def test_going_on_and_a_follow_up_keep_the_models_and_replay_holds_the_log_to_them(project, server):
    server.script = lambda sent: good(sent) if sent.unit == "a" else error(400)
    run = tries(project, server, "jury.toml --models a,b", ASK).json["run"]
    assert "frozen" in tries(project, server, f"{run} --models a,c").out
    server.script = good
    assert ran(project, server, run)["run"] == run and asked(server) == {"b": "b"}
    ran(project, server, f"jury.toml --from {run}", '[questions.good]\ntype = "boolean"\nask = "Still?"\n')
    assert asked(server) == {"a": "a", "b": "b"}
    with open_run(project.root, run) as opened:
        start = next(entry for entry in opened.log.entries() if type(entry.event).__name__ == "AgentStarted")
        before = opened.log.fold(most=start.seq - 1)
        with pytest.raises(Impossible, match="another model"):
            check_event(before, replace(start, event=replace(start.event, model="c")), Counter())


@pytest.mark.parametrize(("says", "is_mixed"), [("{}-2027-01-01", False), ("small", True), ("small-large", True)])
def test_a_server_that_answers_with_another_model_is_a_caveat(project, server, says, is_mixed):
    server.script = lambda sent: Raw(200, completion(says.format(sent.body["model"]), Said(good(sent))))
    assert ("mixed-models" in kinds(ran(project, server, "jury.toml", PRICED + ASK))) == is_mixed


def test_a_juror_of_another_provider_gets_neither_the_address_nor_the_key_of_the_first(project, server, monkeypatch):
    with MockEndpoint(good) as other:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", other.origin)
        monkeypatch.setenv("FIRST_KEY", "dummy-key-of-the-first")
        found = ledger.run(
            questions={"good": {"type": "boolean"}},
            model={"a": "a", "b": "anthropic:b"},
            agent="openai",
            base_url=server.url,
            key_env="FIRST_KEY",
            directory=project.root,
        )
    assert (asked(server), asked(other), found.models["b"]) == ({"a": "a"}, {"b": "b"}, "anthropic/b")
    assert "dummy-key" not in str(other.sent[0].headers)


def test_each_batch_has_one_model(project, server):
    service = MockBatches(server, good)
    found = ran(project, server, "jury.toml --batch", 'items = "items.csv"\n' + PRICED + ASK)
    assert sorted(sorted(batch.units) for batch in service.batches) == [["x-cheap", "y-cheap"], ["x-dear", "y-dear"]]
    assert found["bill"]["costUsd"] == pytest.approx(0.022)


def test_models_judge_a_sample_of_pairs_and_an_invented_quotation_gets_a_second_chance(project, server):
    def script(sent):
        first = sent.text.partition("<first>")[2].partition("</first>")[0]
        return json.dumps({"id": sent.unit, "best": "tie", "proof": first if "does not stand" in sent.text else "Nuts"})

    server.script = script
    toml = '[questions]\nbest = { type = "preference" }\nproof = { type = "quote", of = "pair.first" }\n'
    found = ran(project, server, "jury.toml --items items.csv --pair text,other --models a,b --n 1", toml)
    assert Counter(sent.body["model"] for sent in server.sent) == {"a": 4, "b": 4} and found["replayed"]


def test_each_cell_of_a_study_quotes_its_own_context(project, server):
    server.script = lambda sent: json.dumps({"id": sent.unit, "good": True, "proof": "costs 5"})
    toml = 'models = ["a", "b"]\ncontexts.plan.text = "It costs {{vary.fee}} a day."\nvary.fee = [5, 50]\n'
    found = tries(
        project, server, "jury.toml", toml + ASK + '[questions.proof]\ntype = "quote"\nof = "context.plan"'
    ).json
    assert len(found["missing"]) == 2 and found["replayed"] and "mixed-models" not in kinds(found)


@pytest.mark.parametrize(
    ("top", "line"),
    [
        ('jurors = { a = "Cost", b = "Risk" }\n', "--model local --model b=gpt-5 --price 0,0"),
        ('model = "x"\nprice = [7, 7]\njurors = [{ model = "x", price = [7, 7] }, { model = "gpt-5" }]\n', ""),
        ('model = "x"\nprice = [7, 7]\njurors = { a = "Cost", b = { model = "gpt-5" } }\n', "--model a=gpt-5"),
    ],
)
def test_the_price_of_one_model_is_never_that_of_another(project, server, top, line):
    assert "gpt-5 at $1.25 in" in ran(project, server, f"jury.toml {line} --dry-run", top + ASK)["estimate"]["price"]


@pytest.mark.parametrize(
    ("top", "line", "said"),
    [
        ("", "--models local,gpt-5 --price 0,0", "--price is one model's"),
        ("", "--model gpt-5 --model local --price 0,0", "--price is one model's"),
        ('models = ["a", "b"]\n', "--model cheap", "--models cheap,cheap"),
        ('jurors = { b = { model = "" } }\n', "", "jurors.b.model must be"),
        ('jurors = [{ model = "x", price = [1, 1] }, { model = "y" }]\n', "--max-cost 1", "known for y of openai"),
    ],
)
def test_a_model_or_a_price_that_has_no_clear_place_is_refused(project, server, top, line, said):
    done = tries(project, server, f"jury.toml {line}", top + ASK)
    assert done.code and said in done.out and not server.sent


def test_a_juror_of_a_json_definition_has_its_model_and_its_price(project, server):
    jurors = [
        {"id": id, "lens": "Cost", "model": f"of-{id}", "price": price}
        for id, price in (("a", "1,10"), ("b", "10,100"))
    ]
    definition = {
        "schemaVersion": 1,
        "id": "plan",
        "kind": "jury",
        "title": "A plan",
        "disclosure": "These jurors are simulated.",
        "units": {"source": "list", "list": jurors},
        "brief": {"template": "brief.md"},
        "answer": {"fields": {"good": {"type": "boolean"}}, "required": ["id", "good"]},
        "tally": {"rate": "good"},
    }
    project.write("jury.json", json.dumps(definition))
    project.write("brief.md", "You are {{card.id}}. Judge by {{card.lens}}.\n")
    found = ran(project, server, "--definition jury.json")
    assert asked(server) == found["models"] == {"a": "of-a", "b": "of-b"}
    assert found["bill"]["costUsd"] == pytest.approx(0.022)
