"""A Word document as Word shows it: without its hidden text, and with the numbers of its clauses written out."""

import io
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring
from zipfile import ZipFile

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_STRICT = b"http://purl.oclc.org/ooxml/wordprocessingml/main"
_WITH_TEXT = re.compile(r"word/(?:document\d*|footnotes|endnotes)\.xml")
_ROMAN = ((100, "c"), (90, "xc"), (50, "l"), (40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i"))


def _value(element: Element | None, path: str) -> str | None:
    """An element with no value is a switch that is on."""
    found = None if element is None else element.find("/".join(_W + step for step in path.split("/")))
    return None if found is None else found.get(f"{_W}val", "on")


def _by(parent: Element, tag: str, key: str) -> dict[str | None, Element]:
    return {one.get(_W + key): one for one in parent.findall(_W + tag)}


def _written(number: int, form: str) -> str:
    text = str(number)
    if form.endswith("Letter") and 0 < number < 400:
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif form.endswith("Roman") and 0 < number < 400:
        text = ""
        for worth, letters in _ROMAN:
            text, number = text + letters * (number // worth), number % worth
    return text.upper() if form.startswith("upper") else text


class _Layout:
    """Goes through the paragraphs in their order, since a list counts on past whatever stands between its items."""

    def __init__(self, styles: Element, numbering: Element) -> None:
        self.styles = _by(styles, "style", "styleId")
        self.lists, self.kinds = _by(numbering, "num", "numId"), _by(numbering, "abstractNum", "abstractNumId")
        self.linked = {name: kind for kind in self.kinds.values() if (name := _value(kind, "styleLink"))}
        self.counts: dict[Element, dict[int, int]] = {}
        self.restarted: set[Element] = set()

    def _based_on(self, style: str | None) -> Iterator[Element]:
        for _ in range(20):  # Styles may be based on each other.
            if style not in self.styles:
                return
            yield self.styles[style]
            style = _value(self.styles[style], "basedOn")

    def _setting(self, path: str, own: Element, *styles: str | None) -> str | None:
        holders = (own, *(one for style in styles for one in self._based_on(style)))
        return next(filter(None, (_value(one, path) for one in holders)), None)

    def _label(self, paragraph: Element, style: str | None) -> str:
        used = self.lists.get(self._setting("pPr/numPr/numId", paragraph, style))
        if used is None or (kind := self.kinds.get(_value(used, "abstractNumId"))) is None:
            return ""
        kind = self.linked.get(_value(kind, "numStyleLink") or "", kind)
        own = _by(used, "lvlOverride", "ilvl")
        levels = _by(kind, "lvl", "ilvl") | {at: one for at, over in own.items() for one in over.findall(f"{_W}lvl")}
        at = self._setting("pPr/numPr/ilvl", paragraph, style) or "0"
        counts = {above: n for above, n in self.counts.get(kind, {}).items() if above <= int(at)}
        counts[int(at)] = counts[int(at)] + 1 if int(at) in counts else int(_value(levels.get(at), "start") or 1)
        if (start := _value(own.get(at), "startOverride")) and own[at] not in self.restarted:
            counts[int(at)] = int(start)
            self.restarted.add(own[at])
        self.counts[kind] = counts
        if at not in levels or _value(levels[at], "numFmt") in ("bullet", "none"):
            return ""

        def number(found: re.Match[str]) -> str:
            level = int(found[1]) - 1
            form = None if _value(levels[at], "isLgl") else _value(levels.get(str(level)), "numFmt")
            return _written(counts.get(level, 1), form or "")

        return re.sub("%([1-9])", number, (_value(levels[at], "lvlText") or f"%{int(at) + 1}.")[:100])

    def show(self, paragraph: Element) -> None:
        style = _value(paragraph, "pPr/pStyle")
        for run in list(paragraph.iter(f"{_W}r")):
            if self._setting("rPr/vanish", run, _value(run, "rPr/rStyle"), style) in ("on", "1", "true"):
                run[:] = run.findall(f"{_W}fldChar")  # A field's start needs its end.
        has_text = paragraph.find(f".//{_W}t") is not None
        is_gone = not has_text and (_value(paragraph, "pPr/rPr/del") or _value(paragraph, "pPr/rPr/vanish"))
        if not is_gone and (label := self._label(paragraph, style)) and has_text:
            paragraph.insert(0, run := Element(f"{_W}r"))
            SubElement(run, f"{_W}t").text = f"{label} "


def as_shown(archive: ZipFile) -> io.BytesIO:
    """Its pictures are left empty."""

    def part(name: str) -> Element:
        data = archive.read(name) if name in archive.namelist() else b"<none/>"
        return fromstring(data.replace(_STRICT, _W[1:-1].encode()))

    layout = _Layout(part("word/styles.xml"), part("word/numbering.xml"))
    with ZipFile(shown := io.BytesIO(), "w") as copy:
        for name in dict.fromkeys(archive.namelist()):
            if _WITH_TEXT.fullmatch(name):
                root = part(name)
                for spare in list(root.iterfind(".//{*}AlternateContent/{*}Choice")):  # Its fallback is what is read.
                    spare.clear()
                for paragraph in list(root.iter(f"{_W}p")):
                    layout.show(paragraph)
                copy.writestr(name, tostring(root))
            else:
                copy.writestr(name, archive.read(name) if name.endswith((".xml", ".rels")) else b"")
    return shown
