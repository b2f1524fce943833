"""Signatures: the list of allowed signers, and which of a run's decisions lack the signature that it asks for."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from fnmatch import fnmatchcase
from itertools import dropwhile
from typing import cast

from msgspec import Struct

from ledger import events as ev
from ledger.contracts.shape import Source, source_text
from ledger.core.state import OUTCOME, Decision, Run
from ledger.errors import InputError
from ledger.text.escaping import count, first_few

# A list of those who may sign, in OpenSSH's allowed_signers format, with the budget that they agree to.


NAMESPACE = "swarm-ledger"
"""A signature made for another purpose, such as a git commit, never passes for one of ours."""
_KEY = r"(?P<key>(?:ssh|ecdsa|sk)-[\w@.-]+[ \t]+(?P<blob>AAAA[A-Za-z0-9+/]+=*))(?:[ \t]|$)"
_LINE = rf'(?P<names>"[^"]*"|\S+)(?:[ \t]+(?P<options>.*?))??[ \t]+{_KEY}'
_OPTION = r'(?i)(cert-authority)(?:,|$)|(namespaces|valid-after|valid-before)="([^"]*)"(?:,|$)'
_FORM = "A line is a name, then the text of a .pub file: ana@example.com ssh-ed25519 AAAA..."


class ListedKey(Struct, frozen=True):
    """One line of an allowed_signers file."""

    names: tuple[str, ...]
    key: str
    fingerprint: str
    authority: bool
    """It signs the certificates of those who sign."""
    for_us: bool
    after: str
    before: str
    """Both in UTC, as YYYYMMDDHHMMSS."""

    def holds_at(self, time: str) -> bool:
        """Whether the key may sign for us at the time of an event."""
        return self.for_us and self.after <= re.sub(r"\D", "", time)[:14] <= self.before


class SignerList(Struct, frozen=True):
    lines: tuple[ListedKey, ...] = ()
    budget: int | None = None
    """The most agents that a run may have without a signature, where the list says."""


def _matches(text: str, patterns: list[str]) -> bool:
    refused = any(fnmatchcase(text, pattern[1:]) for pattern in patterns if pattern.startswith("!"))
    return not refused and any(fnmatchcase(text, pattern) for pattern in patterns)


def is_name_of(typed: str, listed: str) -> bool:
    """`ana` and `Ana@example.com` both name `ana@example.com`."""
    return _matches(typed.casefold(), [listed.casefold()]) or typed.casefold() == listed.casefold().partition("@")[0]


def _moment(option: str, given: str) -> str:
    """OpenSSH reads a date without Z in the reader's time zone, so two readers could disagree. We read all in UTC."""
    try:
        if found := re.fullmatch(r"(?i)([0-9]{8}(?:[0-9]{4}(?:[0-9]{2})?)?)(?:Z|UTC)?", given):
            digits = found[1].ljust(14, "0")
            datetime.fromisoformat(f"{digits[:8]}T{digits[8:]}")
            return digits
    except ValueError:
        pass
    raise ValueError(f'{option} is "{given}". Write a day or a time in UTC, as "20260301" or "202603011430Z".')


def _listed_signers(line: str) -> ListedKey:
    """Raises ValueError, with what is wrong."""
    import base64  # Every tally loads this module, and few projects list signers.

    if re.match(_KEY, line):
        raise ValueError(f"the key has no name before it. {_FORM}")
    if not (found := re.match(_LINE, line)):
        raise ValueError(f"it holds no public key. {_FORM}")
    if rest := re.sub(_OPTION, "", written := found["options"] or ""):
        raise ValueError(
            f'"{rest}" is not understood. The options are cert-authority, namespaces="...", valid-after="20260301" '
            "and valid-before, joined by commas. Put a name that has blanks in quotes."
        )
    options = {(flag or name).lower(): value for flag, name, value in re.findall(_OPTION, written)}
    after = _moment("valid-after", options.get("valid-after", "00010101"))
    before = _moment("valid-before", options.get("valid-before", "99991231"))
    if before <= after:
        raise ValueError("valid-before is not later than valid-after, so the key is never valid.")
    try:
        hashed = base64.b64encode(hashlib.sha256(base64.b64decode(found["blob"])).digest()).decode().rstrip("=")
    except ValueError:
        raise ValueError("the key is cut short. Paste the whole text of the .pub file.") from None
    names = tuple(found["names"].strip('"').split(","))
    for_us = _matches(NAMESPACE, options.get("namespaces", "*").split(","))
    return ListedKey(names, found["key"], f"SHA256:{hashed}", "cert-authority" in options, for_us, after, before)


def parse_signers(source: Source) -> SignerList:
    """Parse an allowed_signers file. Its budget is in a comment, so that git and ssh-keygen can read it too."""
    problems: list[str] = []
    lines, budgets = list[ListedKey](), list[int]()
    for number, line in enumerate(map(str.strip, (source_text(source, problems) or "").splitlines()), 1):
        try:
            if budget := re.fullmatch(r"(?i)#\s*budget\s*[:=]?\s*([0-9]{1,9})", line):
                budgets.append(int(budget[1]))
            elif re.match(r"(?i)#\s*budget\s*[:=0-9]", line):
                raise ValueError("a budget is a whole number, alone on its line: # budget: 100")
            elif line and not line.startswith("#"):
                lines.append(_listed_signers(line))
        except ValueError as error:
            problems.append(f"{source.path}, line {number}: {error}")
    if 0 in budgets:
        problems.append(f"{source.path}: the budget must be at least 1.")
    if problems:
        raise InputError(*problems)
    return SignerList(tuple(lines), min(budgets, default=None))


# What the list says of one run's decisions.


class Signers(Struct, frozen=True, forbid_unknown_fields=True):
    """What a list of allowed signers says of a run."""

    names: dict[int, str] = {}
    """The signer's name for each decision that a listed key signed, by the event's number."""
    own: bool = False
    """The list is the reader's, who looks for someone to vouch for the run. Otherwise it is the project's."""
    parts: dict[str, dict[int, str]] = {}
    """The same as `names`, for each run that it is made of."""
    borrowed: tuple[tuple[str, int], ...] = ()
    """The run and the event of each of those decisions that was made under another name than its key's."""
    budget: int | None = None
    """The most agents that a run may have without a signature."""

    def vouched(self, run: Run) -> set[int]:
        """The decisions that someone on the list signed in their own name."""
        return {seq for seq in self.names if (run.id, seq) not in self.borrowed}


class Signer(Struct, frozen=True):
    name: str
    borrowed: bool
    """The decision was made under another name."""


def signer_among(names: Sequence[str], actor: ev.Actor, signers: SignerList) -> Signer | None:
    """Which of the key's `names` signed, and whether the decision was made under someone else's name.

    Nobody chooses their login name, so that one misleads only if it is another signer's.
    """
    if own := next((name for name in names if is_name_of(actor.name, name)), None):
        return Signer(own, borrowed=False)
    listed = (name for line in signers.lines if not line.authority for name in line.names)
    misleads = actor.source != "login" or any(is_name_of(actor.name, name) for name in listed)
    return Signer(names[0], misleads) if names else None


def _size(run: Run) -> int:
    """The number of agents that the run was created with. A cell counts as large as its study."""
    cell = run.opening.cell if isinstance(run.opening, ev.RunCreated) else None
    return run.opening.to_buy(cell.of if cell else 1)


def is_over_agreed(run: Run, signers: Signers) -> bool:
    """Whether the run exceeds the signers' budget without an approval, and no signer has signed its result since."""
    if run.approval != "not-needed" or signers.budget is None or _size(run) <= signers.budget:
        return False
    vouched = signers.vouched(run)
    return not any(made.what in ("tally", OUTCOME) and made.entry.seq in vouched for made in run.decisions)


def _listed(decisions: list[Decision]) -> str:
    kinds = Counter(decision.what for decision in decisions)
    events = first_few([str(decision.entry.seq) for decision in decisions], 5)
    told = ", ".join(count(n, what, f"{what[:-1]}ies" if what.endswith("y") else "") for what, n in kinds.items())
    return f"{told} (event{'s' * (len(decisions) > 1)} {events})"


def _since_signed_tally(run: Run) -> str | None:
    """Warn when answers changed after the last signed tally, so that its signature is not taken to cover them."""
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


def _unvouched(run: Run, signers: Signers, head_seq: int | None) -> str | None:
    """Warn when the result is later than the last listed signature, since anyone can add events after that."""
    if not signers.names:
        return "Nothing in it is signed, so nobody on your list vouches for it."
    last, result = max(signers.names), min(head_seq or run.seq, run.result_seq)
    if last + 1 >= result:
        return None
    verb = "approve" if run.HAS_OUTCOME else "tally"
    return (
        f"Your list vouches for it up to event {last}. The result is of event {result}, which nobody signed. "
        f"Ask a signer for: swarm {verb} {run.id} --sign KEY"
    )


def unsigned(run: Run, signers: Signers | None, head_seq: int | None = None) -> str | None:
    """The caveat `unsigned`. Tallies need no signature. With no list, decisions need one only after the first."""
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
    if borrowed := [decision for decision in expected if (run.id, decision.entry.seq) in signers.borrowed]:
        names = first_few(list(dict.fromkeys(decision.entry.actor.name for decision in borrowed)), 5)
        said.append(f"Made under the name {names}, and signed with someone else's key: {_listed(borrowed)}.")
    if is_over_agreed(run, signers):
        said.append(
            f"Nobody approved its {_size(run)} agents. It was created under a budget of {run.budget}, and the signers "
            f"agreed to {signers.budget}."
        )
    if run.approval == "user" and isinstance(run.opening, ev.RunImported):
        said.append("Its approval was imported from bmad-plus swarm, with no name and no signature.")
    if signers.own and not said and (unvouched := _unvouched(run, signers, head_seq)):
        said.append(unvouched)
    return " ".join(said) or None
