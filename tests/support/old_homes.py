"""Hermes homes that a seeded chance puts together, and what a real Hermes says that they allow."""

import json
import random
from pathlib import Path

import yaml

from hermesctl.base import envfile, files, tree
from support import releases, tools

PEOPLE = {"telegram": ("11", "12", "13"), "discord": ("21", "22", "23"), "slack": ("U00000031", "U00000032")}
CHATS = ("501", "502")
CONFIG_VERSIONS = {"0.19.0": 33, "0.21.5": 46}
_TOKENS = {"telegram": "TELEGRAM_BOT_TOKEN", "discord": "DISCORD_BOT_TOKEN", "slack": "SLACK_BOT_TOKEN"}
_SERVERS = {
    "wiki": {"url": "http://127.0.0.1:9/mcp"},
    "files": {"command": "files", "args": ["--read-only", 0.5]},
    "pages": {"command": "npx", "args": ["@playwright/mcp@latest"]},
    "memory": {"command": "remember"},  # also the name of a toolset
    "odd name": {"command": "odd"},
}
_LISTS = (
    *([], ["web"], ["web", "no_mcp"], ["web", "wiki"], ["todo", "pages"], ["web", "odd name"], ["memory", "no_mcp"]),
    *(["safe"], ["hermes-webhook"], ["terminal", "file", "files"], ["web", "playwright"], '["web", "spotify"]', "web"),
)
_DISABLED = (["terminal"], ["terminal", "read_file"], ["pages", "browser"], "terminal", '["file"]', ["wbe", "file"])


def make(seed, version):
    """Return a config and its variables."""
    chance = random.Random(f"{seed} {version}")
    config = {"model": {"provider": "openrouter", "default": "a/b"}, "_config_version": CONFIG_VERSIONS[version]}
    variables = {"OPENROUTER_API_KEY": "a-key-for-tests"}

    def maybe(odds, key, *values):
        nonlocal config
        if chance.random() < odds:
            if isinstance(key, str):
                variables[key] = chance.choice(values)
            else:
                config = tree.merged(config, tree.nested(key, chance.choice(values)))

    def some(items):
        return chance.sample(items, chance.randint(1, len(items)))

    for name, people in PEOPLE.items():
        if chance.random() > (0.9 if name == "telegram" else 0.5):
            continue
        variables[_TOKENS[name]] = f"1:{name}-for-tests"
        block = chance.choice([(name,), ("platforms", name), ("gateway", "platforms", name)])
        extra = ("extra",) * (len(block) > 1 and chance.random() < 0.5)
        maybe(0.1, ("platforms", name, "enabled"), False, "false", True)
        maybe(0.7, f"{name}_ALLOWED_USERS".upper(), ",".join(some(people)), ",".join(people), "*")
        maybe(0.1, f"{name}_ALLOW_ALL_USERS".upper(), "true", "false")
        for key in ("allow_from", "group_allow_from", "allow_admin_from", "group_allow_admin_from"):
            maybe(0.25, (*block, *extra, key), some(people))
        if name == "telegram":
            maybe(0.2, "TELEGRAM_GROUP_ALLOWED_USERS", ",".join(some(people)))
            maybe(0.25, "TELEGRAM_ALLOWED_CHATS", *CHATS)
            maybe(0.2, (*block, "allowed_chats"), *CHATS)
        if name == "discord":
            maybe(0.4, "DISCORD_ALLOWED_CHANNELS", *CHATS, "general", "*")
            maybe(0.3, (*block, "allowed_channels"), *CHATS, list(CHATS))
            maybe(0.3, "DISCORD_REQUIRE_MENTION", "true", "false")
            maybe(0.3, (*block, "require_mention"), True, False, "no")
    for name, entry in _SERVERS.items():
        more = [{}, {}, {"enabled": "false"}, {"enabled": 0}, {"sampling": {"enabled": False}}, {"timeout": "long"}]
        maybe(0.45, ("mcp_servers", name), *(entry | each for each in (*more, *more, {"trust": "untrusted"})))
    for place in (*PEOPLE, "api_server", "cron", "cli"):
        maybe(0.5, ("platform_toolsets", place), *_LISTS)
    maybe(0.4, ("agent", "disabled_toolsets"), *_DISABLED)
    maybe(0.4, "API_SERVER_KEY", "a-long-key-for-the-api")
    maybe(0.4, "API_SERVER_HOST", "127.0.0.1", "192.0.2.3", "0.0.0.0")
    maybe(0.3, ("platforms", "api_server", "extra", "host"), "127.0.0.1", "0.0.0.0")
    maybe(0.2, ("platforms", "api_server", "enabled"), True, False)
    maybe(0.15, ("platforms", "webhook"), {"enabled": True, "extra": {"host": "127.0.0.1"}})
    maybe(0.3, ("agent", "max_turns"), 20, None, 500)
    maybe(0.3, "HERMES_MAX_ITERATIONS", "30")
    maybe(0.2, ("delegation", "max_iterations"), 5, 250)
    maybe(0.4, ("approvals", "mode"), "manual", "Manual", "strict", True, False, "smart")
    maybe(0.2, ("approvals", "deny"), ["rm *"], ["rm *"], "rm *")
    maybe(0.2, ("terminal", "backend"), "local", "docker", "ssh")
    maybe(0.2, "TERMINAL_ENV", "docker", "ssh")
    maybe(0.2, "HERMES_WRITE_SAFE_ROOT", "/srv/notes")
    return config, variables


def write(folder, config, variables):
    files.write(folder / "home/config.yaml", yaml.safe_dump(config))
    files.write(folder / "home/.env", envfile.render(variables))
    (folder / "managed").mkdir(exist_ok=True)
    return folder / "home/config.yaml"


def allowed_by(version, homes, scratch):
    """Return for each folder, which has a home/ and a managed/, its grants and its limits."""
    env = {"HOME": scratch, "HERMES_HOME": scratch / "home", "HERMES_MANAGED_DIR": scratch / "managed"}
    for folder in env.values():
        folder.mkdir(parents=True, exist_ok=True)
    people = [*(user for users in PEOPLE.values() for user in users), "99"]
    said = tools.run(
        *("unshare", "--map-root-user", "--net", releases.venv(version) / "bin/python", "-I"),
        Path(__file__).with_name("ask_hermes.py"),
        cwd=scratch,
        env=env | {"HERMES_DISABLE_LAZY_INSTALLS": "1"},
        stdin=json.dumps({"homes": list(map(str, homes)), "people": people, "chats": CHATS}),
    )
    return [json.loads(line) for line in said.splitlines()]
