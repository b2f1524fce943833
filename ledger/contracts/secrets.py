"""Warn of what looks like a secret in a context or a reply. A warning never repeats what was found."""

from collections.abc import Iterable, Iterator, Mapping

from ledger.contracts.shape import Source, source_text
from ledger.text.encoding import as_printed
from ledger.text.escaping import first_few
from ledger.text.secrets import findings

_MOST_LINES = 5


def _places(source: Source) -> str:
    found = findings(source_text(source, []) or "")
    places = ", ".join(f"line {line} ({what})" for line, what in list(found.items())[:_MOST_LINES])
    return places + (f" and {len(found) - _MOST_LINES} more" if len(found) > _MOST_LINES else "")


def template_warnings(template: Source) -> Iterator[str]:
    if places := _places(template):
        yield (
            f"The template looks as if it holds a secret: {template.path}, {places}. "
            "It is in every brief, and no redaction erases it."
        )


def secret_warnings(contexts: Mapping[str, Source]) -> Iterator[str]:
    for name, source in contexts.items():
        if places := _places(source):
            yield (
                f'Context "{name}" looks as if it holds a secret: {source.path}, {places}. A context is copied '
                "into every brief and into the ledger. Take the secret out; if a run has it, revoke it and erase it "
                f"with: swarm redact RUN --context {name} --reason TEXT"
            )


def reply_warnings(run: str, replies: Iterable[tuple[str, bytes]]) -> tuple[str, ...]:
    """One for all. Each reply comes with its unit."""
    found = {unit: what for unit, data in replies for what in findings(as_printed(data).replace("\0", "")).values()}
    if not found:
        return ()
    places = first_few([f"{unit} ({what})" for unit, what in found.items()], _MOST_LINES)
    return (
        f"A reply looks as if it holds a secret: {places}. It is in the ledger now. If it is one, revoke it, and "
        f"erase it with: swarm redact {run} --unit {next(iter(found))} --reason TEXT",
    )


def diff_warning(run: str, issue: str, diff: bytes) -> str | None:
    """Of the lines that it adds."""
    added = "\n".join(line[1:] for line in as_printed(diff).split("\n") if line.startswith("+"))
    if not (found := findings(added)):
        return None
    return (
        f"The change for issue {issue} looks as if it adds a secret ({next(iter(found.values()))}). It is on the "
        "branch and in the ledger now. If it is one, revoke it, do not push the branch, and erase it with: "
        f"swarm redact {run} --unit {issue} --reason TEXT"
    )
