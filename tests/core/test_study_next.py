from collections import Counter

from ledger.contracts.definitions.options import Options
from ledger.core.study import asking_order
from ledger.identity.actor import actor
from ledger.storage.inputs.swarm import prepare_study
from ledger.storage.ledger.create import unsaved_run


def test_no_cell_is_ever_more_than_a_card_or_a_twentieth_ahead_of_another(project):
    options = Options(definition="panel.json", profile="profile.json", contexts={"pitch": "pitch.md"}, n=500, repeat=3)
    prepared = prepare_study(project.root, options)
    study = unsaved_run(prepared.opening, prepared.blobs, actor("analyst"), approved=True)
    study.attach(study.members())
    asked, seen = Counter({cell.id: 0 for cell in study.cells}), set()
    for cell, unit in asking_order(study):
        asked[cell.id] += 1
        seen.add((cell.id, unit))
        assert max(asked.values()) - min(asked.values()) <= max(1, min(asked.values()) // 20)
    assert len(seen) == asked.total() == 1500
