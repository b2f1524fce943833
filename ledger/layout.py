"""Where things are in a project, as relative paths with `/`."""

import re

STATE = ".bmad-plus"
IGNORE = ".bmad-plus/swarm/.gitignore"
LEDGERS = ".bmad-plus/swarm/ledger"
RUNS = ".bmad-plus/swarm/runs"
REPORTS = ".bmad-plus/swarm/reports"
NOTES = ".bmad-plus/swarm/register"
REGISTER = f"{NOTES}/register.db"
TEAM = f"{NOTES}/team"
POLICY = ".swarm/policy.toml"
SIGNERS = ".swarm/allowed_signers"

MOST_UNITS_WITH_FILES = 1000
"""A larger run has no file per unit, until `rebuild` writes them."""

OWN_FOLDERS = ("answers", "briefs", "context", "checks")
OWN_FILES = r"(run|definition|cards|tally|nexus-plan(-\d+)?)\.json|(template|tally)\.md"


def ledger_file(run: str) -> str:
    return f"{LEDGERS}/{run}.db"


def cell_id(study: str, number: int) -> str:
    """`dinners-cell03-20260302-k3fa`, of the study `dinners-20260302-k3fa`."""
    name, day, drawn = study.rsplit("-", 2)
    return f"{name}-cell{number:02}-{day}-{drawn}"


def round_id(first: str, number: int) -> str:
    """`debate-round2-20260302-k3fa`, of the first round `debate-20260302-k3fa`."""
    name, day, drawn = first.rsplit("-", 2)
    return f"{name[:56]}-round{number}-{day}-{drawn}"


def without_cells(ids: list[str]) -> list[str]:
    """A study stands for its cells. One whose study is gone stands for itself."""
    studies, present = (re.sub(r"-cell[0-9]{2,3}(?=-[0-9]{8}-[a-z0-9]{4}$)", "", id) for id in ids), set(ids)
    return [id for id, study in zip(ids, studies, strict=True) if study == id or study not in present]


def in_tree(run: str, name: str) -> str:
    return f"{RUNS}/{run}/{name}"


def brief_file(run: str, unit: str) -> str:
    return f"{RUNS}/{run}/briefs/{unit}.md"


def answer_file(run: str, unit: str) -> str:
    return f"{RUNS}/{run}/answers/{unit}.json"


def answer_path(root: str, run: str, unit: str) -> str:
    """Absolute, as a brief names it, and with the separators of `root`, the project's folder."""
    separator = "/" if root.startswith("/") else "\\"
    return root.rstrip(separator) + separator + answer_file(run, unit).replace("/", separator)


def folded(part: str) -> str:
    """Some file systems fold case, and Windows drops final dots and spaces."""
    return part.rstrip(". ").lower()


def top_name(run: str, path: str) -> str:
    """The file or folder of the run's tree that `path` is or lies in, folded. Empty for a path elsewhere."""
    tree = in_tree(run, "")
    return folded(path.removeprefix(tree).partition("/")[0]) if path.startswith(tree) else ""


def is_reserved(run: str, path: str) -> bool:
    """Whether it is the place of one of the run's own files."""
    top = top_name(run, path)
    return top in OWN_FOLDERS or bool(re.fullmatch(OWN_FILES, top))


def belongs_to(run: str, path: str) -> bool:
    """Whether a run may write there. A ledger may come from anyone, so its paths are not taken on trust."""
    plain = not any(part in ("", ".", "..") or "\\" in part or ":" in part or "\0" in part for part in path.split("/"))
    return plain and path.startswith((f"{RUNS}/{run}/", f"{REPORTS}/{run}/"))
