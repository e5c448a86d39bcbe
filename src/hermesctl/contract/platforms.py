"""The chat platforms. Every list of them comes from this table."""

from dataclasses import dataclass, field

ADMIN_LISTS = ("allow_admin_from", "group_allow_admin_from")  # without the second, everyone in a channel is an admin


@dataclass(frozen=True)
class Platform:
    name: str
    token: str  # the secret. Hermes turns the platform on as soon as it finds it
    other_ways_in: dict[str, str]  # variables that would let in undeclared people, each with the value that does not
    hint: str  # what to check when it does not connect
    owner_is_a_chat: bool = False  # whether a user id can stand for the home channel
    overridden_by_variables: list[str] = field(default_factory=list)  # settings that PLATFORM_SETTING in .env beats

    def variable(self, ending: str) -> str:
        return f"{self.name}_{ending}".upper()

    @property
    def allowed_users(self) -> str:
        return self.variable("allowed_users")

    @property
    def home_channel(self) -> str:
        return self.variable("home_channel")


_ROWS = (
    Platform(
        "discord",
        token="DISCORD_BOT_TOKEN",
        other_ways_in={"DISCORD_ALLOW_ALL_USERS": "false", "DISCORD_ALLOWED_ROLES": "", "DISCORD_ALLOW_BOTS": "none"},
        hint="that Message Content Intent is on in Discord's developer portal",
        overridden_by_variables=["auto_thread", "require_mention", "allowed_channels"],
    ),
    Platform(
        "telegram",
        token="TELEGRAM_BOT_TOKEN",
        other_ways_in={
            "TELEGRAM_ALLOW_ALL_USERS": "false",
            "TELEGRAM_ALLOW_BOTS": "none",
            "TELEGRAM_GROUP_ALLOWED_CHATS": "",
            "TELEGRAM_GROUP_ALLOWED_USERS": "",
        },
        hint="that no other program uses the same bot",
        owner_is_a_chat=True,
        overridden_by_variables=["require_mention"],
    ),
)
PLATFORMS = {row.name: row for row in _ROWS}
