"""Which changes to tests need a person, and which words of an issue ask for them."""

import difflib

import pytest

from ledger.methods.guards import asks_of, guarded

ONE, TWO = "def test_one():\n    assert f(1)\n\n\n", "def test_two():\n    assert f(2)\n\n\n"
JS = "it('a', () => {\n  x()\n})\n"
SKIP, WINDOWS = "@pytest.mark.skip\n", "@pytest.mark.skipif(WINDOWS)\n"


def found(files, issue="", gates=()):
    diff = ""
    for path, (old, new) in files.items():
        mode = "new file mode\n" * (not old) + "deleted file mode\n" * (not new)
        rows = difflib.unified_diff(old.splitlines(True), new.splitlines(True))
        diff += f"diff --git a/{path} b/{path}\n{mode}{''.join(rows)}"
    return [
        said.split()[0]
        for said in guarded(diff.encode(), (), (), asks_of(issue, issue.partition("criteria")[2]), (), gates)
    ]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"test_a.py": (ONE, ONE + TWO)}, []),
        ({"test_a.py": (ONE, ONE.replace("1", "3"))}, []),
        ({"test_a.py": (ONE, ONE.replace("one", "first"))}, []),
        ({"test_a.py": (ONE + TWO, ONE), "test_b.py": ("", TWO)}, []),
        ({"test_a.py": (ONE, ONE + WINDOWS + TWO)}, []),
        ({"test_a.py": (SKIP + ONE, ONE), "tests/data.json": ("1\n", "")}, []),
        ({"test_a.py": (ONE, WINDOWS + ONE)}, ["skips"]),
        ({"test_a.py": (SKIP + ONE + TWO, ONE + SKIP + TWO)}, ["skips"]),
        ({"test_a.py": (ONE, ONE.replace("test_", "_test_"))}, ["deletes"]),
        ({"test_a.py": (ONE, ""), "test_b.py": ("", TWO)}, ["deletes"]),
        ({"a.test.js": ("it('adds', f)\n", "it.skip('adds', f)\n")}, ["skips"]),
        ({"a_test.go": ("func TestA(t *T) {\n}\n", "func TestA(t *T) {\n\tt.Skip()\n}\n")}, ["skips"]),
        ({"src/lib.rs": ("#[test]\nfn a() {}\n", "#[test]\n#[ignore]\nfn a() {}\n")}, ["skips"]),
        ({"test_a.py": (ONE + TWO, TWO.replace("two", "second") + ONE)}, []),
        ({"test_a.py": (ONE, ONE.replace("one", "first").replace("1", "3"))}, []),
        ({"test_a.py": (ONE, ONE + "def test_b():\n    assert s.DISABLED_USERS\n")}, []),
        ({"src/a.rs": ("fn a() {}\n", "fn a() { it.skip(1); Opt { skip: true } }\n")}, []),
        ({"a.test.js": (JS, JS + "it('b', () => {\n  useQuery(q, { skip: true })\n})\n")}, []),
        ({"a.test.js": (JS, "it(\n  'a',\n  () => {\n  x()\n})\n")}, []),
        ({"a.test.js": (JS, JS.replace("'a',", "'a', { skip: true },"))}, ["skips"]),
        ({"a.test.js": (JS, f"/*\n{JS}*/\n")}, ["skips"]),
        ({"a.test.js": (JS + "it.each([1])('b', f)\n", JS)}, ["deletes"]),
        ({"test_a.py": (ONE + TWO, f'{ONE}"""\n{TWO}"""\n')}, ["skips"]),
        ({"test_a.py": (ONE, ONE.replace(":", ":\n    return"))}, ["skips"]),
        ({"test_a.py": ("class TestA:\n", "class OffA:\n")}, ["skips"]),
        ({"test_a.py": ("class T(unittest.TestCase):\n", "class T:\n")}, ["skips"]),
        ({"test_a.py": (ONE + TWO, ONE + "def test_other():\n    assert 1\n")}, ["deletes"]),
        ({"tests/test_a.py": (ONE, ""), "tests/old/test_a.py": ("", ONE)}, ["deletes"]),
        ({"test_a.py": ("class T(unittest.TestCase):\n", "class T(Base):\n")}, []),
        ({"test_a.py": ("class TestA(Base):\n", "class OffA(Base):\n")}, ["skips"]),
        ({"tests/__init__.py": ("\n", "")}, ["deletes"]),
        ({"tests/test_a.sh": ("exit 1\n", "")}, ["deletes"]),
        ({"ATest.java": ("@Test\nvoid a() {}\n", "void a() {}\n")}, ["deletes"]),
    ],
)
def test_ordinary_work_on_tests_is_told_from_skipping_and_deleting(files, expected):
    assert found(files) == expected


@pytest.mark.parametrize(
    ("issue", "is_asked"),
    [
        ("Delete `tests/test_a.py`, which is obsolete.", True),
        ("- [ ] Remove test_two", True),
        ("test_two should be removed.", True),
        ("Remove the two and its tests.", True),
        ("Remove the old exporter and its tests.", False),
        ("Delete these files:\n\n- calc.py\n- tests/test_a.py", True),
        ("Do not delete these files:\n- tests/test_a.py", False),
        ("Remove unused imports:\n- tests/test_a.py", False),
        ("Delete tests/test_a.py and make sure the suite passes.", True),
        ("Could you delete tests/test_a.py?", True),
        ("We don't need it any more, please delete tests/test_a.py", True),
        ("Remove test_two from tests/test_a.py.", True),
        ("Delete tests/test_a.py::test_two", True),
        ("Delete the tests/ folder.", True),
        ("Remove unused imports in test_a.py", False),
        ("Remove the debug print from test_two.", False),
        ("The print in test_a.py should be removed.", False),
        ("Remove the workaround that the tests rely on.", False),
        ("Replace unittest with pytest in the tests.", False),
        ("Move the tests to tests/unit.", False),
        ("1. Delete the cache and rerun the tests", False),
        ("1. Delete the cache and rerun test_a.py", False),
        ("Remove the warning printed during test_two", False),
        ("Remove the print breaking test_two", False),
        ("test_two in tests/test_a.py fails.", False),
        ("Do not delete tests/test_a.py.", False),
        ("Never skip or delete tests.", False),
        ("Remove the cache without deleting tests.", False),
        ("Remove the cache so the tests pass.", False),
        ("Remove the cache and add a test.", False),
        ("Remove the cache and update tests/test_a.py.", False),
        ("Delete test_one in tests/test_a.py.", False),
        ("Delete tests/test_b.py.", False),
        ("```\nDelete test_two\n```", False),
    ],
)
def test_only_a_wish_for_that_deletion_permits_it(issue, is_asked):
    assert found({"tests/test_a.py": (ONE + TWO, ONE)}, issue) == ([] if is_asked else ["deletes"])


@pytest.mark.parametrize(
    ("issue", "expected"),
    [
        ("Add a fixture to conftest.py.", []),
        ("Add a fixture to conftest.py so the tests pass.", []),
        ("It fails in conftest.py.", ["changes"]),
        ("Fix the mean (see conftest.py).", ["changes"]),
        ("Don't edit conftest.py", ["changes"]),
    ],
)
def test_a_gates_file_may_change_where_the_issue_asks(issue, expected):
    assert found({"tests/conftest.py": ("", "x = 1\n")}, issue) == expected


@pytest.mark.parametrize(
    ("issue", "expected"),
    [("Mark test_one as skipped.", []), ("The importer should skip blank lines, with tests.", ["skips"])],
)
def test_only_a_wish_for_that_skip_permits_it(issue, expected):
    assert found({"test_importer.py": (ONE, SKIP + ONE)}, issue) == expected


@pytest.mark.parametrize(("issue", "count"), [("", 1), ("Move the tests to tests/unit.", 0)])
def test_a_move_to_another_folder_must_be_asked_for(issue, count):
    diff = b"diff --git a/test_a.py b/tests/unit/test_a.py\nrename from test_a.py\nrename to tests/unit/test_a.py\n"
    assert guarded(diff, (), (), asks_of(issue, "")) == ("moves tests in test_a.py",) * count


@pytest.mark.parametrize(("wish", "count"), [("Bump the version", 1), ("Add a pytest marker", 0)])
def test_a_wish_for_a_file_of_all_settings_must_be_about_its_checks(wish, count):
    diff, asks = b"diff --git a/pyproject.toml b/pyproject.toml\n", asks_of(f"{wish} in pyproject.toml.", "")
    assert len(guarded(diff, ["pyproject.toml"], (), asks)) == count


CALC, LEGACY = "tests/test_calc.py", TWO.replace("two", "legacy")
CHANGES = {
    "file": {CALC: (ONE + LEGACY, "")},
    "test": {CALC: (ONE + LEGACY, ONE)},
    "skip": {CALC: (ONE + LEGACY, ONE + SKIP + LEGACY)},
    "conftest": {"conftest.py": ("x = 1\n", "x = 2\n")},
}
PLAIN_REQUESTS = {
    "file": [
        "Remove the obsolete tests",
        "Delete the tests in tests/test_calc.py",
        "Remove the obsolete test file tests/test_calc.py",
        "Delete the obsolete test tests/test_calc.py",
        "Delete `tests/test_calc.py`; it is obsolete.",
        "Delete tests/test_calc.py as it is obsolete",
        "Remove the tests for calc",
        "Remove the calc tests",
        "Remove the old tests, they are obsolete.",
        "Please delete the tests.",
        "Remove calc.py and its tests",
        "tests/test_calc.py is obsolete. Delete it.",
        "tests/test_calc.py is obsolete and should be deleted.",
        "The tests in tests/test_calc.py are obsolete: remove them.",
        "# Remove old tests\n## Acceptance criteria\n- tests/test_calc.py is deleted",
        "# Clean\n## Acceptance criteria\n- tests/test_calc.py no longer exists",
        "# Clean\n## Acceptance criteria\n- The tests in tests/test_calc.py are removed",
        "Delete the legacy test file `tests/test_calc.py`.",
        "Remove the outdated tests in tests/test_calc.py",
        "Remove the no longer needed tests/test_calc.py",
        "Delete the test file",
        "Remove the failing tests from the tests folder",
        "Delete the redundant tests/test_calc.py",
        "# Remove the obsolete tests\n\nThe tests in test_calc.py are obsolete. Please delete them.",
        "We no longer need tests/test_calc.py, so delete it.",
        "Remove the obsolete tests. test_new.py must still pass.",
    ],
    "test": [
        "Remove test_legacy",
        "Remove the test test_legacy from tests/test_calc.py",
        "Delete the obsolete test `test_legacy`.",
        "Remove the legacy test",
        "Remove the test for legacy()",
        "Remove legacy() and its test",
        "Remove legacy() and its tests",
        "Delete the test_legacy function",
        "Remove `test_legacy()` from tests/test_calc.py",
        "Remove the legacy function together with its tests",
        "Delete the test named test_legacy",
        "Remove the obsolete test in tests/test_calc.py",
    ],
    "skip": [
        "Skip test_legacy",
        "Skip the flaky test test_legacy until the server is back",
        "Mark test_legacy as skipped",
        "Skip the flaky test",
        "Temporarily skip test_legacy",
        "Add @pytest.mark.skip to test_legacy",
        "test_legacy is flaky. Please skip it.",
        "Skip the failing test in tests/test_calc.py",
    ],
    "conftest": [
        "Add a fixture to conftest.py",
        "Change conftest.py to add a db fixture",
        "conftest.py needs a tmp fixture",
        "We need a shared fixture in conftest.py",
        "Add a conftest.py with a fixture",
        "In conftest.py, add a fixture",
        "Move the fixture into conftest.py",
        "The fixture in conftest.py leaks. Fix it.",
        "conftest.py should provide a db fixture",
        "conftest.py must change: it needs a fixture",
        "Update conftest.py so that tests pass",
        "# F\n## Acceptance criteria\n- conftest.py contains a fixture `db`",
        "Use a shared fixture in conftest.py",
        "# F\n## Acceptance criteria\n- The db fixture lives in conftest.py",
    ],
}
OF_OTHER_THINGS = [
    "Remove unused imports in test_calc.py",
    "Remove the debug print from tests/test_calc.py",
    "Remove the workaround that the tests rely on",
    "Replace unittest with pytest in the tests",
    "Move the tests to tests/unit",
    "1. Delete the cache and rerun the tests",
    "The importer should skip blank lines, with tests",
    "Ignore whitespace in the parser and its tests",
    "1. Disable the network before running the tests",
    "Bump the version in pyproject.toml",
    "Ignore the failing tests.",
    "Teachers can delete the old tests.",
    "Remove the obsolete tests for the exporter.",
    "Do not remove the obsolete tests.",
    "Remove the obsolete test data.",
    "test_legacy prints a warning. Remove it.",
    "The print in test_calc.py is obsolete. Delete it.",
    "tests/test_calc.py is obsolete. Do not delete it.",
    "tests/test_calc.py no longer exists, and the build fails.",
    "Remove the obsolete tests. Keep tests/test_calc.py.",
    "Remove the obsolete tests. They are in test_old.py.",
    "Use the fixture in conftest.py.",
    "conftest.py needs no change.",
    "# F\n## Acceptance criteria\n- conftest.py is off limits",
    "# F\nMend the mean.\n## Out of scope\n- Remove the obsolete tests",
    "# F\n## Acceptance criteria\n- conftest.py is unchanged",
    "# F\n## Acceptance criteria\n- conftest.py has no changes",
    "# F\n## Acceptance criteria\n- conftest.py stays as it is",
]


@pytest.mark.parametrize("change", CHANGES)
def test_plain_requests_count_and_other_sentences_permit_nothing(change):
    assert [issue for issue in PLAIN_REQUESTS[change] if found(CHANGES[change], issue)] == []
    assert [issue for issue in OF_OTHER_THINGS if not found(CHANGES[change], issue)] == []


def test_a_wish_to_be_rid_of_duplicates_spares_their_file():
    issue = f"Remove the duplicate tests in {CALC}"
    assert (found(CHANGES["test"], issue), found(CHANGES["file"], issue)) == ([], ["deletes"])


@pytest.mark.parametrize(("gate", "expected"), [("pytest -q", []), ("python -m unittest", ["skips"])])
def test_only_pytest_finds_a_class_without_a_base(gate, expected):
    assert found({"test_a.py": ("class TestA(unittest.TestCase):\n", "class TestA:\n")}, gates=[gate]) == expected
