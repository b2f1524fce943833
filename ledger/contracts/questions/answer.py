"""The answer contract: the fields that a unit must fill, and what is wrong with an answer that does not.

`methods/checks/swarm-validate.cjs` states the same rules for Node; a property test holds the two together.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from msgspec import Struct

from ledger.contracts.questions.fields import EnumField, Field, IntegerField, StringField
from ledger.text import js
from ledger.text.escaping import nearest

Answer = dict[str, Any]

NOT_TEXT = "the answer is not UTF-8 or UTF-16 text"
NOT_JSON = "the answer is not valid JSON"
NOT_OBJECT = "the answer is not a JSON object"
NOT_A_FILE = "the answer is not a regular file"
TOO_LARGE = "the answer exceeds 16 MiB"
UNREADABLE = "the answer cannot be read"

# Problems go on record, into every tally and back to the agent, so an answer may not make them as long as itself.
MOST_UNKNOWN_FIELDS = 50
_LONGEST_QUOTE = 200


class Contract(Struct, frozen=True, dict=True):
    required: tuple[str, ...]
    fields: dict[str, Field]

    @property
    def questions(self) -> dict[str, str]:
        """The wording of each field that has one."""
        return {name: field.ask for name, field in self.fields.items() if field.ask}

    # Every unit needs the following, so each is worked out once.

    @cached_property
    def described(self) -> str:
        """A line for each field, with what it may hold."""
        return "".join(
            f'- "{name}"{"" if name in self.required else " (optional)"}: {field.describe()}\n'
            for name, field in self.fields.items()
        )

    @cached_property
    def free_texts(self) -> frozenset[str]:
        return frozenset(name for name, field in self.fields.items() if field.free_text)

    @cached_property
    def quoted(self) -> dict[str, str]:
        """For each field of quotations, the placeholder of its source."""
        return {name: field.source for name, field in self.fields.items() if field.source}

    @cached_property
    def shuffled(self) -> dict[str, Field]:
        return {name: field for name, field in self.fields.items() if field.shuffle}


class AnswerOrProblems(Struct, frozen=True):
    """What was found in a file or a reply: an answer, or problems. The hint is advice, and is never recorded."""

    answer: Answer | None = None
    problems: tuple[str, ...] = ()
    hint: str = ""


def shortened(text: str) -> str:
    """A piece of an answer, as a problem quotes it."""
    return text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "..."


def id_problems(unit: str, answer: Answer) -> list[str]:
    if answer.get("id") == unit:
        return []
    return [f'id is {shortened(js.compact(answer["id"])) if "id" in answer else "undefined"}, expected "{unit}"']


def judge(contract: Contract, unit: str, answer: Answer, texts: Mapping[str, str] | None = None) -> AnswerOrProblems:
    """`texts` are the sources of its quotations. Nothing stands in one that is not given."""
    problems = id_problems(unit, answer)
    for name in contract.required[1:]:
        if name not in answer:
            problems.append(f'missing required field "{name}"')
    unknown = []
    for name in js.key_order(answer):
        if field := contract.fields.get(name):
            problem = field.problem(answer[name])
            if not problem and name in contract.quoted:
                problem = field.misquoted(answer[name], (texts or {}).get(contract.quoted[name], ""))
            if problem:
                problems.append(f'field "{name}" {problem}')
        elif name != "id":
            unknown.append(name)
            if len(unknown) <= MOST_UNKNOWN_FIELDS:
                problems.append(f'unknown field "{shortened(name)}"')
    if len(unknown) > MOST_UNKNOWN_FIELDS:
        problems.append(f"{len(unknown)} unknown fields in all")
    if not problems:
        return AnswerOrProblems(answer)
    meant = [(shortened(name), nearest(name, ["id", *contract.fields])) for name in unknown[:5]]
    return AnswerOrProblems(None, tuple(problems), " ".join(f'For "{a}", did you mean "{b}"?' for a, b in meant if b))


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


def judge_verdict(issue: str, answer: Answer) -> AnswerOrProblems:
    """A reviewer's answer: approved, or blocked with findings by file and line."""
    findings = answer.get("findings", [])
    problems = list(judge(_VERDICT, issue, {k: v for k, v in answer.items() if k != "findings"}).problems)
    if not isinstance(findings, list) or len(findings) > _MOST_FINDINGS or not all(type(f) is dict for f in findings):
        problems.append(f'field "findings" must be a list of at most {_MOST_FINDINGS} objects')
    elif answer.get("verdict") == "blocked" and not findings:
        problems.append("a blocked verdict needs at least one finding")
    else:
        for position, finding in enumerate(findings, 1):
            problems += [f"finding {position}: {p}" for p in judge(_FINDING, "", {**finding, "id": ""}).problems]
    return AnswerOrProblems(None, tuple(problems)) if problems else AnswerOrProblems(answer)
