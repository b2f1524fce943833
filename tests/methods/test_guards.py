"""Which changes to tests need a person, and which words of an issue ask for them."""

import difflib

import pytest

from ledger.methods.guards import asks_of, guarded

ONE, TWO = "def test_one():\n    assert f(1)\n\n\n", "def test_two():\n    assert f(2)\n\n\n"
JS = "it('a', () => {\n  x()\n})\n"
SKIP, WINDOWS = "@pytest.mark.skip\n", "@pytest.mark.skipif(WINDOWS)\n"


def found(files, issue=""):
    diff = ""
    for path, (old, new) in files.items():
        mode = "new file mode\n" * (not old) + "deleted file mode\n" * (not new)
        rows = difflib.unified_diff(old.splitlines(True), new.splitlines(True))
        diff += f"diff --git a/{path} b/{path}\n{mode}{''.join(rows)}"
    return [said.split()[0] for said in guarded(diff.encode(), (), (), asks_of(issue, ""))]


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
