"""Read the files that a new study is made of."""

import posixpath
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ledger import events as ev
from ledger.blobs import NewBlobs
from ledger.contracts.definition import parse_definition
from ledger.contracts.design import MODEL, design_problems
from ledger.contracts.limits import STUDY_NAME_LENGTH
from ledger.contracts.shape import document
from ledger.core.study.design import study_of, study_problems
from ledger.core.swarm.draft import MAX_DRIVEN_UNITS, Options
from ledger.errors import InputError
from ledger.storage.create_run import new_id
from ledger.storage.reading import read_input
from ledger.storage.swarm_inputs import Prepared, prepare


class PreparedStudy(Struct, frozen=True):
    opening: ev.StudyCreated
    blobs: NewBlobs
    warnings: tuple[str, ...]


def _varied_files(root: Path, options: Options) -> dict[str, list[str]]:
    """By context. What is wrong with the definition is told later, with all the rest."""
    definition = parse_definition(document(read_input(root, "Definition", options.definition or ""), []))
    return {
        name: [posixpath.join(options.vary_folders.get(name, ""), value) for value in values]
        for name, values in options.vary.items()
        if name in definition.brief.context and name != MODEL
    }


def prepare_study(root: Path, options: Options) -> PreparedStudy:
    """Each varied file is checked as it would be for a run of its own. Writes nothing, and raises InputError."""
    repeats = 1 if options.repeat is None else options.repeat
    if problems := design_problems(options.vary, repeats):
        raise InputError(*problems)
    files = _varied_files(root, options)
    contexts = options.contexts | {name: paths[0] for name, paths in files.items()}

    def with_files(chosen: dict[str, str]) -> Prepared:
        return prepare(root, replace(options, contexts=contexts | chosen), MAX_DRIVEN_UNITS)

    first = with_files({})
    base, blobs, warnings = first.opening, first.blobs, list(first.warnings)
    frozen = {name: [base.inputs.contexts[name]] for name in files}
    for name, path in ((name, path) for name, paths in files.items() for path in paths[1:]):
        other = with_files({name: path})
        frozen[name].append(given := other.opening.inputs.contexts[name])
        blobs[given.sha256] = other.blobs[given.sha256]
        warnings += other.warnings
        if twin := next((earlier for earlier in frozen[name][:-1] if earlier.sha256 == given.sha256), None):
            warnings.append(f"{twin.path} and {given.path} are the same, so their variants differ only by chance.")
    for name in (name for name, paths in files.items() if options.contexts.get(name, paths[0]) not in paths):
        warnings.append(f"{options.contexts[name]} is not used: --vary {name} takes its place.")
    factors = [ev.Factor(name, values, tuple(frozen.get(name, ()))) for name, values in options.vary.items()]
    opening = study_of(new_id(base.definition.id[:STUDY_NAME_LENGTH]), base, factors, repeats)
    if problems := study_problems(opening, blobs.read):
        raise InputError(*problems)
    return PreparedStudy(opening, blobs, tuple(dict.fromkeys(warnings)))
