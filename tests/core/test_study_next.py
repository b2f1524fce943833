from collections import Counter

import pytest

from ledger.contracts.definitions.options import Options
from ledger.core.study import asking_order
from ledger.identity.actor import actor
from ledger.storage.inputs.swarm import prepare_study
from ledger.storage.ledger.create import unsaved_run


@pytest.mark.parametrize(("capped", "part"), [(True, 20), (False, 5)])
def test_no_cell_is_ever_far_ahead_of_another(project, capped, part):
    options = Options(definition="panel.json", profile="profile.json", contexts={"pitch": "pitch.md"}, n=500, repeat=3)
    prepared = prepare_study(project.root, options)
    study = unsaved_run(prepared.opening, prepared.blobs, actor("analyst"), approved=True)
    study.attach(study.members())
    asked, seen = Counter({cell.id: 0 for cell in study.cells}), set()
    for cell, unit in asking_order(study, capped=capped):
        asked[cell.id] += 1
        seen.add((cell.id, unit))
        assert max(asked.values()) - min(asked.values()) <= (
            1 if (whole := min(asked.values())) < 40 else whole // part
        )
    assert len(seen) == asked.total() == 1500
