"""The issues that an issue says it depends on. Replay repeats this, so it never changes."""

import re

from ledger.contracts.issue import unaccented

_ID = r"#([a-z0-9]+(?:-[a-z0-9]+)*)"
_SAYS = re.compile(
    rf"(?<!longer )\b(?:depends[ -]on|depend de|blocked by)[\s:]*((?:(?:issues? )?{_ID}(?:[\s,&]|\b(?:and|et)\b)*)+)"
)


def dependencies(text: str) -> tuple[str, ...]:
    """Their ids, as in "Depends on #1 and #2". Nothing in code or in a comment counts."""
    if not re.search("depend|blocked", unaccented(text)):
        return ()
    from markdown_it import MarkdownIt

    blocks = (token.children or () for token in MarkdownIt("commonmark").parse(text) if token.type == "inline")
    prose = " ".join(
        "".join({"text": t.content, "softbreak": " ", "code_inline": "`"}.get(t.type, "") for t in block)
        for block in blocks
    )
    listed = (found[1] for found in _SAYS.finditer(" ".join(unaccented(prose).split())))
    return tuple(dict.fromkeys(id for ids in listed for id in re.findall(_ID, ids)))
