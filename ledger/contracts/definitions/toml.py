"""TOML as people save it: its values, and the line of each key, which `tomllib` does not give."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ledger.contracts.shape import Source, source_text
from ledger.errors import InputError

_STRING = r'''"""(?:\\.|[^\\])*?"{3,5}|\'\'\'.*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*\''''
_KEY = r"""(?:"(?:\\.|[^"\\\n])*"|'[^'\n]*'|[^=\]"'\n])+"""
_FIXES = {
    "^\\s*```": "Remove the lines of ``` that came with it.",
    '^[^"]*[\u00a0\u202f\u3000]': "The line has a no-break or a wide space. Type a plain one in its place.",
    "[“”‘’]": 'Use straight quotes, as in "text".',
    r"\\(?![\\\"nt])": "Write / between folders. A text that holds \\ goes in single quotes.",
    r"=\s*(?:True|False|TRUE|FALSE|yes|no)\s*$": "Write true or false, in lower case.",
    r"^[^=]*:|\{[^=]*:": 'Write key = value, as in type = "boolean".',
    r'(^|[{,])[^="]*(\w +\w|[^\x00-\x7f])[^="]*=': "Put a key with spaces or accents in quotes.",
    r"=\s*[0-9]+,[0-9]+\s*$|=\s*\.[0-9]|[0-9]%": "Write a number as 0.25.",
    r'^[^"]*"[^"]*$': 'Close the quotes. A text of several lines goes between """ and """.',
    r"=\s*\{[^}]*$": "Keep { } on one line, or write a [table] of its own.",
    "": 'Put each text in quotes, as in key = "text", and commas between the items of a list.',
}
"""By what the line looks like. The first that fits is given."""


def _as_spelled(number: str) -> str | float:
    """A varied number is shown to the units, and 7.90 is a price where 7.9 is none."""
    return number if re.fullmatch(r"-?[0-9]+\.[0-9]+", number) else float(number)


def parse_toml(source: Source) -> tuple[dict[str, Any], str]:
    """Its values and its text. Raises InputError."""
    import tomllib

    problems: list[str] = []
    if (text := source_text(source, problems)) is None:
        raise InputError(*problems)
    text = re.sub(r"\r\n?", "\n", text)
    try:
        values = tomllib.loads(text)
        if "vary" in values:
            values["vary"] = tomllib.loads(text, parse_float=_as_spelled)["vary"]
        return values, text
    except tomllib.TOMLDecodeError as error:
        why, lines = str(error).partition(" (at ")[0], text.rstrip().split("\n")
        found = re.search(r"\(at line (\d+)", str(error))
        number = min(int(found[1]), len(lines)) if found else len(lines)
        fix = next(fix for looks, fix in _FIXES.items() if re.search(looks, lines[number - 1][:1000]))
        if re.match("Cannot|Duplicate", why):
            fix = "That key is given twice. Keep one."
        raise InputError(f"{source.label} is not valid TOML: {source.path}, line {number}: {why}. {fix}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{source.label} has a value that is too deep or too long: {source.path}. Mend it.") from None


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """Each with its first line. The text must be valid TOML."""
    start, depth, line = 0, 0, 1
    for token in re.finditer(rf"(?s){_STRING}|#[^\n]*|[][{{}}\n]", text + "\n"):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if token[0] == "\n" and not depth:
            yield line, text[start : token.start()].strip()
            start, line = token.end(), line + text.count("\n", start, token.end())


def key_lines(text: str) -> dict[str, tuple[int, int]]:
    """By place, such as `questions.buys.ask` or `jurors[2]`: the line of its key, and that of its value's start."""
    import tomllib

    lines: dict[str, tuple[int, int]] = {}
    table, listed = list[str](), Counter[str]()
    for line, statement in _statements(text):
        if statement.startswith("#") or not (found := re.match(rf"(\[*)({_KEY})", statement)):
            continue
        keys, nested = [] if found[1] else table.copy(), tomllib.loads(f"{found[2]} = 0")
        while isinstance(nested, dict):
            [(key, nested)] = nested.items()
            keys.append(key)
        starts = line + statement.partition("\n")[0].endswith(('"""', "'''")) * ("\n" in statement)
        for depth in range(len(keys)):
            lines.setdefault(".".join(keys[: depth + 1]), (line, starts))
        if found[1] == "[[":
            listed[name := ".".join(keys)] += 1
            keys[-1] += f"[{listed[name] - 1}]"
            lines[".".join(keys)] = line, line
        table = keys if found[1] else table
    return lines
