"""Which of a commit's changes steer a gate: its scripts, however indirectly it runs them, and its settings."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatch
from functools import cache, partial
from pathlib import Path

from ledger import events as ev
from ledger.methods.changes import ChangedFile, named_by
from ledger.methods.guards import defines_tests
from ledger.workspace import git

_RUNNERS = r"(?:ba|da|z)?sh|python[\d.]*|node|deno|bun|tsx|ruby|perl|php|pwsh|Rscript|source|exec|env|run|\."
_RUN = re.compile(rf"""(?=(?:(?<![\w.-])(?:{_RUNNERS})\s|[;&|(\n])\s*((?:-\S+\s+)*(?:"[^"]*"|'[^']*'|[^\s;&|]+)))""")
"""The word that follows an interpreter or a shell's operator, with the options before it."""
_GIVEN_SETTINGS = r"(?:\bmake\b[^;&|\n]* -f|\b(?:pytest|jest|vitest)\b[^;&|\n]* -c| --config)[ =]([\w./-]+)"

_ORDERS = {
    "g?make": r"(?:GNUm|[Mm])akefile|.+\.mk",
    "just": r"\.?[Jj]ustfile",
    "task": r"Taskfile\.ya?ml",
    "rake": r"Rakefile|.+\.rake",
    "tox": r"tox\.(?:ini|toml)",
    "nox": r"noxfile\.py",
    "pre-commit": r"\.pre-commit-config\.yaml",
    "npm|pnpm|yarn|bun": r"\.npmrc|\.yarnrc.*|bunfig\.toml",
    "vitest": r"vite\.config\.\w+",
    "eslint": r"\.eslint(?:rc.*|ignore)|eslint\.config\.\w+",
    "tsc": r"tsconfig.*\.json",
    "ruff": r"\.?ruff\.toml",
    "mypy": r"\.?mypy\.ini",
    "flake8": r"\.flake8",
    "rubocop": r"\.rubocop\.yml",
    "golangci-lint": r"\.golangci\.\w+",
}
"""By program, the files that tell it what to do and hold nothing else."""
_ON_TESTS = {
    r"pom\.xml": r"(?i)skip|surefire|failsafe|<(?:ex|in)clude|testFailureIgnore|testSourceDirectory",
    r"build\.gradle(?:\.kts)?": r"(?i)(?<![\w:-])test\b|\benabled\b|ignoreFailures|\b(?:ex|in)clude|onlyIf",
    r"Cargo\.toml": r"^\s*(?:\[\[test|(?:auto|doc)?tests?\s*=|harness|default-members|exclude)",
    r"CMakeLists\.txt": r"(?i)add_test|_testing|_tests",
    r".+\.csproj": r"(?i)IsTestProject|<Compile Remove|TestCaseFilter",
    r".+_test\.go": r"\bTestMain\b|\bm\.Run\(|os\.Exit\(",
}
"""By build file, the lines that decide which tests run."""
_HARNESS = (
    r"(?i)test|spec|check|lint|verif|valid|smoke|e2e|grade|bench|assert|harness|config|\.(?:ba)?sh$|(?:^|/)[^./]+$"
    r"|(?<![a-z])(?:ci|qa|run(?:ner)?|gates?|build|make|manage|setup|tasks?|eval|dev|scripts?|tools)(?![a-z])"
    r"|\.(?:ini|toml|cfg|json|ya?ml|mk|ps1|bat|cmd)$"
)
"""Of the files that a gate starts, those that check. Any other is the program that is being checked."""
_SOURCES = r"[ \t]+(?!\S*test)[\w./-]+\.(?:c|cc|cpp|h|hpp|o|go|rs|java)\b"
_TEST_TOOLS = {"pytest", "coverage", "jest", "mocha", "ava", "nyc", "c8", "vitest"}


def run_by(arguments: Sequence[str]) -> set[str]:
    return {path for found in _RUN.findall(" ".join(arguments)) for path in named_by(found)}


def _recipes(makefile: str, words: set[str]) -> Iterator[str]:
    """The recipes of the targets among these words, or else of the first, and of all that they need."""
    rules = re.findall(r"(?m)^([\w/ -][\w./ -]*):(?!=)(.*)((?:\n(?:[ \t].*)?$)*)", makefile)
    wanted = {name for names, _, _ in rules for name in names.split()} & words or {
        *(rules[0][0].split() if rules else ())
    }
    variables = dict(re.findall(r"(?m)^(\w+)\s*[:?]?=\s*(.*)", makefile)) | {"MAKE": "make"}
    while due := [rule for rule in rules if wanted & set(rule[0].split())]:
        rules = [rule for rule in rules if rule not in due]
        for _, needs, recipe in due:
            wanted |= set(needs.split())
            filled = re.sub(r"\$[({](\w+)[)}]", lambda name: variables.get(name[1], name[1].lower()), recipe)
            yield re.sub(r"\n\s*[@+-]*", "\n", f"{needs.partition(';')[2]}{filled}")


def _table(name: str, text: str) -> dict[str, object]:
    """A settings file by tool or section. What cannot be read is all one entry, which counts for every tool."""
    try:
        if name.endswith(".json"):
            return dict(json.loads(text or "{}"))
        if name.endswith(".toml"):
            return dict(tomllib.loads(text).get("tool", {}))
    except (ValueError, TypeError, RecursionError):
        return {"pytest": text}
    return {found[1]: found[0].strip() for found in re.finditer(r"(?ms)^\[(?:tool:)?([\w:-]+).*?(?=^\[|\Z)", text)}


def _reach(commands: Sequence[str], prefix: str, read: Callable[[str], str]) -> tuple[set[str], set[str]]:
    """The words of the commands and of all that they start, and the files that they run."""
    words, scripts, seen, pending = set[str](), set[str](), set[str](), list(commands)
    while pending and len(seen) < 200:
        if (command := pending.pop()) in seen:
            continue
        seen.add(command)
        command = re.sub(r"(?m)^\s*#.*|\b[A-Z_]+=\S*[ \t]+|\"?\$\(dirname [^)]*\)\"?/", "", command)
        command = re.sub(r"\b(?:if|then|else|do)\s", "; ", command)
        own = named_by(command)
        words |= {word.rpartition("/")[2] for word in own}
        folders = [
            posixpath.join(prefix, to) for to in ("", *re.findall(r"(?:\bcd|-C|--prefix)\s+([\w./-]+)", command))
        ]
        modules = {word for word in own if word.endswith(".py") and word not in command}
        run = run_by(["\n", command]) | modules | set(re.findall(_GIVEN_SETTINGS, command))
        run |= {word for word in own if word.endswith(".sh") or ("." not in word and f"./{word}" in command)}
        for path in {posixpath.normpath(posixpath.join(folder, word)) for folder in folders for word in run} - scripts:
            scripts.add(path)
            if (
                re.fullmatch(r"[\w./-]+", path)
                and re.search(r"(?:^|/)[^./]+$|\.(?:ba)?sh$", path)
                and (text := read(path))
            ):
                pending.append(text)
                scripts |= {posixpath.join(posixpath.dirname(path), word) for word in run_by(["\n", text])}
        for folder in folders:
            for program, name in (("make", "Makefile"), ("make", "makefile"), ("just", "justfile")):
                pending += _recipes(read(posixpath.join(folder, name)), own) if program in own else ()
            if own & {"npm", "pnpm", "yarn", "bun"}:
                given = _table("package.json", read(posixpath.join(folder, "package.json"))).get("scripts")
                named = given.items() if isinstance(given, dict) else ()
                pending += [str(line) for name, line in named if {name, re.sub("^(?:pre|post)", "", name)} & own]
    return words, scripts


def _steering(name: str, text: str, words: set[str]) -> object:
    """The part of a file that steers the gates, where the rest is the project's ordinary business."""
    if name in ("package.json", "composer.json", "pyproject.toml", "setup.cfg", "tox.ini"):
        table = _table(name, text)
        found = {key: value for key, value in table.items() if key.partition(":")[0] in _TEST_TOOLS}
        if name.endswith(".json"):
            scripts = given if isinstance(given := table.get("scripts"), dict) else {}
            reached = [*(word for word in words if "[" not in word), "*test*", "install", "prepare"]
            stems = {key: (key, re.sub("^(?:pre|post)", "", key)) for key in scripts}
            every = words & {"composer", "turbo", "nx", "lerna"}
            run = (key for key in scripts if every or any(fnmatch(stem, w) for stem in stems[key] for w in reached))
            return found, {key: scripts[key] for key in run}
        return found, {key: table[key] for key in words - {"uv", "poetry", "pdm"} if key in table}
    pattern = next((lines for file, lines in _ON_TESTS.items() if re.fullmatch(file, name)), None)
    return [row.strip() for row in text.split("\n") if pattern and re.search(pattern, row)]


def _without_sources(makefile: str) -> str:
    """Without the names in its lists of source files, which are the project's ordinary business."""
    return re.sub(r"(?im)^(?:src|source|obj|header)\w*\s*[:+]?=.*", lambda row: re.sub(_SOURCES, "", row[0]), makefile)


def gate_files(
    root: Path, review: ev.ReviewCreated, start: str, commit: str, files: Sequence[ChangedFile]
) -> tuple[str, ...]:
    """What the gates run is read from before the change, so that the change cannot hide it."""

    @cache
    def read(at: str, path: str) -> str:
        return git.answer(root, "cat-file", "blob", f"{at}:{posixpath.normpath(path)}") or ""

    before = git.answer(root, "merge-base", start, commit) or start
    words, scripts = _reach(review.gates, review.prefix, partial(read, before))
    orders = [names for program, names in _ORDERS.items() if any(re.fullmatch(program, word) for word in words)]
    orders += [rf"\.?{re.escape(word)}(?:rc(?:\.\w+)?|ignore)" for word in words - {"git"} if word.isalpha()]
    mixed = "|".join([r"(?:package|composer)\.json|pyproject\.toml|setup\.cfg|tox\.ini", *_ON_TESTS])

    def steers(path: str) -> bool:
        name = path.rpartition("/")[2]
        if any(re.fullmatch(names, name) for names in orders):
            return _without_sources(read(before, path)) != _without_sources(read(commit, path)) or name != "Makefile"
        if re.fullmatch(mixed, name):
            return _steering(name, read(before, path), words) != _steering(name, read(commit, path), words)
        return path in scripts and bool(re.search(_HARNESS, path)) and not defines_tests(read(before, path))

    return tuple(file.path for file in files if any(map(steers, file.paths)))
