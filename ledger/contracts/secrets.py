"""Notice what looks like a secret in a context. It is only ever a warning, and never repeats what it found."""

import re
from collections.abc import Iterator, Mapping

from ledger.contracts.shape import Source, source_text

_LABEL = r"(?:api[_ -]?key|(?:access|secret|private|account)[_ -]?key|secret|token|passw(?:or)?d|passphrase)"
# Prose puts words after such labels too ("token: single-use"), so a value needs a letter and a digit.
_VALUE = r"(?![$<{%\[]|https?:)(?=[^\s\"']{0,99}[0-9])(?=[^\s\"']{0,99}[a-z])[^\s\"'(]{8,200}(?![^\s\"'])"
_PRIVATE_KEY = "a private key"
_SHAPES = {
    _PRIVATE_KEY: r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY",
    "an API key": r"(?<![\w-])(?:(?:sk-|[sr]k_live_|gsk_|gh[pousr]_|github_pat_|glpat-|xox[abp]-|xai-|AIza|pypi-)"
    r"(?=[\w-]{0,99}[0-9A-Z])[\w-]{20}|(?:hf|npm)_[A-Za-z0-9]{30}|A[KS]IA[0-9A-Z]{16})",
    "an access token": r"(?<![\w-])eyJ[\w-]{10,999}\.eyJ[\w-]{10}|\bBearer +(?=\S{0,99}[0-9])[\w.~+/=-]{16}"
    r"|Authorization: +Basic +[A-Za-z0-9+/]{12}",
    "a password in a URL": r"://[^\s/:@]{0,256}:(?![$<{*]|pass(?:word)?@)[^\s/@]{3,256}@",
    "a password or a key": rf"(?i){_LABEL}[\"'*`]{{0,2}} {{0,9}}[=:][*]{{0,2}} {{0,9}}[\"'`]?{_VALUE}",
}
_MOST_LINES = 5


def _findings(text: str) -> dict[int, str]:
    """What each suspect line seems to hold, by its number."""
    found: dict[int, str] = {}
    for what, shape in _SHAPES.items():
        line, position = 1, 0
        for match in re.finditer(shape, text):
            line, position = line + text.count("\n", position, match.start()), match.start()
            found.setdefault(line, what)
    return dict(sorted(found.items()))


def without_secrets(text: str) -> str:
    """For showing: each suspect line gives way to a note, and a private key is left out up to its end."""
    found = _findings(text)
    shown, in_key = [], False
    for number, line in enumerate(text.split("\n"), 1):
        if not in_key:
            shown.append(f"[not shown: {found[number]}]" if number in found else line)
        in_key = (in_key or found.get(number) == _PRIVATE_KEY) and "-----END" not in line
    return "\n".join(shown)


def secret_warnings(contexts: Mapping[str, Source]) -> Iterator[str]:
    for name, source in contexts.items():
        if found := _findings(source_text(source, []) or ""):
            places = ", ".join(f"line {line} ({what})" for line, what in list(found.items())[:_MOST_LINES])
            more = f" and {len(found) - _MOST_LINES} more" * (len(found) > _MOST_LINES)
            yield (
                f'Context "{name}" looks as if it holds a secret: {source.path}, {places}{more}. A context is copied '
                "into every brief and stays in the ledger for good. Take the secret out; if a run has it, revoke it."
            )
