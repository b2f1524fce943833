"""Erasing a unit of a debate takes another's reply only for a quotation. A doubtful reply stays, and is named."""

import json

import pytest

from ledger.text.phrases import is_quotation, phrases
from tests.flows.test_rounds import PANEL, debate  # noqa: F401

ROLE = "a finance director who asks what it costs"
UNSURE = "I am not sure that it would be worth it for my dog."


@pytest.mark.parametrize(
    ("first", "chance", "quotation"),
    [
        ("Convenient", "Convenient for parents, I suppose.", 'To say "Convenient" is no argument.'),
        ("Too expensive.", "Too expensive.", "One says “Too expensive.” and no more."),
        (f"As {ROLE}, I ride tandems daily.", f"As {ROLE}, no.", "Odd: it costs, I ride tandems daily?"),
        (UNSURE, "With three children I am not sure that it would reach us warm.", f"One says {UNSURE}"),
    ],
)
def test_a_reply_with_the_same_words_by_chance_stays_and_is_named(project, request, first, chance, quotation):
    talk = request.getfixturevalue("debate")
    said = {("B001", 1): first, ("B002", 2): chance, ("B003", 2): quotation}
    talk.own = lambda unit, number, _: {"why": said.get((unit, number), f"Plain{unit}r{number}")}
    runs = talk.run(f'rounds = 3\n{PANEL}[cards]\nrole = ["{ROLE}"]\n')["rounds"]["runs"]
    for more in ("--dry-run", ""):
        done = project.ok(f"redact latest --unit B001 --reason asked {more}")
        assert done["repeating"] == ["B003"]
        assert [one.partition(" stay.")[0] for one in done["warnings"]] == [f"In run {runs[1]}, the replies of B002"]
    assert talk.holding(chance) and not talk.holding(quotation)
    for run in runs:
        talk.ok(f"replay {run}")


@pytest.mark.parametrize(
    ("first", "reply", "is_one"),
    [
        ("Ingrid Halvorsen", "Ingrid Halvorsen is no reason.", True),
        ("Ingrid", "Who is Ingrid?", True),
        ("12 Elm Street", "12 Elm Street is far.", True),
        ("555 010 0199", "I will not ring 555 010 0199.", True),
        ("Zoë Müller", "Zoë Müller is no reason.", True),
        ("Convenient", "It says 'Convenient,' and no more.", True),
        (UNSURE, "It says “I am not sure that it would”, and why?", True),
        ("Convenient", "It's fine. Convenient for parents' mornings.", False),
        ("10 dollars", "I would pay 10 dollars.", False),
        (f"I am {ROLE}.", f"I am {ROLE}. No.", False),
        ("On the other hand I like it.", "On the other hand I doubt it.", False),
    ],
)
def test_quotation_marks_a_name_or_an_address_make_few_words_a_quotation(first, reply, is_one):
    wholes = [first] if first in reply else []
    for written in (reply, json.dumps({"why": reply})):
        assert is_quotation(written, set(phrases(first)), wholes, ROLE) is is_one
