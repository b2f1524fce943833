"""Write what is derived from a table in the source: `python scripts/generate.py`. A test fails while any is stale.

From the table of options come the manual's page of options and the keywords that type checkers read. From the list of
public names come the imports that they read.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import ledger
from ledger.cli.options import flag_of, help_of
from ledger.contracts.definitions.options import DRIVING, VERBS, Option, table
from ledger.flows.options import DriveOptions

ROOT = Path(__file__).resolve().parent.parent

_SECTIONS: dict[str, Callable[[Option], object]] = {
    "Chains and reviews": lambda option: "run" not in option.verbs.split(),
    "What a panel, a jury or a fanout is made of": lambda option: option.frozen,
    "Fanouts and reviews": lambda option: option.name in ("isolate", "gates"),
    "Agents, time and cost": lambda option: option.carried,
    "Only in Python": lambda option: option.type.word is None,
    "Approval, and the call itself": lambda option: True,
}
"""An option is in the first section that takes it."""
_ORDER = (1, 3, 5, 2, 0, 4)
"""In which the page has them."""


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _meaning(option: Option) -> str:
    said = [help_of(option).replace("{{vary.NAME}}", "`{{vary.NAME}}`").replace("!=, <, <=, >, >=", "`!= < <= > >=`")]
    if default := option.unset or option.default:
        said.append(f"Default: {default}.")
    return " ".join(said)


def _row(name: str) -> str:
    by_verb = {verb: options[name] for verb in VERBS if name in (options := table(verb, DriveOptions))}
    option = by_verb.get("run") or next(iter(by_verb.values()))
    meaning, otherwise = _meaning(option), dict[str, list[str]]()
    for verb, other in by_verb.items():
        if own := [part for part in re.split(r"(?<=\.) (?=[A-Z])", _meaning(other)) if part not in meaning]:
            otherwise.setdefault(" ".join(own), []).append(verb)
    meaning += "".join(f" For {_code(verbs)}: {said[0].lower()}{said[1:]}" for said, verbs in otherwise.items())
    meaning = meaning.replace(": default: ", ", the default is ")
    flag = f"`{flag_of(option)} {option.metavar}`".replace(" `", "`") if option.type.word else ""
    key = f"`{option.key.replace('fromRun', 'from')}`" if "run" in by_verb and not option.not_saved else ""
    verbs = "all" if len(by_verb) == len(VERBS) else ", ".join(by_verb)
    return f"| {flag} | `{name}` | {key} | {verbs} | {meaning} |"


def _option_tables() -> Iterator[str]:
    options = {name: option for verb in ("run", *VERBS) for name, option in table(verb, DriveOptions).items()}
    sections: dict[str, list[str]] = {[*_SECTIONS][at]: [] for at in _ORDER}
    for name in (name for name in DriveOptions.__struct_fields__ if name in options):
        sections[next(title for title, takes in _SECTIONS.items() if takes(options[name]))].append(_row(name))
    for title, rows in sections.items():
        yield from (f"## {title}", "", "| Flag | Python | File | Verbs | Meaning |", "|---|---|---|---|---|", *rows, "")
    yield from ("## What a file may not set", "")
    refused: dict[str, list[str]] = {}
    for option in (option for option in table("run").values() if option.not_saved):
        refused.setdefault(option.not_saved, []).append(option.flag)
    yield from (f"- {_code(flags)}. {why}" for why, flags in refused.items())


def _keywords() -> Iterator[str]:
    """`dry_run` is left out, since it chooses the overload, and so is what a verb takes by position."""
    verbs = {verb: {n: o for n, o in table(verb, DriveOptions).items() if n != "dry_run"} for verb in VERBS}

    def shared(among: Iterable[str]) -> dict[str, Option]:
        return {name: o for name, o in verbs["run"].items() if all(name in verbs[verb] for verb in among)}

    every, driving = shared(VERBS), shared(DRIVING.split())
    study = {name: verbs["run"].pop(name) for name in ("vary", "repeat")}
    del verbs["init"]["definition"]
    classes = [("_Every", "TypedDict", every, {}), ("_Driving", "_Every", driving, every)]
    classes += [("InitKeywords", "_Every", verbs["init"], every)]
    classes += [(f"{verb.title()}Keywords", "_Driving", verbs[verb], driving) for verb in DRIVING.split()]
    for title, base, options, inherited in (*classes, ("StudyKeywords", "RunKeywords", study, {})):
        yield from ("", "", f"class {title}({base}, total=False):")
        yield from (f"    {name}: {option.annotation}" for name, option in options.items() if name not in inherited)
    yield from ("", "")


def _public_imports() -> Iterator[str]:
    for module, names in sorted(ledger._NAMES.items()):
        yield from (f"    from ledger.{module} import {name} as {name}" for name in sorted(names))


_PARTS = {
    "docs/reference/options.md": ("<!-- options: begin -->", "<!-- options: end -->", _option_tables),
    "ledger/actions/keywords.py": ("# generated: begin", "# generated: end", _keywords),
    "ledger/__init__.py": ("    # generated: begin", "    # generated: end", _public_imports),
}


def generated() -> dict[str, str]:
    """By path, each file as it should be."""
    files = {}
    for path, (begin, end, lines) in _PARTS.items():
        text = (ROOT / path).read_text("utf-8")
        files[path] = "\n".join([text[: text.index(begin)] + begin, *lines(), text[text.index(end) :]])
    return files


if __name__ == "__main__":
    for path, text in generated().items():
        (ROOT / path).write_text(text, "utf-8", newline="\n")
