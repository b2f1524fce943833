"""The JSON Schemas, held against the parsers that really decide."""

import copy
import json
import re
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from ledger.actions.schema import INPUTS, answer_schema
from ledger.contracts.definitions.chain import parse_chains
from ledger.contracts.definitions.definition import parse_contract, parse_definition
from ledger.contracts.definitions.policy import Policy, parse_policy
from ledger.contracts.definitions.profile import parse_profile
from ledger.contracts.definitions.units import parse_units_file
from ledger.contracts.questions.answer import judge
from ledger.contracts.shape import Node, Source, document
from ledger.core.swarm import draft
from ledger.errors import InputError
from ledger.text import js
from tests.starters.test_run_folder import json_folder
from tests.support.project import FILES, PANEL, REPOSITORY, answer

DATA = REPOSITORY / "ledger/data"
PARSERS = {
    "definition": lambda source, problems: parse_definition(document(source, problems)),
    "profile": lambda source, problems: parse_profile(document(source, problems)),
    "units": parse_units_file,
    "chains": parse_chains,
}
FILES = FILES | {"jury.json": FILES["jury.json"] | {"units": {"source": "list", "list": [{"id": "a", "lens": "cost"}]}}}
SAMPLES = [
    ("definition", "demo/swarm/panel.json"),
    ("definition", "panel.json"),
    ("definition", "jury.json"),
    ("definition", "starters/fanout/fanout.json"),
    ("profile", "demo/swarm/riders.json"),
    ("units", "units.json"),
    ("chains", "starters/chain.json"),
]
ODD = [None, True, 0, -1, 0.5, 21, 10**16, "", " ", "word", "Two Words", "x" * 2001, [], ["word"], [1, 2], {}]
BEYOND_A_SCHEMA = (
    "must be a declared field|must be an answer field|one of the file's agents|must add up to 1|is taken"
    "|same names for every value|may not be above max|the lower one first|idPrefix must be 1 to 4 letters.*absent"
)


def validator(schema):
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def problems_of(kind, value):
    problems = []
    PARSERS[kind](Source("Input", "input.json", json.dumps(value).encode()), problems)
    return problems


def variants(value):
    """The value with one change: a part replaced, removed or added. Of a list, only the first item is varied."""
    yield from ODD
    keys = list(value) if isinstance(value, dict) else [0] if isinstance(value, list) and value else []
    for key in keys:
        for other in variants(value[key]):
            changed = copy.copy(value)
            changed[key] = other
            yield changed
        changed = copy.copy(value)
        del changed[key]
        yield changed
    if isinstance(value, dict):
        yield from (value | {key: "word"} for key in ("extra", "Extra", "$schema", "lens", "idPrefix"))


@pytest.mark.parametrize(("kind", "name"), SAMPLES)
def test_schema_and_parser_agree_on_a_starter_and_on_every_slip_in_it(kind, name):
    sample = FILES.get(name) or json.loads((DATA / name).read_bytes().replace(b"{name}", b"tea"))
    schema = validator(INPUTS[kind]())
    assert schema.is_valid(sample)
    assert problems_of(kind, sample) == []
    for variant in variants(sample):
        problems = problems_of(kind, variant)
        if schema.is_valid(variant):
            assert [problem for problem in problems if not re.search(BEYOND_A_SCHEMA, problem)] == []
        else:
            assert problems, next(schema.iter_errors(variant)).message


def test_the_policys_schema_and_parser_agree_on_every_slip():
    sample = {
        "witness": "origin",
        "gates": ["make"],
        "protect": ["tests/"],
        "reviewers": ["pi"],
        "signed_verdicts": True,
    }
    schema = validator(INPUTS["policy"]())
    assert tuple(schema.schema["properties"]) == Policy.__struct_fields__
    for variant in (sample, sample | {"reviewers": 2}, sample | {"reviewers": "pi"}, *variants(sample)):
        if isinstance(variant, dict) and "null" not in json.dumps(variant):  # TOML has neither.
            text = "\n".join(f"{json.dumps(key)} = {json.dumps(value)}" for key, value in variant.items())
            try:
                parse_policy(Source("The policy", "policy.toml", text.encode()))
            except InputError as error:
                assert not schema.is_valid(variant) or "no pattern as in .gitignore" in str(error), text
            else:
                assert schema.is_valid(variant), text


JURY = """\
items = "replies.csv"
pair = ["old", "new"]
contexts.guide.text = "Be brief, and say where to go."
jurors.a = { model = "small", agent = "openai", price = [0.15, 0.6] }
jurors.b = { lens = "Tone", model = "anthropic:large" }
questions.better = { type = "preference", ask = "Which is better?" }
questions.rule = { type = "quote", of = "context.guide", ask = "Which rule decides?" }
[[rounds]]
hear = "peer"
"""


def test_the_run_schema_covers_pairs_quotes_rounds_and_jurors_models(project):
    schema = validator(INPUTS["run"]())
    schema.validate(tomllib.loads(JURY))
    project.write("replies.csv", "id,old,new\n1,Ask us.,Open Settings.\n")
    project.write("x.toml", JURY)
    project.ok("init x.toml --dry-run")
    slips = {'"peer"': '"pear"', '"openai"': '"opnai"', "[0.15, 0.6]": "0.15", "of =": "off =", "pair =": "pare ="}
    for right, wrong in slips.items():
        project.write("x.toml", text := JURY.replace(right, wrong))
        assert not schema.is_valid(tomllib.loads(text)) and project.swarm("init x.toml --dry-run").code == 1, wrong


@pytest.mark.parametrize("path", sorted(DATA.rglob("*.toml")), ids=lambda path: path.parent.name)
def test_every_packaged_run_file_fits_a_screen_and_the_schema(path):
    text = path.read_text("utf-8")
    validator(INPUTS["run"]()).validate(tomllib.loads(text))
    assert len(text.splitlines()) <= 40 and max(map(len, text.splitlines())) <= 120


FIELDS = {
    "yes": {"type": "boolean"},
    "whole": {"type": "integer", "min": 0, "max": 3},
    "real": {"type": "number", "max": 1.5},
    "word": {"type": "string", "max": 4},
    "long": {"type": "string", "min": 3, "max": 6},
    "pick": {"type": "enum", "values": ["a", "1"]},
    "few": {"type": "list", "maxItems": 2},
}
CONTRACT = parse_contract(document(Source("A", "a", json.dumps({"fields": FIELDS, "required": ["yes"]}).encode()), []))
ANSWER_SCHEMA = validator(answer_schema("An answer", CONTRACT, ["U1"]))
TEXTS = st.text("a1 \ufeff\x85😀", max_size=7)
VALUES = (
    st.sampled_from([None, True, -1, 0, 1, 1.5, 2.0, 3, 4, "U1", {}]) | TEXTS | st.lists(TEXTS | st.just(1), max_size=3)
)


@settings(max_examples=800)
@given(st.sampled_from([*FIELDS, "id", "other"]), VALUES, st.sampled_from([None, None, None, "id", "yes"]))
def test_the_answer_schema_takes_every_valid_answer_and_differs_only_in_how_it_counts_length(name, value, dropped):
    given_answer = {"id": "U1", "yes": True, name: value}
    given_answer.pop(dropped, None)
    problems = judge(CONTRACT, "U1", js.loads(json.dumps(given_answer))).problems
    if not ANSWER_SCHEMA.is_valid(given_answer):
        assert problems
    elif problems:
        assert len(problems) == 1
        assert "is shorter than" in problems[0] or ("is longer than" in problems[0] and "😀" in value)


def test_the_command_prints_a_runs_schema_for_all_its_units_or_for_one(project):
    run = project.panel(n=2)
    for_all, for_one = (validator(project.swarm(f"schema answer {run} {unit}").json) for unit in ("", "U002"))
    assert [for_all.is_valid(answer(unit)) for unit in ("U001", "U002", "U003")] == [True, True, False]
    assert [for_one.is_valid(answer(unit)) for unit in ("U001", "U002")] == [False, True]
    assert not for_all.is_valid(answer("U001", worry="rain"))


def test_an_input_may_name_the_schema_that_the_command_printed(project):
    for kind, name in [("definition", "panel.json"), ("profile", "profile.json")]:
        named = {"$schema": f"{kind}.schema.json", **FILES[name]}
        validator(project.ok(f"schema {kind}")).validate(named)
        project.write(name, named)
    assert project.ok(f"init {PANEL} --n 2")["status"] == "ready"


@pytest.mark.parametrize(
    ("line", "said"),
    [("answer", "name one"), ("profile latest", "same for every run"), ("answer latest U9", "Unknown unit U9")],
)
def test_a_misuse_names_the_fix(line, said, project):
    project.panel()
    done = project.swarm(f"schema {line}")
    assert (done.code, done.out) == (1, "")
    assert said in done.err


def test_the_answer_schema_of_a_large_run_does_not_list_its_units():
    schema = answer_schema("An answer", CONTRACT, [f"U{n:06}" for n in range(1, 100_001)])
    assert len(js.compact(schema)) < 2000
    assert [validator(schema).is_valid({"id": id, "yes": True}) for id in ("U100000", "", 7)] == [True, False, False]


@pytest.mark.parametrize(
    ("kind", "file"),
    [
        ("definition", "panel.json"),
        ("profile", "profile.json"),
        ("options", "options.json"),
        ("chains", "factory-chain.json"),
    ],
)
def test_a_schema_names_every_key_that_its_parser_takes(kind, file, project, monkeypatch):
    taken, keys = set(), Node.keys

    def noting(node, *known):
        taken.update(known if node.source.path.endswith(file) else ())
        return keys(node, *known)

    def named(schema):
        parts = schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ()
        return set(schema.get("properties", ()) if isinstance(schema, dict) else ()).union(*map(named, parts))

    monkeypatch.setattr(Node, "keys", noting)
    draft._parsed_once.cache_clear()
    json_folder(project)
    for line in ("init swarm/tea --dry-run", "new chain talk", "chains"):
        project.ok(line)
    assert taken and taken <= named(project.ok(f"schema {kind}"))
