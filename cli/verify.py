from collections.abc import Iterator
from typing import Any

import click

from ledger import Verification, verify
from ledger.core.caveats import ALLOWABLE, caveat_lines
from ledger.core.provenance import described

from .shared.command import Call, run_argument, verb


def _lines(found: Verification, name: str) -> Iterator[str]:
    yield f"{name}: {found.status}." + ("" if found.problem else f" {found.meaning}")
    if found.problem:
        yield f"{found.problem[0].upper()}{found.problem[1:]}." if found.problem[0] != "." else f"{found.problem}."
        return
    yield f"Disclosure: {found.disclosure}"
    yield f"Provenance: {found.provenance}"
    for letter, claim in zip("AB", found.claims, strict=False):
        yield f"{f'{letter}: ' if found.claims[1:] else ''}{claim.title} ({claim.kind} {claim.run})"
        yield from (f"{'' if at else 'Result:':<13}{text}" for at, text in enumerate(claim.result))
        yield from (f"{'' if at else 'Checks:':<13}{text}" for at, text in enumerate(claim.checks))
        sources = [described(one) for one in claim.answerers] or [claim.answered_by]
        yield from (f"{'' if at else 'Answered by:':<13}{text}" for at, text in enumerate(sources))
        # Beside a review's verdict, "Approved by" would seem to be said of the commit.
        yield f"{'Budget:      approved by' if claim.kind == 'review' else 'Approved by:'} {claim.approved_by}"
        yield from (f"{'' if at else 'Signed by:':<13}{text}" for at, text in enumerate(claim.signed_by))
        yield f"Head:        {claim.head}"
    yield from caveat_lines(found.caveats)
    yield from (f"Warning: {warning}" for warning in found.warnings)
    yield from (f"Note: {note}" for note in found.notes)
    if open_kinds := dict.fromkeys(caveat.kind for caveat in found.caveats if caveat.kind not in found.allowed):
        yield f"To accept it as it is, add: {' '.join(f'--allow {kind}' for kind in open_kinds)}"


@verb(
    "verify",
    "swarm verify report.html --head 9f2c41d07be35a68",
    "swarm verify latest --allow other-tries",
    "swarm verify --commit HEAD --base main",
)
@run_argument("target", required=False)
@click.option("--head", metavar="HASH", help="The head that you were given: the claim is stated as of that event.")
@click.option(
    "--allow", metavar="KIND", multiple=True, help=f"Accept a caveat; repeat for more: {', '.join(ALLOWABLE)}."
)
@click.option("--commit", metavar="REV", help="Require a review that approved exactly this commit, or an override.")
@click.option(
    "--base", metavar="REV", help="With --commit: require that the review saw all that it adds to this branch."
)
@click.option(
    "--signers",
    metavar="FILE",
    type=click.Path(readable=False),
    help="Your own allowed_signers file, to which its decisions are held.",
)
def command(call: Call, target: str | None, commit: str | None, **options: Any) -> int:
    """Check a claim: replay it, and state the result with its caveats.

    TARGET is a run, a ledger file or a report. The status is clean, qualified (there are caveats) or failed. The exit
    code is 0 only if it is clean, or if each caveat is named in --allow.
    """
    found = verify(target, commit=commit, **options, directory=call.directory)
    call.show(found, _lines(found, target or f"Commit {commit}"))
    return 0 if found.passed else 1
