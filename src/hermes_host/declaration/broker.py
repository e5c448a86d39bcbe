"""Settings for the keys that the agent can use and not read."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from hermes_host.declaration.types import OneOrMore, Section, Url, Variable, Word, matching, setting

_Method = Annotated[
    Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "PROPFIND", "REPORT"],
    BeforeValidator(lambda method: method.upper() if isinstance(method, str) else method),
]
_Path = Annotated[
    str,
    matching(
        r"(?!.*/\.\.?(/|$))/[\w./~@:+=,-]*",
        "must be the start of a path, such as /api/read, with no wildcard or query. It covers all below it.",
    ),
]
_Header = Annotated[
    str, matching(r"(?i)(?!host$)[\w-]+", "must be the name of a header, such as X-Api-Key, without its value.")
]


class Secret(Section):
    """Where one secret may go. Its URL alone will do."""

    url: Url = setting(example="https://192.0.2.2:8006")
    """The service. If the URL has a path, the secret goes only to what lies below that."""
    header: _Header = setting("Authorization", example="X-Api-Secret")
    """The one header in which the placeholder becomes the secret."""
    methods: Annotated[list[_Method], Field(min_length=1), OneOrMore] | None = setting(None, example=["GET"])
    """The only methods with which it is sent."""
    paths: Annotated[list[_Path], Field(min_length=1), OneOrMore] | None = setting(None, example=["/read"])
    """The only paths to which it is sent, each with all below it. They start at the server's root."""

    @model_validator(mode="before")
    @classmethod
    def _a_url_is_enough(cls, data: Any) -> Any:
        return {"url": data} if isinstance(data, str) else data


class Broker(Section):
    """[The broker](broker.md), which holds keys so that the agent cannot read them. `{}` covers those of the models,
    the chat platforms, OpenCode and Forgejo."""

    except_: Annotated[list[Word], OneOrMore] = setting([], example=["DISCORD_BOT_TOKEN"], alias="except")
    """Names in `hermes_secrets` that stay with the agent. `openai-codex` stands for that login."""
    secrets: dict[Variable, Secret] = {}
    """Further names in `hermes_secrets`, such as the keys of the lab's own APIs."""
