"""The `swarm` block of `_bmad/config.yaml`."""

import re
from typing import Any

from ledger.contracts import limits
from ledger.contracts.recorded import Settings
from ledger.contracts.shape import Source, source_text
from ledger.text import js
from ledger.text.escaping import suggest

CONFIG = "_bmad/config.yaml"
_KEYS = ("budget", "wave", "media_credits")


def parse_settings(source: Source, problems: list[str]) -> Settings:
    text = _text(source, problems)
    if "swarm" in text and len(source.data) > limits.CONFIG_BYTES:
        problems.append(f"{CONFIG} exceeds {limits.CONFIG_BYTES} bytes. Move its long values to files of their own.")
        return Settings()
    block = _swarm_block(text, problems) if "swarm" in text else {}
    numbers: dict[str, Any] = {}
    for key, node in block.items():
        at = f"See line {node.start_mark.line + 1}."
        if key not in _KEYS:
            problems.append(f'{CONFIG}: swarm has an unknown key "{key}". {at} {suggest(key, _KEYS)}')
        elif key == "media_credits":
            if node.value != "ask":
                problems.append(f'{CONFIG}: swarm.media_credits must be "ask". {at}')
        elif (value := _number(node)) is not None and type(value) is int and 1 <= value <= 1000:
            numbers[key] = value
        else:
            quotes = " Write it without quotes." if getattr(node, "style", None) in ("'", '"') else ""
            problems.append(f"{CONFIG}: swarm.{key} must be an integer from 1 to 1000. {at}{quotes}")
    return Settings(**numbers)


def _text(source: Source, problems: list[str]) -> str:
    """Our block is ASCII, so a name in a legacy code page, in a block that is not ours, stops nothing."""
    if b"\0" not in source.data:
        source = Source(source.label, source.path, source.data.decode("utf-8", "replace").encode("utf-8"))
    return source_text(source, problems) or ""


def _swarm_block(text: str, problems: list[str]) -> dict[str, Any]:
    """The block's values as YAML nodes. Nothing is constructed: other blocks, and their tags, are not ours."""
    import yaml  # 25 ms, which only a project with a `swarm` block pays.

    class Merger(yaml.constructor.SafeConstructor):
        def flatten_mapping(self, node: Any) -> None:
            """Each key once: anchors that merge the one before twice would double the keys at every step."""
            super().flatten_mapping(node)
            node.value = list({id(key): (key, value) for key, value in reversed(node.value)}.values())[::-1]

    def mapping(node: Any, ours: tuple[str, ...]) -> dict[str, Any]:
        for name in ours:
            if len(lines := [key.start_mark.line + 1 for key, _ in node.value if key.value == name]) > 1:
                problems.append(f"{CONFIG}: {name} is given twice. See lines {lines[0]} and {lines[1]}, and keep one.")
        Merger().flatten_mapping(node)
        return {str(key.value): value for key, value in node.value}

    try:
        root = yaml.compose(text, Loader=yaml.SafeLoader)
        top = mapping(root, ("swarm",)) if isinstance(root, yaml.MappingNode) else {}
        block = top.get("swarm")
        if isinstance(block, yaml.MappingNode):
            return mapping(block, _KEYS)
        # Keys that lost their indentation leave the block empty, and would pass for the defaults.
        if block is not None and (not block.tag.endswith(":null") or any(key.strip() in _KEYS for key in top)):
            problems.append(
                f"{CONFIG}: swarm must be a block of keys such as budget. "
                f"See line {block.start_mark.line + 1}, and indent the keys under it with plain spaces."
            )
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        mark = getattr(error, "problem_mark", None)
        at = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        what = (mark and _advice(text, mark.line)) or getattr(error, "problem", None) or "it cannot be read"
        problems.append(f"{CONFIG} is not valid YAML{at}: {what}.")
    return {}


def _advice(text: str, line: int) -> str | None:
    near = "\n".join(text.split("\n")[max(line - 1, 0) : line + 1])
    if "\t" in near or "\xa0" in near:
        return "use plain spaces, not tabs or no-break spaces, here and on the line above"
    return "remove the Markdown fence" if "```" in near else None


def _number(node: Any) -> int | float | None:
    """As YAML 1.2 reads it. PyYAML follows 1.1, where 010 is 8 and 1e2 is a string."""
    if not isinstance(node.value, str) or node.style is not None:
        return None
    if re.fullmatch("0x[0-9a-fA-F]{1,8}|0o[0-7]{1,8}", node.value):
        return int(node.value, 0)
    if re.fullmatch(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?", node.value):
        return js.number(float(node.value))
    return None
