"""Read the files that a new swarm is made of."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from msgspec import Struct

from ledger.blobs import NewBlobs
from ledger.contracts.profile import Profile
from ledger.contracts.settings import Settings
from ledger.core.swarm.draft import Options, draft
from ledger.errors import InputError, SwarmError
from ledger.events import RunCreated
from ledger.methods.dealing import MAX_SEED
from ledger.projections.swarm.preview import context_warnings
from ledger.storage.batch import new_blobs
from ledger.storage.config import read_settings
from ledger.storage.create_run import draw, new_id
from ledger.storage.paths import PathLike
from ledger.storage.reading import read_input
from ledger.version import VERSION


class Prepared(Struct, frozen=True):
    opening: RunCreated
    blobs: NewBlobs
    profile: Profile | None
    warnings: tuple[str, ...]


def options_of(
    definition: PathLike | None,
    profile: PathLike | None,
    units: PathLike | None,
    contexts: Mapping[str, PathLike] | None,
    n: int | None,
    seed: int | None,
) -> Options:
    return Options(
        definition=os.fspath(definition) if definition else None,
        profile=os.fspath(profile) if profile else None,
        units=os.fspath(units) if units else None,
        contexts={name: os.fspath(path) for name, path in (contexts or {}).items()},
        n=n,
        seed=seed,
    )


def prepare(root: Path, options: Options, most: int) -> Prepared:
    """Read and check everything, and write nothing. Raises InputError with all the problems."""
    problems: list[str] = []
    try:
        settings = read_settings(root)
    except SwarmError as error:
        settings, problems = Settings(), list(error.problems if isinstance(error, InputError) else [str(error)])
    try:
        drafted = draft(options, partial(read_input, root), draw(MAX_SEED + 1), most)
    except InputError as error:
        raise InputError(*problems, *error.problems) from None
    if problems:
        raise InputError(*problems)
    blobs = new_blobs()
    opening = drafted.created(new_id(drafted.definition.id), settings, VERSION, blobs)
    return Prepared(opening, blobs, drafted.profile, context_warnings(opening.inputs, blobs.read))
