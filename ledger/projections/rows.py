"""Runs as flat rows, one per unit, step or issue; and those rows as CSV and as JSON lines."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from ledger.core.state import AnyRun, Attempt, Chain, Review, Swarm
from ledger.methods.briefs import Blobs
from ledger.projections.bill import bill
from ledger.projections.swarm.standings import standings
from ledger.text import js
from ledger.text.escaping import json_safe

Row = dict[str, Any]

FIRST = ("disclosure", "run", "unit", "state", "reason")
LAST = ("model", "agents", "tokens", "cost_usd", "head")
LONGEST_CELL = 32767
"""Excel spills the rest of a longer cell into the rows below."""
_CUT = " [cut: see the JSONL or SQLite export]"
_FORMULA = re.compile(r"[\t\r\n]|[\s\ufeff\u200b\x00-\x1f]*[=+\-@＝＋－＠]")
_INNER_FORMULA = r"(?<=[{0}\r\n])(?==|[+\-@](?:[^{0}\r\n]{{0,200}}?\w)?[(|])"
"""An Excel that expects the other separator ignores our quotes, and starts a cell after it and after each line break.
A dash there is most often a bullet, and is left alone unless a function or a link to a program follows."""


def _units(run: Swarm) -> Iterator[Row]:
    """The prefixes keep a card field, an answer field and a column of ours apart, whatever their names."""
    cards = dict.fromkeys(name for unit in run.units.values() for name in unit.card if name != "id")
    for unit, (state, reason) in zip(run.units.values(), standings(run).values(), strict=True):
        yield (
            {"unit": unit.id, "state": state, "reason": reason}
            | {f"card_{name}": unit.card.get(name) for name in cards}
            | {f"answer_{name}": (unit.answer or {}).get(name) for name in run.definition.answer.fields}
        )


def _steps(run: Chain, blob: Blobs) -> Iterator[Row]:
    from ledger.projections.chain.files import envelopes, step_states

    ran = envelopes(run, blob)
    for id, state in step_states(run).items():
        stage = run.stages[id]
        yield {
            "unit": id,
            "state": state,
            "role": stage.step.role,
            "output": ran[id]["output"] if id in ran else None,
            "gate": stage.step.gate,
            "gate_exit_code": stage.gate.exit_code if stage.gate else None,
        }


def _issues(run: Review) -> Iterator[Row]:
    from ledger.projections.review.files import summary

    for issue in summary(run).issues:
        kept = {name: getattr(issue, name) for name in ("title", "branch", "commit", "rounds", "pull_request")}
        findings = msgspec.to_builtins(issue.findings)
        yield {"unit": issue.id, "state": issue.outcome, "reason": issue.reason or None, **kept, "findings": findings}


def rows_of(run: AnyRun, blob: Blobs) -> Iterator[Row]:
    attempts: dict[str, list[Attempt]] = {}
    for attempt in run.attempts.values():
        attempts.setdefault(attempt.start.unit, []).append(attempt)
    for row in _units(run) if isinstance(run, Swarm) else _steps(run, blob) if isinstance(run, Chain) else _issues(run):
        row.update(disclosure=run.disclosure, run=run.id, agents=0, head=run.head)
        if row["unit"] in attempts and (spent := bill(attempts[row["unit"]])):
            model = ", ".join(spent.models) or None
            row.update(model=model, agents=spent.agents, tokens=spent.tokens, cost_usd=spent.cost_usd)
        yield row


def aligned(rows: Sequence[Row]) -> list[Row]:
    """Every row with every column, in one order, so that unlike runs share a table."""
    own = dict.fromkeys(name for row in rows for name in row if name not in FIRST and name not in LAST)
    names = [
        *FIRST,
        *sorted(own, key=lambda name: (not name.startswith("card_"), not name.startswith("answer_"))),
        *LAST,
    ]
    return [{name: row.get(name) for name in names} for row in rows]


def as_jsonl(rows: Sequence[Row]) -> bytes:
    return "".join(json_safe(js.compact(row)) + "\n" for row in rows).encode("utf-8")


def plain(text: str) -> str:
    """Half an emoji and NUL are spelled out: UTF-8 has no place for one, and many readers stop at the other."""
    return text.encode("utf-8", "backslashreplace").decode("utf-8").replace("\0", "\\x00")


def as_csv(rows: Sequence[Row], *, semicolons: bool = False) -> tuple[bytes, int]:
    """The file, and the number of cells that had to be cut. Without the BOM, Excel would not read it as UTF-8."""
    cut, inner = 0, re.compile(_INNER_FORMULA.format("," if semicolons else ";"))

    def cell(value: object) -> str:
        nonlocal cut
        if value is None:
            return ""
        if isinstance(value, int | float):
            return js.compact(value).replace(".", "," if semicolons else ".")
        text = plain(value) if isinstance(value, str) else js.compact(value)
        text = "'" * bool(_FORMULA.match(text)) + inner.sub("'", text)
        if js.length(text) <= LONGEST_CELL:
            return text
        cut += 1
        return text.encode("utf-16-le")[: 2 * (LONGEST_CELL - len(_CUT))].decode("utf-16-le", "ignore") + _CUT

    out = io.StringIO(newline="")
    writer = csv.writer(out, delimiter=";" if semicolons else ",", lineterminator="\r\n")
    writer.writerow(rows[0])
    writer.writerows(map(cell, row.values()) for row in rows)
    return out.getvalue().encode("utf-8-sig"), cut


def is_export(data: bytes) -> bool:
    """Whether it starts as our CSV or JSON lines do. One with a column added after ours is somebody's work."""
    first = data.partition(b"\n")[0].decode("utf-8-sig", "replace").rstrip("\r")
    if first.startswith('{"disclosure":'):
        return bool(re.search(r',"head":"[0-9a-f]{64}"\}$', first))
    names = tuple(re.split("[,;]", first))
    return names[: len(FIRST)] == FIRST and names[-len(LAST) :] == LAST
