"""What an agent is told of work that came back. Replay writes these again, so their words never change."""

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
    """It follows a chain step's prompt."""
    if not reasons:
        return ""
    earlier = "This step was done before, and any changes to files are still in place. Its reply was:\n"
    told = [earlier + _quoted("reply", reply)] if reply is not None else []
    return "\n\n".join(["", "---", *told, *reasons, "Do the step again, and reply in full.\n"])


def unit_note(gate: str) -> str:
    """It follows an isolated unit's brief."""
    return f"\n\n---\nAn earlier try at this brief was dropped, and none of its changes are here.\n\n{gate}\n"
