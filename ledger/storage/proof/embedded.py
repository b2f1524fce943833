"""The ledgers that a report carries: each one compressed, as base64, in a comment after the page's manifest."""

import base64
import re
import tempfile
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from msgspec import Struct

from ledger.blobs import Blob, Digest, Withheld, is_erased
from ledger.contracts.limits import MOST_PAGE_BYTES, MOST_PROOF_BYTES, MOST_PROOF_LEDGERS
from ledger.core.replay import needed_blobs
from ledger.errors import Mismatch, SwarmError
from ledger.events import RUN_ID
from ledger.projections.pages.manifest import OPENS, Manifest, read_manifest
from ledger.storage.ledger.store import Log, Store

_BEGINS = re.compile(rf"<!-- swarm-ledger ledger ({RUN_ID})\n".encode())
_ENDS = b"-->\n"
_PIECE = 48 << 10


class Page(Struct, frozen=True):
    body: bytes
    manifest: Manifest | None
    ledgers: dict[str, Path]
    """By run, side by side in a temporary folder."""


def is_page(path: Path) -> bool:
    with path.open("rb") as file:
        return starts_as_page(path.name, file.read(1024))


def starts_as_page(name: str, data: bytes) -> bool:
    start = data[:1024].removeprefix(b"\xef\xbb\xbf").lstrip()
    return start.startswith(b"<") or (name.lower().endswith((".html", ".htm")) and not start.startswith(b"SQLite"))


def _spare_blobs(log: Log) -> list[Digest]:
    """The blobs that a proof leaves out. An erased one stays, since a redaction on record answers for it."""
    opening, spare = None, set(log.store.digests())
    for entry in log.entries():
        opening = opening or entry.event
        spare.difference_update(needed_blobs(opening, entry))
    return [name for name in sorted(spare) if not is_erased(log.blob(name))]


def _copy_what_replay_needs(path: Path, copy: Path) -> None:
    """Copy twice: once to fix one state of the log, and again so that no byte of the spare blobs is left."""
    whole = copy.with_suffix(".whole")
    with closing(Store(path)) as store:
        store.copy_to(whole)
    with closing(Store(whole)) as store:
        with store.transaction(writing=True):
            store.replace((name, Blob(Withheld())) for name in _spare_blobs(Log(store)))
        store.copy_to(copy)
    whole.unlink()


def embedded(ledgers: dict[str, Path]) -> Iterator[bytes]:
    with tempfile.TemporaryDirectory(prefix="swarm-ledger-") as folder:
        for run, path in ledgers.items():
            copy, packer = Path(folder, run), zlib.compressobj(3)
            _copy_what_replay_needs(path, copy)
            yield f"<!-- swarm-ledger ledger {run}\n".encode()
            with copy.open("rb") as file:
                pieces = map(packer.compress, iter(partial(file.read, _PIECE), b""))
                yield from (base64.b64encode(piece) + b"\n" for piece in pieces if piece)
            yield base64.b64encode(packer.flush()) + b"\n" + _ENDS
            copy.unlink()


def _lines(path: Path) -> Generator[bytes, None, None]:
    """The file's lines, with the line ends that we wrote: a mail program or git may have changed them."""
    with path.open("rb") as file:
        for line in iter(partial(file.readline, MOST_PAGE_BYTES + 1), b""):
            yield line.rstrip(b"\r\n") + b"\n"


def _inflated(lines: Iterable[bytes]) -> Iterator[bytes]:
    unpacker = zlib.decompressobj()
    try:
        for line in lines:
            if line == _ENDS and unpacker.eof and not unpacker.unused_data:
                return
            rest = base64.b64decode(line[:-1], validate=True)
            while piece := unpacker.decompress(rest, 1 << 20):
                yield piece
                rest = unpacker.unconsumed_tail
    except (ValueError, zlib.error):
        pass
    raise Mismatch(None, "the ledger in the page was changed or cut short")


def _unpack(lines: Iterator[bytes], folder: Path, page: Path) -> dict[str, Path]:
    ledgers, size = dict[str, Path](), 0
    for line in filter(bytes.strip, lines):
        if not (begun := _BEGINS.fullmatch(line)) or (run := begun[1].decode()) in ledgers:
            raise Mismatch(None, "the page was changed: something was added at its end")
        ledgers[run] = folder / f"{run}.db"
        with ledgers[run].open("wb") as file:
            for piece in _inflated(lines):
                size += file.write(piece)
                if size > MOST_PROOF_BYTES or len(ledgers) > MOST_PROOF_LEDGERS:
                    raise SwarmError(
                        f"{page} holds more than {MOST_PROOF_LEDGERS} ledgers or {MOST_PROOF_BYTES >> 30} GiB of them. "
                        "Ask for the ledger's own file."
                    )
    return ledgers


@contextmanager
def open_page(path: Path) -> Iterator[Page]:
    """Raises Mismatch where what follows the page is not what we write."""
    body, manifest = bytearray(), None
    with closing(lines := _lines(path)), tempfile.TemporaryDirectory(prefix="swarm-ledger-") as folder:
        for line in lines:
            if line.startswith(OPENS):
                if (manifest := read_manifest(line)) is None:
                    raise Mismatch(None, "the page's note of what it was made from was changed, or is too new")
                break
            body += line
            if len(body) > MOST_PAGE_BYTES:
                raise SwarmError(f"{path} exceeds {MOST_PAGE_BYTES >> 20} MiB before its ledger, as no report does.")
        text = bytes(body.removeprefix(b"\xef\xbb\xbf").rstrip(b"\n"))
        del body
        yield Page(text, manifest, _unpack(lines, Path(folder), path))
