"""What units said in the replies that did not count. If only one side is asked again, the result moves."""

from collections.abc import Mapping
from typing import Any

from ledger.contracts.answer import Judged
from ledger.contracts.measures import tested_fields
from ledger.core.swarm.state import Swarm
from ledger.core.swarm.units import Unit
from ledger.core.tries import gave, try_of
from ledger.methods import reading
from ledger.methods.structured import option_meant
from ledger.text.escaping import count, first_few


def _earliest(run: Swarm, unit: Unit, name: str) -> Any:
    """The earliest value that the field could have taken, whatever else was wrong with its reply."""
    field = run.definition.answer.fields[name]
    for reply in unit.passed_over:
        said = reading.METHODS[reading.LATEST].find_answer(run.blob(reply), unit.id, Judged).answer or {}
        is_own = said.get("id", unit.id) == unit.id
        if is_own and name in said and not field.problem(value := option_meant(field.values, said[name])):
            return value
    return None


def first_said(run: Swarm) -> dict[str, Mapping[str, Any]]:
    """By unit: the measure as it was first given, where the counted answer has another."""
    if (name := next(iter(tested_fields(run.definition.tally, run.definition.answer)), None)) is None:
        return {}
    changed: dict[str, Mapping[str, Any]] = {}
    for id, unit in run.units.items():
        if unit.answer is not None and (first := _earliest(run, unit, name)) not in (None, unit.answer.get(name)):
            changed[id] = {name: first}
    return changed


def asked_again(run: Swarm) -> str | None:
    """Only where the figure that the result leads with would read otherwise."""
    if not (changed := first_said(run)):
        return None
    (name,) = next(iter(changed.values()))
    then, now = gave(try_of(run, {**run.answers, **changed}.values())), gave(try_of(run))
    if then.partition(" (")[0] == now.partition(" (")[0]:
        return None
    return (
        f'{count(len(changed), "unit")} had given another "{name}" in a reply that was refused or failed '
        f"({first_few(list(changed), 5)}); with what each said first: {then}."
    )
