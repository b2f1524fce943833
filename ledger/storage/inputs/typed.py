"""Let the paths that were typed for a new run lie outside the project."""

from pathlib import Path

from msgspec.structs import replace

from ledger.contracts.definitions.options import Options
from ledger.storage.files.paths import typed


def with_typed_paths(root: Path, options: Options) -> Options:
    """Only for options whose paths the user typed, or that were checked when a file named them."""

    def path(given: str) -> str:
        return given if given in options.written else typed(root, given)

    files = {name: getattr(options, name) for name in ("definition", "profile", "people", "items", "units")}
    return replace(
        options,
        contexts={name: path(given) for name, given in options.contexts.items()},
        **{name: path(given) for name, given in files.items() if given},
    )
