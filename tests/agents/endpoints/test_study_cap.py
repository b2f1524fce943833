from tests.support.mock_endpoint import Said, valid


def test_one_cap_holds_all_cells_which_stay_level_and_a_higher_one_goes_on(panel, server, project):
    server.script = lambda sent: Said(valid(sent), input=1000, output=100)  # $0.002 each
    study = "--vary model=a,b --repeat 2 --approved"
    first = panel(f"{study} --max-cost 0.05", n=20)
    counts = [
        project.ok(f"inspect {run}")["counts"]["valid"] for one in first["study"]["variants"] for run in one["runs"]
    ]
    assert first["stopped"] == "max-cost" and 0.04 < first["bill"]["costUsd"] <= 0.05
    assert max(counts) - min(counts) <= 1
    second = panel(f"{study} --max-cost 0.1", n=20)
    assert second["run"] == first["run"] and 0.09 < second["bill"]["costUsd"] <= 0.1
    assert "give --max-cost" in str(panel(study, n=20))
    last = panel(f"{study} --max-cost 9", n=20)
    assert (last["status"], last["bill"]["agents"], len(server.sent), last["caveats"]) == ("complete", 80, 80, [])
