"""Every place of every JSON input is spoiled in turn."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger.blobs import NewBlobs
from ledger.contracts.recorded import Settings
from ledger.errors import InputError
from tests.contracts.inputs import GONE, changed, drafted, kind_using, problems, problems_with
from tests.contracts.javascript import values
from tests.support.project import FILES
from tests.support.survey import FIELDS, TALLY

DOCUMENTS = [name for name in FILES if name.endswith(".json")]


def places(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield (*path, key), child
        yield from places(child, (*path, key))


@pytest.mark.parametrize("file", DOCUMENTS)
@pytest.mark.parametrize("wrong", ["\0", [[]], 1e300])
def test_one_wrong_value_makes_one_message_that_names_the_file(file, wrong):
    for path, _ in places(FILES[file]):
        found = problems_with(file, path, wrong)
        fits = wrong == 1e300 and path[-2:] == ("price", "min")
        assert len(found) == (0 if fits else 1), (path, found)
        assert all(file in problem for problem in found)


@pytest.mark.parametrize("file", DOCUMENTS)
def test_one_key_in_the_wrong_case_makes_one_message(file):
    for path, value in places(FILES[file]):
        if isinstance(key := path[-1], str):
            retyped = changed(changed(FILES[file], path, GONE), (*path[:-1], key.title()), value)
            found = problems(kind_using(file), {file: retyped})
            assert len(found) == 1, (path, found)
            assert key.title() in found[0]


@settings(max_examples=300)
@given(st.sampled_from([(file, path) for file in DOCUMENTS for path, _ in places(FILES[file])]), values | st.just(GONE))
def test_any_value_anywhere_gives_a_run_or_an_input_error(place, value):
    file, path = place
    try:
        run = drafted(kind_using(file), {file: changed(FILES[file], path, value)})
    except InputError as error:
        assert error.problems
    else:
        assert len({card["id"] for card in run.cards}) == run.created("run", Settings(), "1", NewBlobs()).n > 0


@pytest.mark.parametrize("wrong", ["\0", [[]], 1e300, True, None])
def test_one_wrong_value_in_a_questionnaire_makes_at_most_one_message(wrong):
    asked = {"answer": {"fields": FIELDS}, "tally": TALLY | {"measure": ["appeal"], "base": "answered"}}
    for path, _ in places(asked):
        found = problems("panel", {"panel.json": changed(FILES["panel.json"] | asked, path, wrong)})
        assert len(found) == 1 or (not found and wrong in (1e300, True, None)), (path, found)


@pytest.mark.parametrize("file", DOCUMENTS)
def test_a_file_that_is_cut_short_makes_one_message_with_a_line_and_a_column(file):
    text = json.dumps(FILES[file], indent=2)
    for end in range(0, len(text), 17):
        (problem,) = problems(kind_using(file), {file: text[:end]})
        assert f"is not valid JSON: {file}, line " in problem


def test_the_wrong_file_altogether_does_not_make_thousands_of_messages():
    assert len(problems("jury", {"jury.json": FILES["jury.json"] | {f"k{n}": n for n in range(5000)}})) == 20
    assert len(problems("jury", {"juror.md": "".join(f"{{{{k{n}}}}}" for n in range(5000))})) == 20
