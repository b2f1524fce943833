"""Bytes to text and back: the one place that knows about byte order marks, UTF-16 and line ends."""

import hashlib


class NotText(ValueError):
    """Bytes that are neither UTF-8 nor UTF-16. A legacy code page cannot be told from another, so none is guessed."""


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def decode(data: bytes) -> str:
    """UTF-8 or UTF-16, with or without a mark, and every line end as LF. Raises NotText."""
    if data.startswith((b"\xff\xfe\0\0", b"\0\0\xfe\xff")):
        raise NotText("it is UTF-32; save it as UTF-8")
    if data.startswith(b"\xff\xfe") or data[1:2] == b"\0":
        codec = "utf-16-le"
    elif data.startswith((b"\xfe\xff", b"\0")):
        codec = "utf-16-be"
    else:
        codec = "utf-8"
    try:
        text = data.decode(codec).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"%PDF")):
            raise NotText('it is a workbook, a document or an archive; export it as text or "CSV UTF-8"') from None
        if codec != "utf-8":
            raise NotText("it is binary, or UTF-16 that was cut or mixed with other text; save it as UTF-8") from None
        line = data.count(b"\n", 0, error.start) + 1
        raise NotText(
            f"line {line} has the byte 0x{data[error.start]:02X}, as in a legacy code page such as Windows-1252; "
            'save it as UTF-8 ("CSV UTF-8" in a spreadsheet)'
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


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
