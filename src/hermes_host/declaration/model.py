"""The one schema. It holds every default; the JSON Schema and the settings reference come from it."""

import re
from datetime import date
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, JsonValue, field_validator, model_validator

from hermes_host.declaration import pins
from hermes_host.declaration.alerts import Alerts
from hermes_host.declaration.backup import Backup
from hermes_host.declaration.broker import Broker
from hermes_host.declaration.chat import Api, Chat, Dashboard
from hermes_host.declaration.extensions import Plugin, Swamp
from hermes_host.declaration.home_files import File, HomePath
from hermes_host.declaration.limits import Actions, Audit, Egress
from hermes_host.declaration.lxc import Lxc
from hermes_host.declaration.soul import Soul
from hermes_host.declaration.spend import Price, Spend
from hermes_host.declaration.tools import TimeZone, Tools, WritablePath
from hermes_host.declaration.types import (
    Branch,
    Commit,
    GitUrl,
    Line,
    Name,
    OneOrMore,
    OnOrOff,
    Section,
    Text,
    Url,
    Variable,
    Word,
    setting,
)
from hermes_host.declaration.work import Brain, CronJob, OpenCode, Repo, Skill, Ssh
from hermesctl.contract.platforms import API, PLATFORMS

PREFIX = "hermes_"
ToolsetPlace: Any = Literal["chat", *PLATFORMS, API, "cron"]  # mypy cannot read a Literal that is computed


class Model(Section):
    """One entry of the model chain."""

    provider: Word = setting(example="openrouter")
    """A provider that Hermes knows, `custom`, or a name of your own for an endpoint."""
    model: Word = setting(example="deepseek/deepseek-v4-pro")
    """The model's id at that provider. OpenRouter's ids start with the vendor."""
    base_url: Url | None = setting(None, example="http://192.0.2.20:8000/v1")
    """The endpoint. For a name of your own, one entry gives it and the others need not repeat it."""
    key_env: Variable | None = setting(None, example="LAB_API_KEY")
    """The name in `hermes_secrets` that holds the endpoint's key."""
    api_mode: Literal["chat_completions", "codex_responses", "anthropic_messages"] | None = setting(
        None, example="anthropic_messages"
    )
    """The endpoint's wire format, if it is not chat completions."""
    price: Price | None = None


class BrokenModel(Section):
    """A model that `switch-model` refuses."""

    provider: Word = setting(example="opencode-go")
    """Its provider."""
    model: Word = setting(example="deepseek-v4-pro")
    """Its id."""
    reason: Line = setting("listed in hermes_broken_models", example="not in my region")
    """Shown with each refusal."""
    since: date | None = setting(None, example="2026-01-31")
    """The default is the day that the host first saw the entry."""


class McpTools(Section):
    """Offer only some of an MCP server's tools."""

    include: list[Word] | None = setting(None, example=["search"])
    """Only these."""
    exclude: list[Word] | None = setting(None, example=["delete_page"])
    """All but these."""
    resources: bool = True
    """With `false`, Hermes adds no tools to list and read the server's resources."""
    prompts: bool = True
    """With `false`, Hermes adds none for the server's prompts."""


class McpServer(Section):
    """An MCP server: a preset (`playwright`, `context7`), a `command` or a `url`.

    `context7` is given the secret `CONTEXT7_API_KEY`, if there is one.
    """

    command: Word | None = setting(None, example="mcp-notes")
    """The program of a stdio server."""
    args: list[Text] = setting([], example=["--read-only"])
    """Its arguments. For a preset they are added to the preset's own."""
    env: dict[Variable, Text] = setting({}, example={"TOKEN": "${NOTES_TOKEN}"})
    """Its variables; it gets none of the agent's. Write a secret as `${NAME}`."""
    url: Url | None = setting(None, example="https://wiki.example/mcp")
    """The address of an HTTP server."""
    headers: dict[Word, Text] = setting({}, example={"Authorization": "Bearer ${WIKI_TOKEN}"})
    """Its request headers. Write a secret as `${NAME}`."""
    transport: Literal["http", "sse"] | None = setting(None, example="sse")
    """`sse` for an HTTP server that speaks the older protocol."""
    auth: Literal["oauth"] | None = setting(None, example="oauth")
    """For an HTTP server with a login. Log in on the host with `hermes mcp login NAME`."""
    oauth: dict[Word, JsonValue] = setting({}, example={"scope": "read"})
    """Hermes' settings for that login, such as `scope`. Write a secret as `${NAME}`."""
    tools: McpTools = McpTools()
    sampling: dict[Word, JsonValue] = setting({}, example={"enabled": False})
    """Hermes' limits on the server's own calls to your model. `{enabled: false}` allows none."""
    elicitation: dict[Word, JsonValue] = setting({}, example={"enabled": False})
    """Hermes' settings for the server's questions to you. `{enabled: false}` allows none."""
    timeout: Annotated[int, Field(gt=0)] | None = setting(None, example=60)
    """Seconds that one call may take."""
    connect_timeout: Annotated[int, Field(gt=0)] | None = setting(None, example=30)
    """Seconds that it may take to start."""


class Source(Section):
    """Where a release after 0.19.0 comes from."""

    repo: GitUrl = setting(pins.HERMES_REPO, example="https://forge.example/me/hermes-agent.git")
    """The repository."""
    branch: Branch = setting("main", example="stable")
    """From 0.21.6: a branch that holds the commit, which upstream's installer insists on."""
    tools: list[Name] = setting([], example=["ffmpeg"])
    """From 0.21.6: further tools for `hermes pm install`."""


def _from_the_command_line(value: Any) -> Any:
    # `-e hermes_probe=false` gives text.
    return {"true": True, "false": False}.get(value.lower(), value) if isinstance(value, str) else value


def _refuse_undecided(question: str) -> str:
    raise ValueError(f"{question} Then delete this entry.")


class Declaration(Section):
    """One host."""

    model_config = ConfigDict(alias_generator=lambda name: PREFIX + name)

    lxc: Lxc | None = setting(None, roles="backup access", alias="lxc")
    """The host's Proxmox container. Without it, the host is an existing Debian 13 machine."""
    proxmox_ca: Line | None = setting(None, example="pve-root-ca.pem")
    """A file with the cluster's private CA, relative to the inventory."""
    version: str = setting(pins.PYPI_RELEASE, example="0.21.5", roles="hermes config gateway")
    """The Hermes release, from the [table](upgrades.md#releases)."""
    commit: Commit | None = setting(
        None, example="0123456789abcdef0123456789abcdef01234567", roles="hermes config gateway"
    )
    """Any other release, by its commit. `hermes_version` then only says whose providers and toolsets to accept."""
    source: Source = setting(Source(), roles="hermes gateway")
    posture: Literal["personal", "autonomous", "guests", "household"] = setting(
        "personal", example="guests", roles="config gateway"
    )
    """Under `personal` a dangerous command needs [approval](security.md#approvals). `autonomous` never asks, in cron
    jobs neither. `guests` is safe to share. [`household`](sharing.md#a-household) adds memory, reminders and speech."""
    toolsets: dict[ToolsetPlace, Annotated[list[Word], OneOrMore]] = setting(
        {}, example={"chat": ["web", "memory"]}, roles="config"
    )
    """The exact toolsets of a platform; `chat` stands for all chat platforms, and `api_server` is the API. An MCP
    server counts only if named. Under `guests` a chat platform's list can only be narrowed. Under `household` it
    can also name MCP servers."""
    models: Annotated[list[Model], Field(min_length=1)] = setting(
        example=[{"provider": "openrouter", "model": "deepseek/deepseek-v4-pro"}], roles="hermes config gateway"
    )
    """The primary model, then the fallbacks in order."""
    probe: Annotated[bool, BeforeValidator(_from_the_command_line)] = setting(True, roles="preflight")
    """With `false`, a converge does not prove new models, keys and bot tokens first. `up --no-probe` sets it."""
    broken_models: list[BrokenModel] = setting([], roles="config")
    """Models that are known not to work for you."""
    chat: Chat = setting(Chat(), roles="hermes config cron gateway")
    """Where people talk to the agent."""
    api: Annotated[Api | None, OnOrOff] = setting(None, roles="brain config gateway")
    dashboard: Annotated[Dashboard | None, OnOrOff] = setting(None, roles="brain config gateway")
    mcp_servers: dict[Name, McpServer] = setting({}, roles="mcp config cron gateway")
    """MCP servers, by name."""
    tools: Tools = setting(Tools(), roles="toolchain hermes config gateway")
    """The agent's toolchain."""
    writable_paths: Annotated[list[WritablePath], OneOrMore] = setting(
        [], example=["/srv/media"], roles="config gateway"
    )
    """Folders outside its home, such as mounts, that [the agent may write to](equipment.md#a-folder-to-write-to)."""
    timezone: TimeZone | None = setting(None, example="Europe/Oslo", roles="toolchain config cron")
    """The time zone of the host and of Hermes, such as `Europe/Oslo`."""
    trusted_cas: Annotated[list[Line], OneOrMore] = setting([], example=["lab-ca.pem"], roles="base config gateway")
    """Files beside the inventory with the certificates of [your own CAs](platforms.md#private-cas)."""
    soul: Soul | None = setting(None, example="You are a terse butler.", roles="config")
    """[The agent's persona](persona.md), which the agent cannot change. It takes the place of SOUL.md."""
    brain: Brain | None = setting(None, roles="brain config cron gateway")
    repos: dict[Name, Repo] = setting({}, roles="brain config cron gateway")
    """Other clones, by name."""
    skills: dict[Name, Skill] = setting({}, roles="config")
    """Skills that belong to the declaration, by name."""
    files: dict[HomePath, File] = setting({}, roles="config gateway")
    """Files for the agent's home, by their path from it."""
    cron: dict[Name, CronJob] = setting({}, roles="hermes config cron")
    """Cron jobs, by name. The agent's own are left alone."""
    opencode: Annotated[OpenCode | None, OnOrOff] = setting(None, roles="toolchain config gateway")
    ssh: Ssh = setting(Ssh(), roles="access config gateway")
    plugins: dict[Name, Plugin] = setting({}, roles="config gateway")
    """Plugins, by name."""
    swamp: Annotated[Swamp | None, OnOrOff] = setting(None, roles="toolchain hermes config gateway")
    sandbox: Literal["docker"] | None = setting(None, example="docker", roles="toolchain config")
    """Run the agent's terminal, files and code in Hermes' Docker backend. The docker group is as good as root."""
    code_on_host: bool = setting(True, roles="config")
    """With `false` and no sandbox, the agent has no terminal, file or code tools anywhere."""
    budget: dict[Name, Annotated[int, Field(ge=0)]] = setting({}, example={"web_search": 500})
    """By tool, the most calls in a month that all prompt jobs' caps and schedules may add up to."""
    broker: Annotated[Broker | None, OnOrOff] = setting(None, roles="config gateway")
    egress: Egress = setting(Egress(), roles="config gateway")
    actions: Annotated[Actions | None, OnOrOff] = setting(Actions(), roles="gateway")
    audit: Audit = setting(Audit(), roles="config gateway")
    alerts: Alerts = setting(Alerts(), roles="brain config gateway")
    spend: Spend = setting(Spend(), roles="config gateway")
    backup: Backup | None = setting(None, roles="backup brain config gateway")
    config: dict[str, JsonValue] = setting(
        {}, example={"agent": {"max_turns": 40}}, roles="toolchain hermes config gateway"
    )
    """Any other setting of Hermes' config.yaml. A key that the posture pins is refused."""
    env: dict[Variable, Text] = setting(
        {}, example={"SEARXNG_URL": "http://192.0.2.30:8080"}, roles="hermes config gateway"
    )
    """Variables for Hermes that are not secret, such as `OPENCODE_GO_BASE_URL`."""
    secrets: dict[Variable, Any] = setting({}, example={"OPENROUTER_API_KEY": "{{ vault_openrouter_key }}"})
    """Secret variables, with values from ansible-vault or a lookup. Other settings refer to them as `${NAME}`."""
    ignore_vars: list[str] = setting([], example=["hermes_backup_dir"])
    """Variables of your own that look like a setting and are none."""
    to_decide: list[Annotated[str, AfterValidator(_refuse_undecided)]] = setting([], example=[])
    """What [`init --from`](moving-in.md#an-import-never-widens) could not carry over safely. The host is refused
    until you have deleted each entry."""

    @property
    def release(self) -> str | None:
        """Return the release, or None for a commit of which the inventory does not say what release it is."""
        return self.version if not self.commit or "version" in self.model_fields_set else None

    @field_validator("version", mode="before")
    @classmethod
    def _recent_release(cls, version: Any) -> Any:
        if not isinstance(version, str):
            raise ValueError("reads as a number. Write all three parts, such as 0.21.5.")
        if not (parts := re.fullmatch(r"v?((\d+)\.(\d+)\.\d+)", version)):
            raise ValueError("must have three parts, such as 0.21.5.")
        if (int(parts[2]), int(parts[3])) < (0, 19):
            raise ValueError(f"is older than {pins.PYPI_RELEASE}, the oldest release that works.")
        return parts[1]

    @model_validator(mode="before")
    @classmethod
    def _names_of_secrets_only(cls, data: Any) -> Any:
        secrets = data.get("hermes_secrets") if isinstance(data, dict) else None
        return data | {"hermes_secrets": dict.fromkeys(secrets)} if isinstance(secrets, dict) else data


SETTINGS = tuple(field.alias or name for name, field in Declaration.model_fields.items())
