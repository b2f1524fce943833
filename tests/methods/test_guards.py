"""Which changes to tests need a person, and which words of an issue ask for them."""

import difflib

import pytest

from ledger.methods.guards import asks_of, guarded

ONE, TWO = "def test_one():\n    assert f(1)\n\n\n", "def test_two():\n    assert f(2)\n\n\n"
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
        ("Remove the old exporter and its tests.", True),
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
        ("It fails in conftest.py.", ["changes"]),
        ("Fix the mean (see conftest.py).", ["changes"]),
        ("Don't edit conftest.py", ["changes"]),
    ],
)
def test_a_gates_file_may_change_where_the_issue_asks(issue, expected):
    assert found({"tests/conftest.py": ("", "x = 1\n")}, issue) == expected
