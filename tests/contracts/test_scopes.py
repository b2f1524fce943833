from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger.contracts.definitions.units import overlaps, scope_problem

paths = st.lists(st.sampled_from(["a", "A", "ab", "a-b", "b"]), min_size=1, max_size=3).map("/".join)


def clash(one, other):
    one, other = one.lower() + "/", other.lower() + "/"
    return one.startswith(other) or other.startswith(one)


@settings(max_examples=400)
@given(st.lists(st.tuples(st.sampled_from("xyz"), paths), max_size=6))
def test_overlaps_are_those_that_comparing_every_pair_finds(scopes):
    naive = {(a, b, path) for (a, first), (b, path) in combinations(scopes, 2) if a != b and clash(first, path)}
    found = set(overlaps(scopes))
    assert found <= naive
    assert bool(found) == bool(naive)


def test_two_spellings_of_an_accent_are_one_file_as_on_macos():
    assert list(overlaps([("a", "caf\xe9"), ("b", "cafe\u0301/menu")])) == [("a", "b", "cafe\u0301/menu")]


REFUSED = r"/a a/ a//b ./a a/../b a\b c:a a* a. a/NUL com1.txt .git .GIT/x .bmad-plus/x"


@pytest.mark.parametrize("path", [*REFUSED.split(), "a /b", "a\tb", "a" * 501])
def test_a_scope_that_is_not_portable_or_not_the_projects_is_refused(path):
    assert scope_problem(path)


@pytest.mark.parametrize("path", [".github/ci.yml", ".gitignore", "console.md", "my docs/thé.md", "a" * 500])
def test_ordinary_paths_are_scopes(path):
    assert scope_problem(path) is None
