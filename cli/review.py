from collections.abc import Iterator
from typing import Any

import click

from ledger import DryRun, Reviewed, review
from ledger.core.caveats import caveat_lines
from ledger.core.review.state import described
from ledger.projections.bill import bill_lines
from ledger.projections.review.status import summary_lines
from ledger.text.escaping import clipped, count, first_few

from .options import flags, suggested
from .shared.command import Call, verb
from .shared.driving import (
    again,
    drive,
    show_dry_run,
)


def _lines(reviewed: Reviewed) -> Iterator[str]:
    yield f"Disclosure: {reviewed.disclosure}"
    yield f"{reviewed.run}: {reviewed.status}."
    yield from caveat_lines(reviewed.caveats)
    for issue in reviewed.summary.issues:
        at = f" at {issue.commit[:10]}" if issue.commit else ""
        worked = f" after {count(issue.rounds, 'round')}, on {issue.branch}{at}" if issue.rounds else ""
        yield f"Issue {issue.id}, {issue.outcome}{worked}"
        details = [issue.reason, *dict.fromkeys(" ".join(str(finding).split()) for finding in issue.findings)]
        if issue.files:
            details += [f"Changed: {first_few([described(file) for file in issue.files], 8)}"]
        details += [f"Changes kept off the branch: {ref}" for ref in issue.set_aside]
        details += [issue.pull_request or reviewed.texts.get(issue.id, "")]
        yield from (f"  {clipped(detail, 600)}" for detail in details if detail)
    yield from summary_lines(reviewed.summary)
    yield from bill_lines(reviewed.bill)
    yield from (f"{branch} is no longer at the reviewed commit, the only one approved." for branch in reviewed.moved)
    yield from (f"Not delivered. {why}" for why in reviewed.undelivered)
    if reviewed.message:
        yield f"Stopped: {reviewed.message.removesuffix('.')}. {again(reviewed.stopped)}"
    elif reviewed.reopens:
        yield f"The same command asks again where an agent failed: {', '.join(reviewed.reopens)}."
    if reviewed.summary.blocked and not reviewed.message:
        yield f"For another round: {suggested('retry', reviewed.run, 'ISSUE', '--feedback', 'TEXT')}"
        yield f"If a block is wrong: swarm override {reviewed.run} ISSUE --reason TEXT"


def conclude(call: Call, reviewed: Reviewed) -> int:
    call.show(reviewed, _lines(reviewed), reviewed.warnings)
    return 0 if reviewed.succeeded else 1


@verb(
    "review",
    "swarm review issues/12-login.md --setup 'npm ci' --copy .env --gate 'npm test' --protect package.json",
    "swarm review gh:12 gh:13 --reviewer codex --pr",
    "swarm review issues/12-login.md --branch login --base main --reviewer claude --reviewer codex",
    late=lambda: flags("review"),
)
@click.argument("issues", metavar="ISSUE...", nargs=-1, required=True, type=click.Path(readable=False))
def command(call: Call, issues: tuple[str, ...], **_: Any) -> int:
    """Have each issue coded on a branch, then judged by a fresh reviewer.

    An ISSUE is a Markdown file, or gh:NUMBER. The reviewer is by default the coder's program and model. Your checkout
    is never touched, and nothing is pushed without --pr. After Ctrl-C or a crash, the same command goes on. The
    exit code is 0 when every issue is approved, else 1.
    """
    done = drive(review, issues)
    return show_dry_run(call, done) if isinstance(done, DryRun) else conclude(call, done)
