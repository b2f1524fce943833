"""A ledger cannot claim other rows, columns or weights than it was made of."""

import pytest

from tests.replay.forging import Forgery, mismatch
from tests.support.tables import ITEMS, PEOPLE


def forged(project, line, change):
    forgery = Forgery(project.ledger(project.ok(f"init {line}")["run"]))
    change(forgery, forgery.payload("RunCreated"))
    forgery.write()
    return mismatch(project, "latest")["problem"]


def another_person(forgery, created):
    created["cards"][0] = forgery.blob(b'[{"id":"c1","age":99,"segment":"student"}]')


def another_text(forgery, created):
    created["items"]["rows"][0] = forgery.blob(b'[{"id":"a","text":"A better essay."}]')


@pytest.mark.parametrize(
    ("line", "change"),
    [
        (PEOPLE, another_person),
        (ITEMS, another_text),
        (f"{PEOPLE} --n 3 --seed 7", lambda _, made: made.update(seed=8)),
    ],
)
def test_rows_that_the_file_does_not_give_are_found(project, line, change):
    assert "are not those that" in forged(project, line, change)


@pytest.mark.parametrize(
    ("line", "change"),
    [
        (f"{PEOPLE} --weight w", lambda _, made: made["people"].update(weight=None)),
        (PEOPLE, lambda _, made: made["people"].update(weight="segment")),
        (PEOPLE, lambda _, made: made["people"].update(among=2)),
        (ITEMS, lambda _, made: made["items"].update(keys=["b", "a", "c", "d"])),
        (ITEMS, lambda _, made: made["items"].update(jurors=["harsh", "fair", "kind"])),
    ],
)
def test_a_record_that_does_not_fit_its_rows_is_found(project, line, change):
    assert "its rows are not what it uses" in forged(project, line, change)
