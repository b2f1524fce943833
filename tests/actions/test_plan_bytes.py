import pytest

from ledger.actions.plan import plan_file
from ledger.text import js


@pytest.mark.parametrize("text", ["docs/tea.md", "".join(map(chr, range(0x2100))), "\U0001f375\ufeff", "half \ud83c"])
def test_a_plan_is_written_as_every_other_json_file_is(text):
    plan = {"id": text, "config": {}, "tasks": [{"dependsOn": [], "scope": [text], "tries": 2, "idempotent": True}]}
    assert plan_file(plan) == js.dumps(plan)
