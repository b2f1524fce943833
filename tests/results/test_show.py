import os

from tests.results.samples import tallied


def test_the_tally_is_drawn_with_bars_under_the_disclosure(project):
    text = project.swarm(["show", tallied(project, "yyyn-")]).out
    assert text.startswith("Disclosure: These units are simulated.\n")
    assert f"{'█' * 15}{'░' * 5}   75%  3 of 4  30% to 95%" in text
    assert "Quotes: reason (simulated)" in text and "U005: skipped, no answer file" in text


def test_a_terminal_without_utf8_gets_bars_that_it_can_draw(project):
    done = project.spawn(["show", tallied(project, "yn")], env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "#" * 10 + "." * 10 in done.out


def test_a_unit_is_shown_with_its_card_brief_refused_replies_and_answer(project):
    run = project.panel()
    project.ok(f"briefs {run}")
    project.write("reply.txt", "I would rather not say.")
    project.swarm(f"save {run} U002 --input reply.txt")
    project.write("reply.txt", {"id": "U002", "buys": False, "reason": "Dear\x1b[2J\nHead: 0"})
    project.ok(f"save {run} U002 --input reply.txt")
    shown, text = project.ok(f"show {run} U002"), project.swarm(f"show {run} U002").out
    answer_path = str(project.folder(run) / "answers" / "U002.json")
    assert shown["brief"].replace("{{answer.path}}", answer_path).encode() == project.tree(run)["briefs/U002.md"]
    assert [attempt["refused"] for attempt in shown["attempts"]] == [None, "I would rather not say.", None]
    assert f"segment  {shown['card']['segment']}" in text and "| I would rather not say." in text
    assert "\x1b" not in text and text.count("\nHead: ") == 1


def test_a_unit_is_shown_as_of_now_with_a_word_on_what_the_tally_lacks(project):
    run = tallied(project, "y-")
    project.ok(f"void {run} U001 --reason Copied")
    project.write_answer(run, "U002")
    voided, waiting = project.ok(f"show {run} U001"), project.ok(f"show {run} U002")
    assert voided["answer"] is None and "after the last tally" in voided["warnings"][0]
    assert voided["head"] == project.events(run)[-1]["hash"]
    assert waiting["answer"] is None and len(waiting["warnings"]) == 1 and "not been taken in" in waiting["warnings"][0]


def test_an_unknown_unit_is_refused(project):
    done = project.swarm(f"show {project.panel()} U009")
    assert done.code == 1 and "Unknown unit U009" in done.err


def test_a_unit_whose_reply_was_refused_is_told_from_one_that_was_not_asked(project):
    run = project.panel(2)
    project.write("reply.txt", "I would rather not say.")
    project.swarm(f"save {run} U001 --input reply.txt")
    counted, text = project.ok(f"tally {run}")["tally"], project.swarm(f"show {run}").out
    why = "its last reply was refused: no JSON object found"
    assert f"U001: skipped, {why}" in text and "U002: skipped, no answer file" in text
    assert project.ok(f"show {run} U001")["reason"] == why
    assert project.ok(f"show {run}")["tally"] == counted
