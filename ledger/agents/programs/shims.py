"""Windows runs a .cmd or .bat file through cmd.exe, which reads its arguments as commands."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from ledger.text.encoding import text_of
from ledger.text.escaping import clipped

_NPM_TARGET = re.compile(r'"%(?:dp0%|~dp0)\\([^"%]+)" +%\*')
_SPECIAL = re.compile(r'["%!^&|<>\r\n]')


def direct(argv: Sequence[str], path: str | None) -> Sequence[str]:
    """The command line with npm's shim replaced by what it starts. Raises ValueError if cmd.exe would misread it."""
    if not argv[0].lower().endswith((".cmd", ".bat")):
        return argv
    if start := _started_by(Path(argv[0]), path):
        return (*start, *argv[1:])
    if word := next(filter(_SPECIAL.search, argv[1:]), None):
        raise ValueError(
            f"{Path(argv[0]).name} runs through cmd.exe, which would misread the argument {clipped(word, 40)}. "
            "Use the program that it starts."
        )
    return argv


def _started_by(shim: Path, path: str | None) -> tuple[str, ...]:
    script = text_of(shim.read_bytes())
    found = _NPM_TARGET.search(script)
    if not found or not (target := shim.parent.joinpath(*found[1].split("\\"))).is_file():
        return ()
    if target.suffix.lower() == ".exe":
        return (str(target),)
    node = shutil.which("node.exe", path=shim.parent) or shutil.which("node.exe", path=path)
    return (node, str(target)) if node and "node.exe" in script else ()
