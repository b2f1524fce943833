import subprocess
import sys

from ledger.storage.lock import exclusive

HOLDER = """
import pathlib, sys
from ledger.storage.lock import exclusive
with exclusive(pathlib.Path(sys.argv[1])) as held:
    print(held, flush=True)
    sys.stdin.read()
"""


def test_a_lock_is_refused_while_held_and_free_once_left(tmp_path):
    path = tmp_path / "new" / "run.lock"
    with exclusive(path) as first, exclusive(path) as second:
        assert (first, second) == (True, False)
    with exclusive(path) as third:
        assert third


def test_a_lock_dies_with_its_process(tmp_path):
    path = tmp_path / "run.lock"
    with subprocess.Popen([sys.executable, "-c", HOLDER, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        assert other.stdout.readline().strip() == b"True"
        with exclusive(path) as held:
            assert not held
        other.kill()
    with exclusive(path) as held:
        assert held


def test_the_lock_file_is_private(tmp_path):
    with exclusive(tmp_path / "run.lock"):
        assert (tmp_path / "run.lock").stat().st_mode & 0o777 == 0o600
