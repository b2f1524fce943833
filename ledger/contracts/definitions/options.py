"""The one table of options for `init`, `run`, `chain`, `review` and `retry`.

Each field of `Options` declares one. The command line, Python's keywords, the keys of a run file and of
`options.json`, their schemas, the commands that results suggest and the manual's tables all come from it.
After a change, run `python scripts/generate.py`.
"""

import inspect
import math
import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Annotated, Any, TypeVar

from msgspec import Struct
from msgspec.structs import fields, replace

from ledger.contracts import limits
from ledger.contracts.definitions import option_types as types
from ledger.contracts.definitions.jurors import names_juror
from ledger.contracts.definitions.option_types import OptionType
from ledger.contracts.definitions.study import MODEL
from ledger.contracts.recorded import ENDPOINTS
from ledger.contracts.shape import Node, Source
from ledger.errors import SwarmError

OPTIONS_FILE = "options.json"
RUN_FILE = "run.toml"
"""Its name in a run's folder."""
MAX_DRIVEN_UNITS = 100_000
"""Of a panel whose agents we start. `init` takes fewer, since each of its units needs files."""
MAX_WAVE = 1000
MAX_ROUNDS = 20
MAX_DIFF = 16 << 20

VERBS = ("init", "run", "chain", "review", "retry")
DRIVING = "run chain review retry"
ALL = f"init {DRIVING}"
_NEW_SWARM = "init run"

# Why `options.json` may not set an option.
_UNTRUSTED = "A folder may come from someone else, so it cannot start a program, send a key, or agree for a person."
_ONE_CALL = "These belong to one call, and not to the run's folder."
_SAVED = ""

_NOTHING: tuple[object, ...] = (None, (), {})

T = TypeVar("T", bound="Options")
F = TypeVar("F", bound=Callable[..., Any])


class Limit(Struct, frozen=True):
    """What a value must be, and the words that follow the flag when it is not."""

    holds: Callable[[Any], object]
    rule: str
    help: str = ""


def _between(least: int, most: int) -> Limit:
    span = f"{least} to {most}"
    return Limit(lambda n: type(n) is int and least <= n <= most, f"must be an integer from {span}", f"From {span}.")


class Option(Struct, frozen=True):
    """All that is declared about one option."""

    type: OptionType
    verbs: str
    """Those that take it, with spaces between."""
    help: str
    metavar: str = ""
    flag: str = ""
    """Where it is not the field's name with hyphens."""
    limit: Limit | None = None
    unset: str = ""
    """What holds when it is not given, in words, where the field's default does not say."""
    not_saved: str = _ONE_CALL
    """Why `options.json` may not set it. Empty if it may."""
    carried: bool = False
    """A suggested command repeats it, because `run RUN` and `retry` do not take it from the ledger."""
    frozen: bool = False
    """It says what a new swarm is made of, so it cannot go with a RUN."""
    differs: dict[str, dict[str, Any]] = {}
    """By verb, the attributes that are otherwise there."""
    name: str = ""
    default: Any = None
    """Both come from the field."""

    @property
    def key(self) -> str:
        """Its name in `options.json`."""
        return camel(self.name)

    @property
    def annotation(self) -> str:
        """Of its keyword."""
        return self.type.python + (" | None" if self.default in _NOTHING else "")


def camel(name: str) -> str:
    return re.sub("[-_](.)", lambda found: found[1].upper(), name)


def _input(type: OptionType, help: str, metavar: str, verbs: str = _NEW_SWARM, **more: Any) -> Option:
    return Option(type, verbs, help, metavar, **{"frozen": True, "not_saved": _SAVED, **more})


def _agent(type: OptionType, help: str, metavar: str, verbs: str = DRIVING, **more: Any) -> Option:
    return Option(type, verbs, help, metavar, **{"carried": True, "not_saved": _SAVED, **more})


def _part(help: str) -> Option:
    return _input(types.PART, help, "")


_ROUNDS = replace(
    _part("The rounds that follow the first."), differs={verb: {"default": None} for verb in ("init", "run")}
)


class RoundFiles(Struct, frozen=True):
    """What a later round is made of. Each is a path, or stands for one."""

    definition: str
    template: str
    contexts: dict[str, str]
    where: tuple[str, ...]


_SIZE = "How many units a panel has, or rows of --people or --items to draw."
_LONG_WORK = {"default": 1800}
_VARIABLE = "[A-Z_][A-Z0-9_]{0,63}|[a-z_]{1,64}"
"""Messages name the variable, so this must not take a key that was given in its place."""


# The table is easier to read with each option on as few lines as it needs.
# fmt: off
class Options(Struct, frozen=True, kw_only=True):
    """What one call asks for. Paths start at the project's folder."""

    # Who answers.
    agent: Annotated[str | None, _agent(
        types.AGENT, "One of {agents}.", "NAME", "run chain retry",
        differs={"chain": {"default": "pi"}, "retry": {"help": "Who does the work.", "unset": "as before"}})] = None
    coder: Annotated[str, Option(
        types.AGENT, "review", "Who writes the code: claude, pi, codex or command.", "AGENT")] = "claude"
    model: Annotated[str | None, _agent(
        types.TEXT, "Passed on to the agent.", "MODEL", unset="its own",
        differs={"run": {"type": types.MODELS, "help": "Passed on to the agent. Repeated, it is --models."}})] = None
    models: Annotated[tuple[str, ...], Option(
        types.MODELS, _NEW_SWARM, "A model for each juror, in order or as NAME=MODEL. AGENT:MODEL takes another agent.",
        "A,B,C", not_saved=_SAVED)] = ()
    command: Annotated[str | None, _agent(
        types.COMMAND, "For the agent `command`: the prompt on stdin, the reply on stdout.", "CMD",
        not_saved=_UNTRUSTED)] = None
    reviewer: Annotated[tuple[str, ...], _agent(
        types.AGENTS, "Who judges. Repeat it for more: all must approve.", "AGENT", "review retry")] = ()
    reviewer_model: Annotated[tuple[str, ...], _agent(
        types.TEXTS, "One for each reviewer, in order.", "MODEL", "review retry")] = ()
    reviewer_command: Annotated[tuple[str, ...], _agent(
        types.TEXTS, "For a reviewer that is a command.", "CMD", "review retry", not_saved=_UNTRUSTED)] = ()

    # A model server.
    base_url: Annotated[str | None, _agent(
        types.TEXT, "The address of a model server: for the agents openai and anthropic.", "URL",
        unset="the provider's", not_saved=_UNTRUSTED)] = None
    key_env: Annotated[str | None, _agent(
        types.TEXT, "For a model server: the variable that holds its key.", "NAME", not_saved=_UNTRUSTED,
        limit=Limit(lambda name: isinstance(name, str) and re.fullmatch(_VARIABLE, name),
                    "takes the name of a variable, such as GATEWAY_KEY, and not the key itself"))] = None
    temperature: Annotated[float | None, _agent(
        types.NUMBER, "For a model server: how much its replies vary.", "T", unset="its own",
        limit=Limit(types.is_amount, "takes a number from 0 up, such as 0.7"))] = None
    max_tokens: Annotated[int | None, _agent(
        types.WHOLE, "For a model server: the longest reply.", "N", limit=_between(1, 10_000_000))] = None
    params: Annotated[dict[str, Any], _agent(
        types.PARAMS, "For a model server: any other field of the request. Repeat it for each.", "NAME=JSON",
        flag="--param")] = {}
    price: Annotated[tuple[float, ...] | None, _agent(
        types.PRICE, "For a model server: US dollars per million tokens.", "IN,OUT", unset="listed")] = None
    batch: Annotated[bool | None, _agent(
        types.SWITCH, "Use the provider's batch service: half the price, within 24 hours.", "", "run",
        unset="no-batch")] = None
    cancel: Annotated[bool, Option(
        types.FLAG, "run", "Cancel the run's batches, keep what is paid for, and send nothing more.")] = False
    skip_missing: Annotated[bool, Option(
        types.FLAG, "run", "Begin the next round without the units that still have no answer.")] = False

    # How fast, and how far.
    wave: Annotated[int | None, _agent(
        types.WHOLE, "How many agents work at once.", "N", "run review", unset="the run's", limit=_between(1, MAX_WAVE),
        differs={"review": {"help": "How many issues are worked on at once.", "unset": "the project's"}})] = None
    timeout: Annotated[float, _agent(
        types.NUMBER, "How long each agent may take.", "SECONDS", not_saved=_ONE_CALL,
        limit=Limit(lambda s: isinstance(s, int | float) and 0 < s < math.inf, "takes a number of seconds above 0"),
        differs={"review": _LONG_WORK, "retry": _LONG_WORK})] = 600
    max_cost: Annotated[float | None, _agent(
        types.NUMBER, "The most that the run may cost.", "USD",
        limit=Limit(types.is_amount, "takes an amount in US dollars, such as 2.50"))] = None
    reuse: Annotated[bool | None, Option(
        types.SWITCH, "run", "Take the project's earlier answer wherever the request is the same, and buy the rest.",
        unset="buy all", not_saved=_SAVED)] = None

    # What a new swarm is made of. The limits of n, seed and repeat are in `core`, since a replay checks them too.
    definition: Annotated[str | None, _input(
        types.FORM, "What kind of run it is, and what its units must answer.", "FILE")] = None
    profile: Annotated[str | None, _input(types.FORM, "A panel's population.", "FILE")] = None
    people: Annotated[str | None, _input(
        types.TABLE, "A table whose rows are a panel's cards, in place of a profile.", "FILE")] = None
    weight: Annotated[str | None, _input(
        types.TEXT, "Weight every estimate by this column of --people or --items.", "COLUMN")] = None
    items: Annotated[str | None, _input(
        types.TABLE, "What each juror judges: a table with an id, or a 'pattern' of files.", "FILE")] = None
    pair: Annotated[tuple[str, ...], _input(
        types.TEXTS, "The systems that a jury compares: columns of --items, or folders.", "OLD,NEW")] = ()
    units: Annotated[str | None, _input(types.TABLE, "A fanout's units, as JSON, CSV or .xlsx.", "FILE")] = None
    encoding: Annotated[str | None, _input(
        types.TEXT, "The code page of those files, such as windows-1252.", "NAME")] = None
    id: Annotated[str | None, _input(
        types.HEADING, "The column that tells the rows of those files apart.", "COLUMN", unset="id")] = None
    columns: Annotated[dict[str, str], _input(
        types.COLUMNS, "The heading of the column that holds a field. Repeat it for each.", "FIELD=HEADING",
        flag="--column")] = {}
    contexts: Annotated[dict[str, str], _input(
        types.CONTEXTS, "A text or an image that the briefs quote. Repeat it for each.", "NAME=FILE",
        flag="--context")] = {}
    n: Annotated[int | None, _input(
        types.WHOLE, f"{_SIZE} At most {MAX_DRIVEN_UNITS}.", "N",
        differs={"init": {"help": f"{_SIZE} At most {limits.LISTED_UNITS.most}."}})] = None
    seed: Annotated[int | None, _input(types.WHOLE, "The same seed deals the same cards.", "N", unset="drawn")] = None
    from_run: Annotated[str | None, _input(
        types.RUN, "Follow up on a run: ask the units that answered it.", "RUN", flag="--from")] = None
    where: Annotated[tuple[str, ...], _input(
        types.TEXTS, "Ask only the units whose answer was this. Also !=, <, <=, >, >=.", "FIELD=VALUE")] = ()
    vary: Annotated[dict[str, tuple[str, ...]], _input(
        types.VARY, "Make it a study: vary a context's file, the model, or {{vary.NAME}}. Repeat it for each.",
        "NAME=A,B", "run")] = {}
    repeat: Annotated[int | None, _input(
        types.WHOLE, "Ask each card this many times for each variant.", "N", "run", unset="1")] = None
    until_clear: Annotated[bool | str, _input(
        types.UNTIL_CLEAR, "Make --n a ceiling, and stop once the result is clear. A single run's margin may follow.",
        "", "run")] = False
    margin: Annotated[str | None, _input(
        types.MARGIN, "Ask until the interval reaches no further than this either way: 5 is five points of a rate.",
        "MARGIN", "run")] = None

    # The keys of a run file that are no flags. Python takes them as keywords too.
    questions: Annotated[Any, _part("What each unit answers.")] = None
    cards: Annotated[Any, _part("What is dealt, or the columns that the brief shows.")] = None
    jurors: Annotated[Any, _part("Who judges.")] = None
    brief: Annotated[Any, _part("A template of your own.")] = None
    title: Annotated[Any, _part("The heading of every result.")] = None
    name: Annotated[Any, _part("The start of the run's id.")] = None
    disclosure: Annotated[Any, _part("The words that open every result.")] = None
    measure: Annotated[Any, _part("The question that a comparison tests.")] = None
    hear: Annotated[Any, _part("Whose answers a follow-up's packaged brief shows: peer, peers or nobody.")] = None
    tally: Annotated[Any, _part("What the tally counts.")] = None

    # Agents that write. A fanout keeps the isolation and the gates that it has, unless others are given.
    isolate: Annotated[bool | None, _agent(
        types.SWITCH, "Give each unit of a fanout its own copy of the project, and bring back only its scope.", "",
        "run", unset="isolate")] = None
    gates: Annotated[tuple[str, ...], Option(
        types.TEXTS, "run review", "A command that must pass in an isolated unit's copy. Repeat it for each.", "CMD",
        flag="--gate", not_saved=_UNTRUSTED,
        differs={"review": {"help": "A command that each commit must pass. Repeat it for each."}})] = ()
    file: Annotated[str | None, Option(
        types.FILE, "chain", "The chain file.", "FILE",
        unset=".pi/agents/factory-chain.json, else the packaged chains")] = None
    base: Annotated[str | None, Option(
        types.TEXT, "review", "Where the work starts from.", "BRANCH", unset="the current branch")] = None
    setup: Annotated[tuple[str, ...], Option(
        types.TEXTS, "review", "Prepares each worktree, as by installing dependencies.", "CMD")] = ()
    copy: Annotated[tuple[str, ...], Option(
        types.PATHS, "review", "An ignored file, such as .env, for each worktree.", "PATH")] = ()
    protect: Annotated[tuple[str, ...], Option(
        types.TEXTS, "review", "A commit that changes such a file is blocked.", "GLOB")] = ()
    branch: Annotated[str | None, Option(
        types.TEXT, "review", "Judge this existing work, with no coder.", "REF")] = None
    rounds: Annotated[int, Option(
        types.WHOLE, "review", "Reviews per issue.", "N", limit=_between(1, MAX_ROUNDS)), _ROUNDS] = 2
    max_diff: Annotated[int, Option(
        types.WHOLE, "review", "A larger diff is refused, not cut.", "BYTES", limit=_between(1, MAX_DIFF))] = 400_000
    pr: Annotated[bool, Option(
        types.FLAG, "review", "Push each approved branch, and open its pull request with gh.")] = False
    on_blocked: Annotated[str | None, Option(
        types.TEXT, "review", "Run for each blocked issue, with the findings on stdin.", "CMD")] = None
    on_approved: Annotated[str | None, Option(
        types.TEXT, "review", "Run for each approved issue, with the pull request's text on stdin.", "CMD")] = None
    feedback: Annotated[str | None, Option(
        types.TEXT, "retry", "What is to be done differently. It goes on record.", "TEXT")] = None
    gate: Annotated[str | None, Option(
        types.TEXT, "retry", "Replace the gate of a chain's step. It goes on record.", "CMD")] = None

    # What only a person may agree to.
    approved: Annotated[bool, Option(
        types.FLAG, ALL, "A person has approved going over the budget.", not_saved=_UNTRUSTED)] = False
    sign: Annotated[str | None, Option(
        types.PATH, ALL, "Sign that approval. KEY is an SSH key, or the .pub file of one in your ssh-agent.", "KEY",
        not_saved=_UNTRUSTED, differs={"retry": {
            "help": "Sign the decision. KEY is an SSH key, or the .pub file of one in your ssh-agent."}})] = None
    allow_gates: Annotated[tuple[str, ...], Option(
        types.TEXTS, DRIVING, "A person has read this gate of a ledger from elsewhere, and agrees to it.", "CMD",
        flag="--allow-gate", not_saved=_UNTRUSTED)] = ()
    confirm_secret: Annotated[Callable[[str], bool] | None, Option(
        types.QUESTION, "init run chain review",
        "Go on though an input looks as if it holds a secret, or ids that tell who someone is.",
        flag="--allow-secret", not_saved=_UNTRUSTED)] = None

    # This call. Every verb of the command line takes the last two, on either side of its name.
    new: Annotated[bool, Option(
        types.FLAG, "run chain review", "Start afresh, even if the same command has an unfinished run.")] = False
    dry_run: Annotated[bool, Option(
        types.FLAG, ALL, "Show how many agents would start, and how. Record nothing.",
        differs={"init": {"help": "Check the inputs, show the quotas and one brief, and create nothing."}})] = False
    directory: Annotated[str, Option(types.PATH, ALL, "The project's folder.", "DIR", unset="the current one")] = "."
    by: Annotated[str | None, Option(types.TEXT, ALL, "Who acts.", "NAME", unset="SWARM_ACTOR, else your login")] = None

    varied_by: dict[str, str] = {}
    """No option: by name, the file that gives a factor's values, if they were not typed."""
    vary_files: dict[str, tuple[str, ...]] = {}
    """No option: by name, the paths of a varied context whose values are not those paths."""
    written: dict[str, bytes] = {}
    """No option: the inputs that are parts of a run file or came from Python, by the path that stands for each."""
    model_is_typed: bool = False
    """It is this call's own, and not a file's."""
    saved_models: tuple[str, ...] = ()
    """No option: a file's `models`, where those that were typed change only the jurors that they name."""
    later: tuple[RoundFiles, ...] = ()
    """No option: the rounds that a run file lists after its first."""
    steps: tuple[int, ...] = ()
    """No option: the sizes of the smaller panels whose cards a new one keeps."""

    def inline(self, label: str, path: str) -> Source | None:
        """The input of that path, if it is no file."""
        return Source(label, path, self.written[path]) if path in self.written else None

    @property
    def is_study(self) -> bool:
        return bool(self.vary) or self.repeat not in (None, 1)
# fmt: on


@cache
def table(verb: str, of: type[Options] = Options) -> dict[str, Option]:
    """The options that `verb` takes, by name, each as it is for that verb."""
    found = {}
    for field in fields(of):
        for option in getattr(field.type, "__metadata__", ()):
            if verb in option.verbs.split():
                default = field.default_factory() if callable(field.default_factory) else field.default
                named = {"name": field.name, "flag": option.flag or "--" + field.name.replace("_", "-")}
                found[field.name] = replace(option, **named | {"default": default} | option.differs.get(verb, {}))
    return found


def with_keywords(of: type[Options]) -> Callable[[F], F]:
    """Make `help()` and notebooks show each of a verb's options as a keyword, in place of its `**keywords`."""

    def decorate(verb: F) -> F:
        signature = inspect.signature(verb)
        *own, _ = signature.parameters.values()
        for name, option in table(verb.__name__, of).items():
            if name not in signature.parameters:
                shown = {"default": None if option.default == {} else option.default, "annotation": option.annotation}
                own.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, **shown))
        verb.__signature__ = signature.replace(parameters=own)  # type: ignore[attr-defined]
        return verb

    return decorate


def _taken(option: Option, value: object) -> object:
    try:
        return option.type.take(value)
    except (TypeError, AttributeError, ValueError):
        raise SwarmError(
            f"{option.name} takes {option.type.python}, and this {type(value).__name__} is not one."
        ) from None


def given_to(verb: str, keywords: Mapping[str, Any], of: type[Options] = Options) -> dict[str, Any]:
    """The keywords of a call, in the types of the table's fields, without those that say nothing."""
    options, given = table(verb, of), dict[str, Any]()
    for name, value in keywords.items():
        if (option := options.get(name)) is None:
            raise TypeError(f"{verb}() got an unexpected keyword argument {name!r}")
        if value is None and option.default not in _NOTHING:
            given[name] = None  # Its own check refuses it.
        elif value is not None and (value := _taken(option, value)) not in _NOTHING:
            given[name] = value
    return _with_models_apart(given) if "models" in options else given


def _with_models_apart(given: dict[str, Any]) -> dict[str, Any]:
    """Several models are the jurors', and so is one that names its juror. A lone one is for all the others."""
    typed, listed = (types.TEXTS.take(given.pop(name, ())) for name in ("model", "models"))
    plain = [word for word in typed if not names_juror(word)]
    if len(plain) == 1:
        given["model"], typed = plain[0], filter(names_juror, typed)
    words = tuple(word.strip() for words in (*listed, *typed) for word in words.split(","))
    return given | ({"models": words} if words else {})


def checked(verb: str, given: Mapping[str, Any], of: type[T]) -> T:
    """`given` over the verb's defaults. Refuses a value that is outside its limit."""
    options = table(verb, of)
    for name, option in options.items():
        if name in given and option.limit and not option.limit.holds(given[name]):
            raise SwarmError(f"{option.flag} {option.limit.rule}.")
    return of(**{name: option.default for name, option in options.items()} | dict(given))


def saved_options() -> dict[str, Option]:
    """Those that a file may set, by key."""
    return {option.key: option for option in table("run").values() if option.type.word and not option.not_saved}


def read_saved(root: Node, *others: str, without: str = "") -> dict[str, Any]:
    """The options that a file sets, as `given_to` gives them. `others` are its other keys.

    Limits are left to `checked`, since a typed value may win.
    """
    saved = {key: option for key, option in saved_options().items() if key != without}
    refused = {
        key: option.flag
        for option in table("run").values()
        for key in (option.key, camel(option.flag.removeprefix("--")))
        if option.not_saved and root[key].given
    }
    for key, flag in refused.items():
        root[key].report("cannot be set in a file", f"remove it, and give {flag} on the command line.")
    root.keys(*others, *saved, *refused)
    found = {o.name: o.type.read(root[key]) for key, o in saved.items() if root[key].given or key == "definition"}
    return _with_models_apart(found)


def parse_options_file(root: Node) -> dict[str, Any]:
    found = read_saved(root, "schemaVersion")
    root["schemaVersion"].integer(*limits.SCHEMA_VERSION)
    return found


def options_schema() -> dict[str, Any]:
    """The JSON Schema of `options.json`, without its title."""
    properties: dict[str, Any] = {"schemaVersion": {"const": limits.SCHEMA_VERSION.most}}
    for key, option in saved_options().items():
        told = option.help.replace("{agents}", "the agents that `swarm run --help` lists")
        told = told.removesuffix(" Repeat it for each.")
        told += " Paths start at this file's folder." if key == "definition" else ""
        properties[key] = {"description": told, **option.type.schema}
        if key != "definition":
            kinds = properties[key]["type"]
            properties[key]["type"] = [*([kinds] if isinstance(kinds, str) else kinds), "null"]
    required = ["schemaVersion", "definition"]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def overridden(saved: Mapping[str, Any], typed: Mapping[str, Any]) -> dict[str, Any]:
    """What is typed wins. A saved model and its settings are the saved agent's, and a saved price is the model's."""

    def changes(name: str) -> bool:
        return bool(typed.get(name) and saved.get(name) and typed[name] != saved[name])

    varied, dropped = typed.get("vary", {}), set[str]()
    if changes("agent"):
        dropped |= {"model", "temperature", "max_tokens", "params", "price"}
        dropped |= set() if typed["agent"] in ENDPOINTS else {"batch"}
    if changes("model"):
        dropped |= {"price"}
    if MODEL in varied:
        dropped |= {"model", "price"}
    if "people" in typed and "profile" in saved:  # Its size was that of a dealt panel.
        dropped |= {"profile", "n"}
    if "profile" in typed:
        dropped |= {"people", "weight", "encoding", "id"}
    if typed.get("from_run"):  # Its units are those of the earlier run.
        dropped |= {"profile", "units", "people", "items", "pair", "weight", "encoding", "id", "n", "seed"}
    merged = {name: value for name, value in saved.items() if name not in dropped}
    fixed = {*typed.get("contexts", ()), *([MODEL] if typed.get("model") else [])}
    for name, gone in (("vary", fixed), ("varied_by", varied), ("contexts", varied)):
        merged[name] = {key: value for key, value in saved.get(name, {}).items() if key not in gone}
    if saved.get("models") and typed.get("models") and all(map(names_juror, typed["models"])):
        typed = {**typed, "saved_models": saved["models"]}
    return merged | {name: merged.get(name, {}) | v if isinstance(v, dict) else v for name, v in typed.items()}
