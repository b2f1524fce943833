"""`python stand_in.py run ...` is `swarm run ...`, but the agent `command` answers at once and starts no process.

So all of the time and the memory are ours.
"""

import json
import sys
from zlib import crc32

from ledger.agents.programs import agent
from ledger.agents.protocol import Outcome, Request
from ledger.cli.start import start


def answer(unit: str) -> dict[str, object]:
    number = int(unit[1:].partition("-")[0])
    reason = f"I pass the shop {number % 7} times a week, and the price is near what I already pay for coffee at work."
    if unit.startswith("q"):  # Of a jury over pairs, or of the plain one beside it.
        return {"id": unit, "why": reason, "better": ("first", "second", "tie")[crc32(unit.encode()) % 3]}
    worry = ("cost", "time", "none")[number % 3]
    return {"id": unit, "buys": number % 5 < 2, "reason": reason, "price": number % 40 + 0.5, "worry": worry}


class StandIn(agent.ProgramAgent):
    def ask(self, request: Request) -> Outcome:
        text = json.dumps(answer(request.env["SWARM_UNIT"]))
        return Outcome(exit_code=0, elapsed_ms=1, raw=text.encode(), text=text, tokens=200, cost_usd=0.0001)


if __name__ == "__main__":
    agent.ProgramAgent = StandIn
    sys.exit(start())
