"""Plugins: each pinned commit in a folder of root's, linked into the agent's home."""

import shutil
import time
from functools import partial
from pathlib import Path

from hermesctl.base import tree, yamlfile
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.base.run import Loaded, Run
from hermesctl.contract import layout
from hermesctl.contract.desired import OWN_PLUGIN, Config, Plugin
from hermesctl.hermes import extensions
from hermesctl.hermes.agent import Agent
from hermesctl.services.store import builds, checkout

# Files on hosts name this module, so it cannot move.
_IMPORT = f'import sys\n\nsys.path.append("{layout.PROGRAM}")\nfrom hermesctl.bridge.resident import {{}}\n'
_OWN_FILES = {
    "plugin.yaml": f"name: {OWN_PLUGIN}\ndescription: Caps on spending, and on the tool calls of cron jobs\n",
    "__init__.py": _IMPORT.format("register"),
    "HOOK.yaml": f"name: {OWN_PLUGIN}\nevents: ['gateway:startup']\n",
    "handler.py": _IMPORT.format("handle, observe") + "\nobserve()\n",
}
# Every process of Hermes that uses a model loads the plugins of this kind, whether or not they are enabled.
_PROVIDER_FILE = ("provider/__init__.py", _IMPORT.format("guard") + "\nguard()\n")


def expected(desired: Config) -> dict[str, Path]:
    """Return the folder of each plugin that the gateway is to load."""
    folders = {name: _place(name, each) / (each.folder or "") for name, each in desired.plugins.items()}
    if OWN_PLUGIN in tree.get(desired.managed, ("plugins", "enabled"), ()):
        folders[OWN_PLUGIN] = layout.PLUGINS / OWN_PLUGIN
    return folders


def not_disabled(config: Data, desired: Config) -> Data:
    """Return the config without the declared plugins in plugins.disabled, which outranks plugins.enabled."""
    disabled, enabled = (tree.get(config, ("plugins", "disabled")), tree.get(desired.home, ("plugins", "enabled")))
    if not (isinstance(disabled, list) and isinstance(enabled, list)):
        return config
    return tree.merged(config, {"plugins": {"disabled": [name for name in disabled if name not in enabled]}})


def fetch(wanted: dict[str, Plugin], run: Run) -> None:
    for name, plugin in wanted.items():
        if not builds.is_intact(_place(name, plugin)) and run.change(f"install the plugin {name}"):
            builds.build(_place(name, plugin), partial(_check_out, name, plugin))


def link(hosted: Agent, desired: Config, run: Run) -> None:
    before, folders = len(run.changes), expected(desired)
    links = {hosted.home / "plugins" / name: folder for name, folder in folders.items()}
    for name, text in (*_OWN_FILES.items(), _PROVIDER_FILE):
        run.file(layout.PLUGINS / OWN_PLUGIN / name, text)
    links[hosted.home / "hooks" / OWN_PLUGIN] = layout.PLUGINS / OWN_PLUGIN
    links[hosted.home / extensions.OWN_PROVIDER] = (layout.PLUGINS / OWN_PLUGIN / _PROVIDER_FILE[0]).parent
    with hosted.acting() if run.check else hosted.editing():
        _link(hosted, links, run)
    earlier = hosted.declared.config()
    if run.changes[before:] or (earlier and earlier.plugins != desired.plugins):
        run.reloads.append(Loaded.PLUGINS)


def unlink(hosted: Agent, run: Run) -> None:
    """Remove all our links from the home. The caller acts as the agent."""
    _link(hosted, {}, run)
    if (provider := hosted.home / extensions.OWN_PROVIDER).is_symlink() and run.change(f"remove {provider}"):
        provider.unlink()


def prune(desired: Config, run: Run) -> None:
    places = [_place(name, plugin) for name, plugin in desired.plugins.items()]
    builds.prune(layout.PLUGINS, [*places, layout.PLUGINS / OWN_PLUGIN], run)


def _place(name: str, plugin: Plugin) -> Path:
    return builds.folder(layout.PLUGINS, name, [plugin.commit, plugin.folder])


def _check_out(name: str, plugin: Plugin, place: Path) -> list[str]:
    checkout.fetch(f"The plugin {name}", plugin.repo, plugin.commit, place)
    shutil.rmtree(place / ".git")
    manifest = next((place / (plugin.folder or "")).glob("plugin.y*ml"), None)
    if manifest is None:
        folders = sorted(str(path.parent.relative_to(place)) for path in place.rglob("plugin.y*ml"))
        raise Failure(f"The plugin {name}: has no plugin.yaml there.\nSet folder to one of: {', '.join(folders)}.")
    if (own_name := yamlfile.read(manifest).get("name")) != name:
        raise Failure(f"The plugin {name}: Hermes knows it by its manifest's name.\nDeclare it as {own_name}.")
    return [".", *(str(path.relative_to(place)) for path in manifest.parent.rglob("*.py"))]


def _link(hosted: Agent, links: dict[Path, Path], run: Run) -> None:
    for path in (path for folder in ("plugins", "hooks") for path in (hosted.home / folder).glob("*")):
        is_ours = path.is_symlink() and path.readlink().is_relative_to(layout.PLUGINS)
        if is_ours and path not in links and run.change(f"remove {path}"):
            path.unlink()
    for path, target in links.items():
        aside = hosted.state_dir / "replaced" / f"{path.name}-{int(time.time())}"
        if path.exists() and not path.is_symlink() and run.change(f"move {path} to {aside}"):
            aside.parent.mkdir(parents=True, exist_ok=True)
            path.rename(aside)
        run.link(path, target)
