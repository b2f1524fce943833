"""A run file: one TOML file, or one dict, that says a whole panel, study or jury.

Its options come from the table of options, and its questions from the answer contract. It is read into the definition,
the profile and the options that the JSON files give. Those are what a run freezes, so replay knows nothing of it.
"""

import posixpath
import re
from collections.abc import Iterable, Mapping
from typing import Any, get_args, get_type_hints

from msgspec import Struct
from msgspec.structs import replace

from ledger.contracts import limits
from ledger.contracts.definitions import option_types as types
from ledger.contracts.definitions.definition import DefinitionForm
from ledger.contracts.definitions.issue import slug
from ledger.contracts.definitions.jurors import IMPARTIAL, completed, who_of
from ledger.contracts.definitions.options import RUN_FILE, camel, read_saved, saved_options, table
from ledger.contracts.definitions.profile import read_range, read_share
from ledger.contracts.definitions.study import cut_at_commas, is_price
from ledger.contracts.definitions.toml import key_lines
from ledger.contracts.questions.fields import Field, parse_field
from ledger.contracts.shape import Node, Source, grouped
from ledger.contracts.tables.headings import card_name
from ledger.errors import InputError
from ledger.text import js
from ledger.text.escaping import nearest, suggest

LABEL = "Run file"
KINDS = ("panel", "study", "jury", "fanout")
UNNAMED = "population"
"""The dimension of cards that have none of their own, since a profile needs one. No brief shows it."""

MOST_ROUNDS = 10
HEARD = ("peer", "peers", "nobody")
_OF_A_ROUND = ("title", "brief", "questions", "hear", "where", "contexts", "tally")
_OWN = (
    "rounds",
    "hear",
    "name",
    "kind",
    "title",
    "disclosure",
    "cards",
    "jurors",
    "brief",
    "questions",
    "tally",
    "schemaVersion",
)
TABLES = ("people", "items", "units")
_TALLY = get_args(get_type_hints(DefinitionForm)["tally"])[0].__struct_encode_fields__
_MOST_NAMES = 50
_DISCLOSURES = {
    "panel": "These people are simulated by a language model. No real person was asked: models agree more readily than "
    "people do, and every quote is invented.",
    "jury": "These jurors are simulated by a language model, and share its blind spots. No real expert was asked: "
    "check each finding before you act on it.",
    "fanout": "This work was done by a language model. No person has checked it.",
}
_ONE_JUROR = {"id": "judge", "lens": IMPARTIAL}
_ADULTS = {"money": {"tight": 0.35, "adequate": 0.45, "comfortable": 0.2}, "age": [18, 80]}


def key_spellings() -> dict[str, str]:
    """Each key of the top of the file, by its spellings in camel case. An option may be spelled as its flag."""
    flags = {camel(option.flag.removeprefix("--")): key for key, option in saved_options().items()}
    return flags | {key: key for key in (*saved_options(), *_OWN, *_TALLY)}


class RunFile(Struct, frozen=True):
    path: str
    text: str
    """Empty for a dict."""
    given: dict[str, Any]
    """Its values, with each key in one spelling."""
    options: dict[str, Any]
    fields: dict[str, Field]
    profile: dict[str, Any] | None
    """As JSON. None where `cards` only names columns, or is absent."""
    columns: tuple[str, ...]
    """The headings that it names for the brief."""
    jurors: list[dict[str, Any]]
    brief: str | types.Inline | None
    later: "tuple[RunFile, ...]" = ()
    """The rounds after the first, each as a file of its own."""
    place: str = ""
    """Of a later round: what the names of its parts start with."""

    def part(self, place: str) -> str:
        """The path that stands for a part of the file."""
        return part_of(self.path, self.place + place)


def part_of(path: str, place: str) -> str:
    folder, name = posixpath.split(path)
    return posixpath.join(folder, re.sub(r'[\\:<>"|?*\x00-\x1f\x7f]', "_", name) + f"#{place}")


def _respelled(node: Node, spellings: Mapping[str, str] | None = None) -> None:
    """Take max_cost and max-cost for maxCost. It must come before any key of the node is looked at."""
    if isinstance(node.value, dict):
        found: dict[str, Any] = {}
        for key, value in node.value.items():
            if (name := (spellings or {}).get(camel(key), camel(key))) in found:
                node.report(f'has the key "{key}" twice, in two spellings', "keep one.")
            found[name] = value
        node.value.clear()
        node.value.update(found)


def _misplaced(node: Node, keys: Iterable[str]) -> None:
    """In TOML, a key that is added at the end of the file falls into the last table."""
    for key in node.value if isinstance(node.value, dict) else ():
        if camel(key) in keys and not (isinstance(one := node.value[key], dict | list) or types.is_text(str(one))):
            node[key].report("is a key of the whole run", "move it up, above the first [table].")
            node[key].failed = True


def _whole_prices(node: Node) -> None:
    for name, values in node.value.items() if isinstance(node.value, dict) else ():
        if is_price(name) and isinstance(values, list) and all(type(one) is int for one in values):
            row = list(map(str, values))
            if meant := cut_at_commas(",".join(row), row):
                quoted = ", ".join(f'"{one}"' for one in meant)
                fix = f"for {len(meant)}, write [{quoted}]. For {len(row)}, write them in rising order."
                node[name].report(f"is {len(row)} prices", fix)


def _questions(node: Node) -> dict[str, Field]:
    if not (isinstance(node.value, dict) and node.value):
        node.fail("must name a question", 'Write [questions.NAME], then type = "boolean" and ask = "...", for each.')
    fields = {}
    for name, question in node.entries(_MOST_NAMES).items():
        _respelled(question)
        if name == "id":
            question.report("is taken by the unit's id", "rename it.")
        if not isinstance(question.value, dict):
            question.fail("must be a table", f'Write [questions.{name}], then type = "boolean" and ask = "...".')
            continue
        own = {key: key in ("optional", "required") or nearest(key, ["optional"]) for key in question.value}
        for key in (key for key in own if own[key]):
            if own[key] is True:
                question[key].flag()
            else:
                meant = "values" if key == "options" else "optional"
                question.report(f'has an unknown key "{key}"', f"remove or rename it. {suggest(meant, [meant])}")
        declared = {"values" if key == "options" else key: value for key, value in question.value.items()}
        declared = {key: value for key, value in declared.items() if not own.get(key)}
        fields[name] = parse_field(question.child(declared, question.place))
    return fields


def _value(node: Node, value: str) -> dict[str, Any]:
    """One value of a dimension: its share, or a table of its share, its note and its ranges."""
    if not isinstance(node.value, dict):
        return {"value": value, "share": read_share(node, None)}
    ranges = {name: at for name, at in node.entries(_MOST_NAMES).items() if isinstance(at.value, list)}
    node.keys("share", "note", *ranges)
    found = {"value": value, "share": read_share(node["share"], None)}
    found |= {"note": node["note"].text(500)} if node["note"].given else {}
    return found | ({"ranges": {name: list(read_range(at, None)) for name, at in ranges.items()}} if ranges else {})


def _profile(node: Node) -> dict[str, Any]:
    dimensions, ranges, pools = list[dict[str, Any]](), {}, {}
    for name, at in node.entries(_MOST_NAMES).items():
        if isinstance(at.value, dict):
            values = [_value(one, value) for value, one in at.entries(_MOST_NAMES, None).items()]
            if at.sound and abs((total := sum(value["share"] for value in values)) - 1) > 1e-6:
                at.report("must have shares that add up to 1", f"they add up to {round(total, 7)}. Change one.")
            dimensions.append({"name": name, "values": values})
        elif isinstance(at.value, str):
            pools[name] = [at.text(500)]
        elif not isinstance(at.value, list):
            at.fail("must be shares, a range or texts", 'Write { a = 0.4, b = 0.6 }, [18, 80] or ["a", "b"].')
        elif any(map(js.is_number, at.value)):
            ranges[name] = list(read_range(at, None))
        else:
            pools[name] = [one.text(500) for one in at.items(1, 200)]
    dimensions = dimensions or [{"name": UNNAMED, "values": [{"value": "all", "share": 1}]}]
    about = {"schemaVersion": 1, "subject": "The run's questions", "target": "The people that the cards describe"}
    return about | {"dimensions": dimensions, "ranges": ranges, "pools": pools}


def default_profile() -> dict[str, Any]:
    return _profile(Node(_ADULTS, Source(LABEL, "", b""), []))


def _named_columns(node: Node) -> list[str]:
    """`cards` as a list of headings, or the fields that its table would deal."""
    if not isinstance(node.value, dict):
        return [types.HEADING.read(one) for one in node.items(0, _MOST_NAMES)]
    values = (one for field in node.value.values() if isinstance(field, dict) for one in field.values())
    ranges = (name for one in values if isinstance(one, dict) for name in one if isinstance(one[name], list))
    return [*node.value, *ranges]


def _jurors(node: Node) -> list[dict[str, Any]]:
    """Each is a lens, or a table with one: by id, or in a list."""
    named = isinstance(node.value, dict)
    listed = node.entries(limits.LISTED_UNITS.most, None).values() if named else node.items(*limits.LISTED_UNITS)
    jurors = []
    for at, one in enumerate(listed):
        card = one.value if isinstance(one.value, dict) else {"lens": one.text(2000)}
        if isinstance(who_of(card).get("price"), list):
            card = card | {"price": ",".join(types.PRICE.words(types.PRICE.read(one["price"])))}
        for key in (key for key in card if camel(key) in ("baseUrl", "keyEnv", "apiKey", "temperature", "maxTokens")):
            if who_of(card):
                one[key].report("is no key of a juror", "remove it. A juror takes a model, an agent and a price.")
        jurors.append({"id": [*node.value][at], **card} if named else card)
    return completed(jurors)


def _listed_rounds(root: Node) -> list[Node]:
    """Those after the first. A file with no questions of its own takes its first round from the list."""
    given, node = root.value, root["rounds"]
    if not node.given:
        return []
    if type(node.value) is int:  # So many in all, of the same questions.
        node.integer(1, MOST_ROUNDS)
        return [node.child({}, "rounds") for _ in range(min(node.value, MOST_ROUNDS) - 1)]
    rounds = node.items(0, MOST_ROUNDS - ("questions" in given))
    for one in rounds:
        if not isinstance(one.value, dict):
            one.fail("must be a table", "Write [[rounds]], then [rounds.questions.NAME] for each of its questions.")
            continue
        _respelled(one)
        _misplaced(one, key_spellings().keys() - {*_OF_A_ROUND, *_TALLY})
        one.keys(*_OF_A_ROUND, *_TALLY, *(key for key in one.value if one[key].failed))
    rounds = [one for one in rounds if isinstance(one.value, dict)]
    if rounds and "questions" not in given:
        for key, value in rounds.pop(0).value.items():
            both = isinstance(value, dict) and isinstance(given.get(key), dict)
            given[key] = given[key] | value if both else given.get(key, value) if key == "title" else value
    return rounds


def _later_round(node: Node, before: RunFile, number: int) -> RunFile:
    """With no questions it asks those of the round before again; with no brief either, its units hear each other."""
    own, saved, asks = dict(node.value), saved_options(), node["questions"].given
    _respelled(node["tally"])
    if node["hear"].given:
        node["hear"].one_of(HEARD)
        if node["brief"].given:
            node["hear"].report("is for the packaged brief", "remove it, and put {{peers.FIELD}} in your own.")
    if node["tally"].given:
        node["tally"].keys(*_TALLY)
    tally = {key: one for key, one in _tally_keys(before.given).items() if not asks or key in ("groupBy", "bands")}
    if asks:  # A group by an answer is of the round that asked it.
        groups = [tally["groupBy"]] if isinstance(tally.get("groupBy"), str) else tally.get("groupBy", [])
        if any(str(name).startswith(("answer.", "earlier.")) for name in groups if isinstance(groups, list)):
            tally = {}
    given = {key: value for key, value in before.given.items() if key in ("name", "title", "disclosure", "questions")}
    given |= {"hear": "nobody" if asks else "peers"} | {key: own[key] for key in _OF_A_ROUND if key in own}
    return replace(
        before,
        given=given | {"tally": tally | _tally_keys(own)},
        options={key: saved[key].type.read(node[key]) for key in ("where", "contexts") if node[key].given},
        fields=_questions(node["questions"]) if asks else before.fields,
        brief=types.read_text(node["brief"], plain=True) if node["brief"].given else None,
        place=f"round{number}.",
    )


def _tally_keys(given: Mapping[str, Any]) -> dict[str, Any]:
    """Those under [tally], and those beside it."""
    under = given["tally"] if isinstance(given.get("tally"), dict) else {}
    return under | {key: given[key] for key in _TALLY if key in given}


def parse_run_file(path: str, text: str, given: dict[str, Any]) -> RunFile:
    """`given` is changed in place. Raises InputError."""
    problems: list[str] = []
    root = Node(given, Source(LABEL, path, b""), problems)
    _respelled(root, spellings := key_spellings())
    rounds = _listed_rounds(root)
    _respelled(root["tally"])
    if root["hear"].given and root["hear"].one_of(HEARD) and not {"from", "fromRun"} & given.keys():
        root["hear"].report("is for a round that follows another", "move it under [[rounds]], or add `from`.")
    for name in ("cards", "jurors"):
        _misplaced(root[name], spellings.keys() - {"name", "title", "price"})
    _misplaced(root["contexts"], TABLES)
    _whole_prices(root["vary"])
    listed = root.child(given.pop("columns") if isinstance(given.get("columns"), list) else [], "columns")
    has_table = any(key in given for key in TABLES) or not isinstance(given.get("cards", {}), dict)
    options = read_saved(root, *_OWN, *_TALLY, without="definition")
    for key in (key for key in _TALLY if key in given and root["tally"][key].given):
        root[key].report("is also under [tally]", "keep one.")
    if root["tally"].given:
        root["tally"].keys(*_TALLY)
    if root["kind"].given:
        root["kind"].one_of(KINDS)
    if root["schemaVersion"].given:
        root["schemaVersion"].integer(*limits.SCHEMA_VERSION)
    deals = root["cards"].given and not has_table and "from_run" not in options
    if deals and "profile" in options:
        root["cards"].report("may not go with a profile", "keep one of the two.")
    if root["jurors"].given and ("people" in given or (deals and "items" not in given)):
        root["jurors"].report("make a jury, and cards or people a panel", "keep one of the two.")
    fields = _questions(root["questions"])
    mapped = (name for name in options.get("columns", ()) if name not in (*fields, "id", options.get("weight")))
    run_file = RunFile(
        path,
        text,
        given,
        options,
        fields,
        _profile(root["cards"]) if deals else None,
        tuple(dict.fromkeys([*_named_columns(root["cards"]), *_named_columns(listed), *mapped])),
        _jurors(root["jurors"]) if root["jurors"].given else [],
        types.read_text(root["brief"], plain=True) if root["brief"].given else None,
    )
    later = [run_file]
    for node in rounds:
        later.append(_later_round(node, later[-1], len(later) + 1))
    run_file = replace(run_file, later=tuple(later[1:]))
    if problems:
        raise InputError(*(placed(run_file, problem) for problem in grouped(problems)))
    return run_file


# The definition that it stands for.


def _group(name: Any) -> Any:
    """A column may be named by its heading."""
    return (card_name(name) or name) if isinstance(name, str) and "." not in name else name


def _tally(file: RunFile, kind: str, required: list[str], factors: Iterable[str]) -> dict[str, Any]:
    """Every question is counted. The first that has a mean is the measure."""
    given = _tally_keys(file.given)
    given |= {key: [given[key]] for key in ("groupBy", "counts", "numbers") if isinstance(given.get(key), str)}

    if isinstance(given.get("groupBy"), list):
        given["groupBy"] = [_group(name) for name in given["groupBy"]]
    if isinstance(given.get("bands"), dict):
        given["bands"] = {_group(name): cuts for name, cuts in given["bands"].items()}

    def named(measure: str) -> list[str]:
        return [name for name, field in file.fields.items() if field.measure == measure]

    measure = given.get("measure") or given.get("rate") or [n for n, f in file.fields.items() if f.numeric][:1]
    tested = measure if isinstance(measure, list) else [measure]
    good = [name for name in named("rate") if not file.fields[name].low_wins] or named("rate")
    is_guess = "measure" not in given and any(map(is_price, factors))  # Beside a price, the rate is the sale for good.
    sure = [*(name for name in tested if name in named("rate") and not is_guess), *(good if len(good) == 1 else ())]
    rate = given.get("rate") or next(iter(sure), None)
    quotes = dict.fromkeys(named("quotes"), 10 if kind == "jury" else 3)
    found = {"rate": rate, "counts": named("counts"), "quotes": quotes, "numbers": named("numbers"), "measure": tested}
    return found | ({"base": "answered"} if rate and rate not in required else {}) | given


def definition_of(
    file: RunFile, kind: str, template: str, contexts: Iterable[str], factors: Iterable[str]
) -> dict[str, Any]:
    """As JSON."""
    folder, name = posixpath.split(file.path)
    stem = posixpath.basename(folder) if name == RUN_FILE else "" if name == types.IN_PYTHON else name[: -len(".toml")]
    title, questions = file.given.get("title"), file.given["questions"]
    id = file.given.get("name") or slug(stem, 50) or slug(str(title or ""), 30) or kind
    required = [name for name, one in questions.items() if one.get("required", not one.get("optional"))]
    fields = {n: {k: v for k, v in one.items() if k not in ("optional", "required")} for n, one in questions.items()}
    units = {
        "panel": {"source": "profile", "idPrefix": "B"},
        "jury": {"source": "list", "idPrefix": "J", "list": file.jurors or [_ONE_JUROR]},
        "fanout": {"source": "input"},
    }
    return {
        "schemaVersion": 1,
        "id": id,
        "kind": kind,
        "title": (stem or id) if title is None else title,
        "disclosure": file.given.get("disclosure", _DISCLOSURES[kind]),
        "units": units[kind],
        "brief": {"template": template, "context": list(contexts)},
        "answer": {"required": required, "fields": fields},
        "tally": _tally(file, kind, required, factors),
    }


# A problem, told by the file's own keys and lines.


def _folded(place: str) -> str:
    return re.sub("[-_]", "", place).lower()


def _lines_of(file: RunFile, place: str) -> tuple[int, int] | None:
    """Those of the place, or else of the nearest table or list that holds it."""
    spellings, lines = key_spellings(), {}
    for key, found in key_lines(file.text).items():
        first, dot, rest = key.partition(".")
        lines[_folded(spellings.get(camel(first), first) + dot + rest).removeprefix("tally.")] = found
    place = _folded(place).removeprefix("tally.")
    while place and place not in lines:
        place = place[: max(place.rfind("."), place.rfind("["), 0)]
    return lines.get(place)


def _where(file: RunFile, place: str, within: str | None = None) -> str:
    """`within` is a line of the place's own text."""
    if not (lines := _lines_of(file, place)):
        return file.path
    return f"{file.path}, line {lines[1] + int(within) - 1 if within else lines[0]}"


def _own_place(file: RunFile, place: str) -> str:
    """From a place in the definition."""
    if (juror := re.match(r"units\.list\[(\d+)\]", place)) and isinstance(file.given.get("jurors"), dict):
        return f"jurors.{[*file.given['jurors']][int(juror[1])]}{place[juror.end() :]}"
    if place.startswith("tally.") and re.split(r"[.\[]", place)[1] in file.given:
        return place.removeprefix("tally.")
    return re.sub("^id$", "name", place.replace("units.list", "jurors").replace("answer.fields", "questions"))


def _set_in(file: RunFile, problem: str, place: str) -> str:
    if file.text:
        problem = re.sub(r"Paths start at the project's folder.*", "Paths start at the run file's folder.", problem)
    return f"{problem} It is set in {_where(file, place)} ({place.replace('fromRun', 'from')})."


def placed(file: RunFile, problem: str, typed: Iterable[str] = ()) -> str:
    """`typed` names the options that the call gave, whose problems are not the file's."""
    definition, start = file.part("definition"), re.escape(file.part(""))
    if problem.startswith("Definition ") and f"In {definition}, " in problem:
        _, place, rest = problem.split(" ", 2)
        problem = f"{LABEL} {_own_place(file, place)} {rest}".replace(definition, file.path)
    if found := re.match(
        rf'{LABEL} (.*?) ?(?:must|may|is|has(?: an unknown key "(.*?)"| the key "(.*?)")?|make|cannot)\W', problem
    ):
        key = found[2] or found[3] or next(iter(re.findall(r', rename "(.*)"\.$', problem)), "")
        if found[1] and key and camel(key) in key_spellings() and file.text:
            problem += " If it is for the whole run, move it up, above the first [table]."
        where = _where(file, f"{found[1]}.{key}".strip("."))
        problem = problem.replace(f"In {file.path}, ", f"In {where}, ", 1)
        return problem.replace(" an object", " a table") if file.text else problem
    if file.part("") in problem:
        problem = re.sub(
            rf'the "ask" of field "(\w+)" in {start}definition', rf"{file.part('questions')}.\1.ask", problem
        ).replace(definition, file.part("groupBy" if "groupBy" in problem else "questions"))
        return re.sub(
            rf"{start}([\w.-]*\w)(?:, line (\d+))?", lambda at: f"{_where(file, at[1], at[2])} ({at[1]})", problem
        )
    if problem.startswith("Brief template does not exist") and file.brief:
        return _set_in(file, problem, "brief")
    if "from_run" not in typed and f'matches "{file.options.get("from_run")}"' in problem:
        return _set_in(file, problem, "fromRun")
    for name, option in table("run").items():
        if name in file.options and name not in typed:
            value = file.options[name]
            keys = {f"{option.key}.{key}": one for key, one in value.items()} if isinstance(value, dict) else {}
            named = [
                key
                for key, one in (keys or {option.key: value}).items()
                if re.match(rf"{option.flag}\b" + (rf" {re.escape(key.partition('.')[2])}\b" if keys else ""), problem)
                or any(
                    f": {path}." in problem
                    for path in (one if isinstance(one, tuple) else [one])
                    if isinstance(path, str)
                )
            ]
            if named:
                return _set_in(file, problem, named[0])
    return problem
