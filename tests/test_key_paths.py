"""A real key in the wrong place is named with the right one, from the paths that each release reads."""

import random
import re
from dataclasses import replace
from pathlib import PurePath

import pytest
import yaml

from hermes_host.declaration import pins
from hermesctl.bridge import data_flow
from hermesctl.contract.lint import unread
from hermesctl.contract.lint.known_keys import of_releases
from support import declare, tools
from support.findings import expect
from support.releases import on_one_release
from test_rehearsal import everything, plant

# Settings that have no default, each of which was looked up in the source of every tested release.
WITHOUT_DEFAULTS = yaml.safe_load("""
model: {default: m, provider: custom, base_url: u, context_length: 1, default_headers: {X-Team: a}}
fallback_providers: [{provider: p, model: m, key_env: K, base_url: u}]
providers:
  lab: {base_url: u, key_env: K, request_timeout_seconds: 1, extra_body: {top_k: 1}, models: {m: {context_length: 1}}}
custom_providers: [{name: lab, base_url: u, api_mode: chat_completions}]
mcp_servers:
  wiki:
    {url: u, connect_timeout: 1, ssl_verify: false, headers: {X-Key: k}, sampling: {max_rpm: 1}, tools: {prompts: no}}
  files: {command: c, args: [a], env: {PATH: p, OWN: o}, idle_timeout_seconds: 1, supports_parallel_tool_calls: true}
hooks: {pre_tool_call: [{matcher: terminal, command: c, timeout: 1}]}
quick_commands: {disk: {type: exec, command: df}}
skills: {config: {wiki: {path: p}}, platform_disabled: {slack: [a]}}
display: {tool_progress: all, platforms: {signal: {tool_progress: all, long_running_notifications: false}}}
agent: {reasoning_effort: low, system_prompt: s, personalities: {pirate: Arr.}}
tts: {providers: {own: {type: command, command: c, voice_compatible: true}}}
provider_routing: {sort: price}
group_sessions_per_user: true
telegram: {require_mention: true, channel_prompts: {"1": p}, extra: {dm_topics: []}}
platforms:
  telegram: {reply_to_mode: first, home_channel: {chat_id: "1"}, extra: {guest_mode: true, dm_topics: []}}
  slack: {extra: {strict_mention: true, rich_blocks: true}}
  email: {extra: {imap_host: h}}
  webhook: {extra: {routes: {push: {events: [a], deliver_extra: {chat_id: "1"}}}}}
""")


def said(config, known):
    return [str(each) for each in unread.keys(config, known)]


def keys_of(value, path=()):
    for name, below in enumerate(value) if isinstance(value, list) else value.items():
        if isinstance(name, str):
            yield (*path, name)
        if isinstance(below, dict | list):
            yield from keys_of(below, (*path, name))


def config_with(key):
    return 1 if not key else [config_with(key[1:])] if isinstance(key[0], int) else {key[0]: config_with(key[1:])}


@pytest.mark.parametrize("version", pins.TESTED)
def test_what_a_release_reads_raises_no_alarm(version):
    known = of_releases(version)
    assert said(WITHOUT_DEFAULTS, known) == []
    assert [name for name in known.types if said(config_with(name.split(".")), known)] == []


@pytest.mark.parametrize("version", pins.TESTED)
def test_real_keys_in_other_places_are_named_with_their_own(version):
    """A move is left out if the name is a setting there too, as `enabled` often is."""
    known, chance = of_releases(version), random.Random(28)
    defaults = [tuple(name.split(".")) for name, kind in known.types.items() if kind != "dict"]
    nested = [key for key in keys_of(WITHOUT_DEFAULTS) if key[2:] and key[-1] in known.keys.names_in(key[:-1])]
    sections = sorted({key[:-1] for key in defaults if key[1:2] and not key[2:]})
    entries = [("mcp_servers", "wiki"), ("providers", "lab"), ("fallback_providers", 0), ("platforms", "slack")]
    moves = []
    for key in [*chance.sample(defaults, 150), *nested]:
        deeper = [each[:-1] for each in (*defaults, *nested) if each[:-2] == key[:-1] and each[1:]]
        places = [chance.choice(sections), chance.choice(entries), *chance.sample(deeper, min(1, len(deeper)))]
        places += [key[:-2]] if key[1:] and not isinstance(key[-2], int) else []
        moves += [(key, (*place, key[-1])) for place in places if key[-1] not in known.keys.names_in(place)]

    def is_given(key, text):
        steps = [r"(\.NAME|\[0\])" if isinstance(name, int) else rf"\.({re.escape(name)}|NAME)" for name in key]
        return any(re.fullmatch("".join(steps), f".{each}".rstrip(".")) for each in text.split()[1:])

    texts = [(key, " ".join(said(config_with(moved), known))) for key, moved in moves]
    named = [(key, text) for key, text in texts if text]
    # Of a name that many sections have, nobody can tell which was meant.
    rare = [(key, text) for key, text in named if len(known.keys.places(key[-1])) <= 3]
    shares = [len(named) / len(moves), *(sum(is_given(*each) for each in some) / len(some) for some in (named, rare))]
    print(version, len(moves), "moves. Named, placed, and placed of rare names:", *(f"{each:.1%}" for each in shares))
    assert (len(moves) > 400, shares[0] > 0.95, shares[1] > 0.6, shares[2] > 0.95) == (True,) * 4


@pytest.mark.parametrize(
    ("config", "advice"),
    [
        ("mcp_servers: {wiki: {url: u, sampling: {connect_timeout: 1}}}", "is mcp_servers.wiki.connect_timeout."),
        ("mcp_servers: {wiki: {url: u, max_rpm: 1}}", "is mcp_servers.wiki.sampling.max_rpm."),
        ("mcp_servers: {connect_timeout: 1}", "is mcp_servers.NAME.connect_timeout."),
        ("fallback_providers: [{model: m, key_evn: K}]", "is fallback_providers[0].key_env."),
        ("hooks: {pre_tool_call: [{command: c, match: m}]}", "is hooks.pre_tool_call[0].matcher."),
        ("auxiliary: {visoin: {model: m}}", "is auxiliary.vision."),
        ("platforms: {telegran: {enabled: true}}", "is platforms.telegram."),
        ("agent: {settings: {max_turns: 1}}", "is agent.max_turns."),
        ("agent.max_turns: 1", "is agent.max_turns, with a level of YAML for each dot."),
        ("terminal: {TELEGRAM_BOT_TOKEN: t}", "It is a variable: put it in .env."),
    ],
)
def test_the_advice(config, advice):
    [text] = said(yaml.safe_load(config), of_releases("0.21.5"))
    assert text.endswith(advice)


@pytest.mark.parametrize("version", pins.TESTED)
def test_a_list_from_the_top_is_named_inside_a_section(version):
    config = {"model": {"default": "a/b", "fallback_providers": [{"provider": "openrouter", "model": "c/d"}]}}
    assert list(of_releases(version).keys.unread(config)) == [("model", "fallback_providers")]


def test_the_blocks_of_a_platform_count_as_each_release_merges_them():
    config = {"platforms": {"telegram": {"dm_topics": []}}}
    [text] = said(config, of_releases("0.19.0"))
    assert text.endswith("is platforms.telegram.extra.dm_topics.")
    assert said(config, of_releases("0.21.5")) == []
    assert said(config, replace(of_releases("0.21.5"), into_extra=[]))


def test_validate_points_to_the_setting_for_the_time_zone():
    found = declare.said(declare.problems(config={"display": {"timezone": "Europe/Oslo"}}))
    assert found.endswith("display.timezone: is not read by this release. Set hermes_timezone.")


@pytest.mark.parametrize("version", ["0.19.0", "0.21.5", "0.22.2"])
def test_validate_names_an_allowlist_under_approvals(version):
    found = declare.said(declare.problems(config={"approvals": {"command_allowlist": ["git *"]}}, version=version))
    assert found.endswith("The nearest that it reads is command_allowlist.")


def test_the_walk_follows_the_config_through_calls_tables_and_attributes():
    code = """
KEYS = ("first", "second")

def dig(node, *keys):
    for key in keys:
        node = node.get(key)
    return node

class Client:
    def __init__(self, entry):
        self.entry = entry

    def connect(self, answer):
        return self.entry["url"], answer.get("status"), self.config

def start():
    settings = load_config()
    values = {key: dig(settings, "pair", key) for key in KEYS}
    return [Client(each) for name, each in settings.get("servers", {}).items()]
"""
    found = {".".join(path) for path in data_flow.paths({PurePath("a.py"): code}, (), ())}
    assert found == {"pair", "pair.first", "pair.second", "servers", "servers.*", "servers.*.url"}


def test_the_audit_names_a_misplaced_key_but_none_of_a_plugin(home, release):
    plugin = """
import os
from hermes_cli.config import load_config

def register(ctx):
    return load_config()["weather"], load_config()["display"].get("units"), os.getenv("HERMES_WEATHER_CITY")
"""
    config = {"weather": {"city": "Oslo"}, "display": {"timezone": "Europe/Oslo", "units": "si"}}
    config["mcp_servers"] = {"wiki": {"url": "http://127.0.0.1:1", "enabled": False, "max_rpm": 1}}
    plant(home, config, "HERMES_WEATHER_CITY=Oslo\n", **{"plugins/weather/__init__.py": plugin})
    found = [each for each in everything(home) if "config.unread" in each]
    expect(
        found,
        "warn config.unread: display.timezone is not read .* is timezone.* hermes_timezone.$",
        ".* mcp_servers.wiki.max_rpm",
    )
    assert len(found) == 2


@on_one_release
def test_a_release_with_no_table_is_judged_by_its_own_source(home, release, hermes_venv, tmp_path):
    """The source gets a new default, and reads a new name, an old one in a new place, and a new variable."""
    (later := tmp_path / "later/agent").mkdir(parents=True)
    (later / "new.py").write_text("""
def read():
    shown = load_config().get("display")
    return shown.get("sparkle"), shown.get("max_turns"), load_config()["timezone"], os.getenv("HERMES_SPARKLE")
""")
    plant(home, {"display": dict.fromkeys(("sparkle", "max_turns", "timezone", "nowhere", "glow"), 1)})
    code = """
import json, pathlib, sys
sys.path.append(sys.argv[1])
from hermesctl.bridge import api, known_keys
from hermesctl.contract.lint.known_keys import KnownKeys
api.DEFAULT_CONFIG["display"]["glow"] = 0
api.root = lambda: pathlib.Path(sys.argv[2])
known = KnownKeys(**known_keys.answer({}))
print(*sorted(key[-1] for key in known.keys.unread(api.load_config())), known.reads("HERMES_SPARKLE"))
"""
    python = ("unshare", "--map-root-user", "--net", hermes_venv / "bin/python", "-IB", "-c", code)
    env = {"HERMES_HOME": str(home.path), "HERMES_SPARKLE": "1"}
    assert tools.run(*python, tools.ROOT / "src", later.parent, env=env).split() == ["nowhere", "timezone", "True"]
