"""What a review is made of: its issues, briefs, patterns and base, read and checked."""

import os
import re
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path

from msgspec import Struct

from ledger import events as ev
from ledger.blobs import NewBlobs
from ledger.contracts import limits, sizes, slips
from ledger.contracts.shape import MOST_UNKNOWN, Source, source_text
from ledger.contracts.template import placeholders, split, unknown_placeholder
from ledger.core.review.briefs import PLACEHOLDERS, REQUIRED
from ledger.core.review.decide import MAX_DIFF, MAX_ROUNDS, agents_needed
from ledger.errors import InputError
from ledger.flows.review import git
from ledger.methods.issues import LATEST, METHODS
from ledger.storage.batch import new_blobs
from ledger.storage.config import read_settings
from ledger.storage.create_run import new_id
from ledger.storage.paths import PathLike
from ledger.storage.reading import packaged, read_input
from ledger.version import VERSION

PATTERNS = "CODEBASE-PATTERNS.md"


class Terms(Struct, frozen=True, kw_only=True):
    """What is frozen in the run."""

    issues: Sequence[PathLike]
    base: str | None
    gates: tuple[str, ...]
    rounds: int
    max_diff: int


def _template(root: Path, role: str, problems: list[str]) -> Source:
    label, path = f"The {role}'s brief", f".swarm/{role}.md"
    if not os.path.lexists(root / path):
        return Source(label, "(packaged)", packaged(f"data/review/{role}.md"))
    source = read_input(root, label, path)
    sizes.require_few_placeholders(source)
    text = source_text(source, problems) or ""
    used = dict(islice(placeholders(text).items(), len(PLACEHOLDERS[role]) + MOST_UNKNOWN))
    problems += sizes.repeat_problems(f"{label}, {path},", (f"{{{{{n}}}}}" for n in split(text)[1::2] if n in used))
    problems += [
        unknown_placeholder(n, path, at, PLACEHOLDERS[role]) for n, at in used.items() if n not in PLACEHOLDERS[role]
    ]
    problems += [f"{label} must hold {{{{{name}}}}}. Add it to {path}." for name in REQUIRED[role] if name not in used]
    return source


def prepare(root: Path, terms: Terms, tell: Callable[[str], None]) -> tuple[ev.ReviewCreated, NewBlobs]:
    """The first event and the bytes that it names. Raises InputError with all the problems."""
    problems: list[str] = []
    files = [read_input(root, "Issue", path, limits.ISSUE_BYTES) for path in terms.issues]
    for file in files:
        sizes.require_few_lines(file, limits.MOST_ISSUE_LINES)
    issues = tuple(METHODS[LATEST](file, problems) for file in files)
    first: dict[str, Source] = {}
    for issue, file in zip(issues, files, strict=True):
        if first.setdefault(issue.id, file) is not file:
            problems.append(f"Issues {first[issue.id].path} and {file.path} would share {issue.branch}. Rename one.")
    templates = {role: _template(root, role, problems) for role in PLACEHOLDERS}
    patterns = read_input(root, "Patterns", PATTERNS) if os.path.lexists(root / PATTERNS) else None
    if patterns:
        source_text(patterns, problems)
    if not all(gate.strip() for gate in terms.gates):
        problems.append("--gate takes a command, and an empty one would always pass.")
    if not issues:
        problems.append("A review needs at least one issue file.")
    for option, value, most in (("--rounds", terms.rounds, MAX_ROUNDS), ("--max-diff", terms.max_diff, MAX_DIFF)):
        if type(value) is not int or not 1 <= value <= most:
            problems.append(f"{option} must be an integer from 1 to {most}.")
    if problems:
        raise InputError(*problems)
    for role, template in templates.items():
        for slip in slips.broken_placeholders(template, "|".join(map(re.escape, PLACEHOLDERS[role]))):
            tell(f"Warning: {slip}")
    base, commit = git.base_of(root, terms.base)
    opening = ev.ReviewCreated(
        run=new_id("review"),
        n=agents_needed(len(issues), terms.rounds),
        settings=read_settings(root),
        product=VERSION,
        issues=issues,
        files=tuple(map(ev.Input.of, files)),
        base=base,
        base_commit=commit,
        gates=terms.gates,
        rounds=terms.rounds,
        max_diff=terms.max_diff,
        templates={role: ev.Input.of(source) for role, source in templates.items()},
        patterns=ev.Input.of(patterns) if patterns else None,
        method=LATEST,
    )
    blobs = new_blobs()
    for source in filter(None, (*files, *templates.values(), patterns)):
        blobs.keep(source.data)
    return opening, blobs
