"""Which of a run's decisions lack the signature that a reader would expect."""

from collections import Counter
from itertools import dropwhile
from typing import cast

from msgspec import Struct

from ledger import events as ev
from ledger.core.decisions import Decision
from ledger.core.state import Run
from ledger.text.escaping import count, first_few


class Signers(Struct, frozen=True, forbid_unknown_fields=True):
    """What a list of allowed signers says of a run."""

    names: dict[int, str] = {}
    """For each decision that a key of the list signed, by its event's number."""
    own: bool = False
    """The list is the reader's, who looks for someone to vouch for the run. Otherwise it is the project's."""
    parts: dict[str, dict[int, str]] = {}
    """The same as `names`, for each run that it is made of."""


def _listed(decisions: list[Decision]) -> str:
    kinds = Counter(decision.what for decision in decisions)
    events = first_few([str(decision.entry.seq) for decision in decisions], 5)
    told = ", ".join(count(n, what, f"{what[:-1]}ies" if what.endswith("y") else "") for what, n in kinds.items())
    return f"{told} (event{'s' * (len(decisions) > 1)} {events})"


def _since_signed_tally(run: Run) -> str | None:
    """Or the signature of one result would seem to stand behind another."""
    tallies = [decision for decision in run.decisions if decision.what == "tally"]
    if (signed := next((tally.entry for tally in reversed(tallies) if tally.signed), None)) is None:
        return None
    last = tallies[-1].entry
    then, now = (cast("ev.Tallied | ev.StudyTallied", entry.event).valid for entry in (signed, last))
    if then == now and not any(d.what == "void" and signed.seq < d.entry.seq < last.seq for d in run.decisions):
        return None
    return (
        f"The signed tally (event {signed.seq}, {count(then, 'answer')}) is not the result: answers came or went, and "
        f"the last tally (event {last.seq}, {count(now, 'answer')}) is not signed."
    )


def unvouched(signers: Signers | None, result_seq: int) -> list[str]:
    """For a reader with a list of their own: where its signatures end, if that is before the result."""
    if not (signers and signers.own and signers.names) or (last := max(signers.names)) + 1 >= result_seq:
        return []
    return [f"Your list vouches for it up to event {last}. The result is of event {result_seq}, which nobody signed."]


def unsigned(run: Run, signers: Signers | None) -> str | None:
    """A tally need not be signed. With no list, only a run that has begun to be signed is expected to go on so."""
    expected = run.decisions if signers else list(dropwhile(lambda decision: not decision.signed, run.decisions))
    said = []
    if bare := [decision for decision in expected if not decision.signed and decision.what != "tally"]:
        names = first_few(list(dict.fromkeys(decision.entry.actor.name for decision in bare)), 5)
        said.append(f"Not signed, so anyone may have typed the name {names}: {_listed(bare)}.")
    if stale := _since_signed_tally(run):
        said.append(stale)
    if signers is None:
        return " ".join(said) or None
    if strange := [decision for decision in expected if decision.signed and decision.entry.seq not in signers.names]:
        keys = first_few(list(dict.fromkeys(decision.signed.key for decision in strange if decision.signed)), 3)
        said.append(f"Signed with a key that the list of signers does not allow ({keys}): {_listed(strange)}.")
    if run.approval == "user" and isinstance(run.opening, ev.RunImported):
        said.append("Its approval was imported from bmad-plus swarm, with no name and no signature.")
    if signers.own and not (said or signers.names):
        said.append("Nothing in it is signed, so nobody on your list vouches for it.")
    return " ".join(said) or None
