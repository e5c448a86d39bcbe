"""Settings for what the agent knows and does: its brain, skills, cron jobs, delegate and reach."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, model_validator

from hermes_host.declaration import schedule
from hermes_host.declaration.lxc import SSH_KEY
from hermes_host.declaration.types import (
    Branch,
    Commit,
    GitUrl,
    Line,
    Name,
    OneOrMore,
    Prose,
    Section,
    Subfolder,
    Url,
    Variable,
    Word,
    matching,
    setting,
)

Schedule = Annotated[str, AfterValidator(schedule.normalised)]
PublicKey = Annotated[
    str,
    BeforeValidator(lambda key: key.strip() if isinstance(key, str) else key),
    matching(SSH_KEY, "must be a public key, such as `ssh-ed25519 AAAA...`."),
]
_KEYS: TypeAdapter[list[str]] = TypeAdapter(Annotated[list[PublicKey], OneOrMore])
LOCAL = "local"  # Hermes' word for delivering nowhere
_TARGET = "must be a platform, PLATFORM:CHAT_ID, or local to deliver nowhere."
_Target = Annotated[str, matching(r"[a-z_]+(:[^\s,]+)?", _TARGET)]
_Folder = Annotated[str, matching(r"(~(?=/|$)|/)[^\x00-\x1f]{0,500}", "must be a full path, or one like ~/wiki.")]
_Address = Annotated[str, matching(r"[A-Za-z0-9][A-Za-z0-9.:_-]*", "must be a host name or an address.")]


class _Clone(Section):
    repo: GitUrl = setting(example="ssh://git@forge.example/me/notes.git")
    """Its URL. The agent's own SSH key must have access."""
    branch: Branch | None = setting(None, example="main")
    """The default is the remote's own."""

    @model_validator(mode="before")
    @classmethod
    def _a_url_is_enough(cls, data: Any) -> Any:
        return {"repo": data} if isinstance(data, str) else data


class Brain(_Clone):
    """A private repository for the agent's skills, memory and SOUL.md, cloned to `~/hermes-config`."""

    schedule: Schedule = setting("every 30m", example="every 1h")
    """When it is synced."""


class Repo(_Clone):
    """A clone that is pulled every 60 minutes. Its URL alone will do."""

    path: Annotated[str, matching(r"~(/\w[\w.-]*)+", "must be a path in the agent's home, such as ~/wiki.")] | None = (
        setting(None, example="~/wiki")
    )
    """The default is `~/projects/NAME`."""


class Skill(Section):
    """A skill that the agent can load and not change: a `description` and a `text`, a `path`, or a `repo` and a
    `commit`."""

    description: Line | None = setting(None, example="When a name does not resolve")
    """When to use it."""
    text: Prose | None = setting(None, example="Ask 192.0.2.53 first.")
    """The instructions, in Markdown."""
    path: Line | None = setting(None, example="skills/pdf")
    """A folder with a SKILL.md, relative to the inventory."""
    repo: GitUrl | None = setting(None, example="https://forge.example/me/skills.git")
    """A repository, which the host fetches."""
    commit: Commit | None = setting(None, example="0123456789abcdef0123456789abcdef01234567")
    """The full commit id."""
    folder: Subfolder | None = setting(None, example="notes")
    """The subfolder of the repository that holds SKILL.md."""


class JobModel(Section):
    """A model for this job alone. A converge proves it as it does the primary."""

    provider: Word = setting(example="openrouter")
    """A provider that Hermes knows, or the name of an endpoint in `hermes_models`."""
    model: Word = setting(example="deepseek/deepseek-v4-flash")
    """The model's id at that provider."""


def _targets(value: Any) -> Any:
    if isinstance(value, bool) or value == []:
        raise ValueError(_TARGET)
    return [each.strip() for each in value.split(",")] if isinstance(value, str) else value


class CronJob(Section):
    """A job in Hermes' own scheduler, with a `script`, a `prompt`, or both."""

    schedule: Schedule = setting(example="0 7 * * 1-5")
    """`every 30m`, `every 2h`, `every 1d`, or five cron fields, such as `0 7 * * MON-FRI`."""
    script: Prose | None = setting(None, example="df -h /")
    """Bash, unless a `#!` line names another interpreter. Its output is delivered, or goes to the `prompt`."""
    prompt: Prose | None = setting(None, example="Sum up the news.")
    """What to ask the agent. The job follows the model chain, unless it has a `model`."""
    skills: Annotated[list[Word], OneOrMore] = setting([], example=["dns"])
    """Skills to load for the prompt, or to follow in place of one."""
    toolsets: Annotated[list[Word], OneOrMore] | None = setting(None, example=["web"])
    """The job's exact toolsets, in place of those of `cron`. An MCP server counts only if named."""
    model: JobModel | None = None
    caps: dict[Name, Annotated[int, Field(ge=0)]] = setting({}, example={"web_search": 8})
    """By tool, the most calls in one run, delegates included. Further calls are refused. Each URL counts as a call."""
    context_from: Annotated[list[Name], OneOrMore] = setting([], example=["self"])
    """Jobs of `hermes_cron` whose last output goes to the prompt. `self` is this job."""
    workdir: _Folder | None = setting(None, example="~/wiki")
    """The folder in which the job works, and whose AGENTS.md is read. It must exist."""
    deliver: Annotated[list[_Target], BeforeValidator(_targets)] | None = setting(None, example="telegram")
    """One or more of: a platform of `hermes_chat`, `PLATFORM:CHAT_ID`, or `local` for nowhere. The default is the first
    platform with a home channel."""
    paused: bool = False
    """Keep the job, and do not run it."""

    @property
    def calls_a_model(self) -> bool:
        return bool(self.prompt or self.skills)


class OpenCode(Section):
    """OpenCode on OpenCode Go, as the delegate for substantial code changes. `{}` turns it on."""

    model: Word = setting("kimi-k3", example="glm-5.3")
    """Its model."""
    key_env: Variable = setting("OPENCODE_GO_API_KEY", example="DELEGATE_API_KEY")
    """The name in `hermes_secrets` that holds its key."""
    base_url: Url | None = setting(None, example="https://proxy.example/v1")
    """Another address for the provider."""
    timeout: Annotated[int, Field(gt=0)] = setting(1800, example=600)
    """Seconds after which a task is stopped."""


class SshHost(Section):
    """A machine that the agent reaches as `ssh NAME`."""

    host: _Address = setting(example="192.0.2.2")
    """Its address."""
    user: Annotated[str, matching(r"\w[\w.-]*", "must be a user name.")] = setting("hermes", example="ops")
    """The account there."""
    port: Annotated[int, Field(ge=1, le=65535)] = setting(22, example=2222)
    """Its port."""
    host_key: PublicKey = setting(example="ssh-ed25519 AAAA")
    """Its /etc/ssh/ssh_host_ed25519_key.pub. No other key is accepted."""


class Forgejo(Section):
    """The forge that `fj` is logged in to."""

    url: Url = setting(example="https://forge.example")
    """Its web address."""
    user: Word = setting("hermes", example="agent")
    """The agent's account."""
    token_env: Variable = setting("FORGEJO_TOKEN", example="LAB_FORGE_TOKEN")
    """The name in `hermes_secrets` that holds its token."""


def _keys_or_off(value: Any) -> Any:
    if value is True or value == []:
        raise ValueError("must be a list of public keys, or off.")
    return value if value is False else False if value == "off" else _KEYS.validate_python(value)


class Ssh(Section):
    """The agent's reach into the lab. Its key is made on the host, and leaves it only in a backup."""

    hosts: dict[Name, SshHost] = {}
    """Aliases, with pinned host keys."""
    git_name: Line = setting("Hermes", example="Lab agent")
    """The name on its commits."""
    git_email: Word = setting("hermes@localhost", example="agent@example.org")
    """The address on its commits."""
    forgejo: Forgejo | None = None
    inbound: Annotated[list[str] | bool | None, BeforeValidator(_keys_or_off)] = setting(
        None, example=["ssh-ed25519 AAAA me"]
    )
    """The only public keys that may log in, to any account; or `off`. Without it, sshd is left as it is."""
