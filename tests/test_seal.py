import hashlib
from typing import get_args

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ledger import events as ev
from ledger.errors import Mismatch
from ledger.seal import GENESIS, SHAPES, row_hash, seal, unseal
from tests.core.given import BLOBS, keep
from tests.support.project import REPOSITORY

TIME = "2026-03-02T09:14:07.000Z"
ACTOR = ev.Actor("ops-lead", "flag", False, None)
VOIDED = ev.AnswerVoided(unit="U001", reason="Café")


def test_the_hash_is_over_the_previous_one_and_the_columns_joined_by_line_feeds():
    row, entry = seal(GENESIS, 1, TIME, ACTOR, VOIDED, keep)
    joined = (
        f"{'0' * 64}\n1\n{TIME}\nAnswerVoided\n1\n"
        '{"name":"ops-lead","source":"flag","terminal":false,"assistant":null}\n'
        '{"type":"AnswerVoided","unit":"U001","reason":"Café"}'
    )
    assert entry.hash == row.hash.decode() == hashlib.sha256(joined.encode()).hexdigest()


@given(st.text())
@example("half an emoji \ud83d")
@example("two\nlines\0")
def test_any_text_comes_back_and_puts_no_line_feed_in_a_column(text):
    row, entry = seal(
        GENESIS, 1, TIME, ev.Actor(text, "env", True, text), ev.AnswerVoided(unit="U1", reason=text), keep
    )
    assert unseal(GENESIS, 1, row, BLOBS.read) == entry
    assert not any(b"\n" in column for column in row[1:])


def test_a_row_fits_one_place_in_one_chain():
    row, _ = seal(GENESIS, 1, TIME, ACTOR, VOIDED, keep)
    with pytest.raises(Mismatch, match="removed or inserted"):
        unseal(GENESIS, 2, row, BLOBS.read)
    with pytest.raises(Mismatch, match="hash does not match"):
        unseal("1" * 64, 1, row, BLOBS.read)


@pytest.mark.parametrize(
    "change",
    [
        {"payload": b"{"},
        {"payload": b"[" * 100_000},
        {"payload": b'{"type":"AnswerVoided","unit":"U001"}'},
        {"payload": b'{"type":"AnswerVoided","unit":"U001","reason":"","more":1}'},
        {"payload": b'{"type":"LedgerImported","head":""}'},
        {"actor": b"null"},
        {"time": b"\xff"},
    ],
    ids=range(7),
)
def test_a_well_hashed_row_of_the_wrong_shape_is_a_mismatch(change):
    row = seal(GENESIS, 1, TIME, ACTOR, VOIDED, keep)[0]._replace(**change)
    with pytest.raises(Mismatch, match="cannot be read"):
        unseal(GENESIS, 1, row._replace(hash=row_hash(GENESIS, row).encode()), BLOBS.read)


def test_every_event_has_a_type_and_version_of_its_own_and_a_line_in_the_manual():
    assert len(SHAPES) == sum(shape.VERSION for shape in get_args(ev.Event)) - 2  # Two began at version 2.
    manual = (REPOSITORY / "docs/reference/ledger.md").read_text("utf-8")
    assert [name for name, _ in SHAPES if f"| `{name.decode()}` |" not in manual] == []
