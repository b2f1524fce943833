"""`swarm run FOLDER`: the options that an options.json holds, under those that are typed."""

import json

import jsonschema
import pytest

import ledger
from tests.support.project import FILES


def json_folder(project):
    """Write swarm/tea: a panel as JSON files, with its options.json."""
    for name in ("panel.json", "profile.json", "buyer.md", "pitch.md"):
        project.write(f"swarm/tea/{name}", FILES[name])
    saved = {"definition": "panel.json", "profile": "profile.json", "contexts": {"pitch": "pitch.md"}, "n": 20}
    project.write("swarm/tea/options.json", {"schemaVersion": 1, **saved})


def save(project, **more):
    path = project.root / "swarm/tea/options.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | more))


@pytest.fixture(autouse=True)
def tea(project):
    json_folder(project)


@pytest.mark.parametrize("name", ["swarm/tea", "./swarm/tea/", "swarm\\tea", "swarm/tea/options.json"])
def test_a_folder_is_all_that_a_new_run_needs(name, project):
    found = project.ok(["run", name, "--agent", "llm", "--dry-run"])
    assert (found["kind"], found["agents"]) == ("panel", 20)


def test_typed_options_win_and_the_others_stay(project):
    save(project, agent="llm", model="saved", wave=3)
    found = ledger.run(project.root / "swarm/tea", n=4, dry_run=True, directory=project.root)
    assert (found.agents, found.wave, "saved" in " ".join(found.starts[0].arguments)) == (4, 3, True)


def test_a_saved_model_is_not_given_to_another_agent(project):
    save(project, agent="llm", model="saved")
    assert "saved" not in " ".join(project.ok("run swarm/tea --agent claude --dry-run")["starts"][0]["arguments"])


def test_a_renamed_folder_still_works_and_a_typed_context_replaces_its_own(project):
    (project.root / "swarm/tea").rename(project.root / "moved")
    project.write("other.md", "A kettle that sings, for 9 euros a month.")
    assert "A kettle that sings" in project.ok("init moved --context pitch=other.md --dry-run")["brief"]["text"]


@pytest.mark.parametrize(
    ("saved", "said"),
    [
        ({"command": "touch x"}, "give --command on the command line"),
        ({"baseUrl": "http://127.0.0.1:1"}, "give --base-url on the command line"),
        ({"approved": True}, "give --approved on the command line"),
        ({"n": "20"}, "Options n must be an integer"),
        ({"modle": "x"}, 'Did you mean "model"'),
        ({"profile": "../../../out.json"}, "must be inside the project"),
    ],
)
def test_a_slip_or_an_option_that_only_a_person_may_give_is_refused(saved, said, project):
    save(project, **saved)
    done = project.swarm("run swarm/tea --agent llm --dry-run")
    assert (done.code, said in done.err) == (1, True), done.err


@pytest.mark.parametrize("line", ["init swarm/tea", "run swarm/tea --agent llm --dry-run"])
def test_an_option_given_twice_is_refused(line, project):
    saved = project.root / "swarm/tea/options.json"
    saved.write_text(saved.read_text().replace("{", '{"maxCost": 1, "maxCost": 100,', 1))
    done = project.swarm(line)
    assert done.code == 1 and 'the key "maxCost" twice in one object: swarm/tea/options.json' in done.err


def test_a_folder_without_options_and_a_missing_agent_are_named(project):
    assert "There is no swarm/cofee/run.toml or options.json" in project.swarm("run swarm/cofee --agent llm").err
    assert "--agent" in project.swarm("run swarm/tea").err


def test_the_schema_takes_what_the_parser_takes_such_as_a_context_with_a_hyphen(project):
    definition = project.root / "swarm/tea/panel.json"
    definition.write_text(definition.read_text().replace('["pitch"]', '["pitch", "small-print"]'))
    contexts = {"pitch": "pitch.md", "small-print": "pitch.md"}
    save(project, contexts=contexts, seed=1, agent="openai", maxCost=0.5, params={"top_p": 1}, price=[1, 2])
    project.ok("init swarm/tea --dry-run")
    schema, saved = ledger.schema("options"), json.loads((project.root / "swarm/tea/options.json").read_bytes())
    jsonschema.validate(saved, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(saved | {"baseUrl": "http://127.0.0.1:1"}, schema)
