"""What the import rules in pyproject.toml cannot see."""

import ast
import pkgutil
import re
import subprocess
import sys
from collections import Counter

import pytest

import ledger
from tests.support.project import REPOSITORY


def nodes_in(folder):
    for path in (REPOSITORY / folder).rglob("*.py"):
        yield from ast.walk(ast.parse(path.read_bytes()))


def test_no_submodule_shares_a_public_name():
    """Importing it would put the module in the verb's place."""
    submodules = {module.name for module in pkgutil.iter_modules(ledger.__path__)} | {"cli", "migrations"}
    assert "core" in submodules and submodules.isdisjoint(ledger.__all__)


@pytest.mark.parametrize("verb", ["briefs", "check", "tally", "inspect", "log", "show", "replay", "verify"])
def test_a_panels_verbs_load_no_other_kind(project, verb):
    run = project.panel(2)
    project.ok(f"briefs {run}")
    project.write_answer(run, "U001")
    project.ok(f"tally {run}")
    argv = [sys.executable, "-X", "importtime", "-m", "ledger", verb, run]
    imports = subprocess.run(argv, cwd=project.root, capture_output=True, text=True, check=False).stderr
    kinds = set(re.findall(r"ledger\.(?:core|projections|flows)\.(swarm|study|chain|review)\b", imports))
    assert kinds == {"swarm"}


def test_no_module_is_loaded_by_name_below_the_public_interface():
    """Neither mypy nor the import rules could check it."""
    rooms = ("core", "projections", "flows", "actions")
    calls = (node for room in rooms for node in nodes_in(f"ledger/{room}") if isinstance(node, ast.Call))
    assert [call for call in calls if "import_module" in ast.unparse(call.func)] == []


def test_the_command_line_takes_its_verbs_from_the_public_interface():
    """It may import a verb's constants and structs from the verb's module, but not the verb."""
    imports = [node for node in nodes_in("cli") if isinstance(node, ast.ImportFrom)]
    private = [node for node in imports if (node.module or "").startswith(("ledger.actions", "ledger.flows"))]
    assert imports and [alias.name for node in private for alias in node.names if alias.name.islower()] == []


def test_no_two_classes_share_a_name():
    files = [*(REPOSITORY / "ledger").rglob("*.py"), *(REPOSITORY / "cli").rglob("*.py")]
    names = [
        node.name for file in files for node in ast.parse(file.read_bytes()).body if isinstance(node, ast.ClassDef)
    ]
    assert [name for name, times in Counter(names).items() if times > 1] == []
