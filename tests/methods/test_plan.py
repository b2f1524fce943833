import pytest

from ledger.core.swarm.outputs import plans_of
from tests.core.given import RUN, given
from tests.support.project import FILES


def test_a_task_may_write_its_units_scope_and_its_answer_only():
    (plan,) = plans_of(given("fanout", {"fanout.json": FILES["fanout.json"] | {"id": "coffee"}}))
    task, tree = plan["tasks"][0], f".bmad-plus/swarm/runs/{RUN}"
    assert (plan["id"], plan["maxParallel"], plan["config"]) == (RUN, 10, {"swarm": RUN, "definition": "coffee"})
    assert task["scope"] == ["docs/tea.md", f"{tree}/answers/tea.json"]
    assert task["checks"][0]["args"] == [f"{tree}/checks/answer.cjs", "--unit=tea"]


@pytest.mark.parametrize(("n", "sizes"), [(200, [200]), (401, [200, 200, 1])])
def test_a_large_fanout_is_split_into_plans_whose_ids_nexus_takes(n, sizes):
    units = {"schemaVersion": 1, "units": [{"id": f"u{i}", "scope": f"f{i}"} for i in range(n)]}
    run = given("fanout", {"units.json": units, "fanout.json": FILES["fanout.json"] | {"id": "a" * 50}})
    run.id = "a" * 50 + "-20260302-k3fa"
    split = plans_of(run)
    assert [len(plan["tasks"]) for plan in split] == sizes
    assert [task["id"] for plan in split for task in plan["tasks"]] == list(run.units)
    assert len({plan["id"] for plan in split if len(plan["id"]) <= 64}) == len(sizes)
