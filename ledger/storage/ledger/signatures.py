"""Sign decisions, and hold them to the project's list of signers, which also limits the budget of a new run."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ledger import events as ev
from ledger import layout
from ledger.contracts.definitions.settings import CONFIG, parse_settings
from ledger.contracts.recorded import Settings
from ledger.core.register import RunNoted
from ledger.core.signatures import Signer, SignerList, Signers, is_over_agreed, parse_signers, signer_among
from ledger.core.state import OUTCOME, Decision, Run, statement
from ledger.errors import InputError, SwarmError
from ledger.storage.files.paths import PathLike
from ledger.storage.files.reading import read_input, read_source
from ledger.storage.ledger import catalog
from ledger.storage.ledger.catalog import early_state
from ledger.storage.ledger.register import read_register
from ledger.storage.ledger.store import Batch


def _located(root: Path, given: PathLike) -> Path:
    path = Path(given).expanduser()
    return root / path if os.path.lexists(root / path) else path.absolute()


def read_signers(root: Path, file: PathLike | None = None) -> SignerList | None:
    """The list in `file`, or else the project's own, if it has one."""
    if file is None and not os.path.lexists(root / layout.SIGNERS):
        return None
    path = _located(root, layout.SIGNERS if file is None else file)
    return parse_signers(read_source(root, "List of signers", os.path.realpath(path)))


def _budgets_on_record(root: Path) -> Iterator[tuple[str, int | None]]:
    """Each run in the order that the project got them, with its budget. An imported run's is another project's."""
    first: dict[str, RunNoted] = {}
    for note in read_register(root).notes:
        first.setdefault(note.run, note)
    for id, note in first.items():
        if note.imported:
            yield id, None
        else:
            yield id, note.budget or (run.budget if (run := early_state(root, id, 1)) else None)
    unnoted = (run for id in catalog.ledger_ids(root) if id not in first and (run := early_state(root, id)))
    for _, id, budget in sorted((run.created_at, run.id, None if run.foreign else run.budget) for run in unnoted):
        yield id, budget


def agreed_budgets(root: Path, signers: SignerList) -> Callable[[str | None], int]:
    """Gives the most agents that a run may have without a signature: one on record by its id, or else a new one.

    Where the list states no budget, that is the default, or the lowest that an earlier run was created under. Anyone
    can edit the configuration, so it has no say.
    """
    lowest, before = Settings().budget if signers.budget is None else signers.budget, dict[str | None, int]()
    for run, budget in _budgets_on_record(root) if signers.budget is None else ():
        before[run], lowest = lowest, min(lowest, budget or lowest)
    return lambda run: before.get(run, lowest)


def signature_of(root: Path, text: bytes, key: PathLike) -> ev.DecisionSigned:
    from ledger.identity import signing  # Only what is signed pays for starting processes.

    if not (path := _located(root, key)).is_file():
        raise SwarmError(f"--sign takes the file of an SSH key, such as ~/.ssh/id_ed25519. There is none at {path}.")
    signature = signing.sign(text, path)
    if (fingerprint := signing.signing_key(text, signature)) is None:
        raise SwarmError(f"The signature made with {path} does not check. Nothing was recorded. Try another key.")
    return ev.DecisionSigned(key=fingerprint, signature=signature)


def sign_decision(root: Path, batch: Batch, key: PathLike | None) -> None:
    """Sign the event that was just added, if a key is given. Where the project lists signers, it must be theirs."""
    if key is not None:
        assert batch.run is not None
        signers = read_signers(root)
        batch.add(signature_of(root, batch.run.decisions[-1].statement(batch.run.id), key))
        _require_listed(signers, batch.run)


def require_key(root: Path, key: PathLike | None, run: str | None = None) -> None:
    """Refuse an approval with no key where the project lists signers. `run` is the refused run, if there is one."""
    if key is None and read_signers(root) is not None:
        way = f"runs: swarm approve {run} --sign KEY" if run else "adds --sign KEY to --approved."
        why = why_budget_is_lower(root)
        raise SwarmError(f"This project takes only signed approvals.{why} A person listed in {layout.SIGNERS} {way}")


def _require_listed(signers: SignerList | None, run: Run | None) -> None:
    """Refuse the decision that was just signed, unless the list gives its key to the person who made it."""
    if signers is None or run is None or (signed := (made := run.decisions[-1]).signed) is None:
        return
    refused, signer = f"The {made.what} is refused: {layout.SIGNERS}", signer_of(signers, run.id, made)
    if signer is None:
        raise SwarmError(
            f"{refused} does not allow the key {signed.key}. Nothing was recorded. Sign with a key that it lists."
        )
    if signer.borrowed:
        raise SwarmError(
            f"{refused} gives the key {signed.key} to {signer.name}, not to {made.entry.actor.name}. Nothing was "
            "recorded. Sign with your own key, and give --by the name that it is listed under."
        )


def sign_approval(root: Path, batch: Batch, key: PathLike | None) -> None:
    """As `sign_decision`. Where the project lists its signers, an approval needs one of their keys."""
    require_key(root, key)
    sign_decision(root, batch, key)


def sign_outcome(root: Path, batch: Batch, key: PathLike) -> str:
    """Sign a chain or a review as it stands, since neither has a tally. Gives the key's fingerprint."""
    assert batch.run is not None
    signers, run = read_signers(root), batch.run
    batch.add(signed := signature_of(root, statement(run.id, OUTCOME, run.seq, run.head), key))
    _require_listed(signers, run)
    return signed.key


def require_listed_approval(root: Path, run: Run) -> None:
    """Refuse work on an imported run whose approval or size this project's signers would not have allowed."""
    from_tree = isinstance(run.opening, ev.RunImported)
    if not (from_tree or run.foreign) or (listed := read_signers(root)) is None:
        return
    signers = held_to(listed, run, listed.budget or read_settings(root).budget)
    given = {made.entry.seq for made in run.decisions if made.what == "approval"}
    if (from_tree and run.approval == "user") or not given.issubset(signers.vouched(run)):
        how = f"was approved elsewhere, and not with a key that {layout.SIGNERS} allows"
    elif is_over_agreed(run, signers):
        how = f"was created elsewhere, over the budget of {signers.budget} that this project's signers agreed to"
    else:
        return
    raise SwarmError(
        f"Run {run.id} {how}, so no agent is asked for it here. Create it again, with --approved --sign KEY."
    )


def signer_of(signers: SignerList, run: str, made: Decision) -> Signer | None:
    """Who signed a decision, according to this list. Replay has already checked the signature against its key."""
    if made.signed is None:
        return None
    names = holders(signers, made.statement(run), made.signed.key, made.signed.signature, made.entry.time)
    return signer_among(names, made.entry.actor, signers)


def holders(signers: SignerList, text: bytes, key: str, signature: str, time: str) -> list[str]:
    """The names that the list gave at that time to the key, which made this signature of the text."""
    names: list[str] = []
    for line in (line for line in signers.lines if line.holds_at(time)):
        if line.authority:
            from ledger.identity.signing import certified_names

            names += certified_names(text, signature, time, line)
        elif line.fingerprint == key:
            names += line.names
    return names


def signers_of(root: Path, run: Run, file: PathLike | None = None) -> Signers | None:
    """Who signed the run's decisions, by the list in `file` or else the project's. None where there is neither."""
    if (signers := read_signers(root, file)) is None:
        return None
    return held_to(signers, run, agreed_budgets(root, signers)(run.id), own=file is not None)


def held_to(signers: SignerList, run: Run, budget: int, *, own: bool = False) -> Signers:
    names, borrowed = dict[str, dict[int, str]](), list[tuple[str, int]]()
    for one in (run, *(run.members() if run.parts() else ())):
        found = {made.entry.seq: signer for made in one.decisions if (signer := signer_of(signers, one.id, made))}
        names[one.id] = {seq: signer.name for seq, signer in found.items()}
        borrowed += [(one.id, seq) for seq, signer in found.items() if signer.borrowed]
    return Signers(names.pop(run.id), own, names, tuple(borrowed), budget)


def written_settings(root: Path) -> Settings:
    if not os.path.lexists(root / CONFIG):
        return Settings()
    problems: list[str] = []
    settings = parse_settings(read_input(root, "Configuration", CONFIG), problems)
    if problems:
        raise InputError(*problems)
    return settings


def read_settings(root: Path) -> Settings:
    """The settings of a new run. Where the project lists signers, its budget is no more than they agreed to."""
    settings = written_settings(root)
    if (signers := read_signers(root)) is None:
        return settings
    return replace(settings, budget=min(settings.budget, agreed_budgets(root, signers)(None)))


def why_budget_is_lower(root: Path) -> str:
    """A sentence to add to a refusal if the signers' budget is below the configuration's. Otherwise it is empty."""
    with suppress(SwarmError):
        if (agreed := read_settings(root).budget) < (written := written_settings(root).budget):
            return (
                f" This project lists signers, so {CONFIG} cannot raise its budget from {agreed} to {written}. "
                f"For that, a signer writes the line '# budget: {written}' in {layout.SIGNERS}."
            )
    return ""
