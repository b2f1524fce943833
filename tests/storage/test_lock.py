import subprocess
import sys

from ledger import layout
from ledger.errors import SwarmError
from ledger.storage.files.writing import exclusive

HOLDER = """
import pathlib, sys
from ledger.storage.files.writing import exclusive
with exclusive(pathlib.Path(sys.argv[1]), "run", "Held."):
    print(True, flush=True)
    sys.stdin.read()
"""


def is_free(root):
    try:
        with exclusive(root, "run", "Held."):
            return True
    except SwarmError as refusal:
        assert str(refusal) == "Held."
        return False


def test_a_lock_is_refused_while_held_and_free_once_left(tmp_path):
    with exclusive(tmp_path, "run", "Held."):
        assert not is_free(tmp_path)
    assert is_free(tmp_path)


def test_a_lock_dies_with_its_process(tmp_path):
    holder = [sys.executable, "-c", HOLDER, tmp_path]
    with subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        assert other.stdout.readline().strip() == b"True"
        assert not is_free(tmp_path)
        other.kill()
    assert is_free(tmp_path)


def test_the_lock_file_is_private(tmp_path):
    with exclusive(tmp_path, "run", "Held."):
        assert (tmp_path / layout.LEDGERS / "run.lock").stat().st_mode & 0o777 == 0o600
