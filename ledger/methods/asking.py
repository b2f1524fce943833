"""How agents are asked: the note that follows a brief, and which work counts though its agent failed."""

from collections.abc import Sequence

from msgspec import Struct

from ledger.contracts.answer import Contract

_MOST_PROBLEMS = 20


class Method(Struct, frozen=True):
    tells_problems: bool
    """A second chance says what was wrong with the first reply."""
    keeps_finished_work: bool
    """A whole answer, verdict or commit counts, however its process ended."""

    def second_chance(self, problems: Sequence[str]) -> str:
        """It speaks of form only, and never of what to answer."""
        if not (self.tells_problems and problems):
            return ""
        listed = [f"- {problem}" for problem in problems[:_MOST_PROBLEMS]]
        told = "An earlier reply to this brief could not be accepted:"
        return "\n".join(["", "", "---", told, *listed, "Reply again in full, in the form that is asked for.", ""])


def print_note(contract: Contract, unit: str) -> str:
    """For an agent with no tools. It follows the unchanged brief, and speaks of form only."""
    fields = [
        f'- "{name}"{"" if name in contract.required else " (optional)"}: {described}'
        for name, described in contract.descriptions.items()
    ]
    told = "You have no tools and cannot write files. Print your answer instead, as one JSON object with these fields:"
    return "\n".join(["", "", "---", told, f'- "id": "{unit}"', *fields, ""])


METHODS = {
    1: Method(tells_problems=False, keeps_finished_work=False),
    2: Method(tells_problems=True, keeps_finished_work=True),
}
LATEST = 2
