"""Gates are the user's own commands that judge an agent's work. This reads how one ended, for every kind of run."""

import re

from ledger import events as ev
from ledger.agents.protocol import Outcome
from ledger.blobs import Keep
from ledger.text.encoding import encode
from ledger.text.escaping import without_colours

CANNOT_START = {126: "cannot be run", 127: "was not found", 9009: "was not found"}
"""What sh and cmd.exe say of a program by their exit code."""


def exit_code(outcome: Outcome) -> int | None:
    """None after a timeout. A shell that did not start counts as a program that was not found."""
    return None if outcome.failure == "timeout" else 127 if outcome.exit_code is None else outcome.exit_code


def printed_by(outcome: Outcome) -> bytes:
    return outcome.raw or encode(outcome.message)


def gate_ran(unit: str, command: str, outcome: Outcome, keep: Keep) -> ev.GateRan:
    output = keep(printed_by(outcome))
    return ev.GateRan(
        unit=unit, command=command, exit_code=exit_code(outcome), elapsed_ms=outcome.elapsed_ms, output=output
    )


def lacks_program(command: str, outcome: Outcome) -> bool:
    """Whether a program of the gate is missing. make and `python -m` hide the shell's exit code behind their own."""
    modules = "|".join(map(re.escape, re.findall(r"\s-m\s+([\w.]+)", command)))
    said = r"^g?make\S*: \*\*\* .*Error 127$" + (rf"|: No module named (?:{modules})$" if modules else "")
    return (code := exit_code(outcome)) in CANNOT_START or (code != 0 and bool(re.search(said, outcome.text, re.M)))


def how_it_failed(outcome: Outcome) -> str:
    """For a message: how the command ended, and the end of what it printed, on one line."""
    said = " ".join(without_colours(outcome.text[-2000:]).split())[-600:]
    return f"{outcome.message.removesuffix('.')}: {said}".removesuffix(": ")
