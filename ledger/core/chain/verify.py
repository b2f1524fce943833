"""Replay a chain: every prompt, gate and outcome must be the one that the rules give."""

from collections import Counter

from ledger import events as ev
from ledger.blobs import ReadBlob, is_erased
from ledger.contracts.chain import most_agents, parse_chains
from ledger.contracts.shape import Source
from ledger.core.chain.decide import AskStep, approve_step, next_in_chain, reopening, retried
from ledger.core.chain.state import Chain
from ledger.core.claims import OUT_OF_TURN, require
from ledger.core.steps import RunGate
from ledger.text.encoding import encode


def check_opening(event: ev.ChainCreated, blob: ReadBlob, checked: Counter[str]) -> None:
    problems: list[str] = []
    steps = parse_chains(Source("Chain file", event.file.path, blob(event.file.sha256)), problems)[event.name].steps
    require((steps, most_agents(steps)) == (event.steps, event.n), "its steps are not those of the frozen chain file")
    require(not problems, "its frozen inputs are not valid")


def check_event(run: Chain, entry: ev.Entry, checked: Counter[str]) -> None:
    if isinstance(event := entry.event, ev.Reopened):
        require(event == reopening(run), "no agent of that step had failed")
    elif isinstance(event, ev.StepApproved):
        require(event == approve_step(run, event.how), "that output of that step was not waiting for approval")
    elif isinstance(event, ev.Retried):
        again = retried(run, run.steps[event.unit], event.feedback, event.gate, approved=event.approved)
        require(event == again, "it counts other sub-agents than the retry needs")
    if not isinstance(event, ev.AgentStarted | ev.GateRan | ev.ChainEnded):
        return
    move = next_in_chain(run, event.method) if isinstance(event, ev.AgentStarted) else next_in_chain(run)
    if isinstance(event, ev.AgentStarted) and isinstance(move, AskStep):
        require(event.unit == move.unit, OUT_OF_TURN)
        step = run.steps[event.unit].step
        as_named = step.program in (None, event.agent) and step.model in (None, event.model)
        require(as_named, "it asks another program or model than the chain file names")
        told = run.blob(event.prompt) if event.prompt else None
        if not is_erased(told):
            require(told == encode(move.prompt), "its prompt does not follow from the step before")
            checked["briefs"] += 1
    elif isinstance(event, ev.ChainEnded) and entry.quotes and is_erased(run.blob(entry.quotes)):
        require(isinstance(move, ev.ChainEnded) and move.outcome == event.outcome, OUT_OF_TURN)
    else:
        require(move == (RunGate(event.unit, event.command) if isinstance(event, ev.GateRan) else event), OUT_OF_TURN)
