import json

import pytest

from ledger.contracts.shape import Source
from ledger.core.swarm.cards import read_cards
from ledger.core.swarm.draft import adopt
from ledger.errors import InputError
from tests.contracts.inputs import GONE, changed
from tests.core.given import BLOBS


def adopted(run, tree):
    return adopt(run, lambda label, name: Source(label, name, tree[name]), {}, "1", BLOBS)


def test_a_tree_is_adopted_with_its_own_cards_and_times(project):
    tree = project.tree(run := project.panel())
    event = adopted(run, tree)
    assert list(read_cards(event.cards, BLOBS.read)) == json.loads(tree["cards.json"])
    assert (event.seed, event.created_at) == (7, json.loads(tree["run.json"])["createdAt"])


@pytest.mark.parametrize(
    ("file", "path", "value", "message"),
    [
        ("run.json", "n", 5, "its n is 5 and cards.json has 4 cards"),
        ("run.json", "budget", 2, "over budget with no approval"),
        ("run.json", "budget", GONE, "it has no budget"),
        ("run.json", "approval", "pending", "does not fit its approval"),
        ("run.json", "status", "done", "Run record is malformed"),
        ("cards.json", "1.id", "../x", r"Cards \[1\].id must be"),
        ("cards.json", "1.id", "u001", "comes twice"),
        ("cards.json", "1.age", GONE, "absent from unit U002"),
        ("cards.json", "1.age", None, "Cards are malformed"),
    ],
)
def test_a_tree_that_contradicts_itself_is_refused(project, file, path, value, message):
    tree = project.tree(run := project.panel())
    tree[file] = json.dumps(changed(json.loads(tree[file]), path, value)).encode()
    with pytest.raises(InputError, match=message):
        adopted(run, tree)
