"""Changes that weaken a review's checks, and whether an issue asks for them. Replay repeats this: it never changes."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from ledger.contracts.definitions.issue import unaccented
from ledger.methods.changes import ChangedFile, changed_files, is_test, sections
from ledger.text.encoding import as_printed

_CASES = (
    r"(?:^|/)(?:test_[^/]*|test-(?!.*\.py$)[^/]*|tests?|[^/]*(?:[._-](?:tests?|spec)|Tests?|Spec|IT)|__tests__/.*)"
    r"\.(?:py|[cm]?[jt]sx?|go|rs|rb|java|kt|scala|cs|php|swift|exs|c|cc|cpp|dart|sh)$|\.bats$"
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
    r"|(?:it|test)(?:\.each\b|\(\s*$)|@(?:Parameterized)?Test\b|#\[(?:\w+::)?test\b|\[(?:Fact|Theory|Test|TestMethod)\b)"
)
_SKIPS = {
    "py": r"\bmark\.(?:skip|xfail)|\bpytest\.(?:skip|xfail|importorskip|exit)\(|\bunittest\.(?:skip|expectedFailure)"
    r"|@(?:skip|xfail|expectedFailure)|\bskipTest\(|\bSkipTest\b|\b__test__\s*=\s*False|^def load_tests\b",
    "[cm]?[jt]sx?|dart": r"\b(?:it|test|describe|suite|context|this|t)"
    r"(?:\.\w+)?\.(?:skip|skipIf|only|todo|failing|fixme)\b"
    r"|^\s*(?:xit|xtest|xdescribe|xcontext|fit|fdescribe)[( .]"
    r"|^\s*(?:(?:it|test|describe)\b.*|[{}],? ?)?\b(?:skip|only):\s*true",
    "go": r"\b[tb]\.Skip(?:f|Now)?\(|^//\s*(?:go:|\+)build\b",
    "rs": r"#\[ignore\b",
    "java|kt|scala": r"@(?:[\w.]+\.)?(?:Disabled|Ignore)",
    "cs": r"\[(?:Ignore|Explicit)\b|\(Skip\s*=",
    "php": r"\bmarkTest(?:Skipped|Incomplete)\(",
    "rb|bats": r"^\s*(?:skip|pending|xit|xdescribe|xcontext|fit|fdescribe)(?:\s*$|[( ]\s*[\"'])|\bskip:\s*true",
    "swift": r"\bXCTSkip",
    "c|cc|cpp": r"\bGTEST_SKIP\b|\bTEST\w*\(.*\bDISABLED_",
    "exs": r"@(?:module)?tag :skip",
}
"""By the ending of a file's name."""
_IN_ANY_TEST = frozenset(re.findall(r"\w+", "test assert self expect async await void fn public t testing to be equal"))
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


class _Test(NamedTuple):
    name: str
    """Empty where a marker defines it."""
    start: str
    """The first lines of its body."""

    @property
    def words(self) -> set[str]:
        return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", " ".join(self)).lower())) - _IN_ANY_TEST


class _Edits(NamedTuple):
    lost: list[_Test]
    gained: list[_Test]
    """Neither has the tests that were rewritten in place."""
    skipped: list[str]
    """For each new skip, the name of the test around it."""


def _defined(rows: Sequence[str]) -> list[str]:
    return ["".join(found.groups("")) for row in rows if (found := re.match(_DEFINES, row[1:300]))]


def defines_tests(text: str) -> bool:
    return bool(_defined([f" {row}" for row in text.split("\n")]))


def _tests(rows: Sequence[str], block: range, sign: str) -> Iterator[_Test]:
    for at in block:
        for name in _defined([rows[at]]) if rows[at][0] == sign else ():
            later = (row for row in rows[at + 1 : at + 200] if row[:1] in (sign, " ", "@") and row[1:].strip())
            own = takewhile(lambda row: not (_defined([row]) or row[1:].lstrip()[0] == "@"), later)
            yield _Test(name, " ".join(row[1:300].strip() for row in islice(own, 3)))


def _unmatched(tests: Iterable[_Test], others: list[_Test], *keys: Callable[[_Test], Iterable[str]]) -> list[_Test]:
    """The tests that share no key with one of `others`. Each of those stands for one test, and is then taken out."""
    left = list(tests)
    for key in keys if left else ():
        places, taken, unmatched = defaultdict[str, list[int]](list), set[int](), []
        for at, other in enumerate(others):
            for word in key(other):
                places[word].append(at)
        for test in left:
            for word in sorted(key(test)):
                while places[word] and places[word][-1] in taken:
                    places[word].pop()
                if places[word]:
                    taken.add(places[word].pop())
                    break
            else:
                unmatched.append(test)
        left, others[:] = unmatched, [other for at, other in enumerate(others) if at not in taken]
    return left


_SAME: tuple[Callable[[_Test], list[str]], ...] = (
    lambda test: [test.name],
    lambda test: [test.start] * bool(test.start),
)


def _switches_off(rows: Sequence[str], block: range, by_pytest: bool) -> bool:
    """Whether the block opens a comment above a test, starts one with `return`, or hides a class from its runner."""

    def more(pattern: str) -> int:
        return sum({"+": 1, "-": -1}.get(rows[at][0], 0) * len(re.findall(pattern, rows[at][1:300])) for at in block)

    opens = more(r"^\s*/\*|^=begin") > more(r"\*/|^=end") or more("\"{3}|'{3}") % 2
    below = rows[block.stop : block.stop + 3]
    if opens and any(_defined([row]) or re.match(r" \s*(?:describe|class|@)", row) for row in below):
        return True
    if any(re.fullmatch(r"\+\s*return;?\s*", rows[at]) and _defined([rows[at - 1]]) for at in block):
        return True
    named, a_case, derived = r"Test", r"\w+\(.*Test", r"\w+\((?!object\)|\))"
    ways = (named, f"{named}|{a_case}"), (a_case, f"{named}|{derived}" if by_pytest else derived)
    return any(all(more(rf"^\s*class (?:{kind})") < more(r"^\s*class ") <= 0 for kind in way) for way in ways)


def _edits(file: ChangedFile, body: str, by_pytest: bool) -> _Edits:
    edits, rows = _Edits([], [], []), body.split("\n")
    marks = next((marks for ends, marks in _SKIPS.items() if re.search(rf"\.(?:{ends})$", file.path)), "(?!)")

    def skips(row: str) -> bool:
        return not re.match(r"\s*(?:# |// (?!\+))", row[1:]) and re.search(marks, row[1:1000]) is not None

    unskipped = Counter(row[1:].strip() for row in rows if row[:1] == "-" and skips(row))
    for found in re.finditer(r"[-+][-+\\]*", "".join(row[:1] or " " for row in rows)):
        block = range(*found.span())
        before, after = (list(_tests(rows, block, sign)) for sign in "-+")
        old, new = ({test.name for test in tests} for tests in (before, after))
        edits.lost.extend(_unmatched(before, after, *_SAME, lambda test: test.words))
        edits.gained.extend(after)
        if file.change != "added" and file.path[-3:] != ".rs" and _switches_off(rows, block, by_pytest):
            edits.skipped.append("")
        fresh = [at for at in block if rows[at][0] == "+" and set(_defined([rows[at]])) - old]
        for at in (at for at in block if rows[at][0] == "+" and skips(rows[at])):
            text = rows[at][1:]
            is_above = text.lstrip()[:1] in ("@", "#", "[")
            of_new_test = bool(fresh) and (fresh[-1] > at if is_above else fresh[0] <= at and text[:1].isspace())
            if unskipped[text.strip()] and file.change != "added" and old & new:
                unskipped[text.strip()] -= 1
            elif not (re.search(_CONDITIONAL, text) and (of_new_test or file.change == "added")):
                near = _defined(rows[at : at + 6])[:1] if is_above else _defined(rows[max(at - 6, 0) : at + 1])[-1:]
                edits.skipped.append("".join(near))
    return edits


# What an issue asks for.


_DROPS = "delete|remove|drop|retire|get rid of|supprimer?|retirer?"
_MOVES = "move|rename|merge|split"
_DISABLES = "skip|disable|xfail|quarantine|ignore|mark|desactiver?|ignorer"
_CHANGES = (
    f"{_DROPS}|{_DISABLES}|{_MOVES}|replace|add|change|edit|update|modify|create|write|rewrite|set|fix|mend|configure"
    "|register|put|define"
    "|make(?= the| an? | `)|extend|adjust|enable|switch|bump|migrate|refactor|touch|implement|ajouter?|modifier?|creer?"
)
_LEAD = (
    r"(?:^\W*(?:\d+\W+|x\] )?|[,:] |\b(?:please|and|then|also|just|should|must|may|can|let's|et|faut"
    r"|(?:needs?|have|has|want|ok|okay|fine|allowed|free|(?:like|want) you) to|(?:could|can|would) you) )"
    r"(?:(?:temporarily|permanently|simply|finally|safely|completely|kindly) )?"
)
_DENIES = (
    r"\b(?:not|never|no|nor|without|cannot|avoid|unchanged|untouched|instead of|rather than|pas|jamais|sans)\b|n['’]t\b"
)
_OF_AN_OUTCOME = r"\b(?:pass(?:es)?|succeeds?|green|exits? (?:with )?0|the (?:skip|xfail))\b"
_UNWANTED = (
    "old|obsolete|outdated|stale|dead|deprecated|unused|unneeded|unnecessary|useless|redundant|flaky|failing|broken"
    "|slow|duplicated?"
)
_MODIFIERS = f"the|all|both|its|their|these|those|this|two|three|legacy|whole|entire|test|file|folder|{_UNWANTED}"
_KINDS = "test|case|function|method|class|file|module|suite|folder|directory"
_ITEM = r"^\W*(?:\d+\W+|x\] )?"
_KEEPS = (
    rf"{_DENIES}|{_OF_AN_OUTCOME}|\b(?:keeps?|kept|leave|left|stays?|remains?|still|same|except|existing|as it is)\b"
    r"|\b(?:off[ -]limits|read-only|frozen|out of scope)\b"
)
_PLAINER = (
    (r"\b(?:no longer|not) (?:needed|used|relevant|useful)(?: any ?more)?|\bout of date", "obsolete"),
    (r"^(?:we|i) (?:no longer|don't|do not) need (.+?)(?: any ?more)?(?=,|$)", r"\1 is obsolete"),
    (r"\b(?:no longer exists?|(?:does|do) not exist(?: any ?more)?)$", "is gone"),
    (r"\b(?:should|must) (?:no longer|not) exist$|\b(?:should|must|can) go$", "should be removed"),
    (r"\b(?:together|along) with\b|\bwith(?= (?:its|their) tests?\b)|\bas well as\b", "and"),
    (r"\badd (?:an? |the )?`?@?(?:\w+\.)*(?:skip|xfail)\S*(?: marker| decorator)? to\b", "skip"),
    (rf"\b(?:is|are) (?:\w+ )?(?:{_UNWANTED}),? and (?=(?:should|must|can|may) be )", ""),
)
"""Other ways to say what the patterns here look for."""
_ENDS_OBJECT = (
    r" (?:in|inside|from|with|within|without|of|for|to|on|at|by|as|under|around|between|that|which|where|when|while|if"
    r"|before|after|during)\b| \(| - "
)
_BESIDE = (
    r"\b(?:so|and (?:make sure|ensure|check)|because|since|until|keep|leave|see"
    r"|(?:checked|tested|shown|found|used|run) (?:by|in|with))\b"
)
_NAMES_ONE = r"\btest_\w+|\w[._](?:test|spec)\.\w+"


class Asks(NamedTuple):
    """The clauses of an issue, apart from its code blocks, quotations and comments."""

    anywhere: list[str]
    required: list[str]
    """Those that say how things are to be, where "is removed" is a wish and not a complaint."""


def _clauses(text: str) -> list[str]:
    prose = re.sub(r"(?ms)<!--.*?(?:-->|\Z)|^ *(`{3,}|~{3,}).*?(?:^ *\1|\Z)|^ *>[^\n]*", "\n\n", text)
    prose = re.sub(r"(?msi)^#+ *(?:out of scope|not in scope|non-?goals)\b.*?(?=^#|\Z)", "\n\n", prose)
    prose = re.sub(
        r"(?m)^(.{1,300}:)\s*\n((?: *[-*+] .*\n?)+)",
        lambda found: "".join(f"{found[1]} {item.lstrip(' -*+')}\n\n" for item in found[2].splitlines()),
        re.sub(r"(?m)^#.*", r"\g<0>\n", prose),
    )
    parts = re.split(r"[.;!?](?:\s|$)|\n\s*\n|\n(?=\s*(?:[-*+#]|\d+[.)]))|,? but\b|, so |, (?=please )", prose)
    clauses = [" ".join(unaccented(part[:1000]).split()) for part in parts if part.strip()]
    for said, plainer in _PLAINER:
        clauses = [re.sub(said, plainer, clause) for clause in clauses]
    return [*clauses, *filter(None, map(_spelled_out, ["", *clauses], clauses))]


def _spelled_out(before: str, clause: str) -> str | None:
    """Gives "delete X" for "X is obsolete. Delete it." After "X prints a warning", "it" may be the warning."""
    if not (asked := re.search(r"(?:^\W*|[,:] )(?:(?:please|just|so|let's) )*(\w+) (?:it|them)\b(.*)", clause)):
        return None
    told = clause[: asked.start()] or before
    unwanted = rf"{_ITEM}(.+?) (?:is|are) (?:\w+ )?(?:{_UNWANTED})(?: (?:now|and \w+|(?:on|in) \w+))?$"
    found = re.search(unwanted, told) or re.search(rf"{_ITEM}(the (?:\S+ )?(?:fixture|hook)s? in \S+)", told)
    return f"{asked[1]} {found[1]}{asked[2]}" if found else None


def asks_of(text: str, criteria: str) -> Asks:
    return Asks(_clauses(text), _clauses(criteria))


def _wishes(asks: Asks, verbs: str) -> Iterator[str]:
    """The clauses that ask for one of these verbs, each up to its first denial."""
    done = "|".join(rf"{verb.removesuffix('e')}p?ed" for verb in verbs.split("|") if verb.isalpha())
    wish = rf"{_LEAD}(?:{verbs})\b|\b(?:should|must|may|can|to) be (?:{done})\b"
    state = rf"{wish}|\b(?:is|are) (?:{done}|gone)\b" + (
        r"|\b(?:has|gains|gets|defines|provides|contains) \S" * (verbs == _CHANGES)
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


def _objects(clause: str, verbs: str) -> Iterator[str]:
    """What the verb is done to. In "remove the print from test_a.py" that is the print, and not the file."""
    clause = re.sub(r"[`*\"'“”]|\(\)|\b(?:these|the following) (?:test )?(?:files|tests|folders):", "", clause)
    active, passive = (
        rf"\b(?:{verbs}):? +([^:]*(?:::\S+)*)",
        rf"{_ITEM}(.*?) (?:is|are|\w+ be) (?:\w+ed|gone)\b",
    )
    if found := re.search(active, clause) or re.search(passive, clause):
        for thing in re.split(r",? and |, ", re.split(_ENDS_OBJECT, found[1])[0].strip(" ,")):
            yield re.sub(rf"^(?:(?:{_MODIFIERS}) )+", "", thing)


def _stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"[a-z]{3,}", text.lower())} - {
        "test",
        "tests",
        "the",
        "and",
        "for",
        "spec",
    }


def _is_of_any_tests(clause: str, verbs: str) -> bool:
    """As "remove the obsolete tests" is. "Skip the tests" and "ignore the failing tests" only spare the coder work."""
    which = rf"(?:(?:{_UNWANTED})(?:,| and| or)? )"
    some = rf"(?:(?:all|the|these|those|any) )*{which}+" + r"|(?:(?:all|the|these|those) )+" * (verbs == _DROPS)
    tests = rf"(?:{some})(?:unit )?test(?:s| files?| cases?)?(?: (?:that|which) (?:is|are) (?:{_UNWANTED}))?"
    lead = r"(?:(?:please|just|let's|temporarily|(?:could|can) you|we (?:should|must|need to)) )*"
    active = (
        rf"{lead}(?!ignore|mark)(?:{verbs}) {tests}(?: for now| (?:in|from) the (?:test )?(?:suite|project|repo\w*))?"
    )
    passive = rf"{tests} (?:is|are|\w+ be) (?!ignored|marked)\w+"
    return re.search(rf"{_ITEM}(?:{active}|{passive})(?:, (?:they|it) (?:is|are) \w+|\W*)$", clause) is not None


def _may_be_meant(asks: Asks, file: ChangedFile, test: str) -> bool:
    """By a wish that names no test. If the rest of the issue names some it is of those, but for any to be kept."""
    naming = [clause for clause in asks.anywhere if re.search(_NAMES_ONE, clause)]
    own = [clause for clause in asks.anywhere if _names_file(clause, file) or _names(clause, test)]
    if own:
        return not any(re.search(_KEEPS, clause) for clause in own)
    return all(re.search(_KEEPS, clause) for clause in naming)


def _asks_to_lose(asks: Asks, verbs: str, file: ChangedFile, test: str) -> bool:
    """The test, its file or its folder must be the verb's object. "Its tests" are those named after the same thing."""
    path = unaccented(file.was or file.path)
    names = {path.rpartition("/")[2].partition(".")[0], unaccented(test)}
    for clause in _wishes(asks, verbs):
        leaves_some = file.change == "deleted" and re.search(r"\bduplicated? tests?(?![\w/]| file)", clause)
        if not leaves_some and _is_of_any_tests(clause, verbs) and _may_be_meant(asks, file, test):
            return True
        for said in _objects(clause, verbs):
            is_folder = re.search(r"/| (?:folder|directory)$", said)
            thing = re.sub(rf"(?: (?:{_KINDS}|entirely|too|completely))+$", "", said)
            thing = re.sub(rf"^(?:(?!\w*run|\w+ing )\w+ )??(?:(?:{_KINDS}|named|called) )+", "", thing)
            last = thing.rpartition("::")[2].removeprefix("./")
            if any(re.search(r"[\W_]|^test.", name) and last == name for name in names):
                return True
            if f"/{path}".endswith(f"/{last}") or (is_folder and f"/{last.rstrip('/')}/" in f"/{path}"):
                return True
            if leaves_some or not re.fullmatch(r"(?:(?!\w*run)\w+ )?test(?:s| cases?)?", said):
                continue
            about = _stems(re.sub(rf"\b(?:{verbs})\w*", "", clause)) & _stems(f"{path.rpartition('/')[2]} {test}")
            place = re.search(
                r"\btests? (?:in|from|under) (?:the )?`?([\w/-]+?)(?:/`?|`? folder|`? directory)$", clause
            )
            is_there = place and f"/{place[1]}/" in f"/{path}"
            if _names_file(clause, file) if re.search(_NAMES_ONE, clause) else about or is_there:
                return True
    return False


_SETTINGS_IN_WORDS = (
    (r"pytest(?:'s)? (?:settings?|config\w*|options?|markers?)", r"pytest\.\w+|pyproject\.toml|setup\.cfg|tox\.ini"),
    (r"(?:npm|test|lint|build)`? scripts?", r"package\.json"),
    (r"make target|`?\w+`? target", "Makefile"),
    ("conftest", r"conftest\.py"),
)


_MIXED = r"(?:^|/)(?:(?:package|composer)\.json|(?:pyproject|Cargo)\.toml|setup\.cfg|pom\.xml|build\.gradle.*)$"
_OF_CHECKS = (
    r"\b(?:py|unit)?tests?(?![\w-])|\b(?:lint|scripts?|coverage|markers?|tool\.|ruff|mypy|flake8|jest|vitest|mocha)"
)
"""A file that also holds the project's ordinary business is asked for only with one of these words."""


_NEEDS = (
    rf"\.\w+`? (?:needs (?:an?|another|to)|(?:should|must) (?:provide|contain|have|offer|hold))\b"
    rf"|{_ITEM}(?:(?:we|i) need|use) an? .* in "
)


def _says_what_it_holds(asks: Asks, file: ChangedFile) -> bool:
    """For a file that only sets tests up, a criterion that names it is a wish, and so is "it needs a fixture"."""
    wanted = (*asks.required, *(clause for clause in asks.anywhere if re.search(_NEEDS, clause)))
    said = (re.split(_BESIDE, clause)[0] for clause in wanted)
    return any(_names_file(clause, file) and not re.search(_KEEPS, clause) for clause in said)


def _asks_to_change(asks: Asks, file: ChangedFile) -> bool:
    if sets_tests_up(file.path) and _says_what_it_holds(asks, file):
        return True
    words = [said for said, name in _SETTINGS_IN_WORDS if re.search(rf"(?:^|/)(?:{name})$", file.path)]
    return any(
        (_names_file(clause, file) and (not re.search(_MIXED, file.path) or re.search(_OF_CHECKS, clause)))
        or any(re.search(rf"(?<![\w/])(?:{said})\b(?!\.\w)", clause) for said in words)
        for clause in _wishes(asks, _CHANGES)
    )


def _patches(diff: bytes) -> list[tuple[ChangedFile, str]]:
    """Each file with its hunks, without their line numbers. One that has no hunk comes with its header."""
    parts = ((header, body) for header, _, body in sections(diff) if header.startswith(b"diff --git "))
    texts = (re.sub(r"(?m)^@@.*", "@@", as_printed(b"@@" + body if body else header)) for header, body in parts)
    return list(zip(changed_files(diff), texts, strict=True))


def _folder(path: str) -> str:
    return path.rpartition("/")[0]


def _is_put_out_of_reach(file: ChangedFile, asks: Asks) -> bool:
    """Whether a runner may no longer find its tests. Nothing here tells which folders a gate looks in."""
    was = file.was or file.path
    is_moved = _folder(was) != _folder(file.path) and not _asks_for_folder(asks, _folder(file.path))
    if holds_tests(was):
        return is_moved or not holds_tests(file.path)
    return is_test(was) and was.endswith("/__init__.py") and (is_moved or file.change == "deleted")


def _asks_for_folder(asks: Asks, folder: str) -> bool:
    return any(_names(clause, folder) for clause in _wishes(asks, _MOVES))


def guarded(
    diff: bytes,
    gate_files: Collection[str],
    conflicted: Collection[str],
    asks: Asks,
    accepted: Iterable[bytes] = (),
    gates: Iterable[str] = (),
) -> tuple[str, ...]:
    """What only a person may accept, and has not in one of the `accepted` diffs. No test is named.

    `gate_files` are the changed files that steer a gate.
    """
    files, excused = _patches(diff), {patch for earlier in accepted for patch in _patches(earlier)}
    by_pytest = any("pytest" in text for text in (*gates, *asks.anywhere))
    of_tests = {
        file: _edits(file, body, by_pytest)
        for file, body in files
        if any(is_test(path) or holds_tests(path) or path.endswith(".rs") for path in file.paths)
    }
    gained, found = defaultdict[str, list[_Test]](list), []
    for file, edits in of_tests.items():
        if holds_tests(file.path) or edits.lost or file.path[-3:] == ".rs":
            gained[_folder(file.path)] += edits.gained
    asked = [folder for folder in gained if _asks_for_folder(asks, folder)]
    for file, body in files:
        edits = of_tests.get(file, _Edits([], [], []))
        left = edits.lost
        for folder in (_folder(file.path), *asked):
            left = _unmatched(left, gained[folder], *_SAME)
        if (file, body) in excused:
            continue
        is_gone = holds_tests(file.path) and file.change == "deleted" and not edits.lost and file.removed > 0
        lost = {test.name for test in left} | ({""} if is_gone or _is_put_out_of_reach(file, asks) else set())
        if not all(_asks_to_lose(asks, _DROPS, file, test) for test in lost):
            is_moved = file.was and holds_tests(file.path) and not left
            found.append(f"{'moves' if is_moved else 'deletes'} tests in {file.was or file.path}")
        if not all(_asks_to_lose(asks, _DISABLES, file, test) for test in edits.skipped):
            found.append(f"skips tests in {file.path}")
        if (file.path in gate_files or any(map(sets_tests_up, file.paths))) and not _asks_to_change(asks, file):
            found.append(f"changes {file.was or file.path}, which steers the tests or a gate")
        if file.path in conflicted and re.search(r"\n\+(?:<{7}|>{7}) ", body):
            found.append(f"leaves conflict markers in {file.path}")
    return tuple(found)
