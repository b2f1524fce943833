"""Runs to read results from. Their answers are model-written samples."""

from tests.support.project import FILES

YES = (
    "I buy one most mornings anyway, so this is less than I spend now.",
    "It would get me out of the house, and I like being known at the counter.",
    "Between lectures it is the only place with a free socket. Count me in.",
    "Cheaper than my pods, and somebody else washes the cup.",
    "If I can stop whenever I like, there is little to lose.",
)
NO = (
    "I would go twice a week at most, and then I am paying for coffee I never drink.",
    "Another subscription? I am still trying to cancel the gym.",
    "My moka pot has served me for thirty years and costs next to nothing.",
    "I am away for half of the summer, and I doubt they would pause it.",
    "The queue at eight is long enough already.",
    "Rent comes first. By the last week of the month I have nothing to spare.",
    "I drink tea.",
)


def answer_all(project, run, votes):
    """A character for each unit: y, n, or - for no answer."""
    for number, vote in enumerate(votes):
        if vote != "-":
            texts, buys = (YES if vote == "y" else NO), vote == "y"
            project.write_answer(
                run,
                f"U{number + 1:0{max(3, len(str(len(votes))))}}",
                buys=buys,
                reason=texts[number % len(texts)],
                price=(18 if buys else 5) + number % 7,
                worry="none" if buys else ("cost", "time", "cost")[number % 3],
            )


def tallied(project, votes, *, seed=7, pitch=FILES["pitch.md"]):
    project.write("pitch.md", pitch)
    run = project.panel(len(votes), f"--seed {seed} --by ops-lead" + " --approved" * (len(votes) > 26))
    answer_all(project, run, votes)
    project.ok(f"tally {run} --by ops-lead")
    return run


def redefine(project, **changes):
    project.write("panel.json", FILES["panel.json"] | changes)
