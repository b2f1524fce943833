"""The scratch project's inputs, drafted in memory."""

import copy
import json

from ledger.contracts.definitions.options import Options
from ledger.contracts.shape import Source
from ledger.core.swarm.draft import draft
from ledger.errors import InputError, SwarmError
from tests.support.project import FILES

OPTIONS = {
    "panel": {"profile": "profile.json", "contexts": {"pitch": "pitch.md"}, "n": 4, "seed": 7},
    "jury": {},
    "fanout": {"units": "units.json"},
}
GONE = object()


def changed(document, path, value):
    """A copy with `value` at a path such as "tally.counts.0"; GONE removes what is there."""
    result = parent = copy.deepcopy(document)
    *above, last = path.split(".") if isinstance(path, str) else path
    for key in above:
        parent = parent[int(key) if isinstance(parent, list) else key]
    last = int(last) if isinstance(parent, list) else last
    if value is GONE:
        del parent[last]
    else:
        parent[last] = value
    return result


def drafted(kind, files=None, **options):
    contents = FILES | (files or {})

    def read(label, path):
        if path not in contents:
            raise SwarmError(f"{label} does not exist: {path}.")
        content = contents[path]
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        return Source(label, path, text if isinstance(text, bytes) else text.encode())

    return draft(Options(**{"definition": f"{kind}.json"} | OPTIONS[kind] | options), read, 99)


def problems(kind, files=None, **options):
    try:
        drafted(kind, files, **options)
    except InputError as error:
        return list(error.problems)
    return []


def kind_using(file):
    return {"profile.json": "panel", "units.json": "fanout"}.get(file, file.removesuffix(".json"))


def problems_with(file, path, value):
    return problems(kind_using(file), {file: changed(FILES[file], path, value)})
