"""Read the files that a new swarm or study is made of, and check them."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ledger import events as ev
from ledger.blobs import NewBlobs
from ledger.contracts import inspection, limits
from ledger.contracts.definitions.brief import looks_like_image, placeholders, split
from ledger.contracts.definitions.definition import parse_definition
from ledger.contracts.definitions.options import MAX_DRIVEN_UNITS, Options
from ledger.contracts.definitions.profile import Profile
from ledger.contracts.definitions.study import MODEL, design_problems
from ledger.contracts.limits import STUDY_NAME_LENGTH
from ledger.contracts.recorded import Settings
from ledger.contracts.shape import Source, document, grouped
from ledger.contracts.tables.selection import TableReading, TableRequest
from ledger.core.swarm.cards import FollowedUnits
from ledger.core.swarm.draft import Draft, draft
from ledger.core.swarm.models import with_models
from ledger.errors import InputError, SwarmError
from ledger.events import Input, RunCreated
from ledger.methods.briefs import ALL, with_questions
from ledger.methods.dealing import MAX_SEED
from ledger.methods.hearing import quoted_by
from ledger.methods.pairing import names_any
from ledger.projections.swarm.preview import context_warnings
from ledger.storage.files.paths import Outside, recorded
from ledger.storage.files.reading import read_input, read_named
from ledger.storage.inputs.documents import as_text
from ledger.storage.inputs.given import varied_path
from ledger.storage.inputs.models import earlier_models
from ledger.storage.ledger.create import draw, new_id
from ledger.storage.ledger.signatures import read_settings
from ledger.storage.ledger.store import new_blobs
from ledger.text.encoding import encode, text_of
from ledger.text.escaping import clipped
from ledger.version import VERSION

_BLIND_NAME = "pairs"


class Prepared(Struct, frozen=True):
    opening: RunCreated
    blobs: NewBlobs
    profile: Profile | None
    warnings: tuple[str, ...]
    table: TableReading | None


def prepare(root: Path, options: Options, most: int) -> Prepared:
    """Read and check everything, and write nothing. Raises InputError with all the problems."""
    if options.pair and options.is_study:
        raise SwarmError("--pair compares its systems by itself, so it does not go with --vary or --repeat.")
    options = replace(options, items=options.items or ".") if options.pair else options
    unread: list[str] = []
    readings: list[TableReading | None] = []

    def read(label: str, path: str) -> Source:
        if label == "Brief template":
            source = options.inline(label, path) or read_named(root, label, options.definition or "", path)
        else:
            source = options.inline(label, path) or read_input(root, label, path)
        if label.startswith("Context "):
            source, lacks = as_text(source)
            unread.extend(lacks)
        if label == "Brief template":
            inspection.require_few_placeholders(source)
        elif label == "Units":
            from ledger.contracts.tables.units import freeze_units  # Most runs need no CSV reader.

            inspection.require_few_lines(source, limits.MOST_UNITS_LINES)
            frozen = freeze_units(source, TableRequest(options.encoding, options.id, options.columns))
            readings.append(frozen.reading)
            unread.extend(frozen.warnings)
            return frozen.source
        return source

    earlier, behind = None, tuple[str, ...]()
    if options.from_run is not None:
        from ledger.storage.inputs.follow_up import read_earlier  # Other runs start faster without it.

        earlier, behind = read_earlier(root, options.from_run, options)
        options = _with_carried(root, options, earlier)
    problems: list[str] = []
    try:
        settings = read_settings(root)
    except SwarmError as error:
        settings, problems = Settings(), list(error.problems if isinstance(error, InputError) else [str(error)])
    seed, tabled, of_table = draw(MAX_SEED + 1), None, list[str]()
    if (options.people or options.items) and not earlier:
        from ledger.storage.inputs.tables import read_tabled

        tabled, behind = read_tabled(root, options, seed, of_table)
    try:
        drafted = draft(options, read, seed, most, earlier=earlier, tabled=tabled)
    except InputError as error:
        raise InputError(*problems, *grouped([*error.problems, *of_table])) from None
    if problems or of_table:
        raise InputError(*problems, *of_table)
    slipped, blobs = _look_over(drafted), new_blobs()
    slipped += () if options.is_study else _unfilled(drafted)
    name = drafted.definition.id
    if tabled and names_any([name], tabled.systems) and drafted.placeholders & {"answer.path", "run.id"}:
        slipped.append(f'The run is called "{_BLIND_NAME}", since jurors see its id and "{name}" names a system.')
        name = _BLIND_NAME
    opening = drafted.created(new_id(name), settings, VERSION, blobs)
    if headings := options.columns | ({"id": options.id} if options.id else {}):
        opening = replace(opening, headings=headings)
    opening = with_models(opening, drafted.cards, options, earlier_models(root, options, earlier))
    if options.until_clear or options.margin:
        from ledger.core.swarm.looks import with_rule  # Other runs start faster without it.

        margin = options.margin or (options.until_clear if isinstance(options.until_clear, str) else None)
        opening = with_rule(opening, margin, in_study=options.is_study)
    if options.isolate or options.gates:
        from ledger.core.swarm.decide import chosen  # Other runs start faster without it.

        if options.is_study:
            raise SwarmError("--isolate and --gate go with one fanout, and not with a study.")
        opening = replace(opening, isolation=chosen(drafted.definition.kind, None, options.isolate, options.gates))
    if options.later:
        from ledger.storage.inputs.rounds import with_later_rounds  # Other runs start faster without it.

        opening = with_later_rounds(opening, blobs, options, read, earlier.rounds if earlier else ())
    return Prepared(
        opening,
        blobs,
        drafted.profile,
        (*context_warnings(opening.inputs, blobs.read), *slipped, *behind, *unread),
        tabled.reading if tabled else next(iter(readings), None),
    )


def _with_carried(root: Path, options: Options, earlier: FollowedUnits) -> Options:
    """A context that the definition declares, and that is not given, is the one that an earlier round showed."""
    path = options.definition or ""
    try:
        definition = parse_definition(document(options.inline("", path) or read_input(root, "Definition", path), []))
    except SwarmError:  # It is told later, with all the rest.
        return options
    shown = {name: data for past in earlier.rounds for name, data in past.contexts.items()}
    wanted = (name for name in definition.brief.context if name in shown and name not in options.contexts)
    paths = {name: f"{earlier.run}#{name}" for name in wanted}
    written = {path: shown[name] for name, path in paths.items()}
    return replace(options, contexts=options.contexts | paths, written=options.written | written)


def _unfilled(drafted: Draft) -> Iterator[str]:
    """Only a study fills `{{vary.NAME}}` in a context. Raises InputError where the run that it follows did fill it."""
    before = drafted.earlier.varied if drafted.earlier else {}
    for given in drafted.inputs.contexts.values():
        data = drafted.contents[given.sha256]
        found = {} if looks_like_image(data) else placeholders(text_of(data))
        if unfilled := next((name for name in found if name.startswith("vary.")), None):
            name = clipped(unfilled.removeprefix("vary."), 40)
            said = f"{given.path}, line {found[unfilled]}, has {{{{vary.{name}}}}}, which nothing fills in this run."
            if (value := before.get(unfilled)) is not None:
                typed = '"' + value.replace('"', '""') + '"' if "," in value or '"' in value else value
                raise InputError(f"{said} To show what the cell showed, add: --vary {shlex.quote(f'{name}={typed}')}")
            yield f"{said} It is sent as typed. Write the value in its place, or use: swarm run --vary {name}=A,B"


def _with_wordings(template: Source, drafted: Draft) -> Source:
    text = text_of(template.data)
    long = (
        name for name in split(text)[1::2] if name == ALL or name.startswith(("ask.", "options.")) or quoted_by(name)
    )
    if problems := inspection.repeat_problems(f"Brief template {template.path}", (f"{{{{{name}}}}}" for name in long)):
        raise InputError(*problems)
    parts = with_questions(text, drafted.definition.answer)
    return Source(template.label, template.path, encode("".join(f"{{{{{p}}}}}" if named else p for named, p in parts)))


def _look_over(drafted: Draft) -> list[str]:
    """The checks that only a new run gets.

    Returns likely mistakes, and raises InputError if its briefs are too large.
    """

    def source(label: str, given: Input) -> Source:
        return Source(label, given.path, drafted.contents[given.sha256])

    inputs = drafted.inputs
    template = source("Brief template", inputs.template)
    contexts = {name: drafted.contents[given.sha256] for name, given in inputs.contexts.items()}
    items = drafted.items.rows if drafted.items else ()
    inspection.require_small_briefs(_with_wordings(template, drafted), contexts, drafted.cards, items)
    return [
        *inspection.repeated_keys(source("Definition", inputs.definition)),
        *(inspection.repeated_keys(source("Profile", inputs.profile)) if inputs.profile else ()),
        *(inspection.units_slips(source("Units", inputs.units), drafted.cards) if inputs.units else ()),
        *inspection.broken_placeholders(template),
    ]


class PreparedStudy(Struct, frozen=True):
    opening: ev.StudyCreated
    blobs: NewBlobs
    profile: Profile | None
    warnings: tuple[str, ...]
    table: TableReading | None


def _varied_files(root: Path, options: Options) -> dict[str, list[str]]:
    """The files of each varied context. A fault in the definition is reported later, with all the others."""
    path = options.definition or ""
    definition = parse_definition(document(options.inline("", path) or read_input(root, "Definition", path), []))
    return {
        name: [*options.vary_files.get(name, (varied_path(root, options.varied_by.get(name), v) for v in values))]
        for name, values in options.vary.items()
        if name in (*definition.brief.context, *options.vary_files) and name != MODEL
    }


def prepare_study(root: Path, options: Options) -> PreparedStudy:
    """Each varied file is checked as it would be for a run of its own. Writes nothing, and raises InputError."""
    from ledger.core.study import study_of, study_problems  # A run of one swarm does not load studies.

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
    for name in (name for name, paths in files.items() if options.contexts.get(name, paths[0]) not in paths):
        warnings.append(f"{recorded(options.contexts[name])} is not used: --vary {name} takes its place.")
    shown = options.vary | {  # No folder outside the project goes on record.
        name: tuple(
            recorded(path) if isinstance(path, Outside) and "/" in value.replace("\\", "/") else value
            for value, path in zip(options.vary[name], paths, strict=True)
        )
        for name, paths in files.items()
    }
    factors = [ev.Factor(name, values, tuple(frozen.get(name, ()))) for name, values in shown.items()]
    opening = study_of(new_id(base.definition.id[:STUDY_NAME_LENGTH]), base, factors, repeats)
    if problems := study_problems(opening, blobs.read):
        raise InputError(*problems)
    return PreparedStudy(opening, blobs, first.profile, tuple(dict.fromkeys(warnings)), first.table)
