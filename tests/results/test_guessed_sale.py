"""Which question's yes is a sale, where a run file names none."""

import sys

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


def studied(project, text):
    project.write("agent.py", AGENT)
    project.write("s.toml", text)
    command = f"{sys.executable} -S {project.root / 'agent.py'}"
    return project.ok(["run", "s.toml", "--agent", "command", "--command", command, "--approved"])["run"]


def earned(project, run, **cut):
    revenue = ledger.show(run, directory=project.root, **cut).study.revenue
    return revenue and {one.price: one.estimate for one in revenue.variants}


def test_a_guessed_sale_is_named_and_follows_the_measure(project):
    run = studied(project, FILE)
    shown = project.swarm(f"show {run}")
    assert 'A sale is a yes to "Have you heard of it?".' in shown.out and "is a guess" in shown.out + shown.err
    assert earned(project, run) == {4: 4, 10: 10}
    assert earned(project, run, measure="buys") == {4: 4, 10: 0}
    assert earned(project, run, best="low") is None


def test_a_named_sale_stays_and_is_named_beside_another_measure(project):
    run = studied(project, f'rate = "buys"\n{FILE}')
    assert earned(project, run, measure="heard") == {4: 4, 10: 0}
    shown = project.swarm(f"show {run} --measure heard")
    assert 'A sale is a yes to "Would you pay?".' in shown.out and "guess" not in shown.out + shown.err
    assert earned(project, run, best="low") is None
