"""Bytes to text and back: the one place that knows about byte order marks, UTF-16 and line ends."""

import hashlib
import json
import re
import unicodedata


class NotText(ValueError):
    """Bytes that are not UTF-8, UTF-16 or UTF-32. Legacy code pages look alike, so none is guessed."""


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def decode(data: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a mark, and every line end as LF. Raises NotText."""
    return decode_as(data, json.detect_encoding(data))


def decode_as(data: bytes, codec: str) -> str:
    """Recorded answers and briefs replay through this, so the text that it gives never changes."""
    try:
        text = data.decode(codec).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        raise NotText(_advice(error)) from None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _advice(error: UnicodeDecodeError) -> str:
    data = error.object
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"%PDF")):
        return 'it is a workbook, a document or an archive; export it as text or "CSV UTF-8"'
    if data.startswith((b"GIF8", b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*")) or data[8:12] == b"WEBP":
        return "it is an image; describe it in a text file"
    if error.encoding == "utf-8" and re.search(rb"[\0-\x08\x0e-\x19]", data[:4096]):
        return "it is a binary file; export what it holds as text"
    if error.encoding != "utf-8":
        name = "UTF-32" if error.encoding.startswith("utf-32") else "UTF-16"
        return f"it is binary, or {name} that was cut or mixed with other text; save it as UTF-8"
    line = data.count(b"\n", 0, error.start) + 1
    return (
        f"line {line} has the byte 0x{data[error.start]:02X}, as in a legacy code page such as Windows-1252; "
        'save it as UTF-8 ("CSV UTF-8" in a spreadsheet)'
    )


def encode(text: str) -> bytes:
    """UTF-8. Half an emoji, which JSON may hold and UTF-8 may not, becomes U+FFFD."""
    try:
        return text.encode("utf-8")
    except UnicodeEncodeError:
        return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace").encode("utf-8")


def as_printed(data: bytes) -> str:
    """A program's output, line ends and all. Recorded prompts quote it, so this never changes."""
    return data.decode("utf-8", "replace")


def text_of(data: bytes) -> str:
    """For showing a file, whatever it holds."""
    try:
        return decode(data)
    except NotText:
        return as_printed(data)


def caseless(text: str) -> str:
    """The same for texts that differ only in case, width or spacing. Numbered methods use it, so it never changes."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
