"""A run file places other modules' problems by their words. Each way of placing one is held here, whole."""

import pytest

ASKS = '[questions.buys]\ntype = "boolean"\n'


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (f'n = 2\nname = "Not a name!"\n{ASKS}', "In x.toml, line 2"),
        (f'n = 2\nrate = "bys"\n{ASKS}', "In x.toml, line 2"),
        (f'n = 2\n[tally]\nrate = "bys"\n{ASKS}', "In x.toml, line 3"),
        (f'[jurors]\none = "Cost"\n"not an id!" = "Risk"\n{ASKS}', "In x.toml, line 3"),
        (f'n = 2\ngroupBy = ["nothing"]\n{ASKS}', "x.toml, line 2 (groupBy)"),
        (f"n = 2\nmax_cost = 1\nmaxCost = 2\n{ASKS}", "In x.toml, line 3"),
        (f'n = 2\njurors = ["Cost"]\ncards.age = [20, 30]\n{ASKS}', "In x.toml, line 2"),
        (f'n = 2\nprofile = "p.json"\ncards.age = [20, 30]\n{ASKS}', "In x.toml, line 3"),
        ('n = 2\n[questions.id]\ntype = "boolean"\n', "In x.toml, line 2"),
        (f"n = 2\n{ASKS}seed = 3\n", "In x.toml, line 4"),
        (f'n = 2\n{ASKS}ask = "At {{{{card.nothing}}}}?"\n', "x.toml, line 4 (questions.buys.ask)"),
        (f'n = 2\nbrief.text = """\nHello.\n{{{{nothing}}}}\n"""\n{ASKS}', "x.toml, line 4 (brief)"),
        (f'n = 2\nbrief = "gone.md"\n{ASKS}', "It is set in x.toml, line 2 (brief)."),
        (f'title = "Again"\nfrom = "nowhere"\n{ASKS}', "It is set in x.toml, line 2 (from)."),
        (f'cards = ["age"]\npeople = "gone.csv"\n{ASKS}', "It is set in x.toml, line 2 (people)."),
        (f"n = 2\nvary.price = [4, 7]\n{ASKS}", "It is set in x.toml, line 2 (vary.price)."),
    ],
)
def test_a_problem_names_its_line(project, text, place):
    project.write("x.toml", text)
    refused = project.swarm("init x.toml --dry-run")
    assert refused.code and place in refused.err and "#" not in refused.err, refused.err
