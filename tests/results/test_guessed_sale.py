"""Which question's yes is a sale, where a run file names none."""

import sys

import pytest

import ledger

AGENT = """import json, re, sys
brief = sys.stdin.read()
print(json.dumps({"id": re.search("B00.", brief)[0], "heard": True, "buys": "costs 4" in brief}))
"""
FILE = """n = 3
vary.price = [4, 10]
contexts.pitch.text = "It costs {{vary.price}} a month."
questions.heard = { type = "boolean", ask = "Have you heard of it?" }
questions.buys = { type = "boolean", ask = "Would you pay?" }
"""


def studied(project, text, name="buys"):
    project.write("agent.py", AGENT.replace("buys", name))
    project.write("s.toml", text.replace("buys", name))
    command = f"{sys.executable} -S {project.root / 'agent.py'}"
    return project.ok(["run", "s.toml", "--agent", "command", "--command", command, "--approved"])["run"]


def earned(project, run, **cut):
    revenue = ledger.show(run, directory=project.root, **cut).study.revenue
    return revenue and {one.price: one.estimate for one in revenue.variants}


@pytest.mark.parametrize(("name", "asked"), [("buys", "Interested?"), ("q2", "Would you sign up?")])
def test_the_only_plain_purchase_is_the_sale(project, name, asked):
    run = studied(project, FILE.replace("Would you pay?", asked), name)
    assert f'A sale is a yes to "{asked}".' in project.swarm(f"show {run}").out
    assert earned(project, run) == earned(project, run, measure="heard") == {4: 4, 10: 0}


@pytest.mark.parametrize(
    "text",
    [
        FILE.replace("Would you pay?", "Do you pay for another?"),
        FILE.replace("Have you heard of it?", "Would you order it?"),
    ],
)
def test_no_other_sale_is_guessed_and_the_measure_names_one(project, text):
    run = studied(project, text, "q2")
    shown = project.swarm(f"show {run}")
    assert "earns the most" not in shown.out and "--measure NAME" in shown.out + shown.err
    assert earned(project, run) is None
    assert earned(project, run, measure="q2") == {4: 4, 10: 0}
    assert earned(project, run, measure="heard") == {4: 4, 10: 10}


def test_a_named_sale_stays_and_is_named_beside_another_measure(project):
    run = studied(project, f'rate = "buys"\n{FILE}')
    assert earned(project, run, measure="heard") == {4: 4, 10: 0}
    shown = project.swarm(f"show {run} --measure heard")
    assert 'A sale is a yes to "Would you pay?".' in shown.out and "guess" not in shown.out + shown.err
    assert earned(project, run, best="buys=low") is None
