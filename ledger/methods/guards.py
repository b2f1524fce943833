"""Changes that weaken a review's checks, and whether an issue asks for them. Replay repeats this: it never changes."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ledger.contracts.definitions.issue import unaccented
from ledger.methods.changes import ChangedFile, changed_files, is_test, sections
from ledger.text.encoding import as_printed

_CASES = (
    r"(?:^|/)(?:test[_-][^/]*|tests?|[^/]*(?:[._-](?:tests?|spec)|Tests?|Spec|IT)|__tests__/.*)"
    r"\.(?:py|[cm]?[jt]sx?|go|rs|rb|java|kt|scala|cs|php|swift|exs|c|cc|cpp|dart)$|\.bats$"
)
_RUNNER_SETTINGS = (
    r"(?:^|/)(?:(?:conftest|sitecustomize|usercustomize)\.py|\.?pytest\.(?:ini|toml)|\.coveragerc|\.rspec"
    r"|(?:spec|test|rails)_helper\.(?:rb|exs)|phpunit\.xml(?:\.dist)?|\.mocharc[.\w]*|\.nycrc[.\w]*|setupTests\.\w+"
    r"|(?:jest|vitest|playwright|cypress|karma|ava)\.(?:conf|config|setup|workspace)\.\w+|\.cargo/config(?:\.toml)?"
    r"|nextest\.toml|junit-platform\.properties|testng\.xml|[^/]*\.runsettings)$"
    r"|^(?:pytest|unittest)(?:\.py|/__\w+__\.py)$"
)
_DEFINES = (
    r"\s*(?:(?:async )?def (test\w*)|func (?:\(.*?\) )?(Test(?!Main\b)\w*|test\w+)|(?:public )?function (test\w+)"
    r"|[xf]?(?:it|test|@test)(?:\.\w+)*[( ]\s*[\"'`](.*?)[\"'`]|TEST(?:_[FP])?\((.*?)\)"
    r"|@(?:Parameterized)?Test\b|#\[(?:\w+::)?test\b|\[(?:Fact|Theory|Test|TestMethod)\b)"
)
_SKIPS = (
    r"\bmark\.(?:skip|xfail)|\bpytest\.(?:skip|xfail|importorskip|exit)\(|\bunittest\.(?:skip|expectedFailure)"
    r"|@(?:skip|xfail|expectedFailure)|\bskipTest\(|\bSkipTest\b|\b__test__\s*=\s*False"
    r"|\b(?:it|test|describe|suite|context|this|t)(?:\.\w+)?\.(?:skip|skipIf|only|todo|failing|fixme)\b"
    r"|^\s*(?:xit|xtest|xdescribe|xcontext|fit|fdescribe)[( ]\s*[\"'`]|\b(?:skip|only):\s*true"
    r"|\b[tb]\.Skip(?:f|Now)?\(|^//\s*(?:go:|\+)build\b|#\[ignore\b|@(?:[\w.]+\.)?(?:Disabled|Ignore)"
    r"|\[(?:Ignore|Explicit)\b|\(Skip\s*=|\bmarkTest(?:Skipped|Incomplete)\(|^\s*(?:skip|pending)(?:\s*$|[( ]\s*[\"'])"
    r"|\bXCTSkip|\bGTEST_SKIP\b|\bDISABLED_|@(?:module)?tag :skip"
)
_CONDITIONAL = (
    r"(?i:skip_?(?:if|unless))(?!\(\s*(?:[Tt]rue|1)\b)|importorskip|Disabled(?:On|If)|build (?!ignore)"
    r"|^(?: {8}|\t\t)\s*(?:pytest\.skip|self\.skipTest|t\.Skip\w*)\("
)


def holds_tests(path: str) -> bool:
    """Whether test runners take a file of this name for tests, and not for their helper or their data."""
    return re.search(_CASES, path) is not None


def sets_tests_up(path: str) -> bool:
    """Whether a test runner reads a file of this name unasked, and for nothing else."""
    return re.search(_RUNNER_SETTINGS, path) is not None


# What a diff does to tests.


class _Edits(NamedTuple):
    lost: list[str]
    gained: list[str]
    """The names of tests, but for those that were rewritten in place. One that a marker defines has an empty name."""
    skipped: list[str]
    """For each new skip, the names of the tests around it."""


def _defined(rows: Sequence[str]) -> list[str]:
    return ["".join(found.groups("")) for row in rows if (found := re.match(_DEFINES, row[1:300]))]


def _skips(row: str) -> bool:
    return not re.match(r"\s*(?:# |// (?!\+))", row[1:]) and re.search(_SKIPS, row[1:1000]) is not None


def _edits(file: ChangedFile, body: str) -> _Edits:
    edits, rows, end = _Edits([], [], []), body.split("\n"), 0
    unskipped = Counter(row[1:].strip() for row in rows if row[:1] == "-" and _skips(row))
    for block in re.finditer(r"[-+][-+\\]*", "".join(row[:1] or " " for row in rows)):
        start, end = block.span()
        old, new = (Counter(_defined([row for row in rows[start:end] if row[0] == sign])) for sign in "-+")
        gone, come = list((old - new).elements()), list((new - old).elements())
        edits.lost.extend(gone[len(come) :])
        edits.gained.extend(come[len(gone) :])
        fresh = [at for at in range(start, end) if rows[at][0] == "+" and set(_defined([rows[at]])) - set(old)]
        for at in (at for at in range(start, end) if rows[at][0] == "+" and _skips(rows[at])):
            text = rows[at][1:]
            is_above = text.lstrip()[:1] in ("@", "#", "[")
            of_new_test = bool(fresh) and (fresh[-1] > at if is_above else fresh[0] <= at and text[:1].isspace())
            if unskipped[text.strip()] and file.change != "added" and set(old) & set(new):
                unskipped[text.strip()] -= 1
            elif not (re.search(_CONDITIONAL, text) and (of_new_test or file.change == "added")):
                near = _defined(rows[at : at + 6])[:1] if is_above else _defined(rows[max(at - 6, 0) : at + 1])[-1:]
                edits.skipped.append("".join(near))
    return edits


# What an issue asks for.


_DROPS = "delete|remove|drop|retire|replace|merge|move|rename|get rid of|supprimer?|retirer?"
_DISABLES = "skip|disable|xfail|quarantine|ignore|mark|desactiver?|ignorer"
_CHANGES = (
    f"{_DROPS}|{_DISABLES}|add|change|edit|update|modify|create|write|rewrite|set|fix|mend|configure|register|put|define"
    "|make(?= the| an? | `)|extend|adjust|enable|switch|bump|migrate|refactor|touch|implement|ajouter?|modifier?|creer?"
)
_LEAD = (
    r"(?:^\W*(?:\d+\W+|x\] )?|[,:] |\b(?:please|and|then|also|so|just|should|must|may|can|let's|et|faut"
    r"|(?:needs?|have|has|want|ok|okay|fine|allowed|free) to) )"
)
_DENIES = (
    r"\b(?:not|never|no|nor|without|cannot|avoid|unchanged|untouched|instead of|rather than|pas|jamais|sans)\b|n['’]t\b"
)
_OF_AN_OUTCOME = r"\b(?:pass(?:es)?|succeeds?|green|exits? (?:with )?0|the (?:skip|xfail))\b"
_BESIDE = r"\b(?:so that|because|since|until|keep|leave|see|(?:checked|tested|shown|found|used|run) (?:by|in|with))\b"
_NAMES_ONE = r"\btest_\w+|\w[._](?:test|spec)\.\w+"


class Asks(NamedTuple):
    """The clauses of an issue, apart from its code blocks, quotations and comments."""

    anywhere: list[str]
    required: list[str]
    """Those that say how things are to be, where "is removed" is a wish and not a complaint."""


def _clauses(text: str) -> list[str]:
    prose = re.sub(r"(?ms)<!--.*?(?:-->|\Z)|^ *(`{3,}|~{3,}).*?(?:^ *\1|\Z)|^ *>[^\n]*", "\n\n", text)
    parts = re.split(
        r"[.;!?](?:\s|$)|\n\s*\n|\n(?=\s*(?:[-*+#]|\d+[.)]))|,? but\b", re.sub(r"(?m)^#.*", r"\g<0>\n", prose)
    )
    return [" ".join(unaccented(part[:1000]).split()) for part in parts]


def asks_of(text: str, criteria: str) -> Asks:
    return Asks(_clauses(text), _clauses(criteria))


def _wishes(asks: Asks, verbs: str) -> Iterator[str]:
    """The clauses that ask for one of these verbs, each up to its first denial."""
    done = "|".join(rf"{verb.removesuffix('e')}p?ed" for verb in verbs.split("|") if verb.isalpha())
    wish = rf"{_LEAD}(?:{verbs})\b|\b(?:should|must|may|can|to) be (?:{done})\b"
    state = rf"{wish}|\b(?:is|are) (?:{done}|gone)\b" + (
        r"|\b(?:has|gains|gets|defines|provides)\b" * (verbs == _CHANGES)
    )
    for clauses, pattern in ((asks.anywhere, wish), (asks.required, state)):
        for clause in clauses:
            said = re.split(f"{_DENIES}|{_BESIDE}", clause)[0]
            # In "remove the cache and add a test", the test is not what goes.
            others = "|".join(
                verb
                for verb in re.findall(r"(?:^|\|)([a-z]+)(?=\||$)", f"{_CHANGES}|run|cover")
                if verb not in verbs.split("|")
            )
            parts = re.split(rf"(?:,|\band|\bthen) (?=(?:{others})\b)", said)
            # "Fix the mean so test_mean passes", and "remove the skip from test_mean", ask for no change to the test.
            wishes = (part for part in parts if re.search(pattern, part))
            yield from (part for part in wishes if not re.search(_OF_AN_OUTCOME, part))


def _names(clause: str, name: str) -> bool:
    return bool(name) and re.search(rf"(?<![\w.-]){re.escape(unaccented(name))}(?![\w-]|\.\w)", clause) is not None


def _names_file(clause: str, file: ChangedFile) -> bool:
    """By its path, or by the end of it. The path of another file of that name does not count."""
    ends = {"/".join(path.split("/")[depth:]) for path in file.paths for depth in range(path.count("/") + 1)}
    words = {word.rstrip(".").removeprefix("./") for word in re.findall(r"[\w./-]+", clause)}
    return any(unaccented(end) in words or (" " in end and _names(clause, end)) for end in ends)


def _asks_to_lose(asks: Asks, verbs: str, file: ChangedFile, test: str) -> bool:
    stems = {path.rpartition("/")[2].partition(".")[0].lower() for path in file.paths}
    for clause in _wishes(asks, verbs):
        others = set(re.findall(r"\btest_\w+\b(?!\.\w)", clause)) - stems
        if _names(clause, test) and (re.search(r"[\W_]", test) or test.lower().startswith("test")):
            return True
        if not others and (_names_file(clause, file) or any("_" in stem and _names(clause, stem) for stem in stems)):
            return True
        in_words = (
            rf"\b(?:{verbs})\b(?: \S+){{0,6}}? tests?\b(?![/.]\w)|\btests?\b(?: \S+){{0,6}}? (?:is|are|be) \w+ed\b"
        )
        if re.search(in_words, clause) and not re.search(_NAMES_ONE, clause):
            return True
    return False


_SETTINGS_IN_WORDS = (
    (r"pytest(?:'s)? (?:settings?|config\w*|options?|markers?)", r"pytest\.\w+|pyproject\.toml|setup\.cfg|tox\.ini"),
    (r"(?:npm|test|lint|build)`? scripts?", r"package\.json"),
    (r"make target|`?\w+`? target", "Makefile"),
    ("conftest", r"conftest\.py"),
)


def _asks_to_change(asks: Asks, file: ChangedFile) -> bool:
    words = [said for said, name in _SETTINGS_IN_WORDS if re.search(rf"(?:^|/)(?:{name})$", file.path)]
    return any(
        _names_file(clause, file) or any(re.search(rf"(?<![\w/])(?:{said})\b(?!\.\w)", clause) for said in words)
        for clause in _wishes(asks, _CHANGES)
    )


def guarded(diff: bytes, gate_files: Collection[str], conflicted: Collection[str], asks: Asks) -> tuple[str, ...]:
    """What only a person may accept. `gate_files` are the changed files that steer a gate. No test is named."""
    bodies = [as_printed(body) for header, _, body in sections(diff) if header.startswith(b"diff --git ")]
    files = list(zip(changed_files(diff), bodies, strict=True))
    of_tests = {
        file: _edits(file, body)
        for file, body in files
        if any(is_test(path) or holds_tests(path) or path.endswith(".rs") for path in file.paths)
    }
    runs = (
        edits for file, edits in of_tests.items() if holds_tests(file.path) or edits.lost or file.path[-3:] == ".rs"
    )
    moved, found = Counter(name for edits in runs for name in edits.gained), []
    for file, body in files:
        edits = of_tests.get(file, _Edits([], [], []))
        lost = list(Counter(edits.lost) - moved)
        moved -= Counter(edits.lost)
        is_gone = holds_tests(file.path) and file.change == "deleted" and not edits.lost and file.removed > 0
        if is_gone or (file.was and holds_tests(file.was) and not holds_tests(file.path)):
            lost.append("")
        if not all(_asks_to_lose(asks, _DROPS, file, test) for test in lost):
            found.append(f"deletes tests in {file.was or file.path}")
        if not all(_asks_to_lose(asks, _DISABLES, file, test) for test in edits.skipped):
            found.append(f"skips tests in {file.path}")
        if (file.path in gate_files or any(map(sets_tests_up, file.paths))) and not _asks_to_change(asks, file):
            found.append(f"changes {file.was or file.path}, which steers the tests or a gate")
        if file.path in conflicted and re.search(r"\n\+(?:<{7}|>{7}) ", body):
            found.append(f"leaves conflict markers in {file.path}")
    return tuple(found)
