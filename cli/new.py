import click

from ledger import new
from ledger.actions.new import KINDS

from .shared.command import Call, columns, verb


@verb("new", "swarm new panel coffee", "swarm new review 12-login --briefs")
@click.argument("kind", type=click.Choice(KINDS))
@click.argument("name")
@click.option("--briefs", is_flag=True, help="For a review: copy the roles' briefs to .swarm/, to edit them.")
def command(call: Call, kind: str, name: str, briefs: bool) -> None:
    """Write starter files for a panel, study, jury, fanout, chain or review.

    \b
    panel   Simulated buyers react to a pitch     swarm/NAME/
    study   They compare pitches and prices       swarm/NAME/
    jury    Critics judge a plan, a lens each     swarm/NAME/
    fanout  Writers write a page each             swarm/NAME/
    chain   One agent drafts, another checks      .pi/agents/factory-chain.json
    review  An issue for a coder and a reviewer   issues/NAME.md

    The files work as they are, and nothing of yours is overwritten.
    """
    made = new(kind, name, briefs=briefs, directory=call.directory)
    files = columns([(f"  {path}", purpose) for path, purpose in made.files.items()])
    then = "Or, if you or your assistant start the agents" if made.next.startswith("swarm init") else "Next"
    call.show(made, [f"Starter {made.kind} {made.name}:", *files, *made.notes, f"{then}: {made.next}"])
