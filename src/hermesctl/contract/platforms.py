"""The chat platforms that hermes_chat can declare. Every list of them comes from this table."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.contract import access_variables

ADMIN_LISTS = ("allow_admin_from", "group_allow_admin_from")  # without the second, everyone in a channel is an admin
COMMAND_LISTS = ("user_allowed_commands", "group_user_allowed_commands")  # for those who are no admins
# These are off unless they are declared. Any other can also be set up by hand, in hermes_env.
ONLY_AS_DECLARED = ("discord", "telegram")
API = "api_server"  # hermes_api. To Hermes it is a platform too, with a key in place of users


@dataclass(frozen=True)
class Call:
    """One that tests a credential and takes no message.

    `{address}` is the platform's, `{version}` Hermes' and `{NAME}` a variable.
    """

    proves: str  # the variable
    url: str
    authorization: str = ""
    body: str | None = None  # with one it is a POST
    answer: str = "username"  # a key that a good answer has
    rejections: tuple[int, ...] = (401,)
    takes_a_list: bool = False  # whether the variable may hold several credentials, with commas between them
    user_agent: str = "hermes-host"


class Ids(NamedTuple):
    pattern: str
    advice: str


_WORD = Ids(r"""[^\s,*'"\[\]\x00-\x1f]{1,200}""", "must be one id as the platform gives it, with no space or wildcard.")
# Of an entry without an @, Hermes would let in that name at every domain.
_ADDRESS = Ids(r"[\w.+-]+@[\w-]+(\.[\w-]+)+", "must be a whole address, such as me@example.org.")
_PHONE = r"\+[1-9][0-9]{6,14}"
PHONE = Ids(_PHONE, 'must be a phone number with its country code, in quotes, such as "+15555550101".')


@dataclass(frozen=True)
class Platform:
    name: str
    secrets: tuple[str, ...] = ()  # Hermes turns the platform on as soon as it finds the first
    needs: tuple[str, ...] = ()  # further variables, which may stand in hermes_env too
    settings: dict[str, str] = field(default_factory=dict)  # by the name in hermes_chat, the variable that it becomes
    user: Ids = _WORD
    channel: Ids = _WORD
    home_variable: str = ""  # unless it is NAME_HOME_CHANNEL
    owner_is_a_chat: bool = False  # whether a user id can stand for the home channel
    # Beside those that all have: variables that would let in undeclared people, each with the value that does not
    more_access_variables: dict[str, str] = field(default_factory=dict)
    weakness: str = ""  # why an id is no proof of who writes
    hint: str = "its other settings"  # what to check when it does not connect
    address: str = ""  # of its API, unless the platform's base_url is declared
    calls: tuple[Call, ...] = ()  # a platform without one is not tested
    proxy_by: Literal["hermes", "slack", "aiohttp", "httpx"] = "hermes"  # whose rules choose the adapter's proxy
    no_proxy_hosts: tuple[str, ...] = ()  # those that Hermes' own rules look for in NO_PROXY

    def variable(self, ending: str) -> str:
        return access_variables.variable(self.name, ending)

    @property
    def token(self) -> str:
        """Return the variable that says which bot this is."""
        return (*self.secrets, *self.needs, *reversed(self.settings.values()), self.variable("enabled"))[0]

    @property
    def allowed_users(self) -> str:
        return self.variable("allowed_users")

    @property
    def home_channel(self) -> str:
        return self.home_variable or self.variable("home_channel")

    @property
    def nobody(self) -> str:
        return access_variables.NOBODY if self.name in ONLY_AS_DECLARED else access_variables.NOBODY_ANYWHERE

    def place_of(self, variable: str) -> str:
        """Return the setting in which the owner gives a variable."""
        setting = next((name for name, each in self.settings.items() if each == variable), None)
        return f"hermes_chat.{self.name}.{setting}" if setting else f"hermes_secrets.{variable}"


_NUMERIC_USER = Ids(r"[1-9][0-9]{0,19}", "must be one numeric user id, not a name or a wildcard.")
_NUMERIC_CHANNEL = Ids(r"-?[1-9][0-9]{0,19}", "must be a numeric channel id, not a name.")
_OF_MATTERMOST = Ids(r"[a-z0-9]{26}", "must be an id of 26 letters and digits, not a name.")
_TESTED = (
    Platform(
        "discord",
        secrets=("DISCORD_BOT_TOKEN",),
        user=_NUMERIC_USER,
        channel=_NUMERIC_CHANNEL,
        more_access_variables={"DISCORD_ALLOWED_ROLES": ""},
        hint="that Message Content Intent is on in Discord's developer portal",
        address="https://discord.com/api/v10",
        calls=(
            Call(
                "DISCORD_BOT_TOKEN",
                "{address}/users/@me",
                "Bot {DISCORD_BOT_TOKEN}",
                rejections=(401, 404),
                # Discord may block a client that names itself in another form.
                user_agent="DiscordBot (https://github.com/NousResearch/hermes-agent, {version}) hermes-host",
            ),
        ),
    ),
    Platform(
        "telegram",
        secrets=("TELEGRAM_BOT_TOKEN",),
        user=_NUMERIC_USER,
        channel=_NUMERIC_CHANNEL,
        owner_is_a_chat=True,
        more_access_variables={"TELEGRAM_GROUP_ALLOWED_CHATS": "", "TELEGRAM_GROUP_ALLOWED_USERS": ""},
        hint="that no other program uses the same bot",
        address="https://api.telegram.org/bot",
        # Its answer to a token of the wrong shape is a 404.
        calls=(Call("TELEGRAM_BOT_TOKEN", "{address}{TELEGRAM_BOT_TOKEN}/getMe", rejections=(401, 404)),),
        no_proxy_hosts=("api.telegram.org",),
    ),
    Platform(
        "slack",
        secrets=("SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"),
        user=Ids(r"[UW][A-Z0-9]{8,20}", "must be a member id, such as U0123456789, not a name."),
        channel=Ids(r"[CDG][A-Z0-9]{8,20}", "must be a channel id, such as C0123456789, not a name."),
        hint="that Socket Mode is on for the app",
        address="https://slack.com/api",
        calls=(
            Call("SLACK_BOT_TOKEN", "{address}/auth.test", "Bearer {SLACK_BOT_TOKEN}", "{}", "user", takes_a_list=True),
            # Hermes says "connected" without having tried this one.
            Call("SLACK_APP_TOKEN", "{address}/apps.connections.open", "Bearer {SLACK_APP_TOKEN}", "{}", "ok"),
        ),
        proxy_by="slack",
        no_proxy_hosts=("slack.com", "files.slack.com", "wss-primary.slack.com"),
    ),
    Platform(
        "matrix",
        secrets=("MATRIX_ACCESS_TOKEN",),
        settings={"homeserver": "MATRIX_HOMESERVER"},
        user=Ids(r"@[\w.=/+-]+:[\w.-]+(:\d+)?", 'must be a whole user id, in quotes, such as "@me:matrix.example".'),
        channel=Ids(r"![\w.=+-]+(:[\w.-]+(:\d+)?)?", 'must be a room id, in quotes, such as "!abc:matrix.example".'),
        home_variable="MATRIX_HOME_ROOM",
        hint="hermes_chat.matrix.homeserver",
        calls=(
            Call(
                "MATRIX_ACCESS_TOKEN",
                "{MATRIX_HOMESERVER}/_matrix/client/v3/account/whoami",
                "Bearer {MATRIX_ACCESS_TOKEN}",
                answer="user_id",
            ),
        ),
    ),
    Platform(
        "mattermost",
        secrets=("MATTERMOST_TOKEN",),
        settings={"url": "MATTERMOST_URL"},
        user=_OF_MATTERMOST,
        channel=_OF_MATTERMOST,
        hint="hermes_chat.mattermost.url",
        calls=(Call("MATTERMOST_TOKEN", "{MATTERMOST_URL}/api/v4/users/me", "Bearer {MATTERMOST_TOKEN}"),),
        proxy_by="aiohttp",
    ),
    Platform(
        "signal",
        settings={"url": "SIGNAL_HTTP_URL", "account": "SIGNAL_ACCOUNT"},
        user=Ids(rf"{_PHONE}|[0-9a-f]{{8}}(-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}", PHONE.advice),
        channel=Ids(rf"{_PHONE}|[0-9a-f-]{{36}}|group:[\w+/=-]+", "must be a phone number in quotes, or group:ID."),
        owner_is_a_chat=True,
        hint="that signal-cli runs as `daemon --http`, at hermes_chat.signal.url",
        calls=(
            Call(  # Hermes says "connected" to any daemon, whichever accounts it has
                "SIGNAL_ACCOUNT",
                "{SIGNAL_HTTP_URL}/api/v1/rpc",
                body='{"jsonrpc": "2.0", "id": 1, "method": "listGroups", "params": {"account": "{SIGNAL_ACCOUNT}"}}',
                answer="result",
            ),
            Call(  # a daemon that was started with --account lacks this method, and takes any account for its own
                "SIGNAL_ACCOUNT",
                "{SIGNAL_HTTP_URL}/api/v1/rpc",
                body='{"jsonrpc": "2.0", "id": 2, "method": "listAccounts"}',
                answer="result",
            ),
        ),
        proxy_by="httpx",
    ),
)


def _other(name: str, needs: str, **more: str | Ids | dict[str, str]) -> Platform:
    return Platform(name, needs=tuple(needs.split()), **more)  # type: ignore[arg-type]


_OTHERS = (
    _other("bluebubbles", "BLUEBUBBLES_SERVER_URL BLUEBUBBLES_PASSWORD"),
    _other("buzz", "BUZZ_PRIVATE_KEY BUZZ_RELAY_URL"),
    _other("dingtalk", "DINGTALK_CLIENT_ID DINGTALK_CLIENT_SECRET"),
    _other(
        "email",
        "EMAIL_ADDRESS EMAIL_PASSWORD EMAIL_IMAP_HOST EMAIL_SMTP_HOST",
        user=_ADDRESS,
        channel=_ADDRESS,
        home_variable="EMAIL_HOME_ADDRESS",
        more_access_variables={"EMAIL_TRUST_FROM_HEADER": "false"},
    ),
    _other("feishu", "FEISHU_APP_ID FEISHU_APP_SECRET"),
    _other("google_chat", "GOOGLE_CHAT_SUBSCRIPTION_NAME GOOGLE_CHAT_PROJECT_ID", user=_ADDRESS),
    _other("irc", "IRC_NICKNAME IRC_SERVER IRC_CHANNEL", weakness="anyone can take a nickname that is not in use"),
    _other("line", "LINE_CHANNEL_ACCESS_TOKEN LINE_CHANNEL_SECRET"),
    _other("ntfy", "NTFY_TOPIC", weakness="the user is the topic, so whoever may publish there is let in"),
    _other("photon", "PHOTON_PROJECT_ID PHOTON_PROJECT_SECRET"),
    _other(
        "qqbot",
        "QQ_APP_ID QQ_CLIENT_SECRET",
        home_variable="QQBOT_HOME_CHANNEL",
        more_access_variables={"QQ_GROUP_ALLOWED_USERS": ""},
    ),
    _other("simplex", "SIMPLEX_WS_URL", weakness="Hermes also goes by the display name, which a contact chooses"),
    _other("sms", "TWILIO_PHONE_NUMBER TWILIO_ACCOUNT_SID TWILIO_AUTH_TOKEN", weakness="a sender can be forged"),
    _other("teams", "TEAMS_CLIENT_ID TEAMS_CLIENT_SECRET TEAMS_TENANT_ID"),
    _other("wecom", "WECOM_BOT_ID WECOM_SECRET"),
    _other("wecom_callback", "WECOM_CALLBACK_CORP_ID WECOM_CALLBACK_CORP_SECRET"),
    _other("weixin", "WEIXIN_ACCOUNT_ID WEIXIN_TOKEN"),
    _other("whatsapp", ""),
    _other("whatsapp_cloud", "WHATSAPP_CLOUD_PHONE_NUMBER_ID WHATSAPP_CLOUD_ACCESS_TOKEN"),
    _other("yuanbao", "YUANBAO_APP_ID YUANBAO_APP_SECRET"),
)
PLATFORMS = {row.name: row for row in (*_TESTED, *_OTHERS)}


def declared_in(policy: Data) -> list[str]:
    """Return the platforms of hermes_chat and hermes_api. One that is set up by hand is not enabled in a policy."""
    return [name for name in (*PLATFORMS, API) if tree.get(policy, ("platforms", name, "enabled"), False)]


def governed_by(policy: Data) -> list[Platform]:
    """Return the chat platforms whose allowlists are ours."""
    ours = (*ONLY_AS_DECLARED, *declared_in(policy))
    return [row for name, row in PLATFORMS.items() if name in ours]
