"""The owner's packages from PyPI, npm and git."""

from pathlib import Path

from hermesctl.base import files
from hermesctl.base.run import Loaded, Run
from hermesctl.contract import layout, tasks
from hermesctl.contract.own_packages import SEPARATORS, git_source, is_pinned, name_of
from hermesctl.hermes import agent
from hermesctl.services.store import builds, commands, own_packages


def apply(task: tasks.OwnPackages, run: Run) -> None:
    parent, keep, on_path, versions = layout.OWN_PACKAGES, list[Path](), dict[str, Path](), {}
    for kind, listed in (("pip", task.pip), ("npm", task.npm)):
        link, place = parent / kind, own_packages.place_of(kind, listed)
        keep.append(link)
        if not listed:
            if link.is_symlink():
                run.reloads.append(Loaded.SERVERS)
                if run.change(f"remove the packages of hermes_tools.{kind}"):
                    link.unlink()
            continue
        if not (builds.is_intact(place) and files.links_to(link, place)):
            run.reloads.append(Loaded.SERVERS)
            if run.change(f"install {', '.join(listed)} with {kind}"):
                if not builds.is_intact(place):
                    own_packages.build(kind, listed)
                files.link(link, place)
                run.note(*_what_is_held(kind, listed, place))
        found = own_packages.contents(place)
        from_the_registry = {name_of(kind, each) for each in listed if not git_source(kind, each)}
        versions[kind] = {name: version for name, version in found.versions.items() if name in from_the_registry}
        on_path |= {name: link / path for name, path in found.commands.items()}
        keep += [place, parent / "hook.py"] if kind == "pip" else [place]
    commands.ensure(on_path, lambda link: link.readlink().is_relative_to(parent), run)
    own_packages.show_to_each_python(run)
    _show_to_node(bool(task.npm), run)
    own_packages.keep_versions(versions, run)
    builds.prune(parent, keep, run, is_drift=False)  # a run that failed later on may have fetched one


def _what_is_held(kind: str, listed: list[str], place: Path) -> list[str]:
    versions = own_packages.contents(place).versions
    held = [f"{each}{SEPARATORS[kind]}{versions[name_of(kind, each)]}" for each in listed if not is_pinned(kind, each)]
    return [f"hermes_tools.{kind} is held at {', '.join(held)}."] if held else []


def _show_to_node(is_wanted: bool, run: Run) -> None:
    """Link the packages as ~/.node_modules, which only the agent's Node.js reads, and only for `require`."""
    hosted, modules = agent.hosted(), layout.OWN_PACKAGES / "npm/node_modules"
    link = Path(hosted.user.pw_dir, ".node_modules")
    with hosted.acting():
        if is_wanted and link.is_dir() and not link.is_symlink():
            run.warn(f"the agent has made {link}, so `require` does not find hermes_tools.npm.")
        elif is_wanted:
            run.link(link, modules)
        elif files.links_to(link, modules) and run.change(f"remove {link}"):
            link.unlink()
