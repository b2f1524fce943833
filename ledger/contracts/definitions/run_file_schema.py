"""The JSON Schema of a run file."""

import re

from ledger.contracts.definitions import option_types as types
from ledger.contracts.definitions.definition import DefinitionForm
from ledger.contracts.definitions.options import options_schema
from ledger.contracts.definitions.profile import Value
from ledger.contracts.definitions.run_file import HEARD, KINDS, MOST_ROUNDS, key_spellings
from ledger.contracts.recorded import AGENTS
from ledger.contracts.shape import NAME, Schema, json_schema


def _in_each_spelling(properties: Schema) -> Schema:
    return properties | {re.sub("[A-Z]", lambda c: f"_{c[0].lower()}", key): one for key, one in properties.items()}


def run_file_schema() -> Schema:
    """Without its title."""
    definition, saved = json_schema(DefinitionForm)["properties"], options_schema()["properties"]
    questions = definition["answer"]["properties"]["fields"]
    for one in questions["additionalProperties"]["anyOf"]:
        flags = {"optional": {"description": "A unit may skip it.", "type": "boolean"}, "required": {"type": "boolean"}}
        one["properties"] = _in_each_spelling(one["properties"] | flags)
    tally = next(one for one in definition["tally"]["anyOf"] if "properties" in one)
    text, value = {"type": "string"}, json_schema(Value)["properties"]
    for key in ("groupBy", "counts", "numbers"):
        tally["properties"][key] = {"anyOf": [tally["properties"][key], text]}
    texts, span = {"type": "array", "items": text}, value["ranges"]["additionalProperties"]
    noted = {"type": "object", "properties": {"share": value["share"], "note": text}, "additionalProperties": span}
    shares = {"type": "object", "additionalProperties": {"anyOf": [value["share"], noted]}}
    dealt = {"type": "object", "propertyNames": {"pattern": f"^{NAME.regex}$"}}
    dealt |= {"additionalProperties": {"anyOf": [shares, span, texts, text]}}
    needs = [{"required": [key]} for key in ("lens", "model", "agent")]
    who = {
        "lens": {"description": "What this juror looks at.", **text},
        "model": {"description": "This juror's own model. AGENT:MODEL takes another agent.", **text},
        "agent": {"description": "The agent that asks this juror's model.", "examples": list(AGENTS)},
        "price": {"description": "That model's US dollars per million tokens, in and out.", "examples": [[0.15, 0.6]]},
    }
    priced = {"model": {"properties": {"agent": {"enum": list(AGENTS)}, "price": {"anyOf": [saved["price"], text]}}}}
    juror = {"anyOf": [text, {"type": "object", "properties": who, "anyOf": needs, "dependentSchemas": priced}]}
    jurors = [{"type": "object", "additionalProperties": juror}, {"type": "array", "items": juror}]
    own = {
        "name": definition["id"],
        "kind": {"description": "The other keys tell it, so it may be left out.", "enum": list(KINDS)},
        "title": definition["title"],
        "disclosure": definition["disclosure"],
        "cards": {"description": "What is dealt; or the columns that the brief shows.", "anyOf": [dealt, texts]},
        "columns": {"anyOf": [saved["columns"], texts]},
        "jurors": {"description": "Each juror's lens, or a table with a lens or a model.", "anyOf": jurors},
        "brief": {"description": "A template of your own.", **types.TEXT_SCHEMA},
        "questions": questions | {"minProperties": 1},
        "tally": tally | {"properties": _in_each_spelling(tally["properties"])},
    }
    own["hear"] = {"description": "Whose answers a follow-up's packaged brief shows.", "enum": list(HEARD)}
    of_a_round = {key: own[key] for key in ("title", "brief", "questions", "hear", "tally")}
    of_a_round |= {key: saved[key] for key in ("where", "contexts")} | tally["properties"]
    each = {"type": "object", "properties": _in_each_spelling(of_a_round), "additionalProperties": False}
    listed = {"type": "array", "items": each, "maxItems": MOST_ROUNDS}
    number = {"type": "integer", "minimum": 1, "maximum": MOST_ROUNDS}
    own["rounds"] = {"description": "The rounds that follow, or how many there are in all.", "anyOf": [listed, number]}
    properties = {key: one for key, one in saved.items() if key != "definition"} | tally["properties"] | own
    properties |= {spelling: properties[key] for spelling, key in key_spellings().items() if key != "definition"}
    body = {"properties": _in_each_spelling(properties), "additionalProperties": False}
    body |= {"anyOf": [{"required": ["questions"]}, {"required": ["rounds"]}]}
    return {"type": "object", **body}
