import pytest

from ledger.text.encoding import NotText, decode, encode
from tests.support.project import PANEL, answer

TEXT = "a café 😀\nnext\n"
SAVED = {
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "powershell": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-le"),
    "utf-16-be with a mark": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "utf-16-le": lambda text: text.encode("utf-16-le"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
}


@pytest.mark.parametrize("form", SAVED)
def test_text_is_the_same_however_it_was_saved(form):
    assert decode(SAVED[form](TEXT)) == TEXT


@pytest.mark.parametrize("form", ["utf-8 with a mark", "powershell"])
def test_every_file_of_a_run_gives_the_same_result_as_windows_saves_it(project, form):
    def outcome(save):
        project.write("_bmad/config.yaml", save("swarm:\n  wave: 3\n"))
        run = project.ok(f"init {PANEL} --n 2 --seed 7")["run"]
        wave = project.ok(["briefs", run])["wave"]
        filed = project.write_answer(run, "U001", answer("U001", reason="Café"))
        filed.write_bytes(save(filed.read_text("utf-8")))
        project.ok(["tally", run])
        kept = ("cards.json", "definition.json", "briefs/U002.md", "tally.json")
        return wave, [project.tree(run)[name].replace(run.encode(), b"RUN") for name in kept]

    plain = outcome(str.encode)
    for name in ("panel.json", "profile.json", "buyer.md", "pitch.md"):
        project.write(name, SAVED[form]((project.root / name).read_text("utf-8")))
    assert outcome(SAVED[form]) == plain
    assert "Café".encode() in plain[1][3]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("one\ncafé".encode("cp1252"), "line 2 has the byte 0xE9, as in a legacy code page"),
        ("Привет".encode("cp1251"), "legacy code page"),
        (TEXT.encode("utf-32")[:-1], "UTF-32 that was cut"),
        (b"\xef\xbb\xbfone\ncaf\xe9", "line 2 has the byte 0xE9"),
        (TEXT.encode("utf-16")[:-1], "UTF-16 that was cut"),
        (b"PK\x03\x04\x14\x00\xa4\x9b", "a workbook"),
    ],
)
def test_other_bytes_are_refused_by_name_and_never_guessed(data, cause):
    with pytest.raises(NotText, match=cause):
        decode(data)


def test_half_an_emoji_is_written_as_a_replacement_character():
    assert encode("a\ud83db") == "a\ufffdb".encode()
