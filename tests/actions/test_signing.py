import os
import pty
import shutil
import subprocess
import sys
from datetime import datetime, timedelta

import pytest

import ledger
from ledger import layout
from tests.golden import scenes
from tests.replay.forging import Forgery, mismatch
from tests.support.keys import Key, ssh_agent
from tests.support.project import PANEL, SWARM, Project
from tests.support.scripted import issue, make_repository

SIGNERS = ".swarm/allowed_signers"


@pytest.fixture(autouse=True)
def _no_agent_of_the_users(monkeypatch):
    for name in ("SSH_AUTH_SOCK", "SSH_ASKPASS", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def ana(tmp_path):
    return Key(tmp_path, "ana")


@pytest.fixture
def bob(tmp_path):
    return Key(tmp_path, "bob", "ecdsa")


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    for name, value in scenes.surroundings(tmp_path).items():
        monkeypatch.setenv(name, value)


def signed(project, run):
    """Each signed event's type, with the key."""
    events = project.events(run)
    return [(events[e["seq"] - 2]["type"], e["payload"]["key"]) for e in events if e["type"] == "DecisionSigned"]


def unsigned(project, run):
    return [caveat["message"] for caveat in project.ok(f"show {run}")["caveats"] if caveat["kind"] == "unsigned"]


def test_an_approval_a_void_and_a_tally_are_signed_and_the_log_shows_the_key(project, ana, bob):
    run = project.ok(f"approve {project.panel(30)} --yes --sign {ana.private}")["run"]
    project.write_answer(run, "U001")
    project.ok(f"void {run} U001 --reason Twice --sign {bob.private}")
    head = ledger.tally(run, sign=ana.private, directory=project.root).head
    keys = [("ApprovalGranted", ana.fingerprint), ("AnswerVoided", bob.fingerprint), ("Tallied", ana.fingerprint)]
    assert signed(project, run) == keys
    assert f"Signed with the key {bob.fingerprint}" in project.swarm(f"log {run}").out
    assert project.ok(f"replay {run} --head {head}")["checked"]["signatures"] == 3
    assert unsigned(project, run) == []


def test_ssh_keygen_alone_checks_a_signature_of_the_documented_statement(project, ana):
    run = project.panel(30, f"--approved --sign {ana.private}")
    _, approval, signature = project.events(run)
    files = "-f", project.write("signers", ana.line()), "-s", project.write("sig", signature["payload"]["signature"])
    statement = f"swarm-ledger\nrun {run}\napproval at event 2\nhead {approval['hash']}\n"
    command = ["ssh-keygen", "-Y", "verify", "-n", "swarm-ledger", "-I", "ana@example.com", *files]
    assert "Good" in subprocess.check_output(command, input=statement, text=True)


@pytest.mark.usefixtures("scripted")
@pytest.mark.parametrize(
    "line",
    [
        f"init {PANEL} --n 2",
        f"run {PANEL} --n 2 {scenes.AGENT}",
        f"run {PANEL} --n 1 --repeat 2 {scenes.AGENT}",
        f"chain one kite {scenes.AGENT}",
        f"review 12-mean.md {scenes.CODER}",
    ],
    ids=["init", "run", "study", "chain", "review"],
)
def test_each_verb_that_takes_approved_needs_a_listed_key_where_the_project_lists_some(project, ana, bob, line):
    chains = {
        "agents": {"planner": {"tools": "read", "system": "You plan."}},
        "chains": {"one": {"steps": [{"agent": "planner", "prompt": "$INPUT"}]}},
    }
    project.write(".pi/agents/factory-chain.json", chains)
    project.write(SIGNERS, ana.line())
    make_repository(project)
    line += " --by ana"
    for options, error in [
        ("--approved", "takes only signed approvals"),
        (f"--approved --sign {bob.private}", f"does not allow the key {bob.fingerprint}"),
        (f"--sign {ana.private}", "--sign goes with --approved"),
    ]:
        done = project.swarm(f"{line} {options}")
        assert done.code == 1 and error in done.err
    assert project.ok("runs")["runs"] == []
    run = project.ok(f"{line} --approved --sign {ana.private}")["run"]
    assert signed(project, run) == [("ApprovalGranted", ana.fingerprint)]


@pytest.mark.usefixtures("scripted")
def test_an_override_is_signed(project, ana):
    project.write("13-median.md", issue("Add a median"))
    run = make_repository(project).swarm(f"review 13-median.md {scenes.CODER} --rounds 1 --json").json["run"]
    project.ok(f"override {run} 13 --reason Fine --sign {ana.private}")
    assert signed(project, run) == [("BlockOverridden", ana.fingerprint)]


def test_approve_asks_nobody_whose_answer_would_be_refused(project, ana):
    refused = project.panel(30)
    project.write(SIGNERS, ana.line())
    with pytest.raises(ledger.SwarmError, match=f"swarm approve {refused} --sign KEY"):
        ledger.approve(refused, confirm=pytest.fail, directory=project.root)
    assert ledger.approve(refused, confirm=lambda _: True, sign=ana.private, directory=project.root).approval == "user"


def test_a_key_that_only_an_ssh_agent_holds_signs(project, ana, monkeypatch):
    refused = project.panel(30)
    with ssh_agent(ana) as socket:
        ana.private.unlink()
        done = project.swarm(f"approve {refused} --yes --sign {ana.public}")
        assert done.code == 1 and "could not sign" in done.err and len(project.ok("runs")["runs"]) == 1
        monkeypatch.setenv("SSH_AUTH_SOCK", socket)
        run = project.ok(f"approve {refused} --yes --sign {ana.public}")["run"]
    assert signed(project, run) == [("ApprovalGranted", ana.fingerprint)]


def test_a_key_with_a_passphrase_signs_at_a_terminal_and_nowhere_else(project, tmp_path):
    key, run = Key(tmp_path, "ana", passphrase="open sesame"), project.jury()
    line = ["tally", run, "--sign", str(key.private)]
    done = project.spawn(line, start_new_session=True)
    assert done.code == 1 and "could not sign" in done.err and len(project.events(run)) == 1
    ours, theirs = pty.openpty()
    at_terminal = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
    with subprocess.Popen(
        [sys.executable, "-c", at_terminal, *SWARM, *line], cwd=project.root, stdin=theirs
    ) as process:
        os.close(theirs)
        shown = b""
        while b"passphrase" not in shown:
            shown += os.read(ours, 1000)
        os.write(ours, b"open sesame\n")
        assert process.wait(60) == 0
    os.close(ours)
    assert signed(project, run) == [("Tallied", key.fingerprint)]


def test_a_void_that_cannot_be_signed_voids_nothing(project):
    run = project.jury()
    file = project.write_answer(run, "J001")
    done = project.swarm(f"void {run} J001 --reason Twice --sign no-such-key")
    assert done.code == 1 and "There is none at" in done.err
    assert file.exists() and project.events(run, "AnswerVoided") == []


def test_a_signature_moved_to_another_run_of_the_same_work_does_not_replay(project, ana):
    first, second = (project.panel(30, f"--seed 7 --approved {more}") for more in (f"--sign {ana.private}", ""))
    forgery = Forgery(project.ledger(second))
    forgery.events.append(Forgery(project.ledger(first)).events[2])
    forgery.write()
    found = mismatch(project, second)
    assert (found["seq"], found["problem"]) == (3, "it is not that key's signature of the approval before it")


@pytest.mark.parametrize("change", ["budget", "name", "key"])
def test_what_a_signature_covers_cannot_be_changed(project, ana, bob, change):
    run = project.panel(30, f"--approved --sign {ana.private} --by ana")
    forgery = Forgery(project.ledger(run))
    if change == "budget":
        forgery.payload("RunCreated")["settings"]["budget"] = forgery.payload("ApprovalGranted")["budget"] = 29
    elif change == "name":
        forgery.events[1]["actor"] = forgery.events[1]["actor"].replace("ana", "bob")
    else:
        forgery.payload("DecisionSigned")["key"] = bob.fingerprint
    forgery.write()
    assert mismatch(project, run)["seq"] == 3
    assert "does not replay" in project.swarm(f"show {run}").err


def test_a_decision_without_a_listed_key_is_a_caveat(project, ana, bob):
    run = project.panel(30, "--approved --by ana")
    project.write_answer(run, "U001")
    project.ok(f"void {run} U001 --reason Twice --sign {bob.private}")
    project.ok(f"tally {run}")
    assert unsigned(project, run) == []
    project.write(SIGNERS, ana.line())
    assert unsigned(project, run) == [
        "Not signed, so anyone may have typed the name ana: 1 approval (event 2). Signed with a key that the list of "
        f"signers does not allow ({bob.fingerprint}): 1 void (event 4)."
    ]


def test_an_unsigned_void_after_a_signed_approval_is_a_caveat_without_any_list(project, ana):
    run = project.panel(30, f"--approved --sign {ana.private}")
    project.write_answer(run, "U001")
    project.ok(f"void {run} U001 --reason Twice --by ana")
    assert unsigned(project, run) == ["Not signed, so anyone may have typed the name ana: 1 void (event 5)."]


@pytest.mark.parametrize(
    ("options", "allowed"),
    [('namespaces="git"', False), ('valid-before="20200101"', False), ('namespaces="git,swarm-ledger"', True)],
)
def test_the_options_of_a_listed_key_hold(project, ana, options, allowed):
    project.write(SIGNERS, ana.line(options))
    assert (project.swarm(f"init {PANEL} --n 30 --approved --sign {ana.private}").code == 0) == allowed


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_list_saved_on_windows_is_the_same_list(project, ana, bob, encoding):
    project.write(SIGNERS, f"{ana.line()}\n# The café\n  {bob.line()}".replace("\n", "\r\n").encode(encoding))
    assert project.ok(f"init {PANEL} --n 30 --approved --sign {ana.private}")["approval"] == "user"


def test_a_key_pasted_without_a_name_is_named_by_its_line(project, ana, bob):
    project.write(SIGNERS, bob.line() + ana.public.read_text())
    done = project.swarm(f"init {PANEL} --n 30 --approved --sign {ana.private}")
    assert done.code == 1 and "allowed_signers, line 2: the key has no name before it" in done.err


def test_without_ssh_keygen_a_signed_run_is_not_called_verified(project, ana, monkeypatch):
    run = project.panel(30, f"--approved --sign {ana.private}")
    monkeypatch.setenv("PATH", str(project.root))
    done = project.swarm(f"replay {run}")
    assert done.code == 1 and "Install OpenSSH" in done.err


def stranger(project, run, tmp_path):
    """Someone with the run's page and nothing else."""
    other = Project(tmp_path / "stranger")
    shutil.copy(project.ok(f"report {run} --proof")["file"], other.root / "page.html")
    return other


def test_verify_goes_by_the_verifiers_own_list_and_not_by_the_projects(project, ana, bob, tmp_path):
    project.write(SIGNERS, bob.line().replace("bob@", "ana@"))
    run = project.panel(1, f"--approved --sign {bob.private} --by ana")
    project.write_answer(run, "U001")
    project.ok(f"tally {run}")
    assert project.ok(f"verify {run}")["status"] == "clean"
    for place, target in ((project, run), (stranger(project, run, tmp_path), "page.html")):
        place.write("mine", ana.line())
        done = place.swarm(f"verify {target} --signers mine")
        assert done.code == 1 and "Caveat (unsigned): Signed with a key that the list" in done.out
        assert f"Signed by:   a key that is not listed ({bob.fingerprint}): approval at event 2" in done.out
        place.write("mine", ana.line() + bob.line())
        found = place.swarm(f"verify {target} --signers mine --json").json
        assert found["caveats"][0]["message"].startswith("Made under the name ana, and signed with someone else's")
        [claim] = found["claims"]
        assert claim["signedBy"] == [f"bob@example.com ({bob.fingerprint}): approval at event 2"]
    assert "ana@" not in place.swarm("verify page.html").out


def test_a_run_with_its_signature_cut_off_is_not_clean_for_one_who_brings_a_list(project, ana):
    run = project.panel(1)
    project.write_answer(run, "U001")
    project.ok(f"tally {run} --sign {ana.private}")
    project.write("mine", ana.line())
    assert project.ok(f"verify {run} --signers mine")["status"] == "clean"
    forgery = Forgery(shutil.copy(project.ledger(run), project.root / "cut.db"))
    forgery.events.pop()
    forgery.write()
    assert "nobody on your list vouches" in project.swarm("verify cut.db --signers mine").out
    assert "List of signers does not exist" in project.swarm(f"verify {run} --signers theirs").err


@pytest.mark.usefixtures("scripted")
def test_a_studys_one_signature_vouches_for_its_cells(project, ana):
    run = project.ok(f"run {PANEL} --n 1 --repeat 2 {scenes.AGENT} --approved --by ana --sign {ana.private}")["run"]
    project.ok(f"tally {run} --by ana --sign {ana.private}")
    project.write("mine", ana.line())
    assert project.ok(f"verify {run} --signers mine")["status"] == "clean"


def test_an_approval_that_would_be_refused_here_cannot_be_imported_and_run(project, ana, bob, tmp_path):
    project.write(SIGNERS, ana.line())
    other = Project(tmp_path / "elsewhere")
    for options, code in (("", 1), (f"--sign {bob.private}", 1), (f"--sign {ana.private}", 0)):
        run = project.ok(["import", other.ledger(other.panel(30, f"--approved {options}"))])["run"]
        done = project.swarm(f"briefs {run}")
        assert (done.code, "was approved elsewhere" in done.err) == (code, bool(code))


def test_a_signed_tally_does_not_stand_behind_a_later_result(project, ana):
    run = project.panel(2)
    project.write_answer(run, "U001", buys=False)
    project.ok(f"tally {run} --sign {ana.private}")
    assert [caveat["kind"] for caveat in project.ok(f"tally {run}")["caveats"]] == ["incomplete"]
    project.write_answer(run, "U002")
    [caveat] = project.ok(f"tally {run}")["caveats"]
    assert caveat["kind"] == "unsigned" and "(event 3, 1 answer) is not the result" in caveat["message"]
    assert project.swarm(f"verify {run}").code == 1
    assert project.ok(f"tally {run} --sign {ana.private}")["caveats"] == []


def test_a_readers_list_vouches_for_no_result_after_its_last_signature(project, ana):
    project.write("mine", ana.line())
    run = project.panel(1, f"--approved --sign {ana.private}")
    project.write_answer(run, "U001")
    project.ok(f"tally {run}")
    done = project.swarm(f"verify {run} --signers mine")
    assert done.code == 1 and "vouches for it up to event 2. The result is of event 5, which nobody signed." in done.out
    project.ok(f"tally {run} --sign {ana.private}")
    assert project.ok(f"verify {run} --signers mine")["status"] == "clean"


def test_audit_names_the_keys_owner_beside_the_name_that_was_typed(project, ana, bob):
    project.panel(1, f"--approved --sign {bob.private} --by ana")
    assert f"approved 1 agent (signed with {bob.fingerprint})" in project.swarm("audit").out
    project.write(".swarm/allowed_signers", f"# {bob.line()}" + ana.line() + bob.line('namespaces="swarm-ledger"'))
    [made] = project.ok("audit --allow unsigned")["decisions"]
    assert (made["by"], made["signer"], made["borrowed"]) == ("ana", "bob@example.com", True)
    done = project.swarm("audit")
    assert done.code == 1 and "(signed by bob@example.com), under another name" in done.out
    project.write(".swarm/allowed_signers", "nonsense")
    assert "line 1" in project.ok("audit --allow unsigned")["warnings"][0]


def budget(project, n):
    project.write("_bmad/config.yaml", f"swarm:\n  budget: {n}\n")


def test_raising_the_budget_starts_no_run_that_the_signers_did_not_agree_to(project, ana):
    project.write(SIGNERS, ana.line())
    budget(project, 1000)
    assert project.swarm(f"init {PANEL} --n 26").code == 0
    refused = project.swarm(f"init {PANEL} --n 40 --json")
    assert (refused.code, refused.json["budget"]) == (2, 26)
    others = ("approve latest --yes", "briefs latest", f"run {PANEL} --n 40 --agent command --command true")
    for told in (refused.json["next"], *(done.out + done.err for done in map(project.swarm, others))):
        assert "cannot raise its budget from 26 to 1000" in told and "the line '# budget: 1000'" in told
    assert project.ok("audit")["status"] == "clean"
    project.write(SIGNERS, f"# budget: 40\n{ana.line()}")
    assert [project.swarm(f"init {PANEL} --n {n}").code for n in (40, 41)] == [0, 2]


def test_a_budget_that_an_approval_was_signed_against_is_not_raised_by_the_configuration(project, ana):
    project.write(SIGNERS, ana.line())
    budget(project, 6)
    project.panel(8, f"--approved --sign {ana.private}")
    budget(project, 26)
    assert [project.swarm(f"init {PANEL} --n {n}").code for n in (6, 7)] == [0, 2]


@pytest.mark.parametrize("lost", ["nothing", "ledger", "register"])
def test_a_small_budget_on_record_is_not_raised_by_the_configuration(project, ana, lost):
    project.write(SIGNERS, ana.line())
    budget(project, 5)
    refused = project.panel(25)
    if lost != "nothing":
        (project.ledger(refused) if lost == "ledger" else project.root / layout.REGISTER).unlink()
    budget(project, 26)
    assert [project.swarm(f"init {PANEL} --n {n}").code for n in (25, 5)] == [2, 0]


def test_lowering_the_budget_fails_no_earlier_run(project, ana):
    project.write(SIGNERS, ana.line())
    run = project.panel(20)
    budget(project, 10)
    assert [project.swarm(f"init {PANEL} --n {n}").code for n in (10, 11)] == [0, 2]
    assert project.ok("audit")["status"] == "clean" and unsigned(project, run) == []


@pytest.mark.usefixtures("scripted")
def test_no_decision_is_recorded_with_a_key_that_is_not_its_makers(project, ana, bob):
    project.write(SIGNERS, ana.line())
    project.write("13-median.md", issue("Add a median"))
    review = make_repository(project).swarm(f"review 13-median.md {scenes.CODER} --rounds 1 --json").json["run"]
    panel = project.panel(1)
    answer = project.write_answer(panel, "U001")
    for line in (f"override {review} 13 --reason Fine", f"tally {panel}", f"void {panel} U001 --reason Twice"):
        for options, why in ((f"{bob.private} --by ana", "does not allow"), (f"{ana.private} --by bob", "not to bob")):
            done = project.swarm(f"{line} --sign {options}")
            assert done.code == 1 and why in done.err and answer.exists()
        project.ok(f"{line} --sign {ana.private} --by ana")
    assert [key for run in (review, panel) for _, key in signed(project, run)] == [ana.fingerprint] * 3
    assert project.ok("audit")["status"] == "clean"


@pytest.mark.parametrize(("usual", "n"), [(26, 40), (6, 20)])
def test_a_budget_that_was_raised_and_put_back_is_told_until_a_signer_vouches(project, ana, tmp_path, usual, n):
    budget(project, usual)
    project.panel(1)
    project.write(SIGNERS, f"# budget: 1000\n{ana.line()}")
    budget(project, 1000)
    run = project.panel(n)
    project.write(SIGNERS, ana.line())
    budget(project, usual)
    told = f"Nobody approved its {n} agents. It was created under a budget of 1000, and the signers agreed to {usual}."
    assert told in project.swarm(f"verify {run}").out
    audited = project.swarm("audit --json")
    assert (audited.code, audited.json["status"], audited.json["overBudget"]) == (1, "qualified", [run])
    other = Project(tmp_path / "other")
    other.write(SIGNERS, f"# budget: {usual}\n{ana.line()}")
    other.ok(["import", project.ledger(run)])
    assert "over the budget of" in other.swarm(f"briefs {run}").err
    project.write_answer(run, "U001")
    project.ok(f"tally {run} --sign {ana.private}")
    assert unsigned(project, run) == [] and project.ok("audit")["status"] == "clean"


def test_an_approval_under_another_name_than_its_keys_is_refused(project, ana, bob, monkeypatch):
    project.write(SIGNERS, ana.line() + bob.line() + bob.line().replace("bob@example.com", '"Bob Brown"'))
    line = f"init {PANEL} --n 30 --approved --sign {bob.private}"
    for name in ("ana", "carl"):
        assert f"to bob@example.com, not to {name}" in project.swarm(f"{line} --by {name}").err
    assert [project.swarm(f"{line} --by '{name}'").code for name in ("Bob", "bob@example.com", "Bob Brown")] == [0] * 3
    for login, code in (("ana", 1), ("bbrown", 0)):
        monkeypatch.setenv("LOGNAME", login)
        assert project.swarm(line).code == code


@pytest.mark.parametrize("zone", ["UTC0", "AEDT-11", "HST10"])
def test_a_keys_dates_are_in_utc_for_verify_and_audit_in_every_time_zone(project, ana, zone):
    run = project.panel(30, f"--approved --sign {ana.private}")
    signed_at, half_hour = datetime.fromisoformat(project.events(run)[1]["time"]), timedelta(minutes=30)
    soon, env = f"{signed_at + half_hour:%Y%m%d%H%M}", os.environ | {"TZ": zone}
    for option, listed in ((f'valid-before="{soon}"', True), (f'valid-after="{soon}Z"', False)):
        project.write(SIGNERS, ana.line(option))
        assert ("Caveat (unsigned)" not in project.spawn(f"verify {run}", env=env).out) == listed
        assert project.spawn("audit", env=env).code == (not listed)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ('valid-before="2099-01-01"', "Write a day or a time in UTC"),
        ('valid-after="20260231"', "Write a day or a time in UTC"),
        ("valid-before=20990101", "is not understood"),
        ('valid-until="20990101"', "is not understood"),
        ('valid-after="20990101",valid-before="20200101"', "never valid"),
    ],
)
def test_a_slip_in_the_list_is_an_error_and_unlists_no_key_in_silence(project, ana, options, error):
    run = project.panel(1, f"--approved --sign {ana.private}")
    project.write("mine", ana.line(options))
    for verb in (f"verify {run}", "audit"):
        done = project.swarm(f"{verb} --signers mine")
        assert done.code == 1 and "mine, line 1" in done.err and error in done.err


def test_a_certified_key_is_listed_for_verify_and_audit_alike(project, ana, bob):
    certify = ["ssh-keygen", "-q", "-s", bob.private, "-I", "ana", "-n", "ana@example.com", "-V", "-5m:+30m"]
    subprocess.run([*certify, ana.public], check=True)
    project.write(SIGNERS, f"*@example.com cert-authority {bob.public.read_text()}")
    run = project.panel(30, f"--approved --by ana --sign {ana.private}-cert.pub")
    env = os.environ | {"TZ": "AEDT-11"}
    assert "Signed by:   ana@example.com" in project.spawn(f"verify {run}", env=env).out
    assert project.spawn("audit --json", env=env).json["decisions"][0]["signer"] == "ana@example.com"


@pytest.mark.usefixtures("scripted")
def test_a_reviews_verdict_is_signed_once_it_has_ended(project, ana, bob, tmp_path):
    project.write(SIGNERS, ana.line())
    run = make_repository(project).ok(f"review 12-mean.md {scenes.CODER} --approved --by ana --sign {ana.private}")[
        "run"
    ]
    done = project.swarm(f"verify {run} --signers {SIGNERS}")
    assert done.code == 1 and f"swarm approve {run} --sign KEY" in done.out
    assert "does not allow the key" in project.swarm(f"approve {run} --sign {bob.private}").err
    assert project.ok(f"approve {run} --by ana --sign {ana.private}")["signed"] == ana.fingerprint
    reader = stranger(project, run, tmp_path)
    reader.write("mine", ana.line())
    [claim] = reader.ok("verify page.html --signers mine")["claims"]
    assert "outcome at event" in claim["signedBy"][0] and project.ok("audit")["status"] == "clean"
    forgery = Forgery(shutil.copy(project.ledger(run), reader.root / "forged.db"))
    forgery.payload("AgentFinished", -1)["elapsedMs"] += 1
    forgery.write()
    assert "not that key's signature" in reader.swarm("verify forged.db").out


@pytest.mark.usefixtures("scripted")
def test_a_listed_approval_does_not_let_an_unlisted_key_approve_a_later_step(project, ana, bob):
    steps = [{"agent": "planner", "prompt": "$INPUT", "pause": True}, {"agent": "planner", "prompt": "$INPUT"}]
    chains = {"agents": {"planner": {"tools": "read", "system": "You plan."}}, "chains": {"two": {"steps": steps}}}
    project.write(".pi/agents/factory-chain.json", chains)
    project.write(SIGNERS, ana.line())
    project.swarm(f"chain two kite {scenes.AGENT} --approved --by ana --sign {ana.private}")
    assert "does not allow the key" in project.swarm(f"approve latest --yes --sign {bob.private}").err
    assert project.ok(f"approve latest --yes --by ana --sign {ana.private}")["step"]
