import base64
import html
import re
import shutil
import zlib
from pathlib import Path

import pytest

from ledger.version import VERSION
from tests.replay.forging import Forgery
from tests.results.conftest import browser  # noqa: F401
from tests.results.samples import answer_all, tallied
from tests.support.project import Project

LEDGER = re.compile(rb"(?s)<!-- swarm-ledger ledger (\S+)\n(.*?)-->\n")
MANIFEST = re.compile(rb"<!-- swarm-ledger made this page from: .*\n")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("maker"))
    run = tallied(project, "ynn" * 4)
    reported = project.ok(f"report {run} --proof")
    return project, run, reported, Path(reported["file"]).read_bytes()


def verified(reader, page, options=""):
    reader.write("report.html", page)
    done = reader.swarm(f"verify report.html {options} --json")
    assert done.code == (not done.json["passed"])
    return done.json


def swapped(page, old, new):
    assert old in page
    return page.replace(old, new, 1)


def of_another_release(page):
    return swapped(page, b'"release":"%s"' % VERSION.encode(), b'"release":"99.0"')


def with_ledger(page, data):
    packed = base64.b64encode(zlib.compress(data))
    return LEDGER.sub(lambda found: b"<!-- swarm-ledger ledger %s\n%s\n-->\n" % (found[1], packed), page)


def test_a_stranger_verifies_and_imports_the_one_file(made, stranger):
    project, run, reported, page = made
    found = verified(stranger, page, f"--head {reported['heads'][run]}")
    assert found["status"] == "clean" and found["claims"] == project.ok(f"verify {run}")["claims"]
    assert not (stranger.root / ".bmad-plus").exists()
    assert "every raw reply" in reported["warnings"][-1] and b"every raw reply" in page
    assert stranger.ok("import report.html")["run"] == run
    assert stranger.tree(run)["tally.json"] == project.tree(run)["tally.json"]
    assert stranger.ok("import report.html")["already"] and verified(stranger, page)["status"] == "clean"


@pytest.mark.parametrize("saved", [lambda page: page.replace(b"\n", b"\r\n"), lambda page: b"\xef\xbb\xbf" + page[:-1]])
def test_line_ends_and_a_byte_order_mark_change_nothing(made, stranger, saved):
    assert verified(stranger, saved(made[3]))["status"] == "clean"


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (b">33% <span>", b">93% <span>", 'says "93% said yes to “buys”" where its ledger gives "33% said yes'),
        (b"These units are simulated.", b"We asked real customers.", "We asked real customers."),
        (b"The queue at eight", b"I love it", "I love it"),
        (b"</style>", b".figure::before{content:'9'}</style>", "markup, style or script"),
        (b"<script>", b"<script>document.title='x';", "markup, style or script"),
        (b'<aside class="disclosure">', b'<aside class="disclosure" hidden>', "markup, style or script"),
        (b"} -->\n", b"} -->\n<h1>Audited</h1>\n", "added at its end"),
        (b'"release":"', b'"release":"--><h1>Audited</h1><!--', "made from was changed"),
        (b"\n-->\n", b"\n--><h1>Audited</h1>\n", "ledger in the page was changed"),
    ],
)
def test_any_edit_fails_and_is_not_imported(made, stranger, old, new, said):
    found = verified(stranger, swapped(made[3], old, new))
    assert found["status"] == "failed" and said in found["problem"]
    assert "was not imported" in stranger.swarm("import report.html").err and stranger.ok("runs")["runs"] == []


def test_a_page_cut_short_or_with_another_head_fails(made, stranger):
    assert "cut short" in verified(stranger, made[3][:-200])["problem"]
    assert "no event has the hash" in verified(stranger, made[3], f"--head {'a' * 16}")["problem"]


def test_a_forged_or_a_foreign_ledger_in_the_page_fails(made, stranger, project):
    forgery = Forgery(shutil.copy(made[0].ledger(made[1]), project.root / "forged.db"))
    forgery.payload("AnswerFiled", -1)["answer"]["buys"] = True
    forgery.write()
    assert verified(stranger, with_ledger(made[3], made[0].ledger(made[1]).read_bytes()))["status"] == "clean"
    for data in (forgery.path.read_bytes(), project.ledger(tallied(project, "y")).read_bytes(), b"no ledger" * 99):
        assert verified(stranger, with_ledger(made[3], data))["status"] == "failed"


def test_a_page_that_unpacks_to_too_much_is_refused(made, stranger, monkeypatch):
    monkeypatch.setattr("ledger.storage.proof.embedded.MOST_PROOF_BYTES", 1 << 20)
    stranger.write("report.html", with_ledger(made[3], bytes(2 << 20)))
    assert "Ask for the ledger's own file" in stranger.swarm("verify report.html").err


def test_claiming_another_release_never_makes_an_edit_clean(made, stranger):
    page = of_another_release(made[3])
    assert verified(stranger, page)["status"] == "clean"
    for old, new in ((b">33% <span>said", b">93% <span>happily said"), (b"4 of 12 simulated", b"9 of 12 simulated")):
        assert verified(stranger, swapped(page, old, new), "--allow other-release")["status"] == "failed"
    found = verified(stranger, swapped(page, b"Check this page", b"All is well"))
    [caveat] = found["caveats"]
    assert (found["status"], caveat["kind"]) == ("qualified", "other-release")
    assert (
        caveat["message"].startswith("Release 99.0 made")
        and "rest of the page could not be checked" in caveat["message"]
    )


def test_taking_the_proof_out_does_not_make_an_edit_pass(made, stranger):
    bare = swapped(LEDGER.sub(b"", made[3]), b">33% <span>", b">93% <span>")
    assert "carries no proof" in verified(stranger, bare)["problem"]
    assert "93%" in verified(made[0], bare)["problem"]
    for page in (MANIFEST.sub(b"", bare), "<html>93% said yes</html>"):
        assert "names no run" in verified(made[0], page)["problem"]


@pytest.mark.parametrize(
    ("old", "new"),
    [(b"4 of 12 simulated", b"9 of 12 keen simulated"), (b"valid answer.", b"valid answer. In all, 12 would buy.")],
)
def test_a_headline_figure_in_other_words_fails_whatever_release_the_page_claims(made, stranger, old, new):
    found = verified(stranger, swapped(of_another_release(made[3]), old, new), "--allow other-release")
    assert found["status"] == "failed" and "its ledger does not give the" in found["problem"]


@pytest.mark.parametrize(
    ("name", "old", "new", "passes"),
    [
        ("panel", ">40% <span>", ">50% <span>", False),
        ("panel", ">40% <span>", ">Most <span>", False),
        ("panel", "2 of 5 simulated", "5 of 6 simulated", False),
        ("panel", "<b>12% to 77%", "<b>11% to 78%", True),
        ("jury", ">1 of 2 <span>", ">2 of 2 <span>", False),
        ("questionnaire", ">3 <span>", ">4 <span>", False),
        ("calibrated", ">3.5 <span>", ">4.5 <span>", False),
        ("calibrated", "alone says 3.", "alone says 4.", False),
        ("comparison", "change of -40", "change of +40", False),
        ("comparison", "0% in B (0 of 4)", "40% in B (2 of 5)", False),
        ("comparison", ">No clear difference<", ">B is lower<", True),
        ("study", "is 0% (95%", "is 60% (95%", False),
        ("study", "8 of 8 units", "80 of 80 units", False),
        ("study", "No clear winner.</p>\n<p>price=15 leads:", "Winner: price=15.</p>\n<p>There", True),
        ("review", '"outcome">2 of 4', '"outcome">4 of 4', False),
        ("chain", '"outcome">Passed', '"outcome">Failed', False),
    ],
)
def test_a_released_page_is_held_to_its_counts_and_estimates_but_not_to_todays_method(stranger, name, old, new, passes):
    page = (Path(__file__).parents[1] / f"golden/format-2/pages/{name}.html").read_bytes()
    found = verified(stranger, swapped(page, old.encode(), new.encode()))
    assert (found["problem"] is None) is passes
    assert "other-release" in [one["kind"] for one in found["caveats"]] if passes else "was changed" in found["problem"]


def test_a_pages_one_command_names_no_other_file_and_needs_only_the_page(made, stranger):
    [printed] = re.findall(r'<pre class="command">swarm (.*)</pre>', made[3].decode())
    command = html.unescape(re.sub("<[^>]*>", "", printed))
    stranger.write("report.html", made[3])
    assert stranger.swarm(command).code == 1
    assert stranger.ok(command.replace("<this file>", "report.html"))["status"] == "clean"
    stranger.write("other.html", Path(stranger.ok(f"report {tallied(stranger, 'y')} --proof")["file"]).read_bytes())
    assert stranger.swarm(command.replace("<this file>", "other.html")).code == 1


def test_a_caveat_cannot_be_taken_off_the_page(project, stranger):
    tallied(project, "nn")
    page = Path(project.ok(f"report {tallied(project, 'yy')} --proof")["file"]).read_bytes()
    assert verified(stranger, page)["status"] == "qualified"
    bare = re.sub(rb'"known":\{.*\}\]\} -->', b'"known":{}}]} -->', page)
    assert bare != page and verified(stranger, bare)["caveats"][0]["kind"] == "other-tries"
    assert verified(stranger, re.sub(rb'(?s)<ul class="caveats">.*?</ul>\n', b"", bare))["status"] == "failed"


def test_a_plain_page_is_held_to_the_projects_ledger_or_to_one_beside_it(project, stranger):
    run = tallied(project, "yy-")
    answer_all(project, run, "n-n")  # An edited answer file and a new one, of which the page warns.
    page = Path(project.ok(f"report {run}")["file"]).read_bytes()
    assert not LEDGER.search(page) and b"not yet taken in" in page and b"was edited" in page
    assert "carries no ledger" in stranger.swarm(f"import {stranger.write('report.html', page)}").err
    shutil.copy(project.ledger(run), stranger.root)
    assert verified(stranger, page, "--allow incomplete")["passed"]
    project.ok(f"tally {run}")
    found = verified(project, page)
    assert [caveat["kind"] for caveat in found["caveats"]] == ["superseded"]
    assert "100% (2 of 2)" in found["claims"][0]["result"][0]


def test_a_comparison_carries_both_runs(project, stranger):
    a, b = tallied(project, "yn"), tallied(project, "y-", pitch="Another pitch.")
    reported = project.ok(f"report {a} {b} --proof")
    found = verified(stranger, Path(reported["file"]).read_bytes(), f"--head {reported['heads'][b]}")
    assert [claim["run"] for claim in found["claims"]] == [a, b]
    assert [caveat["message"][:9] for caveat in found["caveats"]] == ["B: 1 of 2"]
    stranger.ok("import report.html")
    assert {run["id"] for run in stranger.ok("runs")["runs"]} == {a, b}


def test_an_earlier_head_does_not_vouch_for_a_later_comparison(project, stranger):
    a, b = tallied(project, "yn"), tallied(project, "y-", pitch="Another pitch.")
    earlier = project.ok(f"tally {b}")["head"]
    project.write_answer(b, "U002")
    project.ok(f"tally {b}")
    page = Path(project.ok(f"report {a} {b} --proof")["file"]).read_bytes()
    assert verified(stranger, page)["comparison"] and not verified(stranger, page, f"--head {earlier}")["comparison"]


def test_import_names_the_later_try_that_only_the_page_knows(project, stranger):
    first, second = tallied(project, "yy"), tallied(project, "nn", seed=8)
    pages = {run: project.ok(f"report {run} --proof")["file"] for run in (first, second)}
    [warning] = stranger.ok(f"import {pages[first]}")["warnings"]
    assert warning.startswith("Keep the page") and f"{second}: 0% (0 of 2)" in warning
    assert stranger.ok(f"import {pages[second]}")["warnings"] == []


def test_a_page_saved_as_utf_16_is_told_so(project, stranger):
    page = Path(project.ok(f"report {tallied(project, 'yn')} --proof")["file"])
    stranger.write("again.html", page.read_text("utf-8").encode("utf-16"))
    done = stranger.swarm("verify again.html")
    assert done.code == 1 and "UTF-16" in done.out


def test_a_browser_puts_the_files_own_name_in_the_command(made, stranger, browser):  # noqa: F811
    shown = browser.new_page(offline=True)
    for name, told in (("café (2).html", "café (2).html"), ("$(date).html", "<this file>")):
        shown.goto(stranger.write(name, made[3]).as_uri())
        assert shown.inner_text("pre.command").startswith(f'swarm verify "{told}" --head ')
    shown.close()
