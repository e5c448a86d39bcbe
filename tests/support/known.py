"""Ask each release for its tables in pins/known and contract/lint/tables. scripts/lock runs this module."""

import json
import tempfile
import textwrap
from importlib.metadata import Distribution
from pathlib import Path

from hermes_host.declaration import pins
from hermes_host.declaration.pins import releases as tables
from hermesctl.base import tree
from hermesctl.contract.lint.known_keys import TABLES
from support import feature_lock, releases, tools

_ASK = """
import json, providers, sys
from hermes_cli import auth, config, tools_config

def words(constants):  # 0.19.0 keeps its aliases inside the function
    for each in constants:
        yield from words(each) if isinstance(each, tuple) else [each] if isinstance(each, str) else []

names = {*words(auth.resolve_provider.__code__.co_consts), *getattr(auth, "_PROVIDER_ALIASES", ())}
names |= {*auth.PROVIDER_REGISTRY, *(alias for each in providers.list_providers() for alias in each.aliases)}
resolved = {}
for name in names - {"auto", ""}:
    try:
        resolved[name] = auth.resolve_provider(name)
    except auth.AuthError:
        pass
resolved |= {each.name: each.name for each in providers.list_providers()}
toolsets = [name for name, *_ in tools_config.CONFIGURABLE_TOOLSETS]
from agent import usage_pricing
prices = {}
for provider in set(resolved.values()) - {"openrouter", "nous", "openai-codex"}:  # the first two ask the network
    for model in {model for _, model in usage_pricing._OFFICIAL_DOCS_PRICING}:
        if each := usage_pricing._lookup_official_docs_pricing(usage_pricing.resolve_billing_route(model, provider)):
            rates = [each.input_cost_per_million, each.output_cost_per_million]
            if None not in rates:
                rates.append(each.cache_read_cost_per_million or rates[0])
                prices[f"{provider} {model}"] = " ".join(map(str, rates))
addresses = {each.name: each.base_url for each in providers.list_providers()}
for name, each in auth.PROVIDER_REGISTRY.items():
    addresses[name] = f"{each.inference_base_url} {each.base_url_env_var}"
addresses = {name: address.rstrip() for name, address in addresses.items() if name in resolved.values()}
sys.path.append(sys.argv[1])
from hermesctl.bridge import guards
print(json.dumps([resolved, toolsets, config.DEFAULT_CONFIG, prices, addresses, guards.answer({})]))
"""
_SURVEY = Path(__file__).with_name("survey.py")
_NOT_UPSTREAM = {"mqtt"}  # the third party's own addition


def table(version):
    with tempfile.TemporaryDirectory() as home:
        offline = ("unshare", "--map-root-user", "--net", releases.venv(version) / "bin/python", "-I", "-c", _ASK)
        answer = tools.run(*offline, tools.ROOT / "src", env={"HERMES_HOME": home})
        resolved, toolsets, defaults, prices, addresses, guards = json.loads(answer)
    found = {
        "providers": sorted(set(resolved.values()) - {"custom"}),
        "aliases": {
            alias: name for alias, name in resolved.items() if alias != name and alias == alias.strip().lower()
        },
        "toolsets": sorted(set(toolsets) - _NOT_UPSTREAM),
        "extras": _extras(version),
        "defaults": {tree.dotted(key): tables.fingerprint(value) for key, value in tree.leaves(defaults)},
        "prices": prices,
        "addresses": addresses,
        "guards": guards,
    }
    return json.dumps(found, indent=0, sort_keys=True) + "\n"


def _extras(version):
    """Those of our features that the release has. For the one from PyPI, those that we have locked."""
    if version == pins.PYPI_RELEASE:
        return sorted(pins.packages_by_extra())
    [found] = releases.venv(version).glob("lib/*/site-packages/hermes_agent*.dist-info")
    return sorted(feature_lock.EXTRAS & set(Distribution.at(found).metadata.get_all("Provides-Extra")))


def known_keys(version):
    """What a release reads, with its long lists in lines of many words."""
    with tempfile.TemporaryDirectory() as home:
        offline = ("unshare", "--map-root-user", "--net", releases.venv(version) / "bin/python", "-sPB", _SURVEY)
        env = {"HERMES_HOME": home, "PYTHONHASHSEED": "0", "PYTHONPATH": ""}  # the walk goes through sets
        (work := Path(home, "work")).mkdir()
        found = json.loads(tools.run(*offline, tools.ROOT / "src", cwd=work, env=env))
        assert not list(work.iterdir()), "Asking Hermes has left files in the working folder."

    def lines(words):
        return textwrap.wrap(" ".join(sorted(words)), 200, break_long_words=False, break_on_hyphens=False)

    kinds = found["types"]
    found["types"] = {kind: lines(name for name in kinds if kinds[name] == kind) for kind in set(kinds.values())}
    found |= {name: lines(words) for name, words in found.items() if isinstance(words, list) and name != "lacks"}
    return json.dumps(found, indent=0, sort_keys=True) + "\n"


if __name__ == "__main__":
    for version in releases.LOCKS:
        (tables.FOLDER / f"{version}.json").write_text(table(version))
        (TABLES / f"{version}.json").write_text(known_keys(version))
