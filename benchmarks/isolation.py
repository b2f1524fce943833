"""What `--isolate` adds to a fanout in a large repository."""

import shlex
import shutil

from benchmarks.bench import Bench
from benchmarks.timing import Command, Cost, once, print_row
from tests.support.project import Project
from tests.support.scripted import git

UNITS, FILES, MOST_SECONDS = 100, 5000, 1
_AGENT = """cat > /dev/null; mkdir -p docs; echo A page > "docs/$SWARM_UNIT.md"; echo A stray >> src/0/0.py
echo "{\\"id\\": \\"$SWARM_UNIT\\", \\"buys\\": true, \\"reason\\": \\"Written\\"}"
"""


def _repository(bench: Bench) -> Project:
    project = Project(bench.scratch / "repository")
    for number in range(FILES):
        project.write(f"src/{number // 20}/{number}.py", f"value = {number}\n" * 800)
    units = [{"id": f"u{number}", "scope": f"docs/u{number}.md"} for number in range(UNITS)]
    project.write("units.json", {"schemaVersion": 1, "units": units})
    git(project.root, "init", "-q")
    git(project.root, "add", "-A")
    git(project.root, "-c", "user.name=Bench", "-c", "user.email=bench@example.invalid", "commit", "-qm", "Start")
    return project


def _cost(bench: Bench, project: Project, options: str) -> Cost:
    for made in ("docs", ".bmad-plus"):
        shutil.rmtree(project.root / made, ignore_errors=True)
    line = f"run --definition fanout.json --units units.json --approved --agent command {options} --command"
    return once(
        Command([str(bench.programs / "swarm"), *shlex.split(line), shlex.join(["sh", "-c", _AGENT])], project.root)
    )


def isolation(bench: Bench) -> None:
    print(f"\n### A fanout of {UNITS} units in a repository of {FILES} files\n")
    print_row("Options", "Time (s)", "CPU (s)", "Added a unit (s)", "Added CPU a unit (s)", "Target", "Result")
    print("|---|---:|---:|---:|---:|---:|---|")
    project = _repository(bench)
    plain = _cost(bench, project, "")
    print_row("None", f"{plain.seconds:.1f}", f"{plain.cpu:.1f}", "", "", "", "")
    for options in ("--isolate", "--isolate --gate true"):
        cost = _cost(bench, project, options)
        added, cpu = (cost.seconds - plain.seconds) / UNITS, (cost.cpu - plain.cpu) / UNITS
        verdict = "met" if added <= MOST_SECONDS else "missed"
        figures = f"{cost.seconds:.1f}", f"{cost.cpu:.1f}", f"{added:.2f}", f"{cpu:.2f}"
        print_row(f"`{options}`", *figures, MOST_SECONDS, verdict)
