"""Hermes itself. Where one is in use already, the gateway's step makes the switch."""

from hermesctl import agent, layout, records
from hermesctl.files import Data
from hermesctl.releases import build, installer
from hermesctl.steps import Run, packages


def reconcile(desired: Data, run: Run) -> None:
    hosted = agent.hosted()
    if not build.is_built(desired) and run.change(f"install Hermes {desired['version']}"):
        build.build(desired)
    if "installer" in build.record_of(hosted, desired):
        packages.ensure("hermes", installer.PACKAGES, run)
    if not records.release_file().exists():
        if run.change(f"use Hermes {desired['version']}"):
            build.use(hosted, desired)
    elif not build.is_in_use(hosted, desired):
        run.change(f"have the gateway's role move to Hermes {desired['version']}, from what is installed")
        run.reloads.append("the release")
    with hosted.acting():
        for path in installer.published_commands(hosted):
            if run.change(f"remove {path}, which passes over {layout.BIN / 'hermes'}"):
                path.unlink()
    run.record("hermes", desired)
