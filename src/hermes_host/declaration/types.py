"""The kinds of value that settings share, each with an error that says how to write it."""

import re
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    field_validator,
    model_validator,
)


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, hide_input_in_errors=True, use_attribute_docstrings=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _blank_means_default(cls, data: Any) -> Any:
        # `playwright:` with nothing after it reads as null. People mean `{}`, or the default.
        if data is None:
            return {}
        if not isinstance(data, dict):
            return data
        optional = {field.alias or name for name, field in cls.model_fields.items() if not field.is_required()}
        return {key: value for key, value in data.items() if value is not None or key not in optional}

    @field_validator("*", mode="wrap")
    @classmethod
    def _yes_is_no_number(cls, given: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        # YAML reads `yes` and `off` as true and false, and pydantic would take those for 1 and 0.
        taken = validate(given)
        if _has_become_a_number(given, taken):
            raise ValueError("must be a number, and not yes, no, on or off. Write the number, or remove it.")
        return taken


def _has_become_a_number(given: Any, taken: Any) -> bool:
    if isinstance(given, dict) and isinstance(taken, dict):
        return any(_has_become_a_number(value, taken.get(name)) for name, value in given.items())
    if isinstance(taken, list):
        return any(map(_has_become_a_number, given if isinstance(given, list) else [given], taken))
    return isinstance(given, bool) and type(taken) in (int, float)


def setting(default: Any = ..., *, example: Any = None, roles: str = "", **options: Any) -> Any:
    """Return a field, with what the reference pages say of it.

    Only a flag or a section needs no `example`. `roles` names each role whose work a top-level setting changes.
    """
    examples = None if example is None else [example]
    return Field(default, examples=examples, json_schema_extra={"x-roles": roles} if roles else None, **options)


def matching(pattern: str, advice: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(advice)
        return value

    return AfterValidator(check)


def _has_a_sound_address(url: str) -> str:
    """Check a URL's host and port. Whatever else is wrong with it shows when it is called."""
    try:
        if "://" in url and "${" not in url.split("/")[2]:
            _ = urlsplit(url).port
    except ValueError:
        raise ValueError(
            "has a broken host or port. An IPv6 address stands in [ ], and a port is below 65536."
        ) from None
    return url


_NumberAsText = BeforeValidator(lambda value: str(value) if type(value) is int else value)
# Ids and ports are text to Hermes, and people write them with or without quotes.
Text = Annotated[str, _NumberAsText, WithJsonSchema({"type": ["string", "integer"]})]
OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value)
OnOrOff = BeforeValidator(lambda value: {} if value is True else None if value is False else value)

Name = Annotated[str, matching(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", "may hold only letters, digits, - and _.")]
Variable = Annotated[
    str, matching(r"[A-Za-z_][A-Za-z0-9_]{0,127}", "must be the name of a variable, such as LAB_API_KEY.")
]
Word = Annotated[str, matching(r"[^\s\x00-\x1f]{1,200}", "must be one word, without spaces.")]
Url = Annotated[
    str,
    matching(r"(https?://[^\s/]+|\$\{\w+\})\S*", "must be a URL that starts with http:// or https://."),
    AfterValidator(_has_a_sound_address),
]
Sha256 = Annotated[str, matching(r"[0-9a-f]{64}", "must be 64 hexadecimal digits, in lower case.")]
Package = Annotated[str, matching(r"[a-z0-9][a-z0-9+.-]*[a-z0-9+]", "must be the name of a Debian package.")]
Line = Annotated[Text, matching(r"[^\x00-\x1f]{1,500}", "must be one line of text.")]
Prose = Annotated[
    str,
    matching(
        r"(?=[\s\S]*\S)[^\x00-\x08\x0b-\x1f\ud800-\udfff]{1,50000}", "must be plain text of at most 50,000 characters."
    ),
]
GitUrl = Annotated[
    str,
    matching(
        r"((ssh|https?|file)://|\w[\w.@-]*:(?!:)|/)[^\s\x00-\x1f]+",
        "must be a git URL, such as ssh://git@HOST/me/repo.git.",
    ),
    AfterValidator(_has_a_sound_address),
]
Branch = Annotated[Text, matching(r"\w[\w./-]*", "must be the name of a branch.")]
Subfolder = Annotated[str, matching(r"\.?\w[\w.-]*(/\.?\w[\w.-]*)*/?", "must be a folder inside the repository.")]
Commit = Annotated[
    str,
    AfterValidator(str.lower),
    matching(r"[0-9a-f]{40}", "must be a full commit id of 40 digits, not a branch or a tag."),
]
BareOff = BeforeValidator(lambda value: "off" if value is False else value)


class ArchivePin(Section):
    """Another release of a vendor's tool than the built-in pin."""

    version: Word = setting(example="1.10.6")
    """The vendor's version number."""
    sha256: Annotated[dict[Literal["amd64", "arm64"], Sha256], Field(min_length=1)] = setting(
        example={"amd64": "0123456789abcdef" * 4}
    )
    """The archive's checksum, for each architecture that you use."""
