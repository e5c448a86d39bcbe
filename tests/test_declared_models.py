"""Side tasks go to no provider merely because its key is there, in the real Hermes of each release."""

import pytest

from hermesctl.base import files
from hermesctl.contract import layout
from hermesctl.hermes import extensions
from support import tools
from support.home import KEYS, URL
from support.provider_plugin import install_our_provider_plugin
from support.releases import on_one_release

DOWN = {"provider": "lab", "default": "local", "supports_vision": False}
ONLY_LOCAL = {"model": DOWN, "providers": {"lab": {"base_url": "http://127.0.0.1:9/v1"}}}
SPARE = {"provider": "custom", "model": "spare", "base_url": f"{URL}/spare/v1"}
# As `hermes` on the host would: no hook of the gateway is loaded, and no plugin is enabled.
SIDE_TASKS = """
import sys, time
time.sleep = lambda _: None
import hermes_cli.main
from agent.auxiliary_client import call_llm
for task in sys.argv[1:]:
    try:
        call_llm(task=task, messages=[{"role": "user", "content": task}], timeout=5)
    except Exception:
        pass
"""
TASKS = ("title_generation", "compression", "web_extract", "approval", "vision")


@pytest.fixture
def heard(home, scripted):
    """Run the side tasks under a config, and give what each stand-in has heard. OpenRouter and OpenCode have keys."""
    key = {"id": "k", "label": "k", "auth_type": "api_key", "priority": 0, "source": "manual"}
    router = key | {"access_token": KEYS["OPENROUTER_API_KEY"], "base_url": f"{URL}/router/v1"}
    home.write("auth.json", {"version": 1, "providers": {}, "credential_pool": {"openrouter": [router]}})

    home.write(".env", f"OPENCODE_GO_API_KEY={KEYS['OPENCODE_GO_API_KEY']}\nOPENCODE_GO_BASE_URL={URL}/go/v1\n")

    def run(config, *, is_guarded=True):
        if is_guarded:
            install_our_provider_plugin(home)
        home.write("config.yaml", config)
        since = len(scripted.model.calls())
        tools.run("python", "-c", SIDE_TASKS, *TASKS, env=home.env)
        return {(call["path"].split("/")[1], call["heard"]) for call in scripted.model.calls(since)}

    return run


@pytest.mark.slow
def test_with_the_only_model_down_nothing_goes_elsewhere(heard, release):
    leaked = heard(ONLY_LOCAL, is_guarded=False)
    assert {("router", task) for task in (TASKS if release == "0.19.0" else ["vision"])} <= leaked
    assert heard(ONLY_LOCAL) == set()
    assert heard(ONLY_LOCAL | {"auxiliary": {"compression": {"provider": "custom"}}}) == set()


@pytest.mark.slow
def test_a_declared_fallback_and_a_declared_model_for_pictures_still_serve(heard):
    for_pictures = {"auxiliary": {"vision": {"provider": "openrouter", "model": "a/sees"}}}
    found = heard(ONLY_LOCAL | for_pictures | {"fallback_providers": [SPARE]})
    assert found == {("router" if task == "vision" else "spare", task) for task in TASKS}


def test_our_provider_plugin_is_no_undeclared_extension_and_another_is(machine):
    files.write(layout.PLUGINS / "hermes_host/provider/__init__.py", "")
    (link := layout.HERMES_HOME / extensions.OWN_PROVIDER).parent.mkdir(parents=True)
    link.symlink_to(layout.PLUGINS / "hermes_host/provider")
    assert extensions.undeclared(machine.agent) == {}
    files.write(link.with_name("other") / "__init__.py", "")
    assert list(extensions.undeclared(machine.agent)) == ["model-providers"]


@on_one_release
def test_the_audit_names_hermes_own_last_resort_only_where_it_can_be_used(home):
    def is_named():
        return "when the chain fails" in tools.attempt("scripts/hermesctl", "audit", "--json", env=home.env).stdout

    home.write("config.yaml", {"model": {"provider": "custom", "default": "local", "base_url": f"{URL}/local/v1"}})
    assert is_named()
    install_our_provider_plugin(home)
    assert not is_named()
