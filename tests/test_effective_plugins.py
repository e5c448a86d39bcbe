"""A plugin or provider that the config names is active, or the audit says why it is not."""

import yaml

from hermesctl.base import tree, yamlfile
from support import declare
from support.findings import expect
from support.running import SECRETS, configuration

REGISTER = "def register(context): pass\n"
MEMORY = """
import os
from agent.memory_provider import MemoryProvider

class Memory(MemoryProvider):
    name = "recall"
    def is_available(self): return "RECALL_KEY" in os.environ
    def initialize(self, *_, **__): pass
    def get_tool_schemas(self): return [{"name": "recall_search"}]

def register(context): context.register_memory_provider(Memory())
"""


def audited(home, **settings):
    home.write("config.yaml", yaml.safe_dump(home.config() | settings))
    status, found = home.audit()
    return status, [each for each in found if each.startswith("effect.")]


def test_the_audit_names_each_plugin_that_is_not_active(home):
    for folder, manifest, code in (
        ("sound", "name: sound", REGISTER),
        ("raises", "name: raises", "import no_such_package"),
        ("both", "name: both", REGISTER),
        ("twin", "name: twin", REGISTER),
        ("twin.old", "name: twin", REGISTER),
        ("keyed", "name: keyed\nrequires_env: [KEYED_TOKEN]", REGISTER),
        ("recall", "name: recall", MEMORY),
    ):
        home.write(f"plugins/{folder}/plugin.yaml", manifest)
        home.write(f"plugins/{folder}/__init__.py", code)
    plugins = {"enabled": ["sound", "raises", "both", "twin", "keyed", "recall", "gone"], "disabled": ["both"]}
    chosen = {"memory": {"provider": "recall"}, "context": {"engine": "lossless"}, "cron": {"provider": "chronos"}}
    status, found = audited(home, plugins=plugins, **chosen)
    wanted = (
        "plugins.enabled names raises. In effect: .*no_such_package.* Declared: active",
        "plugins.enabled names both.*disabled",
        "plugins.enabled names twin.*another of that name .*twin.old",
        "plugins.enabled names keyed.*KEYED_TOKEN",
        "plugins.enabled names gone.*does not find",
        "memory.provider names recall.*not available",
        "context.engine names lossless",
        "cron.provider names chronos.*not available",
    )
    expect(found, *(f"effect.plugin: {each}" for each in wanted))
    assert (status, len(found)) == (1, len(wanted)), found

    home.env["RECALL_KEY"] = "1"
    hooks = {"hooks": {"pre_tool_call": [{"command": "true", "matcher": "recall_search"}]}, "hooks_auto_accept": True}
    assert audited(home, plugins={"enabled": ["sound"]}, context={"engine": "compressor"}, cron={}, **hooks) == (0, [])
    home.write("plugins/recall/__init__.py", f"import no_such_package\n{MEMORY}")
    expect(audited(home)[1], "effect.plugin: memory.provider names recall.*no_such_package")


def test_validate_refuses_a_plugin_that_is_enabled_and_disabled():
    found = declare.problems(config={"plugins": {"enabled": ["disk-cleanup"], "disabled": ["disk-cleanup"]}})
    assert "disk-cleanup, which is enabled too" in declare.said(each for each in found if not each.is_warning)


def test_a_converge_enables_a_declared_plugin_that_was_disabled_on_the_host(machine):
    task, path = configuration(config={"plugins": {"enabled": ["disk-cleanup"]}}), machine.agent.config_file
    machine.converge(task, secrets=SECRETS)
    path.write_text(yamlfile.dump(tree.merged(yamlfile.read(path), {"plugins": {"disabled": ["disk-cleanup", "b"]}})))
    assert machine.converge(task, secrets=SECRETS).reloads
    assert yamlfile.read(path)["plugins"] == {"enabled": ["disk-cleanup"], "disabled": ["b"]}
