"""Settings for chat platforms, the API and the dashboard."""

import ipaddress
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import AfterValidator, create_model, model_validator

from hermes_host.declaration.types import OneOrMore, Section, Text, Url, matching, setting
from hermesctl.contract.platforms import PHONE, PLATFORMS

# A class that is made at run time has no source. Searching for it would take half a second of each command.
_WITHOUT_SOURCE = {"use_attribute_docstrings": False}


class Platform(Section):
    """Another of Hermes' platforms. It is [not tested](platforms.md#other-platforms)."""

    example_ids: ClassVar = ("me@example.org", "you@example.org", "me@example.org")  # owner, guest and channel

    owners: list[str]
    guests: list[str] = []
    home_channel: str | None = None


def _with_the_ids_of(name: str, section: type[Platform]) -> type[Platform]:
    row = PLATFORMS[name]
    user: Any = Annotated[Text, matching(*row.user)]
    channel: Any = Annotated[Text, matching(*row.channel)]
    owners = "The user ids that may talk to the agent and administer it. Everyone else is ignored."
    guests = "Further user ids that may talk to it, under the postures `guests` and `household` only."
    home = "Where notices and scheduled results go."
    if row.owner_is_a_chat:
        home += " The default is the first owner's direct chat."
    an_owner, a_guest, a_channel = section.example_ids
    return create_model(
        name.title().replace("_", ""),
        __base__=section,
        __doc__=section.__doc__,
        __cls_kwargs__=_WITHOUT_SOURCE,
        owners=(Annotated[list[user], OneOrMore], setting(example=[an_owner], min_length=1, description=owners)),
        guests=(Annotated[list[user], OneOrMore], setting([], example=[a_guest], description=guests)),
        home_channel=(channel | None, setting(None, example=a_channel, description=home)),
    )


_DiscordChannel = Annotated[Text, matching(*PLATFORMS["discord"].channel)]
_Server = Annotated[
    Url,
    matching(
        r"https?://[^@?#$]+", "must be a plain address, such as https://chat.example, without a login or ${NAME}."
    ),
    AfterValidator(lambda url: url.rstrip("/")),
]


class Discord(Platform):
    """A Discord bot, which opens a thread for each top-level message. It needs the secret `DISCORD_BOT_TOKEN`."""

    example_ids = ("100000000000000001", "100000000000000011", "100000000000000002")

    channels: Annotated[list[_DiscordChannel], OneOrMore] = setting([], example=["100000000000000002"])
    """Answer only in these channels. Empty means all that the bot can see."""
    require_mention: bool = False
    """Answer in a channel only when mentioned."""


class Telegram(Platform):
    """A Telegram bot. It needs the secret `TELEGRAM_BOT_TOKEN`."""

    example_ids = ("100000001", "100000002", "-1001000000001")


class Slack(Platform):
    """A Slack app in Socket Mode. It needs the secrets `SLACK_BOT_TOKEN` and `SLACK_APP_TOKEN`."""

    example_ids = ("U0000000001", "U0000000002", "C0000000003")


class Matrix(Platform):
    """A Matrix account, for rooms without encryption. It needs the secret `MATRIX_ACCESS_TOKEN`."""

    example_ids = ("@me:matrix.example", "@you:matrix.example", "!abc:matrix.example")

    homeserver: _Server = setting(example="https://matrix.example")
    """The address of the homeserver's client API."""


class Mattermost(Platform):
    """A Mattermost bot. It needs the secret `MATTERMOST_TOKEN`."""

    example_ids = ("abcdefghijklmnopqrstuvwxyz", "bcdefghijklmnopqrstuvwxyza", "cdefghijklmnopqrstuvwxyzab")

    url: _Server = setting(example="https://chat.example")
    """The server's address."""


class Signal(Platform):
    """A Signal account, through a signal-cli daemon that you run."""

    example_ids = ("+15555550101", "+15555550102", "+15555550101")

    url: _Server = setting(example="http://192.0.2.40:8080")
    """The address of `signal-cli daemon --http`."""
    account: Annotated[Text, matching(*PHONE)] = setting(example="+15555550100")
    """The bot's phone number."""


class _Chat(Section):
    @model_validator(mode="before")
    @classmethod
    def _blank_means_default(cls, data: Any) -> Any:
        # A platform that is named is meant to be on, so a blank one lacks its owners.
        return {name: value or {} for name, value in data.items()} if isinstance(data, dict) else data or {}

    def platforms(self) -> dict[str, Platform]:
        return {name: platform for name, platform in self if platform is not None}

    def home_channels(self) -> dict[str, str]:
        """Return where notices go, for each platform that has such a place."""
        defaults = {name: each.owners[0] for name, each in self.platforms().items() if PLATFORMS[name].owner_is_a_chat}
        homes = {name: each.home_channel or defaults.get(name) for name, each in self.platforms().items()}
        return {name: home for name, home in homes.items() if home}


if TYPE_CHECKING:
    Chat = _Chat
else:
    _OWN = {each.__name__.lower(): each for each in (Discord, Telegram, Slack, Matrix, Mattermost, Signal)}
    Chat = create_model(
        "Chat",
        __base__=_Chat,
        __doc__="[Chat platforms](platforms.md).",
        __cls_kwargs__=_WITHOUT_SOURCE,
        **{name: (_with_the_ids_of(name, _OWN.get(name, Platform)) | None, None) for name in PLATFORMS},
    )


def _address_and_port(written: str) -> str:
    host, _, port = written.rpartition(":")
    try:
        ipaddress.IPv4Address(host)
    except ValueError:
        raise ValueError('must be an IPv4 address and a port, such as "0.0.0.0:8642" for the whole network.') from None
    if not (port.isascii() and port.isdecimal() and 1024 <= int(port) <= 65535 and port[0] != "0"):
        raise ValueError("must end with a port from 1024 to 65535, as the agent is not root.")
    return written


class Api(Section):
    """The [OpenAI-compatible API](api-and-dashboard.md). `{}` turns it on. It needs the secret `API_SERVER_KEY`."""

    listen: Annotated[Text, AfterValidator(_address_and_port)] = setting("127.0.0.1:8642", example="0.0.0.0:8642")
    """The address and the port. `0.0.0.0:8642` is for the whole network."""

    @property
    def host(self) -> str:
        return self.listen.rpartition(":")[0]

    @property
    def port(self) -> int:
        return int(self.listen.rpartition(":")[2])

    @property
    def is_for_the_network(self) -> bool:
        return not self.host.startswith("127.")


class Dashboard(Section):
    """Hermes' [dashboard](api-and-dashboard.md#the-dashboard). `{}` turns it on. It needs the secret
    `HERMES_DASHBOARD_PASSWORD`."""
