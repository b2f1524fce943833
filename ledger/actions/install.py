"""`install`: put the skill, the hook and the extension where a project's assistant looks for them.

A receipt beside them holds the digest of all that we wrote. That is how a later version tells its own old files,
which it upgrades, from those that the user changed, which it leaves.
"""

import os
from pathlib import Path
from typing import Literal

from msgspec import Struct

from ledger.contracts.shape import document
from ledger.errors import SwarmError
from ledger.result import Result
from ledger.storage.files.paths import PathLike, project_root
from ledger.storage.files.reading import packaged
from ledger.storage.files.writing import editable_json, existing, write_all
from ledger.text import js
from ledger.text.encoding import digest
from ledger.text.escaping import suggest

Outcome = Literal["written", "upgraded", "current", "kept"]

_SOURCE = "data/assistants"
_SKILL = "skills/swarm/SKILL.md"
_HOOK = {"ask-first.sh": "ask-first.sh", "ask-first.awk": "ask-first.awk", ".gitattributes": "gitattributes"}
_CLAUDE_HOOKS = ".claude/hooks/swarm"
_CLAUDE_SETTINGS = ".claude/settings.json"


class AssistantFiles(Struct, frozen=True):
    receipt: str
    files: dict[str, str]
    """The packaged file, by its path in the project."""
    next: str


TARGETS = {
    "claude": AssistantFiles(
        ".claude/swarm-receipt.json",
        {f".claude/{_SKILL}": _SKILL, **{f"{_CLAUDE_HOOKS}/{name}": source for name, source in _HOOK.items()}},
        "start claude in the project, and ask for a panel, a jury or a fanout",
    ),
    "pi": AssistantFiles(
        ".pi/swarm-receipt.json",
        {
            f".pi/{_SKILL}": _SKILL,
            ".pi/extensions/swarm/index.ts": "pi-extension.ts",
            **{f".pi/extensions/swarm/{name}": source for name, source in _HOOK.items()},
        },
        "start pi in the project, trust the project when it asks, and type /chains",
    ),
    "codex": AssistantFiles(
        ".agents/swarm-receipt.json",
        {f".agents/{_SKILL}": _SKILL},
        "start codex in the project, and ask it to use the swarm skill for a panel, a jury or a fanout",
    ),
}


class Installed(Result, frozen=True, kw_only=True):
    assistant: str
    files: dict[str, Outcome]
    warnings: tuple[str, ...]
    next: str


def install(assistant: str, *, directory: PathLike = ".") -> Installed:
    """For `claude`, `pi` or `codex`. Everything is read and decided before anything is written."""
    if assistant not in TARGETS:
        raise SwarmError(f'Unknown assistant "{assistant}". {suggest(assistant, TARGETS)}')
    root, target = project_root(directory), TARGETS[assistant]
    if assistant == "claude" and root == Path(os.path.expanduser("~")).resolve():
        # Every other project would look for the hook in its own folder, and a hook that fails blocks the command.
        raise SwarmError(
            f"{root} is your home folder, whose {_CLAUDE_SETTINGS} holds for every project. Nothing was installed. "
            "Run this in a project's folder, or install the plugin to have swarm in all of them."
        )
    before = _read_receipt(root, target.receipt)
    receipt, outcomes, writes = dict(before), dict[str, Outcome](), dict[str, bytes]()

    def settle(path: str, found: bytes | None, ours: bytes, whole: bytes) -> None:
        outcome = outcomes[path] = _outcome(found, ours, before.get(path))
        if outcome != "kept":
            receipt[path] = _fingerprint(ours)
        if outcome in ("written", "upgraded"):
            writes[path] = whole

    for path, name in target.files.items():
        source, ours = existing(root, "An installed file", path), packaged(f"{_SOURCE}/{name}")
        if (assistant, name) == ("claude", _SKILL):
            ours = _with_hook(ours)
        settle(path, source.data if source else None, ours, ours)
    if assistant == "claude":
        settle(_CLAUDE_SETTINGS, *_hook_in_settings(root))
    if receipt != before:
        writes[target.receipt] = js.dumps(receipt)
    write_all(root, writes)
    warnings = tuple(_kept(path, assistant) for path, outcome in outcomes.items() if outcome == "kept")
    return Installed(status="installed", assistant=assistant, files=outcomes, warnings=warnings, next=target.next)


def _fingerprint(data: bytes) -> str:
    """Git may have changed the line ends, which is no edit of the user's."""
    return digest(data.replace(b"\r\n", b"\n"))


def _outcome(found: bytes | None, ours: bytes, written: object) -> Outcome:
    if found is None:
        return "written"
    if _fingerprint(found) == _fingerprint(ours):
        return "current"
    return "upgraded" if _fingerprint(found) == written else "kept"


def _kept(path: str, assistant: str) -> str:
    what = f"The swarm hook in {path}" if path == _CLAUDE_SETTINGS else path
    return f"{what} has changes of yours, and is kept. For this version's, remove it and run: swarm install {assistant}"


def _read_receipt(root: Path, path: str) -> dict[str, object]:
    """A damaged receipt vouches for nothing, so every file that differs is kept."""
    source = existing(root, "The receipt", path)
    receipt = document(source, []).value if source else None
    return receipt if isinstance(receipt, dict) else {}


def _with_hook(skill: bytes) -> bytes:
    """Started in a subfolder, Claude Code finds the project's skills but not its settings, so the skill has it too."""
    hooks = js.loads(packaged(f"{_SOURCE}/claude-hooks.json").decode("utf-8"))["hooks"]
    script = '"${CLAUDE_PLUGIN_ROOT}/../../hooks/swarm/ask-first.sh"'  # For a skill, that is its own folder.
    hooks["PreToolUse"][0]["hooks"][0]["command"] = f"[ ! -f {script} ] || sh {script}"
    return skill.replace(b"\n---", f"\nhooks: {js.compact(hooks)}\n---".encode(), 1)


def _hook_in_settings(root: Path) -> tuple[bytes | None, bytes, bytes]:
    """Our entry as the settings have it, our entry as it should be, and all the settings with that one in place."""
    plugin = packaged(f"{_SOURCE}/claude-hooks.json").decode("utf-8")
    moved = plugin.replace(f"${{CLAUDE_PLUGIN_ROOT}}/ledger/{_SOURCE}", f"${{CLAUDE_PROJECT_DIR}}/{_CLAUDE_HOOKS}")
    (ours,) = js.loads(moved)["hooks"]["PreToolUse"]
    source = existing(root, "Claude Code's settings file", _CLAUDE_SETTINGS)
    settings = editable_json(source) if source and source.data.strip() else {}
    hooks = settings.setdefault("hooks", {}) if isinstance(settings, dict) else None
    entries = hooks.setdefault("PreToolUse", []) if isinstance(hooks, dict) else None
    if not isinstance(entries, list):
        raise SwarmError(
            f'{_CLAUDE_SETTINGS} must be an object, with an object under "hooks" and a list under "hooks.PreToolUse". '
            "Nothing was installed; mend it and try again."
        )
    at = next((i for i, entry in enumerate(entries) if f"{_CLAUDE_HOOKS}/" in js.compact(entry)), len(entries))
    found = js.dumps(entries[at]) if at < len(entries) else None
    entries[at : at + 1] = [ours]
    return found, js.dumps(ours), js.dumps(settings)
