"""What each unit of a swarm is sent, and what all of that is expected to cost."""

from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from ledger import layout
from ledger.agents.protocol import Request
from ledger.contracts.units import scope_of
from ledger.core.estimate import answer_tokens
from ledger.core.swarm import decide
from ledger.core.swarm.outputs import brief_renderer, images_of
from ledger.core.swarm.state import Swarm
from ledger.flows.estimating import estimate_of
from ledger.flows.start import Role
from ledger.methods.structured import answer_schema, with_text_bounds
from ledger.usage import Estimate

_COMPARED = 20
"""How many briefs are compared, to find the start that they share."""


class Requests:
    def __init__(self, root: Path, run: Swarm, role: Role) -> None:
        self.run, self.agent = run, role.agent
        self._root, self._render = str(root), brief_renderer(run)
        self._shuffles = any(field.shuffle for field in run.definition.answer.fields.values())
        self._common = replace(
            role.request,
            images=images_of(run),
            shared=self._shared_start(),
            reply_tokens=answer_tokens(run.definition.answer),
        )

    def of(self, unit: str, note: str, copy: Path | None = None) -> Request:
        """`copy` is the folder in which it works, in place of the project's."""
        request = replace(self._common, prompt=self._brief(unit, copy) + note, cwd=copy or self._common.cwd)
        if decide.works_in_project(self.run):
            request = replace(request, env={**request.env, "SWARM_SCOPE": "\n".join(scope_of(self.run.cards[unit]))})
        if self.run.units[unit].faults and request.schema is not None:
            request = replace(request, bounded_schema=with_text_bounds(self.run.contract_for(unit)))
        if self._shuffles and request.schema is not None:  # A model reads the schema's order too.
            return replace(request, schema=answer_schema(self.run.contract_for(unit)))
        return request

    def next_of(self, unit: str) -> Request:
        """As the unit stands now."""
        move = decide.next_for_unit(self.run, unit)
        return self.of(unit, move.note if move else "")

    def estimate(self) -> Estimate | None:
        return estimate_of(self.agent, [id for id in self.run.units if decide.chances_left(self.run, id)], self.next_of)

    def _brief(self, unit: str, copy: Path | None = None) -> str:
        return self._render(unit, layout.answer_path(str(copy or self._root), self.run.id, unit)).decode("utf-8")

    def _shared_start(self) -> int | None:
        """In whole lines. None where no second request would have it."""
        units = decide.open_units(self.run)
        if len(units) < 2:
            return None
        briefs = [self._brief(unit).splitlines(keepends=True) for unit in units[:: len(units) // _COMPARED + 1]]
        alike = takewhile(lambda lines: len(set(lines)) == 1, zip(*briefs, strict=False))
        return sum(len(lines[0]) for lines in alike)
