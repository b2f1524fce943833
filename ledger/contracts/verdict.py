"""A reviewer's answer: approved, or blocked with findings by file and line."""

from msgspec import Struct

from ledger.contracts.answer import Answer, Contract, Judged, judge
from ledger.contracts.fields import EnumField, IntegerField, StringField

_VERDICT = Contract(
    ("id", "verdict", "summary"),
    {"verdict": EnumField(("approved", "blocked")), "summary": StringField(1, 4000)},
)
_FINDING = Contract(
    ("id", "file", "line", "problem"),
    {"file": StringField(1, 500), "line": IntegerField(0, 10**9), "problem": StringField(1, 4000)},
)
_MOST_FINDINGS = 100


class Finding(Struct, frozen=True):
    file: str
    line: int
    """0 stands for the file as a whole."""
    problem: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.problem}" if self.line else f"{self.file}: {self.problem}"


def judge_verdict(issue: str, answer: Answer) -> Judged:
    findings = answer.get("findings", [])
    problems = list(judge(_VERDICT, issue, {k: v for k, v in answer.items() if k != "findings"}).problems)
    if not isinstance(findings, list) or len(findings) > _MOST_FINDINGS or not all(type(f) is dict for f in findings):
        problems.append(f'field "findings" must be a list of at most {_MOST_FINDINGS} objects')
    elif answer.get("verdict") == "blocked" and not findings:
        problems.append("a blocked verdict needs at least one finding")
    else:
        for position, finding in enumerate(findings, 1):
            problems += [f"finding {position}: {p}" for p in judge(_FINDING, "", {**finding, "id": ""}).problems]
    return Judged(None, tuple(problems)) if problems else Judged(answer)
