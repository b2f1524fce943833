"""`new`: write starter files that work as they are, and never over the user's own."""

from pathlib import Path

from ledger.contracts.definitions.chain import CHAIN_FILE, parse_chains
from ledger.contracts.definitions.definition import ID
from ledger.contracts.definitions.issue import slug
from ledger.contracts.definitions.options import OPTIONS_FILE, RUN_FILE
from ledger.contracts.definitions.units import portability_problem
from ledger.contracts.shape import Source
from ledger.errors import InputError, SwarmError
from ledger.result import Result
from ledger.storage.files.paths import PathLike, project_root
from ledger.storage.files.reading import packaged, packaged_folder
from ledger.storage.files.writing import editable_json, existing, write_all
from ledger.text import js
from ledger.text.encoding import decode
from ledger.text.escaping import suggest

KINDS = ("panel", "customers", "study", "jury", "items", "pairs", "follow-up", "debate", "fanout", "chain", "review")
OTHER_NAMES = {
    "survey": "customers",
    "people": "customers",
    "jury-over-items": "items",
    "followup": "follow-up",
    "pair": "pairs",
}
_LONGEST_NAME = 50  # What a fanout's id may have.

_PURPOSES = {
    RUN_FILE: "the whole run: who is asked, and what",
    "pitch.md": "the offer and its price: put yours here",
    "customers.csv": "made-up rows: put your own table here",
    "plan.md": "the plan: put yours here",
    "items.csv": "one row for each thing to judge: put yours here",
    "replies.csv": "one row for each question, and a column for each system's reply: put yours here",
    "units.csv": "one row per page: put yours here",
    "style.md": "what all the pages have in common",
    "brief.md": "what each agent is told",
    "fanout.json": "what a writer reports, and what is counted",
    OPTIONS_FILE: "the options of `swarm run`, so that you need not type them",
}
_NOTES = {
    "pairs": "Its 5 items only try the files out. For a clear winner, use a hundred or more.",
    "study": "Its 4 buyers fit the default budget, and only try the files out. For an answer, add --n 50 or more.",
    "follow-up": "It asks the units of the latest run. To follow up on another, name it under `from`.",
}


class Starter(Result, frozen=True, kw_only=True):
    kind: str
    name: str
    files: dict[str, str]
    """What each is for, by its path in the project."""
    notes: tuple[str, ...] = ()
    next: str


def new(kind: str, name: str, *, briefs: bool = False, directory: PathLike = ".") -> Starter:
    """Starter files of one of the KINDS, such as a panel or a review. Nothing of the user's is overwritten."""
    if (kind := OTHER_NAMES.get(kind, kind)) not in KINDS:
        raise SwarmError(f'Unknown kind "{kind}". {suggest(kind, KINDS)}')
    root = project_root(directory)
    if not ID.fits(name) or len(name) > _LONGEST_NAME or portability_problem(name):
        close = slug(name, _LONGEST_NAME)
        raise SwarmError(
            f'"{name}" cannot name a {kind}: use up to {_LONGEST_NAME} lower-case letters, digits and -, and no '
            f"Windows device name. Try: swarm new {kind} {close if close and close != name else f'my-{kind}'}"
        )
    if briefs and kind != "review":
        raise SwarmError(f"--briefs copies out a review's briefs. Leave it out for a {kind}.")
    if kind == "chain":
        return _chain(root, name)
    return _review(root, name, briefs) if kind == "review" else _swarm(root, kind, name)


def _named(starter: bytes, name: str) -> bytes:
    return starter.replace(b"{name}", name.encode("ascii"))


def _add(root: Path, files: dict[str, bytes]) -> None:
    """All or none. A file that is as we would write it is no obstacle, so the command can be repeated."""
    found = {path: source.data for path in files if (source := existing(root, "A starter file", path))}
    if taken := [path for path, data in found.items() if data != files[path]]:
        raise SwarmError(f"{taken[0]} exists already, so nothing was written. Choose another name, or move it away.")
    write_all(root, {path: data for path, data in files.items() if path not in found})


def _swarm(root: Path, kind: str, name: str) -> Starter:
    folder, starters = f"swarm/{name}", packaged_folder(f"data/starters/{kind}")
    if existing(root, "A starter file", other := f"{folder}/{OPTIONS_FILE if RUN_FILE in starters else RUN_FILE}"):
        raise SwarmError(f"{other} exists already, so nothing was written. Choose another name, or move it away.")
    _add(root, {f"{folder}/{file}": _named(data, name) for file, data in starters.items()})
    check = f"They work as they are. To check your edits and read a brief: swarm init {folder} --dry-run"
    run = f"swarm run {folder} --agent NAME --model MODEL"
    return Starter(
        status="written",
        kind=kind,
        name=name,
        files={f"{folder}/{file}": purpose for file, purpose in _PURPOSES.items() if file in starters},
        notes=(*filter(None, [_NOTES.get(kind)]), check, *([] if kind == "study" else [f"Next: {run}"])),
        next=run if kind == "study" else f"swarm init {folder}",
    )


def _chain(root: Path, name: str) -> Starter:
    """A project's chain file hides the packaged one, so a new file starts as a copy of that."""
    own = existing(root, "Chain file", CHAIN_FILE)
    source = own or Source("Chain file", "the packaged chains", packaged("data/chains.json"))
    problems: list[str] = []
    others = ", ".join(parse_chains(source, problems))
    if problems:
        raise InputError(*problems)
    chains = editable_json(source)
    for section, entries in js.loads(decode(_named(packaged("data/starters/chain.json"), name))).items():
        for key, entry in entries.items():
            if chains.setdefault(section, {}).setdefault(key, entry) != entry:
                raise SwarmError(f'"{key}" is one of the {section} in {source.path} already. Choose another name.')
    write_all(root, {CHAIN_FILE: js.dumps(chains)})
    copied = f"This file takes the place of the packaged chains, so they are copied into it: {others}."
    return Starter(
        status="written",
        kind="chain",
        name=name,
        files={CHAIN_FILE: f'the chain "{name}" and its two agents'},
        notes=(
            "All that the file held is kept." if own else copied,
            "A chain starts pi. For Claude Code, add --agent claude.",
        ),
        next=f'swarm chain {name} "How is this project tested?"',
    )


def _review(root: Path, name: str, briefs: bool) -> Starter:
    issue = f"issues/{name}.md"
    files, purposes = {issue: packaged("data/starters/issue.md")}, {issue: "the work and its criteria: put yours here"}
    notes = [
        "The coder starts from what is committed. Add --gate with your test command, so that failures block.",
        "A review starts Claude Code. For another agent, add --coder pi or --coder codex.",
    ]
    if briefs:
        roles = {f".swarm/{role}.md": role for role in ("coder", "reviewer", "patcher")}
        files |= {path: packaged(f"data/review/{role}.md") for path, role in roles.items()}
        purposes |= {path: f"what the {role} is told, in every review of this project" for path, role in roles.items()}
        for path in [path for path in files if existing(root, "A starter file", path)]:
            del files[path]
            purposes[path] = "kept as it was"
    else:
        notes.append("To change what the coder, the reviewer and the patcher are told, repeat this with --briefs.")
    _add(root, files)
    return Starter(
        status="written", kind="review", name=name, files=purposes, notes=tuple(notes), next=f"swarm review {issue}"
    )
