"""The JSON Schema of job files. It takes the short forms that the loader takes."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from spongescrapy.job.plugins import BUILT_IN, built_in_plugins
from spongescrapy.job.schema import PLUGIN_LISTS, Job, Options, PluginKind, Traps

_NULL = {"type": "null"}
_VARIABLE = {"type": "string", "pattern": r"\$\{[A-Za-z_]"}
_AS_TEXT = {
    "boolean": {"type": "string", "pattern": "^([Tt]rue|[Ff]alse)$"},
    "integer": {"type": "string", "pattern": "^[0-9]+$"},
    "number": {"type": "string", "pattern": r"^[0-9]*\.?[0-9]+$"},
    "string": {"type": "number"},
}
_SWITCH = {"anyOf": [{"type": "boolean"}, _AS_TEXT["boolean"], _VARIABLE]}
_NOTES = ("description", "default")


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        described = super().model_schema(schema)
        model = schema["cls"]
        for key, value in described.get("properties", {}).items():
            forms: list[Any] = [] if key in described.get("required", ()) else [_NULL]
            if model is Traps or (model is Job and key in ("traps", "check_links")):
                forms.append(_SWITCH)
            notes = {note: value.pop(note) for note in _NOTES if note in value}
            described["properties"][key] = notes | {"anyOf": [*_forms(value), *forms]}
        if model is not Traps and _has_short_form(model):
            described["type"] = ["object", "string"]
        return described


def job_schema() -> dict[str, Any]:
    plugins = [(kind, name, getattr(plugin, "Options", Options)) for kind, name, plugin in built_in_plugins()]
    models = [Job, *(model for _, _, model in plugins)]
    references, schema = models_json_schema([(model, "validation") for model in models], schema_generator=_Generator)
    definitions = schema["$defs"]
    job = definitions.pop("Job")
    del definitions["PluginSpec"]
    definitions |= {kind: _any_plugin(kind) for kind in BUILT_IN}
    for kind, name, model in plugins:
        reference = references[model, "validation"]
        definitions[reference["$ref"].rpartition("/")[2]].setdefault("properties", {})["type"] = True
        named = {"type": "object", "properties": {"type": {"const": name}}, "required": ["type"]}
        definitions[kind]["allOf"].append({"if": named, "then": reference})
    keys = job["properties"]
    for key, kind in PLUGIN_LISTS.items():
        one = {"$ref": f"#/$defs/{kind}"}
        keys[key]["anyOf"] = [{"type": "array", "items": one}, one, _NULL]
    keys["frontier"]["anyOf"] = [{"$ref": "#/$defs/frontier"}, _NULL]
    keys["$schema"] = {"type": "string", "description": "Where an editor finds this schema."}
    data_sponge = {"anyOf": [{"required": [key]} for key in ("jobName", "startUrls")]}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "SpongeScrapy job",
        "allowComments": True,  # These two are Visual Studio Code's.
        "allowTrailingCommas": True,
        "type": "object",
        "if": data_sponge,
        "else": job,
        "$defs": definitions,
    }


def _any_plugin(kind: PluginKind) -> dict[str, Any]:
    name = {"anyOf": [{"enum": list(BUILT_IN[kind])}, {"type": "string"}]}  # The first lets editors complete it.
    return {"anyOf": [name, {"type": "object", "properties": {"type": name}, "required": ["type"]}], "allOf": []}


def _has_short_form(model: type[BaseModel]) -> bool:
    """An object that rewrites its input does so to take a string in its place, as a selector does."""
    inherited = Options.__pydantic_decorators__.model_validators
    validators = model.__pydantic_decorators__.model_validators
    return any(each.info.mode == "before" for name, each in validators.items() if name not in inherited)


def _forms(schema: Any) -> list[Any]:
    """The schema itself, and what else the loader takes for it."""
    if not isinstance(schema, dict):
        return [schema]
    if "anyOf" in schema:
        return [form for branch in schema["anyOf"] if branch != _NULL for form in _forms(branch)]
    kind = schema.get("type")
    if kind == "array" and "items" in schema:
        items = _forms(schema["items"])
        return [schema | {"items": {"anyOf": items}}, *items]
    if kind == "object" and "additionalProperties" in schema:
        return [schema | {"additionalProperties": {"anyOf": [*_forms(schema["additionalProperties"]), _NULL]}}]
    if "enum" in schema or "const" in schema:
        return [schema, _VARIABLE]
    return [schema, _AS_TEXT[kind], _VARIABLE] if kind in _AS_TEXT else [schema]
