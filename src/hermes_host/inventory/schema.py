"""The JSON Schema of an inventory, for editors."""

from hermes_host.declaration.model import Declaration
from hermes_host.inventory.variables import GROUP
from hermesctl.base.files import Data


def inventory_schema() -> Data:
    """Return a schema that is lenient where only Ansible can tell: a setting may be inherited, blank or a template."""
    host = Declaration.model_json_schema()
    definitions = host.pop("$defs")
    host.pop("required")
    host |= {"additionalProperties": True, "type": ["object", "null"]}
    for section in definitions.values():
        section["type"] = ["object", "null"]
    for name, setting in host["properties"].items():
        left_open = [{"type": "null"}, {"type": "string", "pattern": r"\{\{"}]
        host["properties"][name] = {"description": setting.get("description", ""), "anyOf": [setting, *left_open]}
    settings = {"$ref": "#/$defs/Host"}
    group = {"properties": {"vars": settings, "hosts": {"additionalProperties": settings}}}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "hermes-host inventory",
        "properties": {GROUP: group},
        "$defs": {**definitions, "Host": host},
    }
