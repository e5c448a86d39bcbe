"""Run in Hermes' own interpreter: print what each of the given homes allows. It imports nothing of hermes-host.

Hermes is imported once. Each home is then copied to HERMES_HOME, and asked in a fork of its own.
"""

import json
import math
import os
import shutil
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace

HOME, MANAGED = (Path(os.environ[name]) for name in ("HERMES_HOME", "HERMES_MANAGED_DIR"))


def gateway():
    from gateway import run
    from gateway.config import load_gateway_config
    from gateway.pairing import PairingStore

    runner = object.__new__(run.GatewayRunner)
    runner.config, runner.adapters, runner.pairing_store = load_gateway_config(), {}, PairingStore()
    on = {platform: settings for platform, settings in runner.config.platforms.items() if settings.enabled}
    runner.adapters = {platform: made for platform in on if (made := runner._create_adapter(platform, on[platform]))}
    for adapter in runner.adapters.values():
        adapter.set_message_handler(runner._handle_message)
    return runner


def is_heard(runner, platform, user, chat):
    from gateway.session import SessionSource

    adapter = runner.adapters[platform]
    source = SessionSource(platform=platform, user_id=user, chat_id=chat or user, chat_type="group" if chat else "dm")
    if platform.value == "telegram":
        place = SimpleNamespace(id=chat or user, type="group" if chat else "private")
        if not adapter._is_user_authorized_from_message(
            SimpleNamespace(from_user=SimpleNamespace(id=user), chat=place)
        ):
            return False
        if chat and chat not in (adapter._telegram_allowed_chats() or {chat}):
            return False
    if platform.value == "discord" and chat:
        ask = getattr(adapter, "_get_allowed_channels", lambda: os.getenv("DISCORD_ALLOWED_CHANNELS", "").split(","))
        if (channels := set(filter(None, ask()))) and not channels & {chat, "*"}:
            return False
    return runner._is_user_authorized(source)


def who_gets_in(runner, people, chats):
    from gateway.slash_access import policy_from_extra

    for platform, adapter in runner.adapters.items():
        name = platform.value
        if name in ("api_server", "webhook"):
            addresses = {"0.0.0.0": ("127.0.0.1", "192.0.2.3", "others"), "localhost": ("127.0.0.1",)}
            host = adapter._host or "0.0.0.0"
            yield from (f"{name} listens at {each}" for each in addresses.get(host, {host, "127.0.0.1"}))
            continue
        if name == "discord" and not adapter._discord_require_mention():
            yield "discord answers unasked"
        for user, chat in ((user, chat) for user in people for chat in (None, *chats)):
            if is_heard(runner, platform, user, chat):
                yield f"{name} hears {user} in {chat}"
                if policy_from_extra(adapter.config.extra, "group" if chat else "dm").is_admin(user):
                    yield f"{name} obeys {user} in {chat}"


def tools(config, places):
    from hermes_cli import tools_config

    servers = tools_config.enabled_mcp_server_names(config)
    # A server is known by what it runs, as it may have been renamed.
    names = {name: "playwright" if "playwright" in str(config["mcp_servers"][name]) else name for name in servers}
    for place in places:
        for name in tools_config._get_platform_tools(config, place):
            yield f"{place} has {names.get(name, name)}"
    for name in servers:
        entry = config["mcp_servers"][name]
        yield f"{names[name]} runs"
        if entry.get("sampling", {}).get("enabled", True):
            yield f"{names[name]} calls the model"
        if entry.get("trust") != "untrusted":
            yield f"{names[name]} is trusted"
        if "--read-only" not in entry.get("args", ()):
            yield f"{names[name]} writes"


def ask(people, chats):
    from gateway import run
    from hermes_cli.config import load_config
    from hermes_cli.env_loader import load_hermes_dotenv
    from tools import approval

    load_hermes_dotenv(hermes_home=HOME)
    runner, config = gateway(), load_config()
    places = [*(platform.value for platform in runner.adapters), "cron", "cli"]
    grants = {*who_gets_in(runner, people, chats), *tools(run._load_gateway_config(), places)}
    if {config["terminal"]["backend"], os.getenv("TERMINAL_ENV", "local")} == {"local"}:
        grants.add("commands run on the host")
    if not os.getenv("HERMES_WRITE_SAFE_ROOT"):
        grants.add("files are written anywhere")
    if not config["approvals"].get("deny"):
        grants.add("no command is denied")
    mode = getattr(approval, "_get_approval_mode", None)
    if mode is None:
        from tools.approval_context import _get_approval_mode as mode
    limits = {name: config["delegation"][name] for name in ("max_iterations", "max_concurrent_children")}
    limits |= {"steps": run._current_max_iterations() or math.inf, "unasked": ["manual", "smart", "off"].index(mode())}
    return {"grants": sorted(grants), "limits": limits}


def main():
    request = json.load(sys.stdin)
    answers, sys.stdout = sys.stdout, sys.stderr
    clean = dict(os.environ)
    (HOME / ".env").write_text("TELEGRAM_BOT_TOKEN=1:a\nDISCORD_BOT_TOKEN=a\nSLACK_BOT_TOKEN=a\nWEBHOOK_ENABLED=true\n")
    ask([], [])  # so that the forks find everything imported
    for folder in map(Path, request["homes"]):
        for name, target in (("home", HOME), ("managed", MANAGED)):
            shutil.rmtree(target)
            shutil.copytree(folder / name, target, copy_function=shutil.copy)
        if not (child := os.fork()):
            os.environ.clear()
            os.environ.update(clean)
            try:
                print(json.dumps(ask(request["people"], request["chats"])), file=answers, flush=True)
            except Exception:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0, folder


if __name__ == "__main__":
    main()
