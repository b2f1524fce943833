"""What the import rules in pyproject.toml cannot see."""

import ast
import pkgutil

import pytest

import ledger
from ledger.core.kinds import FOLDERS, _module
from tests.support.project import REPOSITORY

LOADED = {
    ("core", "state"): ["begin"],
    ("core", "verify"): ["check_opening", "check_event"],
    ("core", "caveats"): ["own"],
    ("projections", "status"): ["STATUS"],
    ("projections", "results"): ["RESULTS"],
    ("projections", "files"): ["files"],
    ("flows", "drive"): ["go_on"],
}
FOR_SOME_KINDS = {("flows", "retry")}


def nodes_in(folder):
    for path in (REPOSITORY / folder).rglob("*.py"):
        yield from ast.walk(ast.parse(path.read_bytes()))


def test_no_submodule_shares_a_public_name():
    """Importing it would put the module in the verb's place."""
    submodules = {module.name for module in pkgutil.iter_modules(ledger.__path__)} | {"cli", "migrations"}
    assert "core" in submodules and submodules.isdisjoint(ledger.__all__)


@pytest.mark.parametrize("folder", sorted(set(FOLDERS.values())))
def test_every_kind_has_what_the_rooms_load(folder):
    for (room, name), needed in LOADED.items():
        assert set(needed) <= set(dir(_module(room, folder, name)))


def test_the_rooms_load_nothing_else():
    calls = (node for node in nodes_in("ledger") if isinstance(node, ast.Call))
    loads = (call.args[1:] for call in calls if getattr(call.func, "id", None) == "module_for")
    assert {(room.value, name.value) for room, name in loads} == set(LOADED) | FOR_SOME_KINDS


def test_the_command_line_takes_its_verbs_from_the_public_interface():
    """It may import a verb's constants and structs from the verb's module, but not the verb."""
    imports = [node for node in nodes_in("cli") if isinstance(node, ast.ImportFrom)]
    private = [node for node in imports if (node.module or "").startswith(("ledger.actions", "ledger.flows"))]
    assert imports and [alias.name for node in private for alias in node.names if alias.name.islower()] == []
