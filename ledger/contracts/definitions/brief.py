"""What a brief is made from: a template with `{{placeholders}}`, and contexts, each a text or an image.

A template is filled in one pass, so that what comes in is never expanded. An image is known by its first bytes,
whatever its file is called.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice

from msgspec import Struct

from ledger.contracts.recorded import Card
from ledger.contracts.shape import COLUMN, MOST_UNKNOWN, Source
from ledger.text import js
from ledger.text.encoding import text_of
from ledger.text.escaping import suggest

_PLACEHOLDER = r"\{\{([^{}]*)\}\}"
FIXED = ("answer.path", "run.id", "unit.id", "disclosure")
_ADVICE = {
    "item": " It takes a column of the items that a jury is given with --items FILE.",
    "pair": " A jury has pair.first and pair.second where --pair names the systems that it compares.",
    "earlier": " It takes a field of the run that a follow-up names with --from RUN.",
    "peer": " It takes a field of the run that a follow-up names with --from RUN, or of an earlier round.",
    "peers": " It takes a field of the run that a follow-up names with --from RUN, or of an earlier round.",
    "ask": ' It takes a field that has an "ask" in the definition.',
}


def split(template: str) -> list[str]:
    """Text and placeholder names in turn: the names are at the odd indexes."""
    return [js.trim(part) if index % 2 else part for index, part in enumerate(re.split(_PLACEHOLDER, template))]


def fill(template: str, values: Mapping[str, str]) -> str:
    return "".join(values[part] if index % 2 else part for index, part in enumerate(split(template)))


def fill_known(text: str, values: Mapping[str, str]) -> str:
    """For a text that is no template: any other braces stay as they are."""
    return re.sub(_PLACEHOLDER, lambda found: values.get(js.trim(found[1]), found[0]), text) if values else text


def placeholders(template: str) -> dict[str, int]:
    """Each name, with the line where it first stands."""
    lines: dict[str, int] = {}
    line, position = 1, 0
    for found in re.finditer(_PLACEHOLDER, template):
        line, position = line + template.count("\n", position, found.start()), found.start()
        lines.setdefault(js.trim(found[1]), line)
    return lines


def unknown_placeholder(name: str, path: str, line: int, known: Collection[str]) -> str:
    shown = name if len(name) <= 80 else name[:77] + "..."
    return f"Unknown placeholder {{{{{shown}}}}} in the brief template. In {path}, line {line}. {suggest(name, known)}"


def template_problems(
    template: str,
    path: str,
    contexts: Collection[str] | None,
    cards: Sequence[Card],
    varied: Collection[str] = (),
    more: Collection[str] = (),
) -> list[str]:
    """Where a slip elsewhere hides the contexts (None) or the cards (none), their placeholders pass.

    `more` are the placeholders of the questions, of an earlier run and of the items.
    """
    return list(islice(_problems(template, path, contexts, cards, varied, more), MOST_UNKNOWN))


def _problems(
    template: str,
    path: str,
    contexts: Collection[str] | None,
    cards: Sequence[Card],
    varied: Collection[str],
    more: Collection[str],
) -> Iterator[str]:
    fields = dict.fromkeys(name for card in cards for name in card)
    known = [*FIXED, *more, *(f"context.{name}" for name in contexts or ()), *(f"card.{name}" for name in fields)]
    known += (f"vary.{name}" for name in varied)
    for name, line in placeholders(template).items():
        group, _, key = name.partition(".")
        if group == "card" and COLUMN.fits(key):
            if lacking := next((card for card in cards if key not in card), None):
                advice = "Give every unit that field." if key in fields else suggest(key, fields)
                yield (
                    f"Brief placeholder {{{{{name}}}}} is absent from unit {lacking['id']}. "
                    f"In {path}, line {line}. {advice}"
                )
        elif name not in known and not (group == "context" and contexts is None):
            declare = " A context is declared in the definition's brief.context." if group == "context" else ""
            vary = f" Its values come from: swarm run --vary {key[:80]}=A,B" if group == "vary" else ""
            yield unknown_placeholder(name, path, line, known) + declare + vary + _ADVICE.get(group, "")


MOST_IMAGE_BYTES = 5 << 20
"""What providers take in one image."""
_SIGNATURES = {
    "png": rb"\x89PNG\r\n\x1a\n",
    "jpeg": rb"\xff\xd8\xff",
    "webp": rb"(?s)RIFF...\0WEBPVP8",
}
_OTHERS = rb"(?s)GIF8[79]a.{0,20}\0|II\*\0|MM\0\*|BM....\0\0\0\0|\0\0\0.ftyp(?:hei|avi|mif)"


class Image(Struct, frozen=True, dict=True):
    name: str
    """The name of the context."""
    format: str
    data: bytes

    @property
    def media_type(self) -> str:
        return f"image/{self.format}"

    @cached_property
    def base64(self) -> str:
        from base64 import b64encode  # Every run loads this module, and few have an image.

        return b64encode(self.data).decode("ascii")

    @cached_property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


def image_format(data: bytes) -> str | None:
    return next((name for name, signature in _SIGNATURES.items() if re.match(signature, data)), None)


def image_in(name: str, data: bytes) -> Image | None:
    """None for a context that is text."""
    return Image(name, kind, data) if (kind := image_format(data)) else None


def context_file(name: str, data: bytes) -> str:
    """Its path in the run's folder."""
    return f"context/{name}.{image_format(data) or 'md'}"


def looks_like_image(data: bytes) -> bool:
    """In any format, also one that we do not take."""
    return bool(image_format(data) or re.match(_OTHERS, data))


def image_problems(source: Source) -> list[str]:
    format, data = image_format(source.data), source.data
    if format is None:
        return [f"{source.label} is an image that is not a PNG, JPEG or WebP: {source.path}. Save it as one of those."]
    if len(data) > MOST_IMAGE_BYTES:
        return [f"{source.label} is an image of more than {MOST_IMAGE_BYTES >> 20} MiB: {source.path}. Scale it down."]
    whole = {
        "png": b"IEND\xaeB`\x82" in data,
        "jpeg": b"\xff\xd9" in data,
        "webp": int.from_bytes(data[4:8], "little") + 8 <= len(data),
    }
    return [] if whole[format] else [f"{source.label} is an image that lacks its end: {source.path}. Save it again."]


def image_or_text(name: str, data: bytes) -> Image | str:
    """A context, as a page shows it."""
    return image_in(name, data) or text_of(data)
