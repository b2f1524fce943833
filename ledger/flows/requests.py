"""What each unit of a swarm is sent, and what all of that is expected to cost."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from os.path import commonprefix
from pathlib import Path

from msgspec.structs import replace

from ledger import layout
from ledger.agents.endpoints.prices import FEWEST_CACHED, answer_tokens, fewest_cached, prompt_tokens, total
from ledger.agents.protocol import Agent, Request
from ledger.contracts.recorded import scope_of
from ledger.core.swarm import decide
from ledger.core.swarm.outputs import brief_renderer, images_of
from ledger.core.swarm.state import Swarm
from ledger.flows.roles import Roles
from ledger.flows.start import estimate_of
from ledger.methods.reading import answer_schema
from ledger.usage import CostEstimate

_COMPARED = 20
"""How many briefs are compared, to find the start that they share."""
_LONGEST_LINE = 1000


class Requests:
    """Makes the request for each unit of one swarm, and finds the starts of their briefs that a server can cache."""

    def __init__(self, root: Path, run: Swarm, roles: Roles) -> None:
        self.run, self._roles, self.agents = run, roles, tuple(role.agent for role in roles.all)
        self._root, self._render = str(root), brief_renderer(run)
        self._shuffled = run.definition.answer.shuffled
        self.images = images_of(run)
        self._common = replace(
            roles.all[0].request, images=self.images, reply_tokens=answer_tokens(run.definition.answer)
        )
        self._fewest_cached = {agent: fewest_cached(agent.choice.model or "") for agent in self.agents}
        units = decide.open_units(run)
        sample = [self._brief(unit) for unit in units[:: len(units) // _COMPARED + 1]]
        self.example = sample[0] if sample else ""
        self.starts = {_shared_start(sample)} if sample[1:] else set()
        """The length of each start that all its briefs share with some other."""
        self._jurors: defaultdict[tuple[str, Agent], list[str]] = defaultdict(list)
        for unit in units if run.items else ():
            self._jurors[str(run.cards[unit]["item"]), self.agent_of(unit)].append(unit)
        self._item_starts: dict[tuple[str, Agent], set[int]] = {}

    def agent_of(self, unit: str) -> Agent:
        return self._roles.of(self.run, unit).agent

    def of(self, unit: str, note: str, copy: Path | None = None) -> Request:
        """`copy` is the folder in which it works, in place of the project's."""
        brief = self._brief(unit, copy)
        request = replace(self._common, prompt=brief + note, cwd=copy or self._common.cwd)
        if decide.works_in_project(self.run):
            return replace(request, env={**request.env, "SWARM_SCOPE": "\n".join(scope_of(self.run.cards[unit]))})
        request = replace(request, shared=self._worth_caching(unit, brief))
        if not self._shuffled or request.schema is None:
            return request
        # A model reads the schema's order too, but a schema that differs from the others' voids the cache.
        faults = self.run.units[unit].faults
        if request.shared and not any(f'"{name}"' in fault for name in self._shuffled for fault in faults):
            return replace(request, schema=answer_schema(self.run.definition.answer, lists_shuffled=False))
        return replace(request, schema=answer_schema(self.run.contract_for(unit)), shared=())

    def next_of(self, unit: str) -> Request:
        """The request that the unit would be sent now, with the note of a second chance if it is on one."""
        move = decide.next_for_unit(self.run, unit)
        return self.of(unit, move.note if move else "")

    def estimate(self) -> CostEstimate | None:
        """Each model at its own price. None if a program answers for any unit."""
        units: dict[Agent, list[str]] = {agent: [] for agent in self.agents}
        for id in (id for id in self.run.units if decide.chances_left(self.run, id)):
            units[self.agent_of(id)].append(id)
        found = [estimate_of(agent, own, self.next_of) for agent, own in units.items()]
        return total(list(filter(None, found))) if all(found) else None

    def _brief(self, unit: str, copy: Path | None = None) -> str:
        """Only an agent that can write its answer file is told where the project is."""
        id, may_write = self.run.id, decide.works_in_project(self.run) or self.agent_of(unit).choice.name == "command"
        path = layout.answer_path(str(copy or self._root), id, unit) if may_write else layout.answer_file(id, unit)
        return self._render(unit, path).decode("utf-8")

    def _jurors_start(self, unit: str) -> set[int]:
        """The length of the start that the briefs about this unit's item to its model share, if there are several."""
        if (item := (str(self.run.cards[unit]["item"]), self.agent_of(unit))) not in self._item_starts:
            jurors = self._jurors[item][:_COMPARED]
            self._item_starts[item] = {_shared_start([self._brief(one) for one in jurors])} if jurors[1:] else set()
        return self._item_starts[item]

    def _worth_caching(self, unit: str, prompt: str) -> tuple[int, ...]:
        """The shared starts that add enough to the one before to be cached. The images belong to the first."""
        starts = self.starts | self._jurors_start(unit) if self.run.items else self.starts
        agent, kept = self.agent_of(unit), list[int]()
        if self._roles.is_alone(self.run, unit):
            return ()
        for end in sorted(starts):
            added = prompt[kept[-1] if kept else 0 : end]
            images, fewest = (0, FEWEST_CACHED) if kept else (len(self.images), self._fewest_cached[agent])
            if prompt_tokens(len(added.encode()), images) >= fewest:
                kept.append(end)
        return tuple(kept)


def share_starts(cells: Iterable[Requests]) -> None:
    """Tell the cells of a study what they share with all others of their model, and with the one most like them."""
    by_agent: defaultdict[object, list[Requests]] = defaultdict(list)
    for cell in sorted((cell for cell in cells if cell.example), key=lambda cell: cell.example):
        by_agent[tuple(agent.choice for agent in cell.agents), cell.images].append(cell)
    for alike in by_agent.values():
        between = [_shared_start((one.example, other.example)) for one, other in pairwise(alike)]
        for at, cell in enumerate(alike if between else ()):
            ends = min(between), max(between[max(at - 1, 0) : at + 1])
            cell.starts |= {min(end, max(cell.starts, default=end)) for end in ends}


def _shared_start(briefs: Sequence[str]) -> int:
    """The length of the start that they share: whole lines, or whole words where the last line is long."""
    start = commonprefix(briefs)  # noqa: RUF071 - These are texts, not paths.
    lines = start.rfind("\n") + 1
    return lines if len(start) - lines < _LONGEST_LINE else max(start.rfind(" "), len(start) - _LONGEST_LINE)
