"""The keywords of `init`, `run`, `chain`, `review` and `retry`, for type checkers and editors. No verb loads this.

`python scripts/generate.py` writes them from the table in `contracts/definitions/options.py`.
"""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol, TypedDict

from ledger.core.approval import Proposal
from ledger.projections.log import Progress
from ledger.storage.files.paths import PathLike


class DataFrame(Protocol):
    """Of pandas or polars."""

    @property
    def columns(self) -> Any: ...


Rows = DataFrame | Sequence[Mapping[str, Any]]

# generated: begin


class _Every(TypedDict, total=False):
    approved: bool
    sign: PathLike | None
    directory: PathLike
    by: str | None


class _Driving(_Every, total=False):
    model: str | Sequence[str] | Mapping[str, str] | None
    command: str | None
    base_url: str | None
    key_env: str | None
    temperature: float | None
    max_tokens: int | None
    params: Mapping[str, Any] | None
    price: str | Sequence[float] | None
    timeout: float
    max_cost: float | None
    allow_gates: str | Sequence[str] | None
    confirm: Callable[[Proposal], bool] | None
    stop: threading.Event | None
    progress: Callable[[Progress], object] | None
    notify: Callable[[str], object] | None


class InitKeywords(_Every, total=False):
    models: str | Sequence[str] | Mapping[str, str] | None
    profile: PathLike | Mapping[str, Any] | None
    people: PathLike | Rows | None
    weight: str | None
    items: PathLike | Rows | None
    pair: str | Sequence[str] | None
    units: PathLike | Rows | None
    encoding: str | None
    id: str | None
    columns: Mapping[str, str] | None
    contexts: Mapping[str, PathLike | Mapping[str, str]] | None
    n: int | None
    seed: int | None
    from_run: PathLike | None
    where: str | Sequence[str] | None
    questions: Any | None
    cards: Any | None
    jurors: Any | None
    brief: Any | None
    title: Any | None
    name: Any | None
    disclosure: Any | None
    measure: Any | None
    hear: Any | None
    tally: Any | None
    rounds: Any | None
    confirm_secret: Callable[[str], bool] | None


class RunKeywords(_Driving, total=False):
    agent: str | None
    models: str | Sequence[str] | Mapping[str, str] | None
    batch: bool | None
    cancel: bool
    skip_missing: bool
    wave: int | None
    reuse: bool | None
    definition: PathLike | Mapping[str, Any] | None
    profile: PathLike | Mapping[str, Any] | None
    people: PathLike | Rows | None
    weight: str | None
    items: PathLike | Rows | None
    pair: str | Sequence[str] | None
    units: PathLike | Rows | None
    encoding: str | None
    id: str | None
    columns: Mapping[str, str] | None
    contexts: Mapping[str, PathLike | Mapping[str, str]] | None
    n: int | None
    seed: int | None
    from_run: PathLike | None
    where: str | Sequence[str] | None
    until_clear: bool | float | str
    margin: float | str | None
    questions: Any | None
    cards: Any | None
    jurors: Any | None
    brief: Any | None
    title: Any | None
    name: Any | None
    disclosure: Any | None
    measure: Any | None
    hear: Any | None
    tally: Any | None
    isolate: bool | None
    gates: str | Sequence[str] | None
    rounds: Any | None
    confirm_secret: Callable[[str], bool] | None
    new: bool


class ChainKeywords(_Driving, total=False):
    agent: str
    file: PathLike | None
    confirm_secret: Callable[[str], bool] | None
    new: bool


class ReviewKeywords(_Driving, total=False):
    coder: str
    reviewer: str | Sequence[str] | None
    reviewer_model: str | Sequence[str] | None
    reviewer_command: str | Sequence[str] | None
    wave: int | None
    gates: str | Sequence[str] | None
    base: str | None
    setup: str | Sequence[str] | None
    copy: PathLike | Sequence[PathLike] | None
    protect: str | Sequence[str] | None
    branch: str | None
    rounds: int
    max_diff: int
    pr: bool
    on_blocked: str | None
    on_approved: str | None
    confirm_secret: Callable[[str], bool] | None
    new: bool


class RetryKeywords(_Driving, total=False):
    agent: str | None
    reviewer: str | Sequence[str] | None
    reviewer_model: str | Sequence[str] | None
    reviewer_command: str | Sequence[str] | None
    feedback: str | None
    gate: str | None


class StudyKeywords(RunKeywords, total=False):
    vary: Mapping[str, Iterable[object]] | None
    repeat: int | None


# generated: end
