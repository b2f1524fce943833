"""The text of a Word document or a PDF. Other kinds of document are refused, so that no brief gets their source."""

import io
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from ledger.contracts import limits
from ledger.contracts.shape import Source
from ledger.errors import InputError
from ledger.text.encoding import encode
from ledger.text.escaping import count, first_few

_PDF = re.compile(rb"(?:\xef\xbb\xbf)?\s{0,1024}%PDF-\d")
_ZIP = b"PK\x03\x04"
_UNREAD = {
    rb"(?:\xef\xbb\xbf)?\s{0,1024}\{\\rtf\d": "an RTF document",
    rb"\xd0\xcf\x11\xe0": "an old Office file, such as a .doc, or has a password",
    rb"%!PS": "a PostScript file",
    rb"(?s)PK\x03\x04.{26}mimetypeapplication/(?:vnd\.oasis\.opendocument\.(?!spread)|epub)": "an ODF or EPUB file",
    rb"(?s)PK\x03\x04.*ppt/presentation\.xml": "a PowerPoint file",
    rb"(?s).{0,4}<\?xml.{0,2000}(?:<\?mso-application|<office:document\s)": "an Office document saved as XML",
    rb"(?s)MIME-Version:.{0,500}multipart/related": "a web archive",
}
_SAFE_TO_DROP = re.compile(r"[\0-\x08\x0e-\x1f\xad]")
_LIGATURE = re.compile("[\ufb00-\ufb06]")


class _NoText(ValueError):
    """Completes a sentence that starts with the file's label."""


def is_document(data: bytes) -> bool:
    return bool(_PDF.match(data)) or (data.startswith(_ZIP) and b"word/document" in data)


def as_text(source: Source) -> tuple[Source, tuple[str, ...]]:
    """A document as its text, with warnings of what that lacks. Any other file is left as it is. Raises InputError."""
    if not is_document(source.data):
        if kind := next((kind for start, kind in _UNREAD.items() if re.match(start, source.data)), None):
            raise InputError(f"{source.label} is {kind}: {source.path}. Save it as .docx, PDF or plain text.")
        return source, ()
    try:
        text, lacks = _extracted(source.data)
    except _NoText as error:
        what, fix = error.args
        raise InputError(f"{source.label} {what}: {source.path}. {fix}") from None
    return Source(source.label, source.path, encode(text)), tuple(f"{source.path} {lack}" for lack in lacks)


@lru_cache(maxsize=4)  # A study reads its other contexts again for each varied file.
def _extracted(data: bytes) -> tuple[str, tuple[str, ...]]:
    try:
        text, lacks = _of_word(data) if data.startswith(_ZIP) else _of_pdf(data)
    except _NoText:
        raise
    except Exception:  # Both libraries let any kind of error out of a damaged file.
        raise _NoText(
            "is a document that cannot be read", "It is damaged or protected. Save it again, with no password."
        ) from None
    text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), _SAFE_TO_DROP.sub("", text))
    if not any(map(str.isalnum, text)):
        raise _NoText("is a document with no text", "If it is a scan or a picture, run text recognition on it first.")
    _require_short(len(text))
    return text.strip("\n") + "\n", lacks


def _require_short(length: int) -> None:
    if length > limits.DOCUMENT_LENGTH:
        raise _NoText(f"has more than {limits.DOCUMENT_LENGTH} characters", "Split it.")


def _of_pdf(data: bytes) -> tuple[str, tuple[str, ...]]:
    import logging  # Only a document pays for these imports.

    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # It would print each flaw that it gets past.
    pages, texts, length = PdfReader(io.BytesIO(data)).pages, [], 0
    if len(pages) > limits.MOST_DOCUMENT_PAGES:
        raise _NoText(f"has more than {limits.MOST_DOCUMENT_PAGES} pages", "Split it.")
    for page in pages:
        texts.append(page.extract_text().strip())
        _require_short(length := length + len(texts[-1]))
    # A scanner's stamp or a page's number is no text to speak of.
    bare = [str(at + 1) for at, text in enumerate(texts) if not text or (len(text) < 40 and len(pages[at].images))]
    lack = (
        f"has {count(len(bare), 'page')} with little or no text ({first_few(bare, 10)}). No unit sees what a scan or "
        "a picture shows: run text recognition on it, or describe it in words."
    )
    return "\n\n".join(filter(None, texts)), (lack,) if bare else ()


def _of_word(data: bytes) -> tuple[str, tuple[str, ...]]:
    import zipfile

    from mammoth import docx  # type: ignore[import-untyped]

    from ledger.storage.inputs.word_as_shown import as_shown

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(p.file_size for p in archive.infolist() if p.filename.endswith((".xml", ".rels"))) > limits.DOCX_BYTES:
            raise _NoText(f"unpacks to more than {limits.DOCX_BYTES >> 20} MiB, apart from its pictures", "Split it.")
        parts = [archive.read(name) for name in archive.namelist() if re.match(r"word/(header|footer)\d*\.xml", name)]
        has_chart = any(name.startswith(("word/charts/", "word/diagrams/")) for name in archive.namelist())
        read, writer = docx.read(as_shown(archive)), _WordText()
    blocks = [writer.blocks(read.value.children)]
    for number, reference in enumerate(writer.notes, 1):
        blocks.append(f"[^{number}]: {writer.blocks(read.value.notes.resolve(reference).body).strip()}")
    unread = {
        count(writer.pictures, "picture"): writer.pictures,
        "a chart or a diagram": has_chart,
        "an equation": any("oMath" in message.message for message in read.messages),
        "a header or a footer": any(re.search(rb"<w:t(?: [^>]*)?>[^<]*[A-Za-z\x80-\xff]{3}", p) for p in parts),
    }
    left_out = [what for what, has in unread.items() if has]
    lack = f"has {' and '.join(left_out)}, which no unit sees. If that matters, put it in the text."
    return "\n\n".join(blocks), (lack,) if left_out else ()


class _WordText:
    """Writes mammoth's tree as Markdown. Its own writers lose tables, lists or notes, and escape every full stop."""

    def __init__(self) -> None:
        self.notes: list[Any] = []
        self.pictures = 0

    def blocks(self, elements: Iterable[Any]) -> str:
        written = []
        for element in elements:
            if not (text := self._text(element).strip()):
                continue
            if numbering := getattr(element, "numbering", None):
                indent = "   " * min(int(numbering.level_index), 8)
                written.append(f"{indent}{text}" if numbering.is_ordered else f"{indent}- {text}")
            else:
                heading = re.fullmatch(r"(?i)heading ([1-6])", getattr(element, "style_name", None) or "")
                written.append(f"{'#' * int(heading[1])} {text}" if heading else text)
        return "\n\n".join(written)

    def _text(self, element: Any) -> str:
        match type(element).__name__:
            case "Text":
                return str(element.value)
            case "Tab":
                return "\t"
            case "Break":
                return "\n"
            case "Checkbox":
                return "[x] " if element.checked else "[ ] "
            case "Image":
                self.pictures += 1
                return ""
            case "NoteReference":
                if element not in self.notes:
                    self.notes.append(element)
                return f"[^{self.notes.index(element) + 1}]"
            case "Table":
                return "\n".join(self._rows(element))
        text = "".join(map(self._text, getattr(element, "children", ())))
        if text.strip() and getattr(element, "is_strikethrough", False):
            return f"~~{text}~~"  # A price that is struck out must not read as the price.
        is_raised = getattr(element, "vertical_alignment", None) == "superscript" and text.isdigit()
        return f"^{text}" if is_raised else text

    def _rows(self, table: Any) -> Iterator[str]:
        """A merged cell is written in each place that it covers, so that no cell shifts."""
        above: dict[int, tuple[str, int]] = {}
        for at, row in enumerate(table.children):
            cells = {column: text for column, (text, last) in above.items() if last >= at}
            for cell in getattr(row, "children", ()):
                text = " ".join(self.blocks(getattr(cell, "children", ())).split()).replace("|", "\\|")
                for _ in range(min(getattr(cell, "colspan", 1), 63)):
                    column = next(free for free in range(len(cells) + 1) if free not in cells)
                    cells[column], above[column] = text, (text, at + getattr(cell, "rowspan", 1) - 1)
            yield f"| {' | '.join(cells[column] for column in sorted(cells))} |"
            if at == 0:
                yield "|" + " --- |" * len(cells)
