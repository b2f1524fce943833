from typing import Any

import click

from ledger import Corrected, Picked, calibrate
from ledger.projections.swarm.corrected import calibration_blocks
from ledger.projections.views import framed
from ledger.result.blocks import Block, Bullets, Fields, Paragraph, Section
from ledger.result.terminal import draw, warnings_in
from ledger.text.escaping import count

from .shared.command import Call, run_argument, verb
from .shared.inputs import sign_option


def _precision(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, float] | None:
    """The empty name stands for the leading field."""
    wanted = {}
    for text in given:
        name, _sign, number = text.rpartition("=")
        try:
            wanted[name] = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
        except ValueError:
            raise click.BadParameter(f"it takes a number, as in 3%, 0.1 or price=0.5, not {text}.") from None
    return wanted or None


def _blocks(done: Corrected | Picked) -> list[Block]:
    if isinstance(done, Corrected):
        body = calibration_blocks(done._calibration(), {})
        return framed(done, done.disclosure, [f"{done.title} ({done.run})"], body, [f"Head: {done.head}"])
    picked = f"{done.file}: {count(len(done.ids), done.of)}, picked at random, without the model's answers."
    filled = f" The {done.filled} that people have answered are filled in." if done.filled else ""
    how = 'Have people fill in these columns. For several on one id, copy its row and name each in a column "rater".'
    columns = Section(how, [Fields(list(done.questions.items()))])
    return [Paragraph(picked + filled), Bullets(done.warnings, "warnings"), columns, Paragraph(f"Next: {done.next}")]


@verb("calibrate", "swarm calibrate latest --pick 60", "swarm calibrate latest --human people.csv")
@run_argument()
@click.option("--pick", metavar="N", type=int, help="Write a random sample of N as a sheet for people to fill in.")
@click.option("--out", metavar="FILE", type=click.Path(readable=False), help="Where that sheet goes.")
@click.option("--semicolons", is_flag=True, help="A sheet for an Excel that writes 1,5 for one and a half.")
@click.option(
    "--human",
    metavar="FILE",
    type=click.Path(readable=False),
    help="People's answers: a table with id, perhaps rater, and a column per field.",
)
@click.option("--encoding", metavar="NAME", help="That table's code page, such as windows-1252.  [default: Unicode]")
@click.option(
    "--precision",
    metavar="[FIELD=]X",
    multiple=True,
    callback=_precision,
    help="Tell how many more people would bring the interval within X either way, such as 3%.",
)
@click.option("--epsilon", metavar="X", type=float, help="The alt-test's allowance for the model.  [default: 0.1]")
@sign_option("the calibration")
def command(call: Call, run: str, **options: Any) -> None:
    """Correct a run's figures with real people's answers.

    People answer a random few of the same units or items. It then tells what they would say of all, with an interval,
    and how far off the model is. From then on, show and the report lead with that. Calibrating again replaces it.
    """
    done = calibrate(run, **options, directory=call.directory, by=call.by)
    call.show(done, draw(blocks := _blocks(done)), warnings_in(blocks))
