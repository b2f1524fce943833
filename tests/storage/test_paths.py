import pytest

from ledger.errors import SwarmError
from ledger.storage.files.paths import input_path, out_path, project_root

TREE = ".bmad-plus/swarm/runs/r"


@pytest.fixture
def root(tmp_path):
    (root := tmp_path.resolve() / "shop").mkdir()
    (root / "link").symlink_to(root)
    (tmp_path / "door").symlink_to(root)
    return root


@pytest.mark.parametrize("given", ["a/x", "./a/x", ".\\a\\x", "a//b/../x", "{root}/a/x", "{root.parent}/door/a/x"])
def test_a_path_is_read_as_it_was_meant(root, given):
    assert input_path(root, "Profile", given.format(root=root)) == "a/x"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("../x", "must be inside the project"),
        ("a\\..\\..\\x", "must be inside the project"),
        ("{root}-old/x", "must be inside the project"),
        ("{root}/../x", "must be inside the project"),
        ("link/x", "symbolic link"),
        ("link/../x", "symbolic link"),
        ("{root}/link/x", "symbolic link"),
        ("a/.GIT./config", "may not reach .git"),
        ("a/../.BMAD-plus/x", r"may not come from the BMAD\+ state tree"),
        ("a\0", "not a valid path"),
        ("caf\udce9", "not a valid path"),
    ],
    ids=ascii,
)
def test_a_path_that_leaves_the_projects_own_files_is_refused(root, given, message):
    with pytest.raises(SwarmError, match=f"^Profile .*{message}"):
        input_path(root, "Profile", given.format(root=root))


@pytest.mark.parametrize("given", [".bmad-plus/swarm/reports/r/a/b.md", f"{TREE}/mine.md", f"{TREE}/tally.md"])
def test_out_may_go_to_the_runs_own_places(root, given):
    assert out_path(root, "r", f"./{given}", "tally.md") == given


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("README.md", "must stay under"),
        (f"{TREE}2/x.md", "must stay under"),
        (TREE, "must stay under"),
        (f"{TREE}/Answers/x.md", "may not write inside"),
        (f"{TREE}/RUN.json", "may not replace the run file"),
        (f"{TREE}/nexus-plan-2.json", "may not replace the run file"),
        (f"{TREE}/tally.json/x.md", "with a folder"),
    ],
)
def test_out_may_go_nowhere_else(root, given, message):
    with pytest.raises(SwarmError, match=message):
        out_path(root, "r", given, "tally.md")


def test_the_project_must_be_a_folder(root):
    with pytest.raises(SwarmError, match="The project folder does not exist"):
        project_root(root / "nowhere")
