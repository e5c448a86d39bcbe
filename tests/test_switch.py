"""Changing the chain, with the real Hermes."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from hermesctl.base import yamledit, yamlfile
from hermesctl.base.errors import Failure
from hermesctl.contract import chain
from hermesctl.contract.chain import Route
from hermesctl.hermes import interpreter
from support import tools
from support.configs import AS_PEOPLE_KEEP_THEM
from support.home import CONFIG, KEYS, URL
from support.releases import on_one_release

DOWN = {"status": 503, "body": {}, "headers": {"Retry-After": "3600"}}
CHAIN_KEYS = ("model", "fallback_providers", "fallback_model")
SHAPES = {
    "string": "# ── ключ ──\nmodel: old  # note\nb: 0.50\n",
    "unindented": "fallback_providers:\n- provider: a\n  model: b\nmodel:\n  default: old\n# fallback_model:\n",
    "variable": 'model:\n  default: old\n  provider: custom\n  base_url: "${URL}"  # note\nmcp_servers:\n',
    "stale": "model: {default: old, base_url: u, key_env: K, api_mode: m, openai_runtime: r, api_key: k}\n",
    "legacy": "model: {default: old}\nfallback_model: {provider: a, model: b}\n",
    "capitals": "model: {provider: OpenCode-Go, default: old}\n",
    "empty": "",
    "tab": "model: {default: old}\nx:\n  api_key: k\t# note\n",
    "unended": "model:\n  default: old\nagent:\n  system_prompt: |\n    Be brief.",
}


@on_one_release
def test_a_promoted_fallback_swaps_places_and_undo_restores_the_file(home, scripted):
    scripted.model.script(**{"lab-model": DOWN})
    result = home.switch("set kimi-k3 --provider opencode-go")
    assert result.returncode == 0
    assert "warning: The fallback lab-model on custom: unavailable" in result.stderr
    assert home.models() == ["kimi-k3", "gpt-6-luna", "glm-5.3", "qwen3.8-max", "lab-model"]
    assert 'provider: opencode-go  # a subscription\n  default: "kimi-k3"' in home.config_file.read_text()
    assert home.switch("undo --no-probe").returncode == 0
    assert home.config_file.read_text() == CONFIG
    assert "nothing to undo" in home.switch("undo").stderr


@on_one_release
def test_a_failing_candidate_is_refused_and_next_takes_the_first_healthy_entry(home, scripted):
    scripted.model.script(**{"gpt-6-luna": DOWN, "kimi-k3": DOWN, "new": DOWN})
    for line in ("set kimi-k3", "chain add new --provider opencode-go"):
        assert (home.switch(line).returncode, home.config_file.read_text()) == (1, CONFIG)
    assert home.switch("next").returncode == 0
    assert home.models()[:3] == ["glm-5.3", "kimi-k3", "gpt-6-luna"]
    scripted.model.script(**dict.fromkeys(home.models(), DOWN))
    assert "no entry is healthy" in home.switch("next").stderr


def test_a_new_key_never_goes_to_the_old_endpoint(home, scripted):
    home.write("config.yaml", f"model: {{provider: custom, default: old, base_url: '{URL}/old/v1', api_key: k}}\n")
    assert home.switch("set kimi-k3 --provider go").returncode == 0  # an alias
    assert home.config() == {"model": {"provider": "opencode-go", "default": "kimi-k3"}}
    assert home.switch("set deepseek/deepseek-v4-pro --provider openrouter").returncode == 0
    assert [(call["path"], call["key"]) for call in scripted.model.calls()] == [
        ("/go/v1/chat/completions", KEYS["OPENCODE_GO_API_KEY"]),
        ("/router/v1/chat/completions", KEYS["OPENROUTER_API_KEY"]),
    ]


@on_one_release
def test_fallbacks_are_added_moved_and_removed(home):
    for line in (f"add new --provider custom --base-url {URL} --position 1", "move kimi-k3 5", "remove glm-5.3"):
        assert home.switch(f"chain {line} --no-probe").returncode == 0
    assert home.models() == ["gpt-6-luna", "new", "qwen3.8-max", "lab-model", "kimi-k3"]


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("set new", 2, "name its provider"),
        ("set new --provider nonesuch", 2, "not a provider that Hermes knows"),
        ("set new --provider openrouter --base-url http://127.0.0.1", 2, "go with --provider custom"),
        ("chain remove gpt-6-luna", 2, "is not a fallback"),
        ("chain move kimi-k3 9", 2, "position must be"),
        ("chain add kimi-k3", 1, "in the chain already"),
        ("probe --timeout 0", 2, "above 0"),
        ("broken remove x --provider custom", 1, "is not listed"),
        ("reset", 1, "No inventory has declared"),
    ],
)
def test_refusals(home, line, status, message):
    result = home.switch(line)
    assert (result.returncode, message in result.stderr, home.config_file.read_text()) == (status, True, CONFIG)


@pytest.mark.parametrize("fault", ["model: again\n", " bad: [\n"])
@on_one_release
def test_a_broken_config_is_untouched(home, fault):
    home.write("config.yaml", CONFIG + fault)
    result = home.switch("set kimi-k3 --no-probe")
    assert (result.returncode, home.config_file.read_text()) == (2, CONFIG + fault)
    assert "config.yaml:11:" in result.stderr


def test_a_change_that_hermes_would_not_see_is_undone(home):
    home.write("../managed/config.yaml", "model: {default: pinned}\n")
    result = home.switch("set kimi-k3 --no-probe")
    assert (result.returncode, home.config_file.read_text()) == (1, CONFIG)
    assert "Hermes would use pinned" in result.stderr


def test_it_says_what_will_not_follow(home, release):
    jobs = [{"name": "pin", "model": "m"}, {"name": "free"}]
    jobs += [{"id": "1", "name": "old", "model_snapshot": "gpt-6-luna"}]
    home.write("cron/jobs.json", {"jobs": [*jobs, {"name": "script", "no_agent": True, "model": "m"}]})
    home.write("sessions/sessions.json", {"_note": "text", "dm:1": {"model_override": {"model": "m"}}, "dm:2": {}})
    sides = "auxiliary: {vision: {model: m}, compression: {provider: auto}}\ndelegation: {provider: opencode-go}\n"
    home.write("config.yaml", CONFIG + sides)
    said = json.loads(home.switch("set kimi-k3 --no-probe --json").stdout)
    moved = ["The agent's cron job old keeps running, on kimi-k3 on opencode-go (subscription)."]
    assert said["notes"] == (moved if release == "0.19.0" else [])  # later releases read no snapshot
    assert [text.partition(" will")[0] for text in said["warnings"]] == [
        "The cron job pin",
        "The side task auxiliary.vision",
        "The chat dm:1",
    ]


def test_a_model_for_all_jobs_is_named_where_the_release_reads_it(home, release):
    home.write("config.yaml", home.config_file.read_text() + "cron: {model: glm-5.3, model_provider: opencode-go}\n")
    said = home.switch("set kimi-k3 --no-probe").stderr
    assert ("keeps them on glm-5.3" in said) == (release != "0.19.0")


def test_an_alias_is_the_provider_that_hermes_takes_it_for(home):
    assert home.switch("chain add gemini-3 --provider google --no-probe").returncode == 0
    assert home.config()["fallback_providers"][-1]["provider"] == "gemini"


@on_one_release
def test_show_warns_about_billing_and_needs_no_hermes(home):
    home.write("config.yaml", "model: {provider: opencode-go, default: a}\n")
    home.env["PATH"] = f"{tools.BIN}:/usr/bin:/bin"
    result = home.switch("")
    assert result.stdout.splitlines()[1].split() == ["primary", "a", "opencode-go", "subscription", "never"]
    assert "one billing path" in result.stderr
    assert "no metered entry" in result.stderr
    assert "no `hermes` on PATH" in home.switch("probe").stderr


def test_an_incomplete_fallback_is_named_and_kept_and_an_unset_key_is_refused(home):
    home.write("config.yaml", CONFIG.replace("model: kimi", "modle: kimi"))
    assert "skips a fallback" in home.switch("chain remove glm-5.3 --no-probe").stderr
    assert "modle: kimi-k3" in home.config_file.read_text()
    assert "NOPE is not set" in home.switch(f"set m --provider custom --base-url {URL} --key-env NOPE").stderr


@on_one_release
def test_switches_at_once_all_count(home):
    with ThreadPoolExecutor() as pool:
        list(pool.map(home.switch, [f"chain add m{number} --provider openrouter --no-probe" for number in range(4)]))
    assert sorted(home.models()[5:]) == ["m0", "m1", "m2", "m3"]


@pytest.mark.parametrize("survived", range(4))
@on_one_release
def test_a_kill_at_any_write_leaves_a_whole_file(home, survived):
    code = f"""
import os, sys
from hermesctl.__main__ import main
writes = iter(range({survived}, -1, -1))
sys.addaudithook(lambda event, _: event in ("os.rename", "os.chmod") and not next(writes) and os.kill(os.getpid(), 9))
main("switch-model")
"""
    assert tools.attempt(sys.executable, "-c", code, "set", "kimi-k3", "--no-probe", env=home.env).returncode == -9
    assert home.config_file.read_text() == CONFIG
    assert "nothing to undo" in home.switch("undo").stderr


def switched(text):
    old = yamlfile.parse(text, "config")
    new = Route("opencode-go", "kimi-k3")
    edited = yamledit.rewrite(text, chain.applied(old, [new, *chain.of(old)[1:]]), "config")
    config = yamlfile.parse(edited, "config")
    assert chain.of(config) == [new, *chain.of(old)[1:]]
    assert not config["model"].keys() & set(chain.ROUTE_KEYS)
    assert config | dict.fromkeys(CHAIN_KEYS) == old | dict.fromkeys(CHAIN_KEYS)
    assert all(line in edited for line in text.splitlines() if line.lstrip().startswith("#"))


@pytest.mark.parametrize("text", (SHAPES | AS_PEOPLE_KEEP_THEM).values(), ids=SHAPES | AS_PEOPLE_KEEP_THEM)
def test_every_shape_of_config_can_be_switched(text):
    switched(text)


def test_the_interpreter_is_found_behind_a_wrapper_and_a_self_managed_launcher(hermes_venv, tmp_path):
    def runs(script):
        (tmp_path / "hermes").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "hermes").chmod(0o755)
        return subprocess.check_output(
            interpreter.python_command(tmp_path / "hermes", "import sys; print(sys.prefix)", os.environ), text=True
        )

    assert runs(f'exec "{hermes_venv}/bin/hermes" "$@"') == f"{hermes_venv}\n"
    bootstrap = "import runpy, sys; runpy.run_module('hermes_cli.main', run_name='__main__')"
    (tmp_path / "argv").write_text(json.dumps([f"{hermes_venv}/bin/python", "-I", "-c", bootstrap]))
    assert runs(f"cat {tmp_path}/argv") == f"{hermes_venv}\n"
    with pytest.raises(Failure, match="its Python cannot be found"):
        runs("exit 2")
