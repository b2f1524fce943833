"""One round of an issue: the work, its gates, and each reviewer's look at it."""

from msgspec import Struct

from ledger import events as ev
from ledger.core.failures import may_hold_work, told_to_agent
from ledger.core.state import Attempt


class Look(Struct):
    """One reviewer's part in a round."""

    reviewer: Attempt | None = None
    tampered: tuple[str, ...] = ()
    """What the reviewer changed, though it may only read."""
    verdict: ev.VerdictFiled | ev.VerdictRefused | None = None
    faults: tuple[str, ...] = ()
    """What was wrong with its last verdict on this same work."""

    @property
    def verdict_faults(self) -> tuple[str, ...]:
        finish = self.reviewer.finish if self.reviewer else None
        if finish is None or not isinstance(self.verdict, ev.VerdictRefused):
            return ()
        return told_to_agent(finish.failure) if finish.failure else self.verdict.problems

    @property
    def blocked(self) -> bool:
        """Even in a verdict that is malformed: asking another until one approves is no review."""
        if isinstance(self.verdict, ev.VerdictFiled):
            return self.verdict.verdict == "blocked"
        return self.verdict is not None and self.verdict.blocks

    @property
    def unusable(self) -> bool:
        return isinstance(self.verdict, ev.VerdictRefused)


class Round(Struct, kw_only=True):
    """After an unreadable verdict, the next round has the same work."""

    looks: list[Look]
    writer: str | None
    """The role that does its work. None where a person gave the commit."""
    author: Attempt | None = None
    committed: bool = False
    """Its author moved the branch, and left nothing uncommitted."""
    refused: ev.CommitRefused | None = None
    work: ev.WorkCommitted | None = None
    gates: list[ev.GateRan] = []

    @property
    def seat(self) -> int:
        """The reviewer whose turn it is: each in order, and then those whose verdict was unusable."""
        turns = [(look.verdict is not None, not look.unusable) for look in self.looks]
        return turns.index(min(turns))

    @property
    def look(self) -> Look:
        return self.looks[self.seat]

    def looks_again(self) -> list[Look]:
        """A verdict that could be read stands."""
        return [Look(faults=look.verdict_faults) if look.unusable else look for look in self.looks]

    @property
    def author_failed(self) -> bool:
        """A commit that it finished counts however its process ended. The gates and the reviewer judge it."""
        if self.author is None or self.author.finish is None or (failure := self.author.finish.failure) is None:
            return False
        if not (self.author.asking.keeps_finished_work and may_hold_work(failure)):
            return True
        return not (self.committed or (failure == "empty" and self.work is not None and self.work.size > 0))

    @property
    def judged(self) -> bool:
        return any(look.verdict for look in self.looks)

    @property
    def blocked(self) -> bool:
        """By a reviewer."""
        return any(look.blocked for look in self.looks)

    @property
    def failed_gates(self) -> list[ev.GateRan]:
        return [gate for gate in self.gates if gate.exit_code != 0]
