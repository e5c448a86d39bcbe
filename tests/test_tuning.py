"""Numbers and switches that Hermes reads, and then replaces with its own."""

import json

import yaml

from hermes_host.declaration import pins
from hermesctl.base import tree
from support import tools
from support.home import URL
from support.releases import on_one_release

MODEL = {"provider": "custom", "default": "lab-model", "base_url": f"{URL}/lab/v1", "api_key": "${LAB_KEY}"}


def replaced(home, config, **model):
    home.write("config.yaml", yaml.safe_dump({"model": MODEL | model} | config))
    found = home.audit()[1]
    assert not [each for each in found if each.startswith("audit.")], found
    return sorted(each for each in found if each.startswith("effect.setting"))


def each_default_moved(home):
    """Return a config in which each number and switch of the release is a little off its default."""
    code = "import json, hermes_cli.config as it; print(json.dumps(it.DEFAULT_CONFIG))"
    config = {}
    for key, value in tree.leaves(
        json.loads(tools.attempt(f"{home.venv}/bin/python", "-c", code, env=home.env).stdout)
    ):
        if len(key) == 2 and isinstance(value, int | float):
            moved = not value if isinstance(value, bool) else value + (1 if isinstance(value, int) else 0.01)
            config = tree.merged(config, tree.nested(key, moved))
    return config


def test_a_number_that_hermes_raises_or_caps_is_named_and_no_other(home):
    faults = {"compression": {"threshold": 0.6, "target_ratio": 0.95}, "agent": {"api_max_retries": 0}}
    assert replaced(home, tree.merged(each_default_moved(home), faults), context_length=200_000) == [
        "effect.setting: agent.api_max_retries. In effect: 1. Written: 0.",
        "effect.setting: compression.target_ratio. In effect: 0.8. Written: 0.95.",
        "effect.setting: compression.threshold. In effect: 0.75, with a window of 200000 tokens. Written: 0.6.",
    ]


@on_one_release
def test_a_threshold_is_not_judged_by_a_guessed_window_or_if_it_is_the_default(home):
    assert replaced(home, {"compression": {"threshold": 0.6}}) == []
    assert replaced(home, {"compression": {"threshold": 0.5}}, context_length=200_000) == []


def test_a_variable_that_outranks_a_setting_from_the_first_turn_on_is_named(home, release):
    stale = "TERMINAL_TIMEOUT=60\nHERMES_AGENT_TIMEOUT=100\n"
    # One agrees with its setting, one loses to it, and the others have none.
    harmless = "TERMINAL_PERSISTENT_SHELL=1\nHERMES_MAX_ITERATIONS=5\n"
    harmless += "TERMINAL_LIFETIME_SECONDS=9\nHERMES_AGENT_NOTIFY_INTERVAL=7\n"
    home.write(".env", (home.path / ".env").read_text() + stale + harmless)
    config = {
        "terminal": {"timeout": 600, "persistent_shell": True},
        "agent": {"gateway_timeout": 900, "max_turns": 12},
    }
    wanted = [
        "effect.setting: The config sets HERMES_AGENT_TIMEOUT to 900, and .env resets it to 100 at a turn.",
        "effect.setting: The config sets TERMINAL_TIMEOUT to 600, and .env resets it to 60 at a turn.",
    ]
    assert replaced(home, config) == (wanted if release == pins.PYPI_RELEASE else wanted[:1])
