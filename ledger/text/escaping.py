"""Other people's text, made safe to show: it stays text in a terminal and in Markdown."""

import re
from collections.abc import Iterable, Sequence

# C0 and C1 controls, line separators, bidirectional overrides, and halves of emoji.
_UNSAFE = "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
_SPELLED = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}
_MARKUP = (
    r"[\\`*\[\]<>|~]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|&(?=#?[A-Za-z0-9]+;)"
    r"|^[#+=-]|(?<= )#(?=#*$)|(?<=[0-9])[.)](?= |$)"
)


def _spell(found: re.Match[str]) -> str:
    code = ord(found[0])
    return _SPELLED.get(found[0]) or (f"\\x{code:02x}" if code < 256 else f"\\u{code:04x}")


def line(text: str) -> str:
    """One line for a terminal: every control character, line feed included, is spelled out."""
    return text if text.isprintable() else re.sub(_UNSAFE, _spell, text)


def lines(text: str) -> list[str]:
    """A longer text for a terminal, keeping its lines and its indentation."""
    return [line(part.expandtabs(4)) for part in text.replace("\r\n", "\n").rstrip("\n").split("\n")]


def json_safe(text: str) -> str:
    """JSON with the same value, and none of the controls that JSON allows raw."""
    if text.isascii() and "\x7f" not in text:
        return text
    return re.sub("[\x7f" + _UNSAFE.partition("\x7f")[2], lambda found: f"\\u{ord(found[0]):04x}", text)


def markdown(text: str) -> str:
    """One line of Markdown that renders as exactly this text, in a paragraph, a heading or a table's cell."""
    if text.isalnum():
        return text
    flat = line(re.sub("[ \t\r\n]+", " ", text).strip(" "))

    def escape(found: re.Match[str]) -> str:
        starts_list = found[0] not in ".)" or re.fullmatch("[0-9]{1,9}", flat[: min(found.start(), 10)])
        return "\\" + found[0] if starts_list else found[0]

    escaped = re.sub(_MARKUP, escape, flat)
    return escaped.replace("$", "\\$") if escaped.count("$") > 1 else escaped  # Two of them make a formula.


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that nothing in the text can close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text.removesuffix(chr(10))}\n{fence}"


def block(text: str) -> str:
    """An agent's or a command's text as a Markdown block."""
    return fenced("\n".join(lines(text)))


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def both_ends(text: str, most: int) -> str:
    """A long text cut in the middle, since programs put the reason first or last."""
    half = most // 2
    return text if len(text) <= most else f"{text[:half]}\n[{len(text) - 2 * half} characters left out]\n{text[-half:]}"


def gist(text: str, most: int = 160) -> str:
    """A message that may hold a traceback, in one line: how it opens, and the error or words that end it."""
    if len(text) <= most and "\n" not in text and "Traceback (" not in text:
        return text
    start, last = (
        clipped(re.split(r"\n| …| Traceback \(", text.strip())[0], most // 3),
        text.strip().rpartition("\n")[2],
    )
    room, errors = most - len(start), [found.start() for found in re.finditer(r"\b\w{0,50}(?:Error|Exception): ", last)]
    return f"{start} … {clipped(last[errors[-1] :], room) if errors else last.strip()[-room:]}"


def without_colours(text: str) -> str:
    """The text without its colour codes. Any other control character stays, to be spelled out."""
    return re.sub(r"\x1b(?:\[[0-9;:]*[mK]|\(B)", "", text)


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def first_few(names: Sequence[str], most: int) -> str:
    return ", ".join([*names[:most], "..."] if len(names) > most else names)


_MOST_LISTED = 12


def nearest(word: str, known: Iterable[str]) -> str | None:
    from difflib import get_close_matches  # Only errors pay for this import.

    by_lower = {name.lower(): name for name in known}
    close = get_close_matches(word[:100].lower(), by_lower, n=1)
    return by_lower[close[0]] if close else None


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence naming the nearest of `known`, or else listing them."""
    names = list(known)
    if close := nearest(word, names):
        return f'Did you mean "{close}"?'
    if not names:
        return "There are none."
    return f"Known: {', '.join(names[:_MOST_LISTED])}{', ...' if len(names) > _MOST_LISTED else '.'}"
