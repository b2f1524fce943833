"""Add to a new review what the policy of its base requires."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from ledger import events as ev
from ledger import layout
from ledger.agents.protocol import AgentChoice
from ledger.core.review.decide import agents_needed
from ledger.core.review.state import MAX_REVIEWERS
from ledger.errors import SwarmError
from ledger.flows.options import DriveOptions
from ledger.text.escaping import count, line
from ledger.workspace.base_policy import BasePolicy, policy_of


def _reviewers(wanted: int | tuple[str, ...], given: Sequence[AgentChoice], named: bool) -> list[AgentChoice]:
    """Reviewers that the user `named` stay. One that only stood in for them gives way to the policy's."""
    if isinstance(wanted, int):
        return [*given, *[given[-1]] * (wanted - len(given))]
    kept = [choice for choice in given if named or not wanted or choice.name in wanted]
    lacking = Counter(wanted) - Counter(choice.name for choice in kept)
    alike = {choice.name: choice for choice in kept}
    if "command" in lacking and "command" not in alike:
        raise SwarmError("The base's policy asks for a reviewer that is a command. Give it with --reviewer-command.")
    if len(every := [*kept, *(alike.get(name, AgentChoice(name)) for name in lacking.elements())]) > MAX_REVIEWERS:
        raise SwarmError(f"With those of the base's policy, there are over {MAX_REVIEWERS} reviewers. Name fewer.")
    return every


def _from_project(base: BasePolicy, prefix: str) -> Iterator[str]:
    """Its patterns, for a project in a folder below the policy's. `verify` holds a change to all of them."""
    below = prefix.removeprefix(base.folder)
    for glob in base.protect:
        sign, rest = ("!", glob[1:]) if glob.startswith("!") else ("", glob)
        if not below or "/" not in rest.rstrip("/") or rest.startswith("**/"):
            yield glob
        elif rest.lstrip("/").startswith(below):
            yield f"{sign}/{rest.lstrip('/').removeprefix(below) or '**'}"


def under_policy(
    root: Path, review: ev.ReviewCreated, judges: Sequence[AgentChoice], options: DriveOptions
) -> tuple[ev.ReviewCreated, list[AgentChoice], DriveOptions]:
    """The policy's gates count as seen: whoever names a base runs its code, on the word of those who commit there."""
    base = policy_of(root, review.base, review.base_commit)
    if not (policy := base.policy).binds_reviews:
        return review, list(judges), options
    named = bool(options.reviewer or options.reviewer_command or options.reviewer_model)
    judges = _reviewers(policy.reviewers, judges, named)
    gates = (*review.gates, *(gate for gate in dict.fromkeys(policy.gates) if gate not in review.gates))
    asks = [f"the gate `{line(gate)}`" for gate in policy.gates]
    asks += [f"no change to {line(', '.join(base.protect))}", count(len(judges), "reviewer")]
    options.tell(f"The policy committed on {review.base} applies: {'; '.join(asks)}.")
    if policy.signed_verdicts and not (base.signers and base.signers.lines):
        options.tell(
            f"It takes only signed verdicts, but {review.base} lists nobody in {base.folder}{layout.SIGNERS}, so no "
            "verdict can count yet. Commit that file there, with a line for each signer: NAME ssh-ed25519 KEY"
        )
    if policy.signed_verdicts:
        options.tell("When the review has ended, sign its verdict: swarm approve RUN --sign KEY")
    protect = (*review.protect, *_from_project(base, review.prefix))  # Last, so that no `!` of the user's lifts one.
    review = replace(
        review, gates=gates, protect=protect, reviewers=len(judges), tries_base=review.tries_base or bool(gates)
    )
    seen = (*options.allow_gates, *policy.gates)
    return replace(review, n=agents_needed(review)), judges, replace(options, allow_gates=seen)
