"""The plan's Node checker gives the same verdicts, in the same words, as the Python validator."""

import json
import os
import shutil
import subprocess

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger.contracts.definitions.definition import parse_contract
from ledger.contracts.shape import Node, Source
from ledger.methods.reading import LATEST, METHODS
from ledger.text import js
from tests.contracts.javascript import keys, node_process, texts, values
from tests.support import programs
from tests.support.project import REPOSITORY, answer

CHECKER = str(REPOSITORY / "ledger/methods/checks/swarm-validate.cjs")
ASK = "(file, contract, hex) => require(file).bytesProblems(JSON.parse(contract), 'U1', Buffer.from(hex, 'hex'))"
CODECS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be", "cp1252"]

numbers = st.sampled_from([-1, 0, 1e-7, 0.5, 1, 2, 2.0, 3, 1e15, 2**53 + 1, 1e21, 1e300])
DECLARED = {
    "boolean": st.just({}),
    "integer": st.fixed_dictionaries({}, optional={"min": st.integers(-1, 1), "max": st.integers(1, 3)}),
    "number": st.fixed_dictionaries(
        {}, optional={"min": st.sampled_from([0, 1e-7]), "max": st.sampled_from([1, 1e21])}
    ),
    "string": st.fixed_dictionaries({}, optional={"min": st.integers(0, 2), "max": st.integers(2, 5)}),
    "enum": st.just({"values": ["a", "é", "1", "true"]}),
    "list": st.fixed_dictionaries({}, optional={"maxItems": st.integers(0, 2)}),
    "scale": st.just({"min": -1, "max": 2, "ask": "How much?"}),
    "choices": st.fixed_dictionaries(
        {"values": st.just(["a", "é", "1"])}, optional={"minItems": st.integers(0, 2), "maxItems": st.integers(2, 3)}
    ),
    "ranking": st.just({"values": ["a", "é", "1"], "shuffle": True}),
}
options = st.permutations(["a", "é", "1"]) | st.lists(st.sampled_from(["a", "é", "1", 1, ["a"]]), max_size=4)
FITTING = {
    "scale": numbers | st.booleans(),
    "choices": options,
    "ranking": options,
    "boolean": st.booleans(),
    "integer": numbers,
    "number": numbers,
    "string": texts,
    "enum": st.sampled_from(["a", "é", "e\u0301", 1, True]),
    "list": st.lists(texts | st.sampled_from(["😀" * 500, "😀" * 500 + "a"]), max_size=3),
}


@pytest.fixture(scope="module")
def node():
    with node_process() as call:
        yield call


@st.composite
def cases(draw):
    kinds = draw(st.dictionaries(st.sampled_from(["a", "b", "constructor", "length"]), st.sampled_from(list(DECLARED))))
    fields = {name: {"type": kind, **draw(DECLARED[kind])} for name, kind in kinds.items()}
    declared = {"fields": fields, "required": [name for name in kinds if draw(st.booleans())]}
    value = {"id": "U1"} | {name: draw(FITTING[kind]) for name, kind in kinds.items()}
    if draw(st.booleans()):
        value = {name: item for name, item in value.items() if draw(st.integers(0, 3))}
        value |= draw(st.dictionaries(st.sampled_from(["id", *kinds]) | keys, values, max_size=2))
    text = json.dumps(value, ensure_ascii=draw(st.booleans()), indent=draw(st.sampled_from([None, 1])))
    text = draw(st.sampled_from(["", "", "\ufeff", " "])) + text.replace("\n", draw(st.sampled_from(["\r\n", "\r"])))
    codec = draw(st.just("utf-8") | st.sampled_from(CODECS))
    data = text.encode(codec, "replace" if codec == "cp1252" else "surrogatepass")
    if draw(st.integers(0, 5)) == 5:
        at = draw(st.integers(0, len(data)))
        data = data[:at] + draw(st.binary(max_size=2)) + data[at + draw(st.integers(0, 2)) :]
    return declared, data


def assert_agree(node, declared, data):
    problems = []
    contract = parse_contract(Node(js.loads(json.dumps(declared)), Source("", "", b""), problems))
    assert not problems
    theirs = node(ASK, CHECKER, js.compact(msgspec.to_builtins(contract)), data.hex())
    assert list(METHODS[LATEST].read_file(contract, "U1", data).problems) == theirs


@settings(max_examples=600)
@given(cases())
def test_both_agree_on_any_contract_and_any_bytes(node, case):
    assert_agree(node, *case)


def test_both_agree_at_the_edges(node):
    nested = [b'{"id":"U1","a":' + b"[" * depth + b"]" * depth + b"}" for depth in (63, 64)]
    odd = b'null [] {"id":"U1","a":1e400} {"id":1e400} {"id":-0} {"id":"U2","id":"U1"} {"a":NaN} \0 \xff\xfe \xfe\xff'
    for data in [b"", *nested, *odd.split(), *(bytes(n) for n in range(2, 6)), b"1\0", b"1\0\0", b"1\0\0\0\0\xd8\0\0"]:
        assert_agree(node, {"fields": {"a": {"type": "number"}}}, data)


def test_the_checker_needs_nothing_but_a_copy_of_the_runs_folder(project, tmp_path):
    project.ok(["plan", run := project.fanout()])
    project.write_answer(run, "tea", json.dumps(answer("tea")).encode("utf-16"))
    copy = shutil.copytree(project.folder(run), tmp_path / "elsewhere")
    shutil.rmtree(project.root)

    def check(unit):
        command = [programs.node(), copy / "checks/answer.cjs", f"--unit={unit}"]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=60, check=False)
        return done.returncode, (done.stdout + done.stderr).strip()

    assert check("tea") == (0, "tea: valid")
    assert check("milk") == (1, "milk: no answer file")
    assert check("../cards") == (1, "../cards: unknown unit; use --unit=ID")
    (copy / "answers/milk.json").write_bytes(js.dumps(answer("milk") | {"\x1b[2J": 1}))
    assert check("milk") == (1, 'milk: unknown field "\\u001b[2J"')
    (copy / "answers/milk.json").unlink()
    os.mkfifo(copy / "answers/milk.json")
    assert check("milk") == (1, "milk: the answer is not a regular file")


def test_both_cut_long_problems_at_the_same_place(node):
    wide = [{f"k{i}": 1 for i in range(n)} | {"a": "x"} for n in (50, 51)]
    long = [{"id": c * n, c * n: 1} for c in ("x", "😀", "\ud83d", "x😀") for n in (100, 198, 199, 200, 201, 999)]
    for value in [*wide, *long]:
        assert_agree(node, {"fields": {"a": {"type": "number"}}}, json.dumps(value).encode("ascii"))
