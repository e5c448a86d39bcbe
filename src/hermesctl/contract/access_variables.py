"""How people get to an agent, on any of Hermes' platforms. Only Hermes' gate can say who does; see the rehearsal."""

import re

PAIRING_FOLDERS = ("platforms/pairing", "pairing")  # Hermes merges the two
NOBODY = "1"  # an id that no account has. With an empty list Hermes would go by other rules
NOBODY_ANYWHERE = "nobody@nowhere.invalid"  # where ids are not numbers, as `1` would let in 1@ANY.DOMAIN
NOBODIES = (NOBODY, NOBODY_ANYWHERE)

API_KEY, DASHBOARD_PASSWORD, DASHBOARD_USER = "API_SERVER_KEY", "HERMES_DASHBOARD_PASSWORD", "hermes"
DASHBOARD_LOGIN = "HERMES_DASHBOARD_BASIC_AUTH_PASSWORD"  # the name under which Hermes gets that password
# On 127.0.0.1 the dashboard asks for no login. It answers only a request that names its own address.
DASHBOARD_HOST, DASHBOARD_PORT = "127.0.0.2", 9119
SESSION_TOKEN_MARK = b"__HERMES_SESSION_TOKEN__="  # in a first page that hands any local program the key to the API
METRICS_PORT = 9100
ON = ("1", "true", "yes", "on")  # the words that Hermes takes for a switch that is on

# These have no users: the gate lets in whatever arrives, and a key or token guards the way there.
BY_KEY = ("api_server", "homeassistant", "msgraph_webhook", "webhook")
NO_KEY = "INSECURE_NO_AUTH"  # Hermes' word for a webhook without one

# The platforms that hermes_env can set up too, each with the variables that turn it on.
# A test sets all variables, and asks what is on.
SWITCHES = {
    "a2a": ("A2A_PORT", "A2A_BEARER_TOKEN"),
    "api_server": ("API_SERVER_KEY", "API_SERVER_ENABLED"),
    "bluebubbles": ("BLUEBUBBLES_SERVER_URL",),
    "buzz": ("BUZZ_RELAY_URL",),
    "dingtalk": ("DINGTALK_CLIENT_ID",),
    "email": ("EMAIL_IMAP_HOST",),
    "feishu": ("FEISHU_APP_ID",),
    "google_chat": ("GOOGLE_CHAT_PROJECT_ID",),
    "homeassistant": ("HASS_TOKEN",),
    "irc": ("IRC_SERVER",),
    "line": ("LINE_CHANNEL_ACCESS_TOKEN",),
    "matrix": ("MATRIX_ACCESS_TOKEN", "MATRIX_PASSWORD"),
    "mattermost": ("MATTERMOST_TOKEN",),
    "msgraph_webhook": ("MSGRAPH_WEBHOOK_ENABLED",),
    "ntfy": ("NTFY_TOPIC",),
    "photon": ("PHOTON_PROJECT_ID",),
    "qqbot": ("QQ_APP_ID", "QQ_CLIENT_SECRET"),
    "raft": ("RAFT_PROFILE",),
    "relay": ("GATEWAY_RELAY_URL",),
    "signal": ("SIGNAL_HTTP_URL",),
    "simplex": ("SIMPLEX_WS_URL",),
    "slack": ("SLACK_BOT_TOKEN",),
    "sms": ("TWILIO_ACCOUNT_SID",),
    "teams": ("TEAMS_CLIENT_ID",),
    "webhook": ("WEBHOOK_ENABLED",),
    "wecom": ("WECOM_BOT_ID",),
    "wecom_callback": ("WECOM_CALLBACK_CORP_ID",),
    "weixin": ("WEIXIN_TOKEN", "WEIXIN_ACCOUNT_ID"),
    "whatsapp": ("WHATSAPP_ENABLED",),
    "whatsapp_cloud": ("WHATSAPP_CLOUD_PHONE_NUMBER_ID",),
    "yuanbao": ("YUANBAO_APP_ID", "YUANBAO_APP_KEY"),
}


def variable(platform: str, ending: str) -> str:
    return f"{'qq' if platform == 'qqbot' else platform}_{ending}".upper()


def closed(platform: str) -> dict[str, str]:
    """Return the variables that every platform has for letting in unlisted people, with values that do not."""
    return {variable(platform, "allow_all_users"): "false", variable(platform, "allow_bots"): "none"}


def ids(text: str) -> list[str]:
    return re.findall(r"""[^\s,'"\[\]]+""", text)


def opens(name: str, value: str) -> bool:
    """Return whether a variable lets in people whom no list names."""
    said = value.strip().lower()
    if name.endswith("_ALLOW_ALL_USERS"):
        return said in ON
    if name.endswith("_ALLOW_BOTS"):
        return said in ("mentions", "all")
    return bool(re.search(r"_ALLOWED_(USERS|ROLES)$|_GROUP_ALLOWED_CHATS$", name)) and "*" in ids(said)
