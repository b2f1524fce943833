"""How agents are asked: the note that follows a brief, and which work counts though its agent failed."""

from collections.abc import Sequence

from msgspec import Struct

from ledger.contracts.questions.answer import Contract

_MOST_PROBLEMS = 20


class AskingMethod(Struct, frozen=True):
    tells_problems: bool
    """A second chance says what was wrong with the first reply."""
    keeps_finished_work: bool
    """A whole answer, verdict or commit counts, however its process ended."""

    def second_chance(self, problems: Sequence[str]) -> str:
        """What an agent is told of its refused reply. It speaks of form only, and never of what to answer."""
        if not (self.tells_problems and problems):
            return ""
        listed = [f"- {problem}" for problem in problems[:_MOST_PROBLEMS]]
        told = "An earlier reply to this brief could not be accepted:"
        return "\n".join(["", "", "---", told, *listed, "Reply again in full, in the form that is asked for.", ""])


def print_note(contract: Contract, unit: str) -> str:
    """What follows the brief for an agent with no tools: print the answer, in this form."""
    told = "You have no tools and cannot write files. Print your answer instead, as one JSON object with these fields:"
    return f'\n\n---\n{told}\n- "id": "{unit}"\n{contract.described}'


METHODS = {
    1: AskingMethod(tells_problems=False, keeps_finished_work=False),
    2: AskingMethod(tells_problems=True, keeps_finished_work=True),
}
LATEST = 2


# What an agent is told of work that came back. Replay writes these again, so their words never change.


_LONGEST = 8000
"""Characters of a quoted text. Its end is kept, where a test run has its failures and a report its summary."""


def _quoted(tag: str, text: str) -> str:
    cut = "[The start is left out.]\n" if len(text := text.strip()) > _LONGEST else ""
    return f"<{tag}>\n{cut}{text[-_LONGEST:]}\n</{tag}>"


def failed_gate(command: str, result: str, output: str) -> str:
    return f"This check {result}: {command}\n{_quoted('output', output)}\nMend the cause, and leave the check as it is."


def persons_words(words: str) -> str:
    return f"A person says:\n<feedback>\n{words}\n</feedback>"


def step_note(reply: str | None, reasons: list[str]) -> str:
    """What follows the prompt of a chain's step that is done again."""
    if not reasons:
        return ""
    earlier = "This step was done before, and any changes to files are still in place. Its reply was:\n"
    told = [earlier + _quoted("reply", reply)] if reply is not None else []
    return "\n\n".join(["", "---", *told, *reasons, "Do the step again, and reply in full.\n"])


def unit_note(gate: str) -> str:
    """What follows the brief of an isolated unit whose last try failed a gate."""
    return f"\n\n---\nAn earlier try at this brief was dropped, and none of its changes are here.\n\n{gate}\n"
