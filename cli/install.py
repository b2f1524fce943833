import click

from ledger import install
from ledger.actions.install import TARGETS

from .shared.command import Call, columns, verb


@verb("install", "swarm install claude")
@click.argument("assistant", type=click.Choice(list(TARGETS)))
def command(call: Call, assistant: str) -> None:
    """Teach this project's coding assistant to use swarm.

    \b
    claude  The skill, and a hook that asks you before an approval, a void or an override
    pi      The skill, and an extension: the same question, run_chain and /chains
    codex   The skill

    Run it again after an upgrade. A file that you have changed is never overwritten.
    """
    done = install(assistant, directory=call.directory)
    files = columns([(f"  {outcome}", path) for path, outcome in done.files.items()])
    call.show(done, [f"swarm for {done.assistant}:", *files, f"Next: {done.next}"], done.warnings)
