"""Where things are in a project, as relative paths with `/`."""

STATE = ".bmad-plus"
LEDGERS = ".bmad-plus/swarm/ledger"
RUNS = ".bmad-plus/swarm/runs"
REPORTS = ".bmad-plus/swarm/reports"


def ledger_file(run: str) -> str:
    return f"{LEDGERS}/{run}.db"


def in_tree(run: str, name: str) -> str:
    return f"{RUNS}/{run}/{name}"


def brief_file(run: str, unit: str) -> str:
    return f"{RUNS}/{run}/briefs/{unit}.md"


def answer_file(run: str, unit: str) -> str:
    return f"{RUNS}/{run}/answers/{unit}.json"


def belongs_to(run: str, path: str) -> bool:
    """Whether a run may write there. A ledger may come from anyone, so its paths are not taken on trust."""
    plain = not any(part in ("", ".", "..") or "\\" in part or ":" in part or "\0" in part for part in path.split("/"))
    return plain and path.startswith((f"{RUNS}/{run}/", f"{REPORTS}/{run}/"))
