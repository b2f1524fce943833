"""When a reviewer's reply is a verdict."""

import re
from functools import partial

import msgspec

from ledger import events as ev
from ledger.contracts.verdict import Finding, judge_verdict
from ledger.core.failures import may_hold_work
from ledger.core.review.state import IssueState, Review
from ledger.core.steps import failure_of
from ledger.errors import SwarmError
from ledger.methods import pick, reading
from ledger.methods.structured import verdict_meant
from ledger.text.encoding import as_printed

_SAYS_BLOCKED = r"(?ai)verdict\W{1,8}blocked"


def _is_last_word(text: str, reader: reading.Method) -> bool:
    """A reviewer may quote an approval, planted in the diff for instance, and go on to block."""
    if (found := reader.last_object(text)) is None:
        return False
    last, after = found
    if not last.whole or any(re.search(_SAYS_BLOCKED, part) for part in (text[: last.start], text[last.end :])):
        return False
    source = last.source.lower() if reader.overlooks_case else last.source
    return "approved" in source and not re.search("[A-Za-z0-9]", after)


def take_verdict(run: Review, case: IssueState, method: int = reading.LATEST) -> ev.VerdictFiled | ev.VerdictRefused:
    """Bound to the commit that the reviewer was shown."""
    unit, commit, last = case.issue.id, case.commit or "", case.rounds[-1].look
    if last.reviewer is None or (finish := last.reviewer.finish) is None:
        raise SwarmError(f"No reviewer has looked at issue {unit}.")
    reply = run.blob(finish.text)
    text = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", as_printed(reply))
    blocks = re.search(_SAYS_BLOCKED, text) is not None
    refused = partial(ev.VerdictRefused, unit=unit, method=method, commit=commit, blocks=blocks)
    if last.tampered:
        return refused(problems=(f"the reviewer changed {', '.join(last.tampered[:10])}",))
    reader = pick(reading.METHODS, method, "reading answers")
    meant = verdict_meant if finish.schema and reader.overlooks_case else lambda answer: answer
    judged = reader.find_answer(reply, unit, lambda answer: judge_verdict(unit, meant(answer)))
    answer = judged.answer and meant(judged.answer)
    finished = last.reviewer.asking.keeps_finished_work and may_hold_work(finish.failure)
    if (failure := failure_of(finish)) and not (finished and answer is not None):
        return refused(problems=(f"the reviewer {failure}",))
    if answer is None:
        return refused(problems=judged.problems)
    if answer["verdict"] == "approved" and not _is_last_word(text, reader):
        return refused(problems=("an approval must be the reply's only verdict, and must end it",))
    findings = msgspec.convert(answer.get("findings", []), tuple[Finding, ...])
    return ev.VerdictFiled(
        unit=unit, method=method, commit=commit, verdict=answer["verdict"], summary=answer["summary"], findings=findings
    )
