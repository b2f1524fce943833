"""What `swarm verify` does with one ledger: replay it, compare it with the project's records, and state its claim."""

from collections.abc import Callable, Collection
from contextlib import closing
from pathlib import Path
from typing import cast

from msgspec import Struct
from msgspec.structs import replace

from ledger import layout
from ledger.core.caveats import UNCHECKED_CUT, Caveat, ProjectKnowledge, caveats, redactions, unchecked
from ledger.core.signatures import Signers
from ledger.core.state import Run
from ledger.core.swarm.cards import origin_sentence
from ledger.core.swarm.cuts import Cut
from ledger.core.swarm.state import Swarm, rounds_behind
from ledger.errors import Mismatch, SwarmError
from ledger.events import RunImported
from ledger.projections.claim import Claim, answered_by, approved_by, claim_of, people_by, signed_by, warnings_of
from ledger.projections.status import not_ended
from ledger.storage.files.paths import PathLike
from ledger.storage.ledger.open_run import open_run, replay_ledger
from ledger.storage.ledger.project_knowledge import known_alone
from ledger.storage.ledger.register import first_lost, read_register
from ledger.storage.ledger.reuse import check_sources
from ledger.storage.ledger.rounds import (
    before_in_series,
    kept_rounds,
    ledger_of,
    not_at_hand,
    round_caveats,
    spent_before,
)
from ledger.storage.ledger.signatures import signers_of
from ledger.storage.ledger.store import Store
from ledger.storage.proof.replay import check_origin, first_altered, no_such_head
from ledger.storage.proof.view import view_of


class VerifyRequest(Struct, frozen=True, kw_only=True):
    """What the verifier brings."""

    root: Path
    head: str | None = None
    signers: PathLike | None = None
    listed: Callable[[Run], Signers | None] | None = None
    """Who signed, by the list of a base in place of the project's."""
    commit: str | None = None
    """The one that matters, of a review's."""
    stands: Callable[[Run, ProjectKnowledge], Collection[str]] | None = None
    """From the final state and what a page tells: that commit, with those beneath it. Raises Mismatch."""
    conclude: Callable[[Run], tuple[str, ...] | None] = lambda _: None
    """A narrower result than the run's own, from its state at the head. Raises Mismatch."""


class CheckedClaim(Struct, frozen=True):
    claim: Claim
    caveats: tuple[Caveat, ...]
    notes: tuple[str, ...]
    redacted_at: int = 0
    """The last redaction in the whole log."""
    warnings: tuple[str, ...] = ()
    comparison: str | None = None
    """With run A of a comparison's page: what its ledgers give for B against A."""


def seq_of(path: Path, head: str) -> int | None:
    """The event whose stored hash starts so. It is replay that holds the hashes to the events."""
    with closing(Store(path)) as store:
        return next((row.seq for row in store.rows() if row.hash.startswith(head.encode())), None)


def _known(
    root: Path, run: Run, store: Store, told: ProjectKnowledge, notes: list[str], *, own: bool
) -> ProjectKnowledge:
    """What the project knows of the run, together with what a page `told` of it."""
    register, known = read_register(root), known_alone(root, run, store)
    notes += [register.problem] if register.problem else []
    if own and (lost := first_lost(register.of(run.id), store)):
        raise Mismatch(None, f"the project's register knows an event {lost} that it lacks: it was cut or rewritten")
    if told.of_study and not known.of_study:
        notes.append("What it says of its study's people is the page's own word. The study's page can prove it.")
    tries, gone = tuple(dict.fromkeys((*told.tries, *known.tries))), (*told.gone, *known.gone)
    return replace(
        known,
        tries=tries,
        gone=gone,
        elsewhere=(*told.elsewhere, *known.elsewhere),
        blocks=tuple(dict.fromkeys((*told.blocks, *known.blocks))),
        under=told.under,
        later_seq=known.later_seq or told.later_seq,
        lost=(*told.lost, *known.lost),
        signers=known.signers or told.signers,
        of_study=known.of_study or told.of_study,
        of_sources=tuple(dict.fromkeys((*known.of_sources, *told.of_sources))),
    )


def _origin_notes(run: Run) -> list[str]:
    """For a follow-up, a note that says which units of the earlier run it chose."""
    return [
        origin_sentence(one.origin, one.opening.n) for one in run.members()[:1] if isinstance(one, Swarm) and one.origin
    ]


def _of_table(root: Path, run: Run, cut: Cut, *, erased_since: bool) -> tuple[Caveat, ...]:
    """Hold what a page took from the people's table to that table, where it is at hand. Raises Mismatch."""
    from ledger.storage.inputs.cut_columns import table_agrees  # Other pages need no reader of tables.

    runs = [one for one in run.members() if isinstance(one, Swarm)]
    if agrees := table_agrees(root, runs, cut):
        return ()
    if agrees is False and not erased_since:
        raise Mismatch(None, "the page's cut is not what the people's table gives: it was made from an edited one")
    said = "Who is in its cut is the page's own word, so its figures could be any. To check that, verify it beside the"
    return (Caveat(UNCHECKED_CUT, f"{said} table of people that the run read."),)


def _with_rounds(
    asked: VerifyRequest, path: Path, run: Swarm, found: tuple[Caveat, ...], approver: str, notes: list[str]
) -> tuple[tuple[Caveat, ...], str]:
    """Replay each earlier round too. Gives the caveats of them all, and who approved. Raises Mismatch."""
    for number, kept in kept_rounds(run):
        if (file := ledger_of(asked.root, id := kept.run, path)) is None:
            found += (not_at_hand(number, kept),)
            continue
        with closing(Store(file)) as store:
            with store.transaction(writing=False):
                earlier = replay_ledger(store, id if file == asked.root / layout.ledger_file(id) else None).run
                store.require_sound()
            check_origin(asked.root, file, earlier)
            known = replace(
                known_alone(asked.root, earlier, store), signers=signers_of(asked.root, earlier, asked.signers)
            )
            found += tuple(round_caveats(number, kept, earlier, store, known))
            notes.append(f"Round {number}, run {id}, replays too. It was answered by {answered_by(earlier)}.")
            if run.series and run.series.number > 1 and number + run.series.number == len(rounds_behind(run)) + 2:
                approver = approved_by(earlier)
    return found, approver


def verify_claim(
    asked: VerifyRequest, path: Path, own: str | None, seq: int | None, told: ProjectKnowledge, cut: Cut | None = None
) -> CheckedClaim:
    """The claim as of event `seq`, with the caveats of the whole log. Raises Mismatch."""
    root, notes = asked.root, list[str]()
    with closing(Store(path)) as store:
        with store.transaction(writing=False):
            verified = replay_ledger(store, own)
            store.require_sound()
            run = verified.run
            if own and (altered := first_altered(root, run, verified.checked, notes)):
                raise Mismatch(None, ": ".join(altered))
        known = replace(_known(root, run, store, told, notes, own=own is not None), head_seq=seq)
        if asked.stands:
            commits = asked.stands(run, told)
            known = replace(known, under=(), blocks=tuple(block for block in known.blocks if block.commit in commits))
        # Never the page's word for who holds a key.
        signers = asked.listed(run) if asked.listed else signers_of(root, run, asked.signers)
        known = replace(known, signers=None) if asked.listed else known
        known, signed = replace(known, signers=signers or known.signers), signed_by(run, signers, seq or run.seq)
        found, approver, seq = caveats(run, known), approved_by(run), seq or run.seq
        vouched = people_by(run, signers, seq)
        notes += (*unchecked(run), *_origin_notes(run), *check_origin(root, path, run))
        notes += check_sources(root, store, run)
        if rounds_behind(run):
            found, approver = _with_rounds(asked, path, cast(Swarm, run), found, approver, notes)
        spent = spent_before(root, run, path) if told.spent_before else None
        if spent != told.spent_before and (spent or not before_in_series(run)):
            raise Mismatch(None, "the page's bill is not that of the run's earlier rounds")
        if isinstance(run.opening, RunImported):
            notes.append("It was imported from bmad-plus swarm: who dealt, answered and approved is not on record.")
        if later := run.seq - seq:
            notes.append(f"The head is event {seq}; it does not vouch for the {later} after it.")
        redacted_at = max((entry.seq for entry, _ in redactions(run)), default=0)
        has_ended = not any(not_ended(run))
    del verified, run  # Two states of a large run would not fit.
    with open_run(root, path, or_file=True, most=seq) as opened:
        opened.open_parts(proved=False)
        narrower = asked.conclude(opened.run)
        outdated = tuple(not_ended(opened.run)) if has_ended else ()  # It went on after the head.
        try:
            view = view_of(
                opened,
                ProjectKnowledge(
                    tries=known.tries, gone=known.gone, elsewhere=known.elsewhere, of_study=known.of_study
                ),
                cut,
            )
            claim = claim_of(view, approver, asked.commit)
        except SwarmError as error:
            raise (
                Mismatch(None, f"the page names a cut that its ledger cannot give: {error}") if cut else error
            ) from None
        if cut and cut.table:
            found += _of_table(root, view.run, cut, erased_since=redacted_at > seq)
        warnings = tuple(warning for warning in warnings_of(view) if warning not in (*notes, *outdated))
    claim = replace(claim, result=narrower or claim.result, signed_by=signed, people_by=vouched)
    return CheckedClaim(claim, found, tuple(notes), redacted_at, warnings)


def verify_ledger(asked: VerifyRequest, path: Path, own: str | None) -> CheckedClaim:
    seq = seq_of(path, asked.head) if asked.head else None
    if asked.head and seq is None:
        raise no_such_head(asked.head)
    return verify_claim(asked, path, own, seq, ProjectKnowledge())
