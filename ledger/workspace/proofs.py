"""Sign, send and bring the proofs of accepted commits.

Each is a ref of its own, whose parent is that commit: after a rebase, no branch holds what was reviewed.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from ledger import layout
from ledger.core.register import note_of
from ledger.core.review.approvals import approving
from ledger.core.review.proof import CommitProof, SentProof, SignedVerdicts, proof_of
from ledger.core.review.state import IssueState, Review
from ledger.errors import Mismatch, SwarmError
from ledger.identity.actor import now
from ledger.seal import encode
from ledger.storage.files.paths import PathLike
from ledger.storage.files.reading import names_in, read_if_regular
from ledger.storage.files.writing import Folder, ensure_ignored
from ledger.storage.ledger.open_run import open_run
from ledger.storage.ledger.signatures import signature_of
from ledger.workspace import git, trees
from ledger.workspace.merging import blocks_against, blocks_known
from ledger.workspace.remote import REFS, Remote, RemoteError
from ledger.workspace.secrets import committed_secret, hidden_values, values_never_sent

_REF = "proofs/"
_FILE = "proof.json"
_BROUGHT = f"{layout.TEAM}/proofs"
"""A file for each ref, named after the ref's commit."""
_SIGNED = f"{layout.TEAM}/signed"
_MOST_BYTES = 1 << 18

T = TypeVar("T")


def _decoded(data: bytes | None, shape: type[T]) -> T | None:
    with suppress(ValueError, RecursionError, msgspec.MsgspecError):
        return msgspec.json.decode(data or b"", type=shape)
    return None


def _put(root: Path, path: str, value: SentProof | SignedVerdicts) -> None:
    ensure_ignored(root)
    Folder(root, f"{layout.TEAM}/.draft").put(path, encode(value))


def brought(root: Path) -> dict[str, SentProof]:
    """The proofs that `sync` last saw at the remote, by the commit of their ref."""
    folder = root / _BROUGHT
    read = ((name, _decoded(read_if_regular(folder / name, _MOST_BYTES), SentProof)) for name in names_in(folder))
    return {name: sent for name, sent in read if sent}


def _standing(root: Path, run: Review) -> Iterator[IssueState]:
    for case in run.issues.values():
        with suppress(Mismatch):
            if case.accepted and approving(run, case.commit or "", partial(git.contains, root)):
                yield case


def sign_verdicts(root: Path, run: Review, key: PathLike) -> None:
    """Keep a signature of what stands accepted. It travels with each proof."""
    if proofs := tuple(proof_of(run, case).digest for case in _standing(root, run)):
        bare = SignedVerdicts(run.seq, now(), proofs)
        signature = signature_of(root, bare.statement(run.id), key).signature
        _put(root, f"{_SIGNED}/{run.id}", replace(bare, signature=signature))


def _with_signature(root: Path, sent: SentProof) -> SentProof:
    """With this project's signature of it, unless it has a later one."""
    ours = _decoded(read_if_regular(root / _SIGNED / sent.proof.run, _MOST_BYTES), SignedVerdicts)
    is_ours = ours and sent.proof.digest in ours.proofs and not sent.withdrawn
    if ours and is_ours and not (sent.signed and sent.signed.time > ours.time):
        return replace(sent, signed=ours)
    return sent


def _push(remote: Remote, sent: SentProof, was: str | None) -> None:
    commit = remote.commit({_FILE: encode(sent)}, None if sent.withdrawn else sent.proof.commit)
    remote.push(_REF + sent.name, commit, was)
    _put(remote.root, f"{_BROUGHT}/{commit}", sent)
    if was and was != commit:
        Folder(remote.root, "").remove(f"{_BROUGHT}/{was}")


def _at_remote(remote: Remote, sent: SentProof) -> tuple[SentProof | None, str | None]:
    """What its ref holds now, and the ref's commit."""
    if not (was := remote.tips().get(_REF + sent.name)):
        return None, None
    remote.fetch({} if remote.has(was) else {_REF + sent.name: was})
    name = f"{was}:{_FILE}"
    return _decoded(trees.small_files(remote.root, [name], _MOST_BYTES).get(name), SentProof), was


def _failed_tree(root: Path, run: Review, told: str | None) -> str | None:
    """Where a gate failed on all the accepted work. A clone that lacks that commit goes by what it was `told`."""
    commit = run.together.commit if run.together and run.failed_together else None
    return trees.trees_of(root, [commit]).get(commit, told) if commit else None


def send_proof(remote: Remote, proof: CommitProof, run: Review) -> None:
    """This publishes the commit, so it must have been searched for secrets. Raises SwarmError."""
    seq = run.seq
    sent = SentProof(proof, seq, blocks=blocks_known(remote.root, proof))
    there, was = _at_remote(remote, sent)
    if there and there.withdrawn and there.seq > seq:
        raise SwarmError(f"A later copy of {proof.run} has withdrawn its approval of {proof.commit[:10]}.")
    if there:  # A colleague may have signed it.
        kept = there if there.proof == proof and not there.withdrawn else sent
        sent = replace(kept, blocks=tuple(dict.fromkeys((*there.blocks, *sent.blocks))))
    if sent.seq <= seq and (failed := _failed_tree(remote.root, run, sent.failed_together)) != sent.failed_together:
        sent = replace(sent, seq=seq, failed_together=failed)
    if (sent := _with_signature(remote.root, sent)) != there:
        _push(remote, sent, was)


def outdated(root: Path, run: Review) -> list[SentProof]:
    """This review's proofs that no longer hold, as after a retry."""
    sent = [one for one in brought(root).values() if one.proof.run == run.id and one.seq <= run.seq]
    standing = {proof_of(run, case) for case in _standing(root, run)} if sent else set()
    return [one for one in sent if not one.withdrawn and one.proof not in standing]


def tried_since(root: Path, run: Review) -> list[SentProof]:
    """This review's proofs that do not tell how its work last fared together."""
    sent = (one for one in brought(root).values() if one.proof.run == run.id and one.seq <= run.seq)
    return [
        one for one in sent if not one.withdrawn and one.failed_together != _failed_tree(root, run, one.failed_together)
    ]


def withdraw(remote: Remote, sent: SentProof, seq: int) -> None:
    """The ref stays, to speak against a ledger that was sent before."""
    there, was = _at_remote(remote, sent)
    if there is None or there.seq <= seq:
        _push(remote, replace(there or sent, seq=seq, signed=None, withdrawn=True), was)


def contested(root: Path, run: Review) -> list[SentProof]:
    """Other reviews' proofs of a change that this one blocked, which do not say so yet. Each has those blocks."""
    if not (note := note_of(run)).blocked_changes:
        return []
    others = [one for one in brought(root).values() if not one.withdrawn and one.proof.run != run.id]
    spans = [(change.start, commit) for commit, change in note.blocked_changes.items()]
    own = len(spans)
    spans += ((work.start, work.commit) for one in others for work in one.proof.works)
    have = trees.trees_of(root, (commit for span in spans for commit in span))
    here = [span for span in spans if have.keys() >= set(span)]
    files = dict(zip(here, map(frozenset, trees.paths_of_each(root, here)), strict=True))
    blocked = {files[span] for span in spans[:own] if span in files}
    alike = (one for one in others if any(files.get((w.start, w.commit)) in blocked for w in one.proof.works))
    found = ((one, blocks_against(root, [note], one.proof)) for one in alike)
    return [replace(one, blocks=tuple(blocks)) for one, blocks in found if not set(blocks) <= set(one.blocks)]


def add_blocks(remote: Remote, sent: SentProof) -> None:
    there, was = _at_remote(remote, sent)
    if there:
        _push(remote, replace(there, blocks=tuple(dict.fromkeys((*there.blocks, *sent.blocks)))), was)


def _bring(remote: Remote, tips: Mapping[str, str]) -> Iterator[str]:
    root, held = remote.root, brought(remote.root)
    there = {ref: commit for ref, commit in tips.items() if ref.startswith(_REF)}
    for commit in held.keys() - there.values():
        Folder(root, "").remove(f"{_BROUGHT}/{commit}")
    present = trees.trees_of(root, there.values()) if there else {}  # Git clears away in time what no ref names.
    remote.fetch({ref: commit for ref, commit in there.items() if commit not in present})
    new = {ref: f"{commit}:{_FILE}" for ref, commit in there.items() if commit not in held}
    files = trees.small_files(root, list(new.values()), _MOST_BYTES) if new else {}
    for ref, name in new.items():
        if (sent := _decoded(files.get(name), SentProof)) and _REF + sent.name == ref:
            _put(root, f"{_BROUGHT}/{there[ref]}", sent)
        else:
            yield f"The remote's {REFS}{ref} is no proof that this release can read, so it does not count."


def _send_named(remote: Remote, id: str) -> Iterator[str]:
    root = remote.root
    with open_run(root, id) as opened:
        if not isinstance(run := opened.run, Review):
            return
        cases = [case for case in _standing(root, run) if remote.has(case.commit or "")]
        secrets = values_never_sent(root, run, hidden_values(root, run)) if cases else {}
        for case in cases:
            if why := committed_secret(root, run, case, secrets):
                yield f"The commit of issue {case.issue.id} was not sent, since {why}."
            else:
                send_proof(remote, proof_of(run, case), run)


def exchange_proofs(remote: Remote, tips: Mapping[str, str], named: Collection[str]) -> list[str]:
    """Bring the team's, add our signatures to them, and send those of the `named` runs. Gives warnings."""
    try:
        warnings = list(_bring(remote, tips))
    except RemoteError:  # One may have been deleted just now.
        warnings = list(_bring(remote, remote.tips()))
    try:
        for commit, there in brought(remote.root).items() if names_in(remote.root / _SIGNED) else ():
            if (signed := _with_signature(remote.root, there)) != there:
                _push(remote, signed, commit)
        for id in named:
            warnings += _send_named(remote, id)
    except SwarmError as error:
        warnings.append(f"A proof for CI was not sent. {error}")
    return warnings
