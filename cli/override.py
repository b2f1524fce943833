import click

from ledger import override

from .shared.command import Call, run_argument, unit_argument, verb
from .shared.inputs import sign_option


@verb("override", "swarm override latest 12 --reason 'the null check is in the caller'")
@run_argument()
@unit_argument("issue")
@click.option("--reason", metavar="TEXT", required=True, help="Why the block is wrong. It goes on record.")
@sign_option("the decision")
def command(call: Call, run: str, issue: str, reason: str, sign: str | None) -> None:
    """Lift a review's false block on an issue.

    Nothing is pushed. To open the pull request, run the same `swarm review` again with --pr.
    """
    done = override(run, issue, reason, sign=sign, directory=call.directory, by=call.by)
    lifted = f"{done.run}: block on issue {done.issue} lifted, for {done.branch} at {done.commit[:10]}."
    call.show(done, [lifted, f"Pull request text: {done.text}"])
