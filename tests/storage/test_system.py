"""Windows is simulated here: its paths, its errors and what its `lstat` returns."""

import os
import sqlite3
from contextlib import closing
from pathlib import PurePosixPath, PureWindowsPath
from types import SimpleNamespace

import pytest

from ledger.errors import SwarmError
from ledger.storage.files import paths
from ledger.storage.files.paths import inside
from ledger.storage.files.writing import Folder
from ledger.storage.ledger.store import Store


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (PureWindowsPath(r"\\server\share\a b#.db"), "file:////server/share/a%20b%23.db"),
        (PureWindowsPath(r"C:\work\a.db"), "file:///C:/work/a.db"),
        (PurePosixPath("/work/a?.db"), "file:///work/a%3F.db"),
    ],
)
def test_a_ledgers_uri_names_no_host(path, uri):
    assert paths.sqlite_uri(path) == uri


def test_sqlite_opens_the_uri_of_a_network_share(project):
    share = PureWindowsPath(f"/{project.ledger(project.jury())}")
    assert not share.as_uri().startswith("file:///")
    with closing(sqlite3.connect(f"{paths.sqlite_uri(share)}?mode=rw", uri=True)) as db:
        assert db.execute("SELECT min(seq) FROM events").fetchall() == [(1,)]


def test_a_commit_asks_the_drive_to_empty_its_cache(project):
    with closing(Store(project.ledger(project.jury()))) as store:
        assert store._all("PRAGMA fullfsync") == [(1,)]


def test_a_junction_is_a_link_and_a_cloud_folder_is_not(tmp_path, monkeypatch):
    real, tags = os.lstat, {"junction": 0xA0000003, "cloud": 0x9000001A}
    for name in tags:
        (tmp_path / name).mkdir()

    def lstat(path, **options):
        status, tag = real(path, **options), tags.get(os.path.basename(path))
        return SimpleNamespace(st_mode=status.st_mode, st_reparse_tag=tag) if tag else status

    monkeypatch.setattr(os, "lstat", lstat)
    assert inside(tmp_path, "Context", "cloud/a.md") == "cloud/a.md"
    with pytest.raises(SwarmError, match="may not pass through"):
        inside(tmp_path, "Context", "junction/a.md")
    with pytest.raises(SwarmError, match="must be a real folder"):
        Folder(tmp_path, "scratch").put("junction/a.md", b"a")


def held_open(monkeypatch, times):
    real, refusals = os.replace, iter(range(times))

    def replace(source, target):
        if next(refusals, None) is None:
            return real(source, target)
        error = PermissionError(13, "Access is denied", source)
        error.winerror = 5
        raise error

    monkeypatch.setattr(os, "replace", replace)
    monkeypatch.setattr(paths.time, "sleep", lambda _: None)


def test_a_file_that_another_program_holds_for_a_moment_is_replaced(tmp_path, monkeypatch):
    held_open(monkeypatch, 3)
    Folder(tmp_path, "scratch").put("tally.md", b"new")
    assert (tmp_path / "tally.md").read_bytes() == b"new"


def test_a_file_that_stays_open_is_named(tmp_path, monkeypatch):
    held_open(monkeypatch, 100)
    with pytest.raises(PermissionError, match=r"open in another program.*tally\.md"):
        Folder(tmp_path, "scratch").put("tally.md", b"new")
