"""Put a signature on record, and check those that are."""

import os
from pathlib import Path

from ledger import events as ev
from ledger import layout
from ledger.contracts.signers import parse_signers
from ledger.core.decisions import statement
from ledger.core.state import Run
from ledger.core.unsigned import Signers
from ledger.errors import Mismatch, SwarmError
from ledger.storage.batch import Batch
from ledger.storage.paths import PathLike
from ledger.storage.reading import read_source


def _located(root: Path, given: PathLike) -> Path:
    path = Path(given).expanduser()
    return root / path if os.path.lexists(root / path) else path.absolute()


def read_signers(root: Path, file: PathLike | None = None) -> str | None:
    """The text of `file`, or else of the project's own list, if it has one."""
    if file is None and not os.path.lexists(root / layout.SIGNERS):
        return None
    path = _located(root, layout.SIGNERS if file is None else file)
    return parse_signers(read_source(root, "List of signers", os.path.realpath(path)))


def sign_decision(root: Path, batch: Batch, key: PathLike | None) -> None:
    """Sign the event that was just added, if a key is given."""
    if key is None:
        return
    from ledger.identity import signing  # Only what is signed pays for starting processes.

    if not (path := _located(root, key)).is_file():
        raise SwarmError(f"--sign takes the file of an SSH key, such as ~/.ssh/id_ed25519. There is none at {path}.")
    assert batch.run is not None
    text = statement(batch.run.id, batch.run.decisions[-1])
    signature = signing.sign(text, path)
    if (fingerprint := signing.signing_key(text, signature)) is None:
        raise SwarmError(f"The signature made with {path} does not check. Nothing was recorded. Try another key.")
    batch.add(ev.DecisionSigned(key=fingerprint, signature=signature))


def require_key(root: Path, key: PathLike | None, run: str | None = None) -> None:
    """Before an approval. `run` is the refused one, if there is one."""
    if key is None and os.path.lexists(root / layout.SIGNERS):
        way = f"runs: swarm approve {run} --sign KEY" if run else "adds --sign KEY to --approved."
        raise SwarmError(f"This project takes only signed approvals. A person listed in {layout.SIGNERS} {way}")


def sign_approval(root: Path, batch: Batch, key: PathLike | None) -> None:
    """As `sign_decision`. Where the project lists its signers, an approval needs one of their keys."""
    require_key(root, key)
    signers = read_signers(root)
    sign_decision(root, batch, key)
    run = batch.run
    if signers is not None and run and (signed := run.decisions[-1].signed) and not signer_names(run, signers):
        raise SwarmError(
            f"The approval is refused: {layout.SIGNERS} does not allow the key {signed.key}. Nothing was "
            "recorded. Sign with a key that it lists."
        )


def require_listed_approval(root: Path, run: Run) -> None:
    """Before work on a run from elsewhere. Or an approval that is refused here could be given there, and imported."""
    from_tree = isinstance(run.opening, ev.RunImported) and run.approval == "user"
    given = {made.entry.seq for made in run.decisions if made.what == "approval"} if run.foreign else set()
    if not (from_tree or given) or (signers := read_signers(root)) is None:
        return
    if from_tree or not given.issubset(signer_names(run, signers)):
        raise SwarmError(
            f"Run {run.id} was approved elsewhere, and not with a key that {layout.SIGNERS} allows, so no agent is "
            "asked for it here. Create it again, with --approved --sign KEY."
        )


def check_signatures(run: Run) -> int:
    """How many there are. Raises Mismatch at the first that its key did not make, for this decision of this run."""
    signed = [(decision, decision.signed) for decision in run.decisions if decision.signed]
    for decision, event in signed:
        from ledger.identity.signing import signing_key

        if signing_key(statement(run.id, decision), event.signature) != event.key:
            raise Mismatch(decision.entry.seq + 1, f"it is not that key's signature of the {decision.what} before it")
    return len(signed)


def signers_of(root: Path, run: Run, file: PathLike | None = None) -> Signers | None:
    """By the reader's own list in `file`, or else by the project's. None where there is neither."""
    text = read_signers(root, file)
    if text is None:
        return None
    parts = {part.id: signer_names(part, text) for part in run.members()} if run.parts() else {}
    return Signers(signer_names(run, text), own=file is not None, parts=parts)


def signer_names(run: Run, signers: str) -> dict[int, str]:
    """For each decision that is signed with a key of this list, by its event's number: the name that the list gives."""
    from ledger.identity.signing import listed_signer

    names = {
        decision.entry.seq: listed_signer(statement(run.id, decision), signed.signature, decision.entry.time, signers)
        for decision in run.decisions
        if (signed := decision.signed)
    }
    return {seq: name for seq, name in names.items() if name}
