"""`swarm install` adds to a project, upgrades what it wrote, and leaves what the user changed."""

import json
import subprocess

import pytest

from ledger.actions import install
from ledger.storage.files.reading import packaged

SETTINGS, SKILL = ".claude/settings.json", ".claude/skills/swarm/SKILL.md"


def snapshot(project):
    return {path: (path.read_bytes(), path.stat().st_ino) for path in project.root.rglob("*") if path.is_file()}


def settings_of(project):
    return json.loads((project.root / SETTINGS).read_bytes())


def install_an_older_version(project, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(install, "packaged", lambda name: packaged(name).replace(b"Bash|", b"Old|") + b"\n")
        project.ok("install claude")


@pytest.mark.parametrize("assistant", install.TARGETS)
def test_a_second_install_touches_nothing(assistant, project):
    assert set(project.ok(f"install {assistant}")["files"].values()) == {"written"}
    before = snapshot(project)
    assert set(project.ok(f"install {assistant}")["files"].values()) == {"current"}
    assert snapshot(project) == before


def test_the_hook_joins_the_users_settings_which_stay_private(project):
    theirs = {"matcher": "Bash", "hooks": [{"type": "command", "command": "./lint é"}]}
    own = {"permissions": {"allow": ["Read"]}, "hooks": {"Stop": [], "PreToolUse": [theirs]}, "model": "opus"}
    path = project.write(SETTINGS, own)
    path.chmod(0o600)
    project.ok("install claude")
    merged = settings_of(project)
    assert "${CLAUDE_PROJECT_DIR}/.claude/hooks/swarm/ask-first.sh" in json.dumps(merged["hooks"]["PreToolUse"].pop())
    assert (json.dumps(merged), path.stat().st_mode & 0o777) == (json.dumps(own), 0o600)


def test_what_an_older_version_wrote_is_upgraded_even_after_git_changed_its_line_ends(project, monkeypatch):
    install_an_older_version(project, monkeypatch)
    project.write(SKILL, (project.root / SKILL).read_bytes().replace(b"\n", b"\r\n"))
    assert set(project.ok("install claude")["files"].values()) == {"upgraded"}
    assert (project.root / SKILL).read_bytes().endswith(packaged("data/assistants/skills/swarm/SKILL.md")[-2000:])
    assert [entry["matcher"][:5] for entry in settings_of(project)["hooks"]["PreToolUse"]] == ["Bash|"]


def test_what_the_user_changed_is_kept_every_time_and_the_rest_is_upgraded(project, monkeypatch):
    install_an_older_version(project, monkeypatch)
    changed = settings_of(project)
    changed["hooks"]["PreToolUse"][0]["hooks"][0]["timeout"] = 5
    project.write(SETTINGS, changed)
    project.write(SKILL, "Mine")
    for rest in ("upgraded", "current"):
        done = project.ok("install claude")
        assert list(done["files"].values()) == ["kept", rest, rest, rest, "kept"]
        assert (settings_of(project), (project.root / SKILL).read_bytes()) == (changed, b"Mine")
    assert f"Warning: {SKILL} has changes of yours" in project.swarm("install claude").err
    (project.root / SKILL).unlink()
    assert project.ok("install claude")["files"][SKILL] == "written"


@pytest.mark.parametrize("receipt", [None, "<<<<<<< HEAD", [], {SKILL: []}])
def test_without_a_sound_receipt_a_file_that_differs_is_the_users(receipt, project):
    project.write(SKILL, "Mine")
    if receipt is not None:
        project.write(".claude/swarm-receipt.json", receipt)
    assert project.ok("install claude")["files"][SKILL] == "kept"


@pytest.mark.parametrize(
    "settings", ['{"a": 1,}', [], {"hooks": []}, {"hooks": {"PreToolUse": {}}}, '{"hooks": {"Stop": []}, "hooks": {}}']
)
def test_settings_that_cannot_be_merged_stop_the_whole_install(settings, project):
    project.write(SETTINGS, settings)
    before = snapshot(project)
    done = project.swarm("install claude")
    assert (done.code, snapshot(project)) == (1, before)
    assert SETTINGS in done.err


def test_nothing_is_written_through_a_link(project, tmp_path):
    (tmp_path / "dotfiles").mkdir()
    (project.root / ".pi").symlink_to(tmp_path / "dotfiles")
    done = project.swarm("install pi")
    assert (done.code, list((tmp_path / "dotfiles").iterdir())) == (1, [])
    assert "symbolic link" in done.err


def test_claudes_settings_for_every_project_get_no_hook_that_only_one_folder_has(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project.root))
    before = snapshot(project)
    done = project.swarm("install claude")
    assert (done.code, snapshot(project)) == (1, before)
    assert "is your home folder" in done.err
    project.ok("install codex")


@pytest.mark.parametrize(("assistant", "folder"), [("claude", ".claude/hooks/swarm"), ("pi", ".pi/extensions/swarm")])
def test_the_hook_works_in_a_checkout_that_turns_line_ends_to_crlf(assistant, folder, project, tmp_path):
    project.ok(f"install {assistant}")
    copy = tmp_path / "checkout"
    for command in (["init", "-q"], ["add", "."], ["checkout-index", "--all", f"--prefix={copy}/"]):
        subprocess.run(["git", "-c", "core.autocrlf=true", *command], cwd=project.root, check=True, capture_output=True)
    assert b"\r\n" in (copy / f".{assistant}/skills/swarm/SKILL.md").read_bytes()
    call = b'{"tool_input": {"command": "swarm void latest B001"}}'
    done = subprocess.run(["sh", copy / folder / "ask-first.sh"], input=call, capture_output=True, check=True)
    assert b"voids an answer" in done.stdout
