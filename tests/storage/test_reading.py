import os

import pytest

from ledger.contracts.questions.answer import NOT_A_FILE, TOO_LARGE
from ledger.errors import SwarmError
from ledger.storage.files.reading import MAX_FILE, read_answer, read_input


@pytest.fixture
def root(tmp_path):
    (tmp_path / "file").write_bytes(b"12345")
    (tmp_path / "folder").mkdir()
    (tmp_path / "link").symlink_to("file")
    os.mkfifo(tmp_path / "pipe")
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(MAX_FILE + 1)
    return tmp_path


def test_only_a_regular_answer_file_within_the_limit_is_read(root):
    found = [read_answer(root / name) for name in ("file", "folder", "link", "pipe", "huge", "absent", "file/below")]
    assert found == [b"12345", NOT_A_FILE, NOT_A_FILE, NOT_A_FILE, TOO_LARGE, None, None]


def test_a_file_of_exactly_the_limit_is_read(root):
    assert read_input(root, "Reply", "file", 5).data == b"12345"


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("absent", "Reply does not exist: absent."),
        ("folder", "Reply is not a regular file: folder."),
        ("pipe", "Reply is not a regular file: pipe."),
        ("file", "Reply exceeds 4 bytes: file."),
        pytest.param("x" * 300, "Reply cannot be read", id="long name"),
    ],
)
def test_an_input_that_is_not_read_says_why(root, name, start):
    with pytest.raises(SwarmError, match=f"^{start}"):
        read_input(root, "Reply", name, 4)
