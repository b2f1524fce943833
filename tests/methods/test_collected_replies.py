import json

import pytest

from tests.support.project import SHARED

REPLIES = SHARED / "replies"


@pytest.mark.skipif(not REPLIES.is_dir(), reason="the collected replies are not beside this clone")
def test_every_collected_reply_gets_its_expected_outcome_through_save(project):
    expected, outcomes = json.loads((REPLIES / "expected.json").read_text("utf-8")), {}
    for name in expected:
        run = project.panel(n=1)
        project.write("reply.txt", (REPLIES / name).read_bytes())
        done = project.swarm(f"save {run} U001 --input reply.txt")
        filed = project.tree(run).get("answers/U001.json")
        assert (done.code, done.err.startswith("Swarm: ")) == ((0, False) if filed else (1, True)), name
        outcomes[name] = filed and json.loads(filed)
    assert outcomes == expected
