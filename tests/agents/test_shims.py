"""Command lines for Windows' .cmd files. No cmd.exe is run."""

import pytest

from ledger.agents.programs.processes import direct

HOSTILE = '--json-schema={"enum":["a&b","%PATH%"]}'


def program(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", newline="\r\n")
    path.chmod(0o755)
    return str(path)


def test_npms_shim_for_a_script_is_replaced_by_node_and_the_script(tmp_path):
    node, script = program(tmp_path / "bin/node.exe"), program(tmp_path / "node_modules/a b/cli.js")
    text = 'SET "_prog=%dp0%\\node.exe"\n"%_prog%"  "%dp0%\\node_modules\\a b\\cli.js" %*\n'
    assert direct((program(tmp_path / "pi.CMD", text), HOSTILE), str(tmp_path / "bin")) == (node, script, HOSTILE)


def test_npms_shim_for_a_program_is_replaced_by_the_program(tmp_path):
    shim = program(tmp_path / "claude.cmd", '"%dp0%\\bin\\claude.exe"   %*\n')
    target = program(tmp_path / "bin/claude.exe")
    assert direct((shim, HOSTILE), "") == (target, HOSTILE)


def test_any_other_batch_file_gets_only_arguments_that_cmd_leaves_alone(tmp_path):
    batch = program(tmp_path / "agent.bat", "python agent.py %*\n")
    assert direct((batch, "--model", "a b:7"), "") == (batch, "--model", "a b:7")
    with pytest.raises(ValueError, match="would misread the argument a&calc"):
        direct((batch, "a&calc"), "")
