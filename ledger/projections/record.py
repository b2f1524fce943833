"""`run.json`."""

from typing import Any

import msgspec

from ledger.core.state import AnyRun, Chain, Swarm


def record(run: AnyRun) -> dict[str, Any]:
    head: dict[str, Any] = {"schemaVersion": 1, "id": run.id, "kind": run.kind}
    if isinstance(run, Swarm):
        head |= {"pack": run.definition.pack, "title": run.title, **msgspec.to_builtins(run.opening.inputs)}
        head |= {"n": run.n, "seed": run.opening.seed}
    elif isinstance(run, Chain):
        chain = run.opening
        head |= {"title": run.title, "chain": chain.name, "task": chain.task, "file": msgspec.to_builtins(chain.file)}
        head |= {"n": run.n}
    else:
        review = run.opening
        head |= {"title": run.title, "issues": {id: msgspec.to_builtins(case.file) for id, case in run.cases.items()}}
        head |= {"base": review.base, "baseCommit": review.base_commit, "gates": list(review.gates)}
        head |= {"rounds": review.rounds, "n": run.n}
    return head | {
        "wave": run.wave,
        "budget": run.budget,
        "mediaCredits": run.opening.settings.media_credits,
        "approval": run.approval,
        "status": run.status,
        "createdAt": run.created_at,
        "updatedAt": run.updated_at,
    }
