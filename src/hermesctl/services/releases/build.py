"""The declared release, built beside the one in use."""

from functools import partial
from pathlib import Path

from hermesctl.base import files, typed
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.base.versions import numbers
from hermesctl.contract import layout
from hermesctl.contract.desired import Release
from hermesctl.hermes import records, version
from hermesctl.hermes.agent import Agent
from hermesctl.hermes.records import InstalledRelease
from hermesctl.services.releases import compatibility, installer, venv
from hermesctl.services.store import builds, checkout


def place_of(desired: Release) -> Path:
    if desired.commit:
        with_extras = f"-{files.digest(desired.extras)[:8]}" if desired.extras else ""
        return layout.RELEASES / f"commit-{desired.commit[:12]}{with_extras}"
    return builds.folder(layout.RELEASES, desired.version, desired.requirements)


def ensure(desired: Release, run: Run) -> None:
    place = place_of(desired)
    is_built = builds.is_intact(place) and (not desired.commit or checkout.is_at(place / "src", desired.commit))
    if not is_built and run.change(f"install Hermes {desired.version}"):
        builds.build(place, partial(_fill, desired))


def record_of(hosted: Agent, desired: Release) -> InstalledRelease:
    """Return what release.json says while this release is in use."""
    place = place_of(desired)
    if not installer.is_used_by(place / "src"):
        return InstalledRelease(place.name, desired.version, f"{place}/bin/hermes", f"{place}/bin/python", "root")
    launcher, script = installer.folder(hosted, place.name) / ".hermes/bin/hermes", place / "src/scripts/install.sh"
    return InstalledRelease(place.name, desired.version, str(launcher), None, layout.USER, str(script))


def is_in_use(hosted: Agent, desired: Release) -> bool:
    record = record_of(hosted, desired)
    is_whole = not record.installer or installer.is_in_place(hosted, record.id, desired)
    return is_whole and records.is_installed() and records.installed_release().id == record.id


def use(hosted: Agent, desired: Release, run: Run) -> None:
    record = record_of(hosted, desired)
    if record.installer and not installer.is_in_place(hosted, record.id, desired):
        installer.install(hosted, record, desired)
    if record.installer or not records.is_installed():  # an upgrade to any other has checked it before the stop
        compatibility.check(hosted, desired, record.launcher, run)
    files.write_record(layout.RELEASE_RECORD, typed.dump(record))


def _fill(desired: Release, place: Path) -> list[str]:
    if not desired.commit:
        return venv.from_lock(place, desired.requirements, desired.uv)
    source = place / "src"
    checkout.fetch("Hermes", desired.repo, desired.commit, source)
    if installer.is_used_by(source):
        return ["src/scripts/install.sh"]
    if numbers(found := version.of_the_source(source) or "unknown") < (0, 19):
        raise Failure(f"hermes_commit: its version is {found}, and the oldest Hermes that works is 0.19.0.")
    return venv.from_source(place, source, desired.uv, desired.extras)
