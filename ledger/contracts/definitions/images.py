"""A context that is an image. Its first bytes tell, whatever its file is called."""

import re
from functools import cached_property

from msgspec import Struct

from ledger.contracts.shape import Source
from ledger.text.encoding import text_of

MOST_BYTES = 5 << 20
"""What providers take in one image."""
_SIGNATURES = {
    "png": rb"\x89PNG\r\n\x1a\n",
    "jpeg": rb"\xff\xd8\xff",
    "webp": rb"(?s)RIFF...\0WEBPVP8",
}
_OTHERS = rb"(?s)GIF8[79]a.{0,20}\0|II\*\0|MM\0\*|BM....\0\0\0\0|\0\0\0.ftyp(?:hei|avi|mif)"


class Image(Struct, frozen=True, dict=True):
    name: str
    """The context's."""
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
    if len(data) > MOST_BYTES:
        return [f"{source.label} is an image of more than {MOST_BYTES >> 20} MiB: {source.path}. Scale it down."]
    whole = {
        "png": b"IEND\xaeB`\x82" in data,
        "jpeg": b"\xff\xd9" in data,
        "webp": int.from_bytes(data[4:8], "little") + 8 <= len(data),
    }
    return [] if whole[format] else [f"{source.label} is an image that lacks its end: {source.path}. Save it again."]


def image_or_text(name: str, data: bytes) -> Image | str:
    """A context, as a page shows it."""
    return image_in(name, data) or text_of(data)
