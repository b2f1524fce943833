import pytest

from ledger.contracts import limits
from ledger.contracts.shape import Source
from ledger.errors import InputError
from ledger.storage.inputs.documents import as_text
from tests.support.documents import docx, paragraph, pdf, words
from tests.support.tables import with_tables

PANEL = "--definition panel.json --profile profile.json --n 2"


def read(data):
    source, warnings = as_text(Source("Context pitch", "pitch.x", data))
    return source.data.decode(), warnings


def test_a_word_document_keeps_tables_lists_and_notes_and_drops_what_was_deleted():
    def cell(text, properties=""):
        return f"<w:tc><w:tcPr>{properties}</w:tcPr>{paragraph(text)}</w:tc>"

    item = '<w:p><w:pPr><w:numPr><w:ilvl w:val="0"/><w:numId w:val="1"/></w:numPr></w:pPr>{}</w:p>'
    merged, merging = cell("Solo", '<w:vMerge w:val="restart"/>'), cell("", "<w:vMerge/>")
    data = docx(
        f"<w:p>{words('Now ')}{words('12', '<w:strike/>')}<w:del><w:r><w:delText>7</w:delText></w:r></w:del>"
        f'<w:ins>{words(" 9 €.")}</w:ins><w:r><w:footnoteReference w:id="2"/></w:r></w:p>'
        + item.format(words("Order"))
        + item.format(words("Eat"))
        + f"<w:tbl><w:tr>{cell('Plan')}{cell('Price')}</w:tr><w:tr>{merged}{cell('4')}</w:tr>"
        f"<w:tr>{merging}{cell('5')}</w:tr></w:tbl>",
        footnotes=f'<w:footnote w:id="2">{paragraph("For a year.")}</w:footnote>',
        numbering='<w:abstractNum w:abstractNumId="0"><w:lvl w:ilvl="0"><w:numFmt w:val="decimal"/></w:lvl>'
        '</w:abstractNum><w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>',
    )
    assert read(data) == (
        "Now ~~12~~ 9 €.[^1]\n\n1. Order\n\n2. Eat\n\n"
        "| Plan | Price |\n| --- | --- |\n| Solo | 4 |\n| Solo | 5 |\n\n[^1]: For a year.\n",
        (),
    )


def test_what_no_unit_will_see_is_told():
    text, (warning,) = read(pdf("First page", "", "Third page"))
    assert text == "First page\n\nThird page\n" and "pitch.x has 1 page with little or no text (2)" in warning
    assert "a header or a footer" in read(docx(paragraph("Soup"), footer1=paragraph("Terms apply")))[1][0]


@pytest.mark.parametrize(
    ("data", "told"),
    [
        (pdf("", ""), "is a document with no text"),
        (docx(paragraph(" ")), "is a document with no text"),
        (pdf("Soup")[:200], "cannot be read"),
        (docx("<w:p>"), "cannot be read"),
        (docx(paragraph("a" * (limits.DOCUMENT_LENGTH + 1))), "has more than 2000000 characters"),
        (rb"{\rtf1\ansi Soup}", "is an RTF document"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "such as a .doc"),
        (b"%!PS-Adobe-3.0", "is a PostScript file"),
    ],
    ids=range(8),
)
def test_a_document_that_gives_no_text_is_refused_by_name(data, told):
    with pytest.raises(InputError, match=f"{told}.*: pitch.x"):
        read(data)


def test_a_text_that_speaks_of_formats_is_left_alone():
    text = "A file starts with %PDF-1.4 or {\\rtf1.\n"
    assert read(text.encode()) == (text, ())


def test_a_contexts_text_is_shown_frozen_and_replayed(project):
    project.write("pitch.pdf", pdf("Soup for 4 euros"))
    assert "Soup for 4 euros" in project.ok(f"init {PANEL} --context pitch=pitch.pdf --dry-run")["brief"]["text"]
    run = project.ok(f"init {PANEL} --context pitch=pitch.pdf")["run"]
    (project.root / "pitch.pdf").unlink()
    project.ok(f"briefs {run}"), project.ok(f"replay {run}")
    assert (
        b"Soup for 4 euros" in project.tree(run)["briefs/U001.md"] and b"%PDF" not in project.ledger(run).read_bytes()
    )


def test_a_jury_takes_documents_beside_texts_in_a_code_page(project):
    with_tables(project)
    files = {"a.docx": docx(paragraph("Crème")), "b.pdf": pdf("Bread"), "c.txt": b"Th\xe9", "~$a.docx": b"\0"}
    for name, data in files.items():
        project.write(f"essays/{name}", data)
    run = project.ok("init --definition essays.json --items essays/* --encoding windows-1252")["run"]
    project.ok(f"briefs {run}"), project.ok(f"replay {run}")
    briefs = [project.tree(run)[f"briefs/{id}-kind.md"].decode().splitlines()[1] for id in "abc"]
    assert briefs == ["Crème", "Bread", "Thé"]
    assert project.ok("init --definition essays.json --items essays/b.pdf --dry-run")["n"] == 3
    project.write("essays/scan.pdf", pdf(""))
    assert "no text: essays/scan.pdf" in project.swarm("init --definition essays.json --items essays/*.pdf").err


def test_no_template_is_sent_as_a_documents_source(project):
    project.write("buyer.md", rb"{\rtf1 You are {{unit.id}}.}")
    assert "is an RTF document: buyer.md" in project.swarm(f"init {PANEL} --context pitch=pitch.md").err


def test_words_clauses_keep_their_numbers_and_hidden_text_is_not_sent():
    def clause(text, level=0, of=1):
        numbered = f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{of}"/></w:numPr>'
        return f"<w:p><w:pPr>{numbered}</w:pPr>{words(text)}</w:p>"

    hidden = words(" It costs us 2.", "<w:vanish/>") + words(" Or 3.", '<w:rStyle w:val="Note"/>')
    shown = words(" Really.", '<w:vanish w:val="0"/>')
    data = docx(
        f"{clause('Price')}<w:p>{words('Nine.')}{hidden}{shown}</w:p>{clause('Term')}{clause('A year', 1)}"
        f"{paragraph('See 2(a).')}{clause('Renewal', 1)}{clause('Leaving')}{clause('Annex', of=2)}",
        styles='<w:style w:type="character" w:styleId="Note"><w:rPr><w:vanish/></w:rPr></w:style>',
        numbering='<w:abstractNum w:abstractNumId="0"><w:lvl w:ilvl="0"><w:numFmt w:val="decimal"/></w:lvl>'
        '<w:lvl w:ilvl="1"><w:numFmt w:val="lowerLetter"/><w:lvlText w:val="%1(%2)"/></w:lvl></w:abstractNum>'
        '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num><w:num w:numId="2"><w:abstractNumId w:val="0"/>'
        '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride></w:num>',
    )
    assert read(data)[0].replace("\n\n", "|") == (
        "1. Price|Nine. Really.|2. Term|   2(a) A year|See 2(a).|   2(b) Renewal|3. Leaving|1. Annex\n"
    )
