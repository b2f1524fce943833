"""The files that a diff changes, and what stands out among them. Replay repeats this, so it never changes."""

import codecs
import re
from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta, Struct

from ledger.text.encoding import as_printed

_TEST_PATH = (
    r"(?:^|/)(?:(?i:tests?|specs?|__tests__|e2e)/|test[_-][^/]*$|tests?\.\w+$)|(?:[._-](?:test|spec)|Tests?|Spec)\.\w+$"
)
_TEST = (
    rb"[ \t]*(?:(?:async )?def test|func Test|(?:it|test)[( ][ \t]*[\"'`]"
    rb"|@Test\b|#\[(?:\w+::)?test\]|\[(?:Fact|Test)\])"
)
_READS = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    "rake": ("Rakefile",),
    "tox": ("tox.ini", "tox.toml"),
    "nox": ("noxfile.py",),
    "pytest": ("conftest.py", "pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini"),
    "pre-commit": (".pre-commit-config.yaml",),
    "cargo": ("Cargo.toml",),
    "mvn": ("pom.xml",),
    **dict.fromkeys(("gradle", "gradlew"), ("build.gradle", "build.gradle.kts")),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json",)),
}
"""The files, in any folder, that tell these programs what to run."""


GitHash = Annotated[str, Meta(pattern=r"\A[0-9a-f]{40,64}\Z")]


class Change(Struct, frozen=True, array_like=True):
    """What a commit changes, by which it is known again under another hash."""

    start: GitHash
    """Where it left its base."""
    tree: GitHash
    lines: str
    """A digest of the modes, and of the lines that come and go in each file, in their order, wherever those stand."""
    files: str = ""
    """A digest of the files' names."""


class ChangedFile(Struct, frozen=True, rename="camel"):
    path: str
    """From the top of the repository."""
    change: Literal["added", "modified", "deleted", "renamed"]
    added: int
    removed: int
    """Lines."""
    tests_removed: int = 0
    """How many more definitions of tests it lost than it gained."""
    was: str | None = None
    """Its path before a rename."""

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.path, self.was) if self.was else (self.path,)


def sections(diff: bytes) -> Iterator[tuple[bytes, bytes, bytes]]:
    """For each file: its header, the mark that starts its first hunk, and the rest."""
    return (file.partition(b"\n@@") for file in re.split(rb"(?m)^(?=diff --git )", diff) if file)


def _unquoted(name: bytes) -> str:
    """Git writes an unusual name as a C string."""
    return as_printed(codecs.decode(name[1:-1], "unicode_escape").encode("latin-1") if name[:1] == b'"' else name)


def changed_files(diff: bytes) -> tuple[ChangedFile, ...]:
    found = []
    for header, _, body in sections(diff):
        if not header.startswith(b"diff --git "):
            continue
        names = header.partition(b"\n")[0].removeprefix(b"diff --git ")
        tests = len(re.findall(b"\n-" + _TEST, body)) - len(re.findall(rb"\n\+" + _TEST, body))
        sizes = body.count(b"\n+"), body.count(b"\n-"), max(tests, 0)
        if renamed := re.search(rb"\nrename from (.*)\nrename to (.*)", header):
            found.append(ChangedFile(_unquoted(renamed[2]), "renamed", *sizes, _unquoted(renamed[1])))
            continue
        path = _unquoted(names[: len(names) // 2]).removeprefix("a/")  # It is named twice.
        gone, new = b"\ndeleted file mode" in header, b"\nnew file mode" in header
        found.append(ChangedFile(path, "deleted" if gone else "added" if new else "modified", *sizes))
    return tuple(found)


def is_test(path: str) -> bool:
    return re.search(_TEST_PATH, path) is not None


def named_by(command: str) -> set[str]:
    """Each word of a shell command, as a path. A quoted name with spaces is one too."""
    words = re.findall(r"""[^\s"';&|<>()=`]+""", command) + [q[1] for q in re.findall(r"""(["'])(.*?)\1""", command)]
    modules = [f"{name.replace('.', '/')}.py" for name in re.findall(r"(?:^|\s)-m\s+([\w.]+)", command)]
    return {word.replace("\\", "/").removeprefix("./") for word in (*words, *modules)}


def steers(path: str, words: set[str]) -> bool:
    """Whether a command with these words names the file, or runs a program that takes its orders from it."""
    name = path.rpartition("/")[2]
    named = any("/".join(path.split("/")[depth:]) in words for depth in range(path.count("/") + 1))  # After a `cd`.
    return named or any(name in _READS.get(word.rpartition("/")[2], ()) for word in words)
