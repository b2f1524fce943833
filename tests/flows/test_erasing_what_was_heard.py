"""Erasing a unit of a debate: the parts of it that others quoted go, and what was never its own stays."""

import pytest

import ledger
from ledger.flows import rounds as flow
from ledger.storage.erasure import erase
from ledger.text.phrases import phrases
from tests.flows.test_rounds import JURY, PANEL, debate  # noqa: F401

SECRET = "My neighbour Ingrid Halvorsen has diabetes"
CLAUSE = "The supplier shall deliver each lot within nine days."
STOCK = "there are several important considerations"
CRITICS = f"""
rounds = 3
contexts.doc.text = "{CLAUSE} Payment follows."
questions.buys = {{ type = "boolean" }}
questions.why = {{ type = "string" }}
questions.quote = {{ type = "quote", of = "context.doc" }}
[jurors]
j1 = "A finance director who asks what it costs and who pays for it"
j2 = "Law"
j3 = "Risk"
"""


@pytest.fixture
def talk(request):
    return request.getfixturevalue("debate")


def rebutting(unit, number, _):
    said = {
        ("B001", 1): f"Well, {STOCK}. {SECRET}. So I would never buy it.",
        ("B003", 1): f"I find that {STOCK} here.",
        ("B002", 2): f"B001 says “{SECRET.upper()}”, which is no reason.",
        ("B004", 2): f"As all say, {STOCK}.",
        ("B001", 2): "B006 said: nobody here drinks coffee before noon. Wrong.",
        ("B006", 1): "Look, nobody here drinks coffee before noon.",
        ("B006", 3): "Again, nobody here drinks coffee before noon.",
        ("B005", 3): f"B002 quoted: {SECRET}!",
    }
    return {"why": said[unit, number]} if (unit, number) in said else {}


@pytest.mark.parametrize("cut_short", [False, True])
def test_a_quoted_part_goes_and_a_phrase_that_others_had_too_stays(project, talk, monkeypatch, cut_short):
    talk.own = rebutting
    runs = talk.run(f"rounds = 3\n{PANEL}")["rounds"]["runs"]
    line = f"redact {runs[0]} --unit B001 --reason asked"
    assert sorted(project.ok(f"{line} --dry-run")["repeating"]) == ["B002", "B005"]
    if cut_short:
        real, begun = erase.erase, []

        def dying(*given):
            begun.append(given)
            if len(begun) == 2:
                raise KeyboardInterrupt
            return real(*given)

        monkeypatch.setattr(erase, "erase", dying)
        assert project.swarm(line).code == 1
    talk.ok(line)
    assert project.swarm("search Halvorsen").code == 0
    assert talk.holding("As all say") and talk.holding("Again, nobody") and talk.holding("words of B005 in round 2")
    for run in runs:
        talk.ok(f"replay {run}")


def test_a_phrase_is_known_through_escapes_and_in_a_script_without_spaces():
    assert set(phrases("Zoë Müller wohnt seit Jahren")) == set(phrases(r'"zo\u00eb M\u00fcller,\nwohnt seit Jahren"'))
    assert set(phrases("我的邻居英格丽患有糖尿病")) & set(phrases("他说邻居英格丽患有糖尿病吗"))
    assert not list(phrases("I do not think so"))


def test_a_critics_lens_and_the_document_that_it_quoted_stay(project, talk):
    talk.own = lambda unit, number, _: {"quote": CLAUSE} | ({"why": CLAUSE} if (unit, number) == ("j1", 2) else {})
    run = talk.run(CRITICS)["run"]
    done = project.ok(f"redact {run} --unit j1 --reason asked")
    assert (done["status"], done["units"]) == ("redacted", ["j1"])
    assert done["warnings"] == ["The lens of j1 stays, since it is part of the definition."]
    assert not talk.holding("words of j1") and talk.holding("words of j2 in round 3") and talk.holding(CLAUSE)


def test_a_juror_is_erased_from_all_its_items_in_every_round(project, talk):
    runs = talk.run(f"rounds = 2\n{JURY}")["rounds"]["runs"]
    rows = ledger.rows(runs[0], directory=project.root)
    juror = rows[0]["juror"]
    own = [row["unit"] for row in rows if row["juror"] == juror]
    assert juror in project.swarm(f"redact {runs[1]} --unit nobody --reason asked").err.partition("juror's")[2]
    done = project.ok(f"redact {runs[1]} --juror {juror} --reason asked")
    assert (done["units"], done["repeating"], len(own)) == (own, [], 3)
    assert [row["unit"] for row in rows if not talk.holding(f"words of {row['unit']} in")] == own
    talk.ok(f"report {runs[1]} --proof --out page.html")
    for run in runs:
        talk.ok(f"replay {run}")


@pytest.mark.parametrize("begun", [False, True])
def test_a_unit_that_was_erased_in_mid_debate_is_not_asked_again(project, talk, monkeypatch, begun):
    begin = flow._begin_next

    def die(*given):
        if begun:
            begin(*given)
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(flow, "_begin_next", die)
        talk.run(f"rounds = 3\n{PANEL}", code=1)
    talk.ok("redact latest --unit B001 --reason asked")
    project.swarm(f"run debate.toml {talk.agent}")
    assert [number for unit, number in talk.prompts if unit == "B001"] == [1]
    assert len(talk.heard("B002", 3)) == 4
    talk.ok("replay latest")
