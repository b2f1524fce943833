"""A repository for a copy of the project: its own refs and index, and the original's objects, which it only reads."""

import os
import re
import shutil
from pathlib import Path

_SHARED = ("config", "info", "hooks", "refs", "packed-refs", "reftable", "shallow")
_OF_A_WORKTREE = ("HEAD", "index", "sharedindex.*", "config.worktree", "info/sparse-checkout")
_POINTS_AWAY = re.compile(rb"(?im)^[ \t]*(worktree|bare)[ \t]*=.*$")
"""Settings by which git would work in the original's files, or in none."""


def _followed(pointer: Path, start: bytes = b"") -> Path:
    return (pointer.parent / os.fsdecode(pointer.read_bytes().removeprefix(start).strip())).resolve()


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, ignore_dangling_symlinks=True)
    elif source.is_file():
        shutil.copy2(source, target)


def copy_repository(dot_git: Path, target: Path) -> None:
    """`dot_git` may be the pointer of a worktree or a submodule. If it leads to no repository, nothing is made."""
    own = _followed(dot_git, b"gitdir:") if dot_git.is_file() else dot_git.resolve()
    if not (own / "HEAD").is_file():
        return
    common = _followed(own / "commondir") if (own / "commondir").is_file() else own
    (target / "objects/info").mkdir(parents=True)
    (target / "objects/info/alternates").write_bytes(os.fsencode((common / "objects").as_posix()) + b"\n")
    for name in _SHARED:
        _copy(common / name, target / name)
    for source in (source for pattern in _OF_A_WORKTREE for source in own.glob(pattern)):
        _copy(source, target / source.relative_to(own))
    for config in target.glob("config*"):
        config.write_bytes(_POINTS_AWAY.sub(b"", config.read_bytes()))
