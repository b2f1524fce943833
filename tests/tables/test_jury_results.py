"""What a jury over items finds."""

import krippendorff
import numpy as np
import pytest

import ledger
from tests.support.tables import ITEMS, JURY, judge

STARS = {"a": (5, 4, 3), "b": (2, 2, 1), "c": (5, 3, 1), "d": (5, 5, 4)}
THEMES = {"a": ("sea",) * 3, "b": ("food", "food", "other"), "c": ("sea", "food", "other"), "d": ("food",) * 3}


@pytest.fixture
def run(project):
    project.write("essays.json", JURY | {"tally": {"rate": "good", "measure": "stars"}})
    judge(project, run := project.ok(f"init {ITEMS}")["run"], STARS, theme=THEMES)
    return run


def test_the_items_are_ranked_with_their_verdicts(project, run):
    found = project.ok(["show", run])["items"]
    assert [(e["item"], e["rank"], e["score"]) for e in found["ranking"]] == [
        ("d", 1, 4.6667),
        ("a", 2, 4),
        ("c", 3, 3),
        ("b", 4, 1.6667),
    ]
    assert [each["verdict"]["theme"] for each in found["ranking"]] == ["food", "sea", None, "food"]
    assert found["verdicts"] == {"theme": {"sea": 1, "food": 2, "other": 0}}
    row = next(iter(ledger.rows(run, directory=project.root)))
    assert (row["jury_rank"], row["jury_theme_verdict"], row["jury_good_verdict"]) == (2, "sea", True)


def test_leniency_agreement_and_disputes(project, run):
    found = project.ok(["show", run])["items"]
    assert [(e["juror"], e["leniency"]) for e in found["leniency"]["stars"]] == [
        ("kind", 1.375),
        ("fair", 0.25),
        ("harsh", -1.625),
    ]
    ordinal = krippendorff.alpha(np.array(list(STARS.values())).T, level_of_measurement="ordinal")
    nominal = krippendorff.alpha(np.array(list(THEMES.values())).T, level_of_measurement="nominal")
    assert [found["agreement"][name]["alpha"] for name in ("stars", "theme")] == pytest.approx(
        [ordinal, nominal], abs=1e-4
    )
    assert found["agreement"]["stars"]["low"] < ordinal < found["agreement"]["stars"]["high"]
    assert found["disputed"]["stars"][0]["answers"] == {"kind": 5, "fair": 3, "harsh": 1}
    assert [each["item"] for each in found["disputed"]["theme"]] == ["c", "b"]


def test_every_surface_tells_of_the_items(project, run):
    report = project.ok(["report", run])["file"]
    page = (project.root / report).read_text(encoding="utf-8")
    for text in (project.swarm(["show", run]).out, page, ledger.show(run, directory=project.root)._repr_html_()):
        assert all(
            part in text for part in ("Items, by stars", "Leniency: stars", "Most disputed", "clustered by item")
        )
    assert "jurors said yes" not in page and "<small>Seven bakers quarrel" in page
    verified = project.swarm(["verify", project.root / report])
    assert "(d) ranks first of 4 items on “stars”, with a mean of 4.67." in verified.out


def test_a_juror_who_saw_only_the_good_items_is_not_lenient(project):
    run = project.ok(f"init {ITEMS}")["run"]
    found = judge(project, run, {"a": (5, 5, 5), "b": (None, 1, 1), "c": (5, 5, 5)})["items"]
    assert [each["leniency"] for each in found["leniency"]["stars"]] == [0, 0, 0]
    assert [(each["item"], each["rank"]) for each in found["ranking"]] == [("a", 1), ("c", 1), ("b", 3), ("d", None)]


def test_one_juror_ranks_and_nobody_agrees_with_it(project):
    project.write("essays.json", JURY | {"units": {"source": "list", "list": [{"id": "kind", "lens": "kind"}]}})
    run = project.ok(f"init {ITEMS}")["run"]
    assert "Items" not in project.swarm(["show", run]).out
    found = judge(project, run, {"a": (1, None, None), "b": (4, None, None)})["items"]
    assert (found["ranking"][0]["item"], found["agreement"], found["leniency"]) == ("b", {}, {})
    assert "Items, by good" in project.swarm(["show", run]).out


def test_a_comparison_goes_by_item(project):
    """Twelve answers that change would be clear. They are four items."""
    a = project.ok(f"init {ITEMS}")["run"]
    project.write("essays.csv", "id,text\na,new one\nb,new two\nc,new three\nd,new four\n")
    b = project.ok(f"init {ITEMS}")["run"]
    judge(project, a, dict.fromkeys("abcd", (1, 1, 1)))
    other = judge(project, b, dict.fromkeys("abcd", (5, 5, 5)))
    found = project.ok(["compare", a, b])["comparison"]
    assert found["paired"] and found["change"]["pairs"]["gained"] == 12
    assert (found["change"]["p"], found["change"]["clear"], found["tests"][1]["p"]) == (0.125, False, 0.125)
    assert [each["what"] for each in found["differences"]] == ["items"]
    assert not other["caveats"], "other items are another question"


def test_an_erased_item_leaves_its_counts(project, run):
    before = project.ok(["show", run])
    erased = project.ok(f"redact {run} --item b --reason 'Its author asked'")
    assert (erased["units"], erased["remains"]) == (["b-kind", "b-fair", "b-harsh"], [])
    kept = b"".join(path.read_bytes() for path in (project.root / ".bmad-plus").rglob("*") if path.is_file())
    assert b"bakers" not in kept and b"As fair sees b" not in kept and b"lighthouse" in kept
    before["items"]["words"]["b"] = "[redacted]"
    assert project.ok(["show", run])["items"] == before["items"]
    assert "but for the erased ones" in str(project.ok(["replay", run, "--head", before["head"]])["notes"])
    assert "Did you mean" in project.swarm(f"redact {run} --item B --reason Typo").err


def test_choices_and_rankings_have_verdicts_and_an_items_id_stays_text(project):
    fields = {name: {"type": name, "values": ["x", "y", "z"]} for name in ("choices", "ranking")}
    project.write("essays.json", JURY | {"answer": {"required": [], "fields": fields}, "tally": {}})
    project.write("essays.csv", "id,text\n=<b>a,<i>one\nb,two\n")
    run, said = (made := project.ok(f"init {ITEMS}"))["run"], ["xy", "yx", "xz", "", "z", ""]
    for at, (unit, chosen) in enumerate(zip(made["units"], said, strict=True)):
        project.write_answer(run, unit, {"id": unit, "choices": list(chosen), "ranking": list("xyz" if at else "zyx")})
    found = project.ok(["tally", run])["items"]
    assert [each["verdict"] for each in found["ranking"]] == [
        {"choices": ["x", "y"], "ranking": ["x", "y", "z"]},
        {"choices": [], "ranking": ["x", "y", "z"]},
    ]
    assert [each["disagreement"] for each in found["disputed"]["choices"]] == [0.6667, 0.6667]
    page = (project.root / project.ok(["report", run])["file"]).read_text(encoding="utf-8")
    assert "&lt;b&gt;a" in page and "<b>a" not in page and "<i>one" not in page
    for name in ("out.csv", "out.jsonl", "out.sqlite"):
        project.ok(["export", run, "--out", name])
    assert ",'=<b>a," in (project.root / "out.csv").read_text(encoding="utf-8")
