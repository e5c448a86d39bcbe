"""switch-model against a real model server: what it accepts, the real gateway answers with."""

import pytest
import yaml

from hermesctl.base import envfile
from support import gateway, llama
from support.home import URL
from support.lab import eventually
from support.releases import on_one_release

pytestmark = pytest.mark.slow

OWNER = 1001


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    llama.write_model(model := tmp_path_factory.mktemp("llama") / "tiny.gguf")
    return llama.program(), model


@on_one_release
def test_a_small_window_and_no_tools_are_refused_and_what_is_accepted_answers(served, home, apart, scripted):
    def switch_to(address):
        return home.switch(f"set tiny --provider custom --base-url {address}")

    config = {
        "model": {"provider": "custom", "default": "old", "base_url": f"{URL}/v1"},
        "platforms": {"telegram": {"extra": {"base_url": f"{URL}/bot"}}},
        "platform_toolsets": {"telegram": ["todo", "memory"]},
    }
    home.write("config.yaml", yaml.safe_dump(config))
    chat = dict.fromkeys(("TELEGRAM_ALLOWED_USERS", "TELEGRAM_HOME_CHANNEL"), str(OWNER))
    home.write(
        ".env",
        envfile.render(
            chat | {"TELEGRAM_BOT_TOKEN": "1:token-of-the-bot", "HERMES_TELEGRAM_DISABLE_FALLBACK_IPS": "1"}
        ),
    )
    for options, reason in (("-c 4096", "context window of 4,096"), ("-c 65536 --no-jinja", "--jinja")):
        with llama.serving(*served, 18201, *options.split()) as address:
            refused = switch_to(address)
        assert (refused.returncode, reason in refused.stderr, home.models()) == (1, True, ["old"]), refused.stderr

    with llama.serving(*served, 18202, "-c", "65536") as address:
        accepted = switch_to(address)
        assert (accepted.returncode, home.models()) == (0, ["tiny"]), accepted.stderr
        gateway.start(home)
        scripted.telegram.say("hello", OWNER)
        assert eventually(scripted.telegram.sent) == [{"chat": OWNER, "text": "pong"}]
