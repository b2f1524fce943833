"""The errors that a user can cause, and can mend."""

from typing import Any


class SwarmError(Exception):
    """A refusal, worded for the user: what is wrong, where, and the fix."""


class InputError(SwarmError):
    """Problems in a run's inputs. The message is the first one; `problems` holds them all."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return self.problems[0]


class NeedsApproval(SwarmError):
    """The run is over its budget and no person has approved it. The attempt is in its log."""

    def __init__(self, run: str, n: int, budget: int, seed: int | None, next: str, estimate: Any = None) -> None:
        super().__init__(run, n, budget, seed, next)
        self.run, self.n, self.budget, self.seed, self.next = run, n, budget, seed, next
        self.estimate = estimate
        """Its tokens and cost, where the agent can tell."""

    def __str__(self) -> str:
        return f"{self.run}: needs approval. {self.next}"


class RetryNeedsApproval(NeedsApproval):
    """The run itself needs none, so `approve` has nothing to approve."""


class UnfinishedRun(SwarmError):
    """A new run would buy again the answers that `run` has. Nothing was started or recorded."""

    def __init__(self, run: str, left: str, by_name: str | None = None) -> None:
        super().__init__(run, left, by_name)
        self.run, self.left, self._by_name = run, left, by_name or f"swarm run {run} --agent ..."

    def __str__(self) -> str:
        return f"{self.left} To start afresh, add --new. To keep them and ask only the rest: {self._by_name}"


class NeedsUpgrade(SwarmError):
    """The ledger is from a later release. It is no mismatch: this one cannot tell."""

    def __str__(self) -> str:
        return f"{self.args[0]} Upgrade swarm-ledger."


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a run. What its agents had finished is on record, and `result` is what the verb would return."""

    def __init__(self, result: Any) -> None:
        super().__init__(result.run)
        self.result = result

    def __str__(self) -> str:
        return (
            f"What run {self.result.run} had finished is on record, and in this error's `result`. "
            "The same call goes on with it."
        )


class Mismatch(Exception):
    """An event that does not agree with its hash, with the events before it, or with its blobs."""

    def __init__(self, seq: int | None, problem: str) -> None:
        super().__init__(seq, problem)
        self.seq, self.problem = seq, problem

    def __str__(self) -> str:
        return f"at event {self.seq}, {self.problem}" if self.seq else self.problem
