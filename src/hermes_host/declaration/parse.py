"""From plain data to a declaration, with pydantic's errors put into our words."""

from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from hermes_host.declaration.model import SETTINGS, Declaration
from hermes_host.declaration.problems import Key, Kind, Problem, closest, suggest
from hermesctl.base.files import Data

TOO_DEEP = "has no effect within {0}. Indent it as far as {0}."
_WORDING = {
    "bool_parsing": "must be true or false.",
    "bool_type": "must be true or false.",
    "dict_type": "must be a mapping of `name: value`.",
    "list_type": "must be a list, such as [a, b].",
    "string_type": "must be text. Put it in quotes.",
    "invalid-json-value": "must be text, a number or true or false. Put it in quotes.",
    "missing": "is required. Add it.",
    "too_short": "must not be empty. Add an entry.",
}


def parse(settings: Data) -> tuple[Declaration | None, list[Problem]]:
    """Return the declaration and its problems. A wrong optional setting is left out, so that checks can go on."""
    try:
        return Declaration.model_validate(settings), []
    except ValidationError as error:
        problems = explain(error, Declaration, settings)
    wrong = {problem.key[0] for problem in problems}
    try:
        return Declaration.model_validate({key: settings[key] for key in settings.keys() - wrong}), problems
    except ValidationError:
        return None, problems


def explain(error: ValidationError, root: type[BaseModel], settings: Any) -> list[Problem]:
    return list(dict.fromkeys(_problem(details, root, settings) for details in error.errors()))


def _problem(details: ErrorDetails, root: type[BaseModel], settings: Any) -> Problem:
    error, key = details["type"], details["loc"]
    if error == "extra_forbidden" and key[1:] and key[-1] in SETTINGS:
        return Problem(key, TOO_DEEP.format(key[0]))
    if error == "extra_forbidden":
        advice = suggest(key[-1], _names_under(root, key[:-1]))
        if len(key) == 1 and root is Declaration:
            advice += " If it is a variable of your own, list it in hermes_ignore_vars."
        return Problem(key, f"is not a setting. {advice}", kind=Kind.UNKNOWN_SETTING)
    if error == "model_type":
        message = f"must be a mapping of `name: value`, with any of: {', '.join(_names_under(root, key))}."
    elif error == "value_error":
        message = str(details["ctx"]["error"])
    elif error == "literal_error":
        choices = [choice.strip(" '") for choice in details["ctx"]["expected"].replace(" or ", ",").split(",")]
        match = closest(details["input"], choices)
        message = f"must be one of: {', '.join(choices)}." + (f" Did you mean {match}?" if match else "")
    else:
        message = _WORDING.get(error, details["msg"].replace("Input should", "must") + ".")
    is_malformed = key[-1:] == ("[key]",) or error in ("string_type", "invalid-json-value")
    written = key if error == "missing" else _written_part(key, settings)
    return Problem(written, message, kind=Kind.MALFORMED_ENTRY if is_malformed else None)


def _written_part(location: Key, data: Any) -> Key:
    """Leave out the steps that pydantic adds for unions and dictionary keys."""
    key = []
    for step in location:
        if (isinstance(data, dict) and step in data) or (isinstance(data, list) and isinstance(step, int)):
            key.append(step)
            data = data[step]  # type: ignore[index]
    return tuple(key)


def _names_under(section: type[BaseModel], location: Key) -> list[str]:
    for step in location:
        for name, field in section.model_fields.items():
            if step == (field.alias or name):
                section = section_in(field.annotation) or section
                break
    return [field.alias or name for name, field in section.model_fields.items()]


def section_in(annotation: Any) -> type[BaseModel] | None:
    """Return the model inside a type such as `list[Model]` or `Discord | None`."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(section_in, get_args(annotation))), None)
