"""The HTML report, with its style and its script."""

GENERATOR = '<meta name="generator" content="swarm-ledger report">'


def is_report(data: bytes) -> bool:
    """Whether a file starts as our pages do."""
    return GENERATOR.encode() in data[:400]
