"""What a report was made from, in a comment after its last tag, so that `verify` can make it again.

Whoever edits the page can edit this too. So it holds no free text: nothing in it reaches a reader but ids and figures.
"""

import re
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from ledger.events import RUN_ID
from ledger.projections.views import Basis

OPENS = b"<!-- swarm-ledger made this page from: "
_LINE = re.compile(re.escape(OPENS) + rb"([^<>]*) -->\n?")
_PRINTED_CHECK = re.compile(rf"swarm replay ({RUN_ID}) --head ([0-9a-f]{{64}})</pre>".encode())


class Manifest(Struct, frozen=True):
    release: Annotated[str, Meta(pattern=r"\A[0-9A-Za-z.+!-]{1,40}\Z")]
    shown: Annotated[tuple[Basis, ...], Meta(min_length=1, max_length=2)]


def manifest_line(manifest: Manifest) -> bytes:
    text = msgspec.json.encode(manifest).replace(b"<", b"\\u003c").replace(b">", b"\\u003e")
    return b"\n" + OPENS + text + b" -->\n"


def read_manifest(line: bytes) -> Manifest | None:
    try:
        return msgspec.json.decode(found[1], type=Manifest) if (found := _LINE.fullmatch(line)) else None
    except (ValueError, RecursionError, msgspec.MsgspecError):
        return None


def printed_heads(page: bytes) -> dict[str, str]:
    """By run. A page from before manifests names them only in the command that it prints."""
    return {run.decode(): head.decode() for run, head in _PRINTED_CHECK.findall(page)[:2]}
