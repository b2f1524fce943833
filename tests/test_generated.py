"""The one table of options, and all that comes from it."""

import inspect
import runpy

import pytest

import ledger
from ledger.contracts.definitions.options import VERBS, table
from ledger.flows.options import DriveOptions
from tests.starters.test_run_folder import json_folder
from tests.support.project import REPOSITORY

ARGUMENTS = {"init": (), "run": (), "chain": ("plan-only", "a task"), "review": ("12.md",), "retry": ("latest",)}


def test_what_is_generated_is_current():
    files = runpy.run_path(str(REPOSITORY / "scripts/generate.py"))["generated"]()
    stale = [path for path, text in files.items() if (REPOSITORY / path).read_text("utf-8") != text]
    assert files and not stale, "Run: python scripts/generate.py"


@pytest.mark.parametrize("verb", VERBS)
def test_python_and_the_command_line_show_every_option(verb, project):
    shown, told = inspect.signature(getattr(ledger, verb)).parameters, project.swarm(f"{verb} --help").out
    assert set(shown) >= set(table(verb, DriveOptions)) and "keywords" not in shown
    assert [option.flag for option in table(verb).values() if option.type.word and option.flag not in told] == []


def test_a_keyword_shows_its_type_and_its_verbs_default():
    run, review = (inspect.signature(verb).parameters["timeout"] for verb in (ledger.run, ledger.review))
    assert (run.annotation, run.default, review.default) == ("float", 600, 1800)


@pytest.mark.parametrize(("verb", "keyword"), [*((verb, "modle") for verb in VERBS), ("init", "model"), ("run", "pr")])
def test_an_unknown_keyword_or_another_verbs_is_a_type_error(verb, keyword, project):
    with pytest.raises(TypeError, match=rf"{verb}\(\) got an unexpected keyword argument '{keyword}'"):
        getattr(ledger, verb)(*ARGUMENTS[verb], directory=project.root, **{keyword: "x"})


@pytest.mark.parametrize("option", [o for o in table("run").values() if o.not_saved], ids=lambda option: option.name)
def test_a_file_cannot_set_what_the_table_keeps_from_it(option, project):
    project.write("tea/options.json", f'{{"schemaVersion": 1, "definition": "panel.json", "{option.key}": "x"}}')
    with pytest.raises(ledger.SwarmError, match=f"give {option.flag} on the command line"):
        ledger.run("tea", agent="llm", dry_run=True, directory=project.root)


def test_a_saved_value_is_held_to_its_limit_unless_a_typed_one_wins(project):
    json_folder(project)
    saved = project.root / "swarm/tea/options.json"
    saved.write_text(saved.read_text().replace("{", '{"wave": 0,', 1))
    assert "--wave must be an integer from 1 to 1000." in project.swarm("run swarm/tea --agent llm --dry-run").err
    assert project.ok("run swarm/tea --agent llm --wave 2 --dry-run")["wave"] == 2
