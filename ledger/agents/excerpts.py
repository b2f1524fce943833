"""Keep the start and the end of long output, without its secrets."""

from collections.abc import Collection

from ledger.agents.redaction import scrub_bytes

END = 64 << 10
"""How many bytes of each end are kept."""
_MARGIN = 4 << 10
"""Searched beyond each cut, so that a secret which lies across it is found."""


def too_long(reply: bytes, longest: int | None) -> str | None:
    """Why the reply counts as cut off, if it is past the request's limit."""
    return f"The reply exceeds {longest / (1 << 20):g} MiB." if longest is not None and len(reply) > longest else None


def excerpt(data: bytes, secrets: Collection[str], most: int = 2 * (END + _MARGIN)) -> bytes:
    """All of it, up to `most` bytes. The search for secrets is slow, so it never sees what is dropped."""
    if len(data) <= most:
        return scrub_bytes(data, secrets)
    start = scrub_bytes(data[: END + _MARGIN], secrets)[:-_MARGIN]
    end = scrub_bytes(data[-END - _MARGIN :], secrets)[_MARGIN:]
    return b"%b\n[%d bytes left out]\n%b" % (start, len(data) - 2 * END, end)
