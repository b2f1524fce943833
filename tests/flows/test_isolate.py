"""Each unit of a fanout works in its own copy of the project."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

import ledger
from ledger.contracts import limits
from tests.support import programs
from tests.support.project import answer
from tests.support.scripted import assert_whole, background, git, until

RUN = "run --definition fanout.json --units units.json"
WRITES = """
write("docs/tea.md" if unit == "tea" else "docs/milk/whole.md", f"{unit} {attempt}")
answer()
"""


def files(project):
    """All but the state, with what git would say of each."""
    found = (path for path in project.root.rglob("*") if {".git", ".bmad-plus"}.isdisjoint(path.parts))
    return {
        path.relative_to(project.root).as_posix(): os.readlink(path)
        if path.is_symlink()
        else path.is_file() and (path.read_bytes(), path.stat().st_mode)
        for path in found
    }


def gate(command):
    return f"--gate {shlex.quote(command)}"


def only_tea(project, scope="docs/tea.md"):
    project.write("units.json", {"schemaVersion": 1, "units": [{"id": "tea", "scope": scope}]})


def test_a_stray_changes_nothing_and_its_unit_is_named(repo, agent, tmp_path):
    repo.write("calc.py", "# Not committed\n")
    repo.write("notes.txt", "Not tracked")
    script = """
    assert Path("calc.py").read_text() == "# Not committed\\n" and os.path.exists("notes.txt")
    assert not os.path.exists("docs") and not os.path.exists("junk")
    if unit == "tea":
        write("calc.py", "# Not cOmmitted\\n"), write("junk/deep/x", ""), write("docs/milk/whole.md", "by tea")
        os.remove("notes.txt"), write("__pycache__/calc.pyc", ""), os.utime("pitch.md")
    """
    before = files(repo)
    ran = repo.ok(f"{RUN} --wave 1 {agent.does(script + WRITES.replace(chr(10), chr(10) + '    '))}")
    assert ran["strays"] == {"tea": ["calc.py", "docs/milk/whole.md", "junk/deep/x", "notes.txt"]}
    assert ran["broughtBack"] == {"tea": ["docs/tea.md"], "milk": ["docs/milk/whole.md"]}
    assert {path: found for path, found in files(repo).items() if not path.startswith("docs")} == before
    assert (repo.root / "docs/milk/whole.md").read_text() == "milk 1"
    assert (ran["verified"], ran["outsideScopes"], ran["sources"], ran["caveats"]) == (True, [], {"command": 2}, [])
    assert "docs/tea.md (added)" in repo.swarm("show latest tea").out
    repo.ok("report latest --out page.html")
    page = (repo.root / "page.html").read_text()
    assert "1 unit strayed, and those changes were dropped: tea (calc.py" in page and "docs/tea.md (added)" in page
    assert repo.ok("verify page.html")["status"] == "clean"
    assert list((tmp_path / "state/swarm-ledger/copies").iterdir()) == []
    assert_whole(repo, ran["run"])


STRAYS = f"write('pitch.md', 'Gone')\n{WRITES}"


@pytest.mark.parametrize("made_by", ["run", "init"])
def test_outside_git_and_with_no_option_a_stray_overwrites_nothing(project, agent, made_by):
    pitch = (project.root / "pitch.md").read_bytes()
    line = RUN if made_by == "run" else f"run {project.fanout()}"
    assert "its own copy of the project" in project.swarm(f"{line} --dry-run {agent.does(STRAYS)}").out
    ran = project.ok(f"{line} {agent.does(STRAYS)}")
    assert (ran["strays"], ran["verified"]) == ({"tea": ["pitch.md"], "milk": ["pitch.md"]}, True)
    assert (project.root / "pitch.md").read_bytes() == pitch and (project.root / "docs/tea.md").read_text() == "tea 1"


@pytest.mark.parametrize("line", [f"{RUN} --no-isolate", "run ."])
def test_only_the_command_that_says_so_works_in_the_project(project, agent, line):
    options = {"schemaVersion": 1, "definition": "fanout.json", "units": "units.json", "isolate": False}
    project.write("options.json", options)
    assert project.ok(f"{line} {agent.does(STRAYS)}")["outsideScopes"] == ["pitch.md"]
    project.write("pitch.md", "Mine")
    project.ok("void latest tea --reason again")
    assert project.ok(f"run latest {agent.does(STRAYS)}")["strays"] == {"tea": ["pitch.md"]}
    assert (project.root / "pitch.md").read_text() == "Mine"


def test_git_in_a_copy_never_finds_a_repository_above_it(project, agent, tmp_path):
    (tmp_path / "state").mkdir(exist_ok=True)
    git(tmp_path / "state", "init", "-q")
    only_tea(project)
    project.ok(f"{RUN} {gate('! git rev-parse')} " + agent.does(f"assert os.system('git rev-parse')\n{WRITES}"))


@pytest.mark.parametrize(
    ("name", "text"),
    [("tea.pth", "{}/src\n"), ("__editable___tea_finder.py", "MAPPING: dict[str, str] = {{'tea': '{}/src/tea'}}\n")],
)
def test_a_gate_imports_the_units_code_though_the_project_is_an_editable_install(project, agent, name, text):
    only_tea(project, "src")
    project.write("src/tea/__init__.py", "BY = 'me'")
    project.write(f".venv/lib/python3/site-packages/{name}", text.format(project.root))
    check = f"import site; site.addsitedir('{project.root}/.venv/lib/python3/site-packages'); import tea; print(tea.BY)"
    command = f"{shlex.join([sys.executable, '-c', check])} | grep -x unit"
    project.ok(f"{RUN} {gate(command)} " + agent.does("write('src/tea/__init__.py', 'BY = \"unit\"'), answer()"))


def test_copies_that_would_fill_the_disk_are_refused_with_the_folder_to_blame(project, agent, monkeypatch):
    project.write("data/big.bin", bytes(2 << 20))
    usage = shutil.disk_usage(project.root)._replace(free=8 << 20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    done = project.swarm(f"{RUN} {agent.does(WRITES)}")
    assert done.code and "data (2 MiB)" in done.err and "--no-isolate" in done.err and not agent.starts()


def test_files_come_back_only_with_a_valid_answer_which_may_be_a_file_in_the_copy(project, agent):
    script = """
    write("docs/tea.md" if unit == "tea" else "docs/milk/whole.md", "Work")
    path = Path(prompt.split("then ")[1].splitlines()[0])
    assert path.is_relative_to(os.getcwd())
    path.write_text(json.dumps({"id": unit, "buys": unit == "tea" or "maybe", "reason": "Filed"}))
    print("Done.")
    """
    done = project.swarm(f"{RUN} --json {agent.does(script)}")
    assert (done.code, done.json["verified"], done.json["broughtBack"]) == (1, True, {"tea": ["docs/tea.md"]})
    assert done.json["missing"] == [{"id": "milk", "reason": 'field "buys" must be true or false'}]
    assert not (project.root / "docs/milk").exists() and agent.units() == ["milk", "milk", "tea"]
    assert json.loads(project.tree(done.json["run"])["answers/tea.json"])["reason"] == "Filed"


@pytest.mark.parametrize("script", ["write('docs/tea.md', 'Half'); sys.exit('It broke')", "print('No JSON')"])
def test_an_agent_that_fails_leaves_nothing(project, agent, script):
    before = files(project)
    done = project.swarm(f"{RUN} --json {agent.does(script)}")
    assert (done.code, done.json["verified"], len(agent.starts()), files(project)) == (1, True, 4, before)


def test_a_gate_sees_the_scope_without_the_strays_and_its_output_goes_to_the_second_chance(repo, agent):
    repo.write(".env", "ignored")
    repo.write(".git/info/exclude", ".env\n")
    check = (
        "test -f .env && grep -q close && touch by-gate && grep -rq 'tea 2' $SWARM_SCOPE || { echo E: dull; exit 3; }"
    )
    repo.write("check.sh", check)
    ran = repo.swarm(
        f"{RUN} --json --gate true {gate('sh check.sh')} " + agent.does(f"write('check.sh', '')\n{WRITES}")
    )
    assert ran.json["missing"] == [{"id": "milk", "reason": "its gate failed (exit 3)"}]
    assert (repo.root / "docs/tea.md").read_text() == "tea 2"
    assert not (repo.root / "docs/milk").exists() and not (repo.root / "by-gate").exists()
    first, second = (start["prompt"] for start in agent.starts() if start["unit"] == "tea")
    assert "E: dull" in second and "E: dull" not in first
    assert "E: dull" in repo.swarm("show latest milk").out
    assert_whole(repo, ran.json["run"])


def test_a_gate_that_fails_everywhere_stops_after_the_first_wave_and_one_that_passes_late_does_not(project, agent):
    project.write("units.json", {"schemaVersion": 1, "units": [{"id": f"u{n}", "scope": f"{n}.md"} for n in range(7)]})
    options = agent.does("answer(reason=f'try {attempt}')")
    stopped = project.swarm(f"{RUN} --wave 5 --gate false --json {options}").json
    assert (stopped["stopped"], len(agent.starts())) == ("error", 10)
    assert "the gate false failed" in stopped["message"]
    late = gate("grep -qv 'try [13]' -z")
    assert project.ok(f"{RUN} --wave 5 {late} {options}")["run"] == stopped["run"]


def test_a_gate_that_is_not_installed_stops_the_run_and_the_work_waits_for_another(project, agent):
    only_tea(project)
    options = agent.does(WRITES)
    stopped = project.swarm(f"{RUN} --gate no-such-linter --json {options}").json
    assert "no-such-linter" in stopped["message"] and not (project.root / "docs").exists()
    assert project.ok(f"run latest {options} --dry-run")["agents"] == 0
    ran = project.ok(f"run latest {gate('test -s docs/tea.md')} {options}")
    assert (ran["broughtBack"], ran["verified"], len(agent.starts())) == ({"tea": ["docs/tea.md"]}, True, 1)


def test_after_a_kill_in_the_gate_the_agent_is_not_paid_again(project, agent, tmp_path):
    only_tea(project)
    began = tmp_path / "began"
    line = f"{RUN} {gate(f'test -f {began} || {{ touch {began}; sleep 100; }}')} {agent.does(WRITES)}"
    with background(project, line):
        until(began.exists)
    assert not (project.root / "docs").exists()
    until(lambda: project.swarm(line).code == 0)
    assert ((project.root / "docs/tea.md").read_text(), len(agent.starts())) == ("tea 1", 1)
    assert list((tmp_path / "state/swarm-ledger/copies").iterdir()) == []


def test_a_file_that_a_person_changed_meanwhile_is_not_written_over(project, agent):
    only_tea(project)
    mine = project.write("docs/tea.md", "Old")
    done = project.swarm(f"{RUN} --json " + agent.does(f"write({str(mine)!r}, 'Mine')\n{WRITES}"))
    assert done.json["missing"][0]["reason"] == "docs/tea.md changed in the project while it worked"
    assert (mine.read_text(), len(agent.starts()), done.json["verified"]) == ("Mine", 1, True)


def test_void_undoes_every_kind_of_change_and_the_next_run_is_isolated_too(project, agent):
    only_tea(project, "docs")
    for name in ("edited", "removed", "run.sh", "was-file", "was-folder/inner", "café [1].md"):
        project.write(f"docs/{name}", b"\xff\x00\r\n" + name.encode())
    (project.root / "docs/removed").chmod(0o600)
    (project.root / "docs/link").symlink_to("edited")
    script = """
    sh("cd docs && echo more >> edited && rm -r removed was-file was-folder link && chmod +x run.sh")
    sh('cd docs && mkdir -p was-file new/deep && touch was-file/x was-folder new/deep/x && ln -s "$PWD/run.sh" link')
    sh("git init -q docs/new"), write("docs/café [1].md", "New"), write("stray", ""), answer()
    """
    before, options = files(project), agent.does(script)
    run = project.ok(f"{RUN} --gate true {options}")["run"]
    after = files(project)
    assert after["docs/link"] == str(project.root / "docs/run.sh") and after["docs/run.sh"][1] & 0o100
    assert after["docs/was-folder"][0] == b"" and "docs/was-file/x" in after and "docs/removed" not in after
    assert not (project.root / "docs/new/.git").exists()
    assert len(project.ok("void latest tea --reason Wrong")["undone"]) == 10
    assert files(project) == before
    project.ok(f"run latest {options}")
    assert files(project) == after and len(project.events(run, "GateRan")) == 2
    assert_whole(project, run)


def test_a_draft_that_an_agent_cleaned_away_is_named_and_void_puts_it_back(repo, agent):
    only_tea(repo, "docs")
    draft = repo.write("docs/mine.md", "In no commit")
    ran = repo.ok(f"{RUN} " + agent.does("sh('git clean -fdq docs'); write('docs/a', ''); answer()"))
    assert any("1 unit removed files from the project: tea (docs/mine.md)" in told for told in ran["warnings"])
    repo.ok("void latest tea --reason Wrong")
    assert draft.read_text() == "In no commit"


def test_a_copy_that_is_gone_removes_nothing_from_the_project(project, agent):
    only_tea(project, "docs")
    draft = project.write("docs/mine.md", "Mine")
    options = agent.does("import shutil; attempt == 1 and shutil.rmtree(os.getcwd()); answer()")
    assert "is gone or cannot be read" in project.swarm(f"{RUN} --json {options}").json["message"]
    assert project.ok(f"{RUN} {options}")["verified"] and draft.read_text() == "Mine"


def test_a_folder_whose_name_differs_from_the_scope_only_in_case_is_not_the_scope(project, agent):
    only_tea(project, "docs")
    mine = project.write("Docs/mine.md", "Mine")
    folds = (project.root / "docs").exists()
    ran = project.ok(f"{RUN} " + agent.does("write('Docs/mine.md', 'Its'); write('docs/a', ''); answer()"))
    assert (mine.read_text(), ran["strays"]) == (("Its", {}) if folds else ("Mine", {"tea": ["Docs/mine.md"]}))


def test_a_file_that_a_person_made_private_stays_so(project, agent):
    only_tea(project)
    page = project.write("docs/tea.md", "Old")
    page.chmod(0o644)
    project.ok(f"{RUN} " + agent.does(f"os.chmod({str(page)!r}, 0o640); os.chmod('docs/tea.md', 0o744)\n{WRITES}"))
    assert page.stat().st_mode & 0o777 == 0o740
    page.chmod(0o700)
    project.ok("void latest tea --reason Wrong")
    assert (page.read_text(), page.stat().st_mode & 0o777) == ("Old", 0o600)


def test_void_never_undoes_a_later_edit(project, agent):
    project.ok(f"{RUN} {agent.does(WRITES)}")
    page = project.write("docs/tea.md", "Polished by hand")
    refused = project.swarm("void latest tea --reason Wrong")
    assert "docs/tea.md changed since" in refused.err and project.events("latest", "AnswerVoided") == []
    assert project.ok("void latest tea --reason Wrong --keep-files")["undone"] == []
    assert page.read_text() == "Polished by hand" and project.ok("replay latest")["status"] == "verified"


def test_a_redaction_erases_a_units_files_from_the_ledger(project, agent):
    run = project.ok(f"{RUN} --gate 'cat docs/tea.md || true' {agent.does(WRITES)}")["run"]
    project.ok("redact latest --unit tea --reason Private")
    assert not re.search(rb"tea 1", project.ledger(run).read_bytes())
    assert "were erased" in project.swarm("void latest tea --reason Wrong").err
    assert project.ok("void latest milk --reason Wrong")["undone"] == ["docs/milk/whole.md"]
    assert project.ok("replay latest")["status"] == "verified"


def test_a_ledger_from_elsewhere_runs_no_gate_unseen_and_undoes_no_file(project, agent, tmp_path):
    options = agent.does(WRITES + "sys.exit(unit == 'milk' and attempt < 3)")
    run = project.swarm(f"{RUN} --json {gate('test $SWARM_UNIT = tea')} {options}").json["run"]
    project.ok(["import", project.ledger(run).rename(tmp_path / "theirs.db")])
    assert "--allow-gate 'test $SWARM_UNIT = tea'" in project.swarm(f"run {run} {options}").err
    assert "was imported" in project.swarm(f"void {run} tea --reason Wrong").err
    assert project.ok(f"run {run} --gate true {options}")["verified"]


def test_work_that_waits_in_a_ledger_from_elsewhere_is_never_written(project, agent, tmp_path):
    only_tea(project)
    options = agent.does(WRITES)
    run = project.swarm(f"{RUN} --gate no-such-linter --json {options}").json["run"]
    project.ok(["import", project.ledger(run).rename(tmp_path / "theirs.db")])
    assert project.ok(f"run {run} --gate true {options}")["verified"]
    assert (project.root / "docs/tea.md").read_text() == "tea 2"


@pytest.mark.parametrize("line", [RUN, f"{RUN} --no-isolate"])
def test_a_unit_that_changed_nothing_is_pointed_out(project, agent, line):
    ran = project.ok(f"{line} " + agent.does("unit == 'tea' or write('docs/milk/a', ''); answer()"))
    told = "1 unit answered, but changed nothing in its scope: tea."
    assert ran["unchanged"] == ["tea"] and told in ran["warnings"] and told in project.ok("show latest")["warnings"]
    assert_whole(project, ran["run"])


@pytest.mark.parametrize("linked", [False, True], ids=["checkout", "worktree"])
def test_git_works_in_a_copy_and_its_submodules_and_never_reaches_the_original(repo, agent, tmp_path, linked):
    git(tmp_path, "clone", "-q", repo.root, "library")
    allowed = ("-c", "protocol.file.allow=always", "submodule")
    git(repo.root, *allowed, "add", "-q", tmp_path / "library", "vendor")
    only_tea(repo, "vendor/calc.py")
    git(repo.root, "commit", "-qam", "Add a submodule")
    if linked:
        git(repo.root, "worktree", "add", "-q", tmp_path / "linked")
        repo.root = (tmp_path / "linked").resolve()
        git(repo.root, *allowed, "update", "-q", "--init")
    repo.write("calc.py", "# Staged\n")
    git(repo.root, "add", "calc.py")
    script = """
    sh("test \\"$(git status --porcelain)\\" = 'M  calc.py' && git log -1 --format=%s | grep -q submodule")
    write("vendor/calc.py", "# Mended\\n")
    sh("git -C vendor -c user.name=A -c user.email=a@example.invalid commit -qam Mend && git commit -qam Mine")
    sh("git branch mine && git stash -q && git config user.name Changed && git gc -q"), answer()
    """

    def history():
        return [git(repo.root / folder, "log", "--all", "--reflog", "--oneline") for folder in (".", "vendor")]

    before = history()
    ran = repo.ok(f"{RUN} {gate('git diff --submodule=diff | grep -q Mended')} {agent.does(script)}")
    assert (ran["broughtBack"], ran["strays"], history()) == ({"tea": ["vendor/calc.py"]}, {}, before)
    assert git(repo.root, "status", "--porcelain").splitlines() == ["M  calc.py", " M vendor"]
    assert git(repo.root, "config", "user.name") == "Test"


def test_no_link_leads_from_a_copy_back_into_the_project(project, agent, tmp_path):
    (tmp_path / "beside.txt").write_text("Outside")
    (project.root / "absolute").symlink_to(project.root / "pitch.md")
    (project.root / "round").symlink_to(f"../{project.root.name}/juror.md")
    (project.root / "out").symlink_to("../beside.txt")
    os.mkfifo(project.root / "pipe")
    before = files(project)
    script = "assert Path('out').read_text() == 'Outside'; write('absolute', ''); write('round', ''); answer()"
    assert project.ok(f"{RUN} {agent.does(script)}")["strays"]["tea"] == ["juror.md", "pitch.md"]
    assert files(project) == before
    (project.root / "docs").symlink_to(tmp_path)
    assert "leads through the link docs" in project.swarm(f"{RUN} {agent.does(script)}").err


def test_work_past_the_limit_is_dropped_and_not_bought_again(project, agent, monkeypatch):
    monkeypatch.setattr(limits, "UNIT_FILES_BYTES", 5)
    done = project.swarm(f"{RUN} --json {agent.does(WRITES)}").json
    assert list(done["broughtBack"]) == ["tea"] and "it changed more than" in done["missing"][0]["reason"]
    assert (len(agent.starts()), done["verified"]) == (2, True)


def test_a_starter_is_isolated_even_after_init_or_an_approval_unless_that_is_turned_off(project, agent):
    project.ok("new fanout guide")
    options = agent.does(
        "write('stray', ''); print(json.dumps(dict(id=unit, summary='A' * 10, sources=[], done=True)))"
    )
    project.ok("init swarm/guide")
    assert len(project.ok(f"run latest {options}")["strays"]) == 3
    project.write("_bmad/config.yaml", "swarm:\n  budget: 1\n")
    assert project.swarm(f"run swarm/guide --gate true {options}").code == 2
    asked = []
    run = ledger.approve("latest", confirm=lambda p: not asked.extend(p.commands), directory=project.root).run
    preview = project.swarm(f"run {run} {options} --dry-run").out
    assert asked == ["true"] and "its own copy of the project" in preview and "Gate: true" in preview
    assert not (project.root / "stray").exists()
    assert project.ok(f"run {run} --no-isolate {options}")["outsideScopes"] == ["stray"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{RUN} --no-isolate --gate true", "leave out --gate"),
        (f"{RUN} --gate ' '", "--gate takes a shell command"),
        (f"{RUN} --isolate --repeat 2", "not with a study"),
        ("run --definition jury.json --isolate", "go with a fanout"),
        ("run saved", "cannot be set in a file"),
    ],
)
def test_options_that_cannot_hold_are_refused_before_a_run_is_made(project, agent, line, message):
    project.write("saved/options.json", {"schemaVersion": 1, "definition": "x", "isolate": True, "gate": "true"})
    assert message in project.swarm(f"{line} {agent.does(WRITES)}").err
    assert project.ok("runs")["runs"] == []


@pytest.mark.parametrize("name", ["claude", "pi", "codex"])
def test_a_real_program_works_in_its_copy(repo, model, env, name):
    programs.program(name)
    only_tea(repo)

    def script(prompt):
        told = Path(re.search(r"then (\S+\.json)", prompt.user)[1])
        copy = told.parents[5]
        writes = [(copy / "docs/tea.md", "Tea"), (copy / "stray.py", "Strayed"), (told, json.dumps(answer("tea")))]
        return programs.write_call(name, *writes[len(prompt.results)]) if len(prompt.results) < 3 else "Done."

    model.script = script
    repo.write("docs/index.md", "")
    ran = repo.spawn(f"{RUN} --gate 'grep -q Tea docs/tea.md' --agent {name} --json", env=env).json
    assert (ran["status"], ran["verified"], ran["strays"]) == ("complete", True, {"tea": ["stray.py"]})
    assert (repo.root / "docs/tea.md").read_text() == "Tea" and not (repo.root / "stray.py").exists()


@pytest.mark.parametrize("small", [True, False])
def test_a_write_through_a_link_out_is_a_stray_or_else_a_breach(repo, agent, tmp_path, monkeypatch, small):
    monkeypatch.setattr("ledger.workspace.copies._LINKED_FILES", 10 if small else 1)
    (shared := tmp_path / "shared").mkdir()
    (shared / "n.md").write_text("mine")
    (shared / "again").symlink_to(".")
    (repo.root / "shared").symlink_to("../shared")
    only_tea(repo)
    script = "assert Path('shared/n.md').read_text() == 'mine'; write('shared/n.md', 'lost'); answer()"
    ran = repo.ok(f"{RUN} {agent.does(script)}")
    found = (shared / "n.md").read_text(), ran["strays"], ran["outsideScopes"]
    assert found == (("mine", {"tea": ["shared/n.md"]}, []) if small else ("lost", {}, ["shared/n.md"]))


def test_nothing_comes_back_through_a_link_inside_a_scope(project, agent, tmp_path):
    (tmp_path / "shared").mkdir()
    (mine := tmp_path / "shared/n.md").write_text("mine")
    (project.root / "docs").mkdir()
    (project.root / "docs/shared").symlink_to(mine.parent)
    only_tea(project, "docs")
    script = "write('docs/shared/n.md', 'lost'); answer()"
    ran = project.swarm(f"{RUN} --json {agent.does(script)}").json
    assert (mine.read_text(), ran["broughtBack"], ran["verified"]) == ("mine", {}, True)


def test_a_gate_that_cannot_be_run_keeps_the_work(project, agent):
    only_tea(project)
    project.write("check.sh", "#!/bin/sh\n")
    options = agent.does(WRITES)
    assert "gate cannot be run" in project.swarm(f"{RUN} {gate('./check.sh')} {options}").out
    assert project.ok(f"run latest --gate true {options}")["broughtBack"] and len(agent.starts()) == 1


def test_work_with_a_secret_from_dotenv_is_neither_recorded_nor_brought_back(project, agent):
    only_tea(project)
    project.write(".env", "DB_PASSWORD=plum-Orchard-4471\n")
    script = "write('docs/tea.md', Path('.env').read_text()); answer()"
    ran = project.swarm(f"{RUN} --json {agent.does(script)}").json
    assert "wrote a secret" in ran["message"] and ran["verified"] and not (project.root / "docs").exists()
    assert b"plum-Orchard" not in project.ledger(ran["run"]).read_bytes()
