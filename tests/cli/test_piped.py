"""What goes to a pipe or a log stays short and narrow."""

from cli.progress import Display
from ledger import Progress
from ledger.projections.log import News
from ledger.result import blocks, terminal


def test_a_long_run_gets_a_line_for_each_tenth_and_for_each_failure(capsys):
    display = Display()
    for done in range(1, 201):
        news = News("Refused") if done == 7 else News("Filed", routine=True)
        counts = {"total": 200, "done": done, "failed": 0, "running": 0}
        display(Progress(run="r", **counts, cost_usd=None, seconds_left=None, news=(news,)))
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == 11 and lines[0] == "[7/200] Refused" and lines[-1].startswith("[200/200] ")


def test_a_wide_table_is_drawn_in_parts_with_every_cell():
    cells = [f"{at}" * 30 for at in range(7)]
    lines = list(terminal._block(blocks.Table(("", *"abcdefg"), [blocks.TableRow("row", cells)])))
    assert max(map(len, lines)) <= 120 and [one for line in lines[1::2] for one in line.split()[1:]] == cells
