"""Warn of what looks like a secret in a context. It is only ever a warning, and never repeats what it found."""

from collections.abc import Iterator, Mapping

from ledger.contracts.shape import Source, source_text
from ledger.text.secrets import findings

_MOST_LINES = 5


def secret_warnings(contexts: Mapping[str, Source]) -> Iterator[str]:
    for name, source in contexts.items():
        if found := findings(source_text(source, []) or ""):
            places = ", ".join(f"line {line} ({what})" for line, what in list(found.items())[:_MOST_LINES])
            more = f" and {len(found) - _MOST_LINES} more" if len(found) > _MOST_LINES else ""
            yield (
                f'Context "{name}" looks as if it holds a secret: {source.path}, {places}{more}. A context is copied '
                "into every brief and stays in the ledger for good. Take the secret out; if a run has it, revoke it."
            )
