"""What a review is made of: its issues, briefs, patterns and base, read and checked."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ledger import events as ev
from ledger.blobs import NewBlobs
from ledger.contracts import limits, sizes, slips
from ledger.contracts.issue import Issue
from ledger.contracts.shape import MOST_UNKNOWN, Source, source_text
from ledger.contracts.template import placeholders, split, unknown_placeholder
from ledger.core.review.briefs import PLACEHOLDERS, REQUIRED
from ledger.core.review.changes import patterns as protected_by
from ledger.core.review.decide import MAX_DIFF, MAX_ROUNDS, agents_needed
from ledger.core.review.order import circle, depends_of
from ledger.core.review.state import PACKAGED, Review
from ledger.errors import InputError, SwarmError
from ledger.flows.review import git, github
from ledger.methods.issues import LATEST, METHODS
from ledger.storage.batch import new_blobs
from ledger.storage.config import read_settings
from ledger.storage.create_run import new_id
from ledger.storage.namesakes import namesakes
from ledger.storage.paths import PathLike, input_path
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
    setup: tuple[str, ...]
    copies: Sequence[PathLike]
    protect: tuple[str, ...]
    branch: str | None
    reviewers: int


def _template(root: Path, role: str, problems: list[str]) -> Source:
    label, path = f"The {role}'s brief", f".swarm/{role}.md"
    if not os.path.lexists(root / path):
        return Source(label, PACKAGED, packaged(f"data/review/{role}.md"))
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


def _issue_file(root: Path, given: PathLike, base: str | None) -> Source:
    if isinstance(given, str) and given.startswith("gh:"):
        return github.read_issue(root, given, base)
    return read_input(root, "Issue", given, limits.ISSUE_BYTES)


def _option_problems(terms: Terms) -> Iterator[str]:
    if not all(gate.strip() for gate in terms.gates):
        yield "--gate takes a command, and an empty one would always pass."
    if not all(command.strip() for command in terms.setup):
        yield "--setup takes a command, and one is empty."
    if not terms.issues:
        yield "A review needs at least one issue file."
    if terms.branch is not None and len(terms.issues) > 1:
        yield "--branch is judged by one issue. Name only that one."
    for option, value, most in (("--rounds", terms.rounds, MAX_ROUNDS), ("--max-diff", terms.max_diff, MAX_DIFF)):
        if type(value) is not int or not 1 <= value <= most:
            yield f"{option} must be an integer from 1 to {most}."


def _copy(root: Path, given: PathLike, base: str) -> str:
    path = input_path(root, "--copy", given)
    if not os.path.exists(root / path):
        raise SwarmError(f"--copy names nothing: {given}. Paths start at the project's folder, {root}.")
    if not path or git.git(root, "--literal-pathspecs", "ls-tree", base, "--", path):
        raise SwarmError(f"--copy {given} is in the base, so every worktree has it. Name only what git does not track.")
    if os.path.isfile(root / path / "pyvenv.cfg"):
        raise SwarmError(
            f"--copy {given} is a Python environment, and a copy would still run the code in your checkout, not the "
            "commit's. Build one in each worktree, as with --setup 'uv sync'."
        )
    return path


def _glob(root: Path, given: str, base: str, tell: Callable[[str], None]) -> str:
    """As a line of .gitignore, whichever way a shell or a system has the user spell a path."""
    glob = re.sub(r"^(!?)\./", r"\1/", given.replace("\\", "/").replace(f"{root.as_posix()}/", "/", 1)).strip()
    try:
        if glob[:1] in ("", "#") or ".." in glob.split("/") or re.search(r"\{.*,.*\}|\n", glob) or len(glob) > 500:
            raise ValueError
        pattern = protected_by((glob.removeprefix("!"),))
    except ValueError:
        raise SwarmError(
            f'--protect "{given}" is no pattern within the project. Write one as in .gitignore, such as tests/ or '
            "'*.lock', and repeat --protect for more."
        ) from None
    if not any(map(pattern.match_file, git.git(root, "ls-tree", "-r", "-z", "--name-only", base).split("\0")[:-1])):
        tell(f'Warning: --protect "{given}" matches no file of the base. It only keeps such files from being added.')
    return glob


def _other_branch(root: Path, name: str) -> str:
    fetched = git.git(root, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/remotes").split()
    meant = next((other for other in fetched if other.partition("/")[2] == name), None)
    return f'Did you mean "{meant}"?' if meant else "Give a branch, a tag or a hash, and fetch it if it is remote."


def _existing(root: Path, given: str, base: str, base_commit: str) -> ev.Existing:
    name = (git.current_branch(root) if given == "HEAD" else None) or given
    if "\0" in name or (commit := git.resolve(root, name)) is None:
        raise SwarmError(f'--branch "{given}" names no commit in {root}. {_other_branch(root, name)}')
    if git.contains(root, base_commit, commit):
        raise SwarmError(
            f"{name} has no commit that {base} lacks. Name the branch that it is for, as with --base main."
        )
    if git.answer(root, "merge-base", base_commit, commit) is None:
        raise SwarmError(f"{name} shares no history with {base}. Give its --base, or in a shallow clone, fetch more.")
    is_ref = git.tip(root, name) or (name != "HEAD" and git.answer(root, "rev-parse", "--symbolic-full-name", name))
    return ev.Existing(name if is_ref else commit, commit)


def _earlier_base(root: Path, run: str, issues: Sequence[Issue]) -> str | None:
    """Whoever has an issue's own branch checked out, as to commit on it, means the base that it came from."""
    current = git.current_branch(root)
    for issue in (issue for issue in issues if issue.branch == current):
        for other in namesakes(root, run, None):
            case = other.issues.get(issue.id) if isinstance(other, Review) and not other.opening.existing else None
            if isinstance(other, Review) and case and case.tip:
                return other.opening.base
    return None


def prepare(root: Path, terms: Terms, tell: Callable[[str], None]) -> tuple[ev.ReviewCreated, NewBlobs]:
    """The first event and the bytes that it names. Raises InputError with all the problems."""
    problems: list[str] = []
    files = [_issue_file(root, path, terms.base) for path in terms.issues]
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
    problems += _option_problems(terms)
    depends, beyond = depends_of(first)
    if waiting := circle(depends):
        problems.append(f"Issues wait for each other: {' depends on '.join(waiting)}. Remove one such line.")
    if problems:
        raise InputError(*problems)
    for role, template in templates.items():
        for slip in slips.broken_placeholders(template, "|".join(map(re.escape, PLACEHOLDERS[role]))):
            tell(f"Warning: {slip}")
    for id, others in beyond.items():
        named = ", ".join(f"#{other}" for other in others)
        tell(f"Warning: issue {id} depends on {named}, which this review lacks. That work must be in the base already.")
    run = new_id("review")
    base, commit = git.base_of(root, terms.base or _earlier_base(root, run, issues))
    opening = ev.ReviewCreated(
        run=run,
        n=1,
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
        setup=terms.setup,
        copies=tuple(dict.fromkeys(_copy(root, path, commit) for path in terms.copies)),
        protect=tuple(_glob(root, glob, commit, tell) for glob in terms.protect),
        prefix=git.git(root, "rev-parse", "--show-prefix"),
        reviewers=terms.reviewers,
        existing=None if terms.branch is None else _existing(root, terms.branch, base, commit),
        depends=depends,
        tries_base=bool(terms.gates or terms.setup or terms.copies),
    )
    blobs = new_blobs()
    for source in filter(None, (*files, *templates.values(), patterns)):
        blobs.keep(source.data)
    return replace(opening, n=agents_needed(opening)), blobs
