"""Before anything else changes, shut out those who lose their access or their rank.

The steps that follow bring in tools, keys and a brain under the new declaration, while the old gateway still runs.
"""

from hermesctl import agent, envfile, files, layout, records, tree
from hermesctl.files import Data
from hermesctl.gateway import health, unit
from hermesctl.steps import Run, managed

_LIST = "_ALLOWED_USERS"
_NOBODY = "1"  # with an empty list Hermes would go by other rules


def reconcile(desired: Data, run: Run) -> None:
    earlier, path = records.desired("config"), layout.MANAGED / ".env"
    if not earlier or not (layout.UNITS / layout.UNIT).exists():
        return
    variables, narrowed = envfile.parse(managed.present(path)), {}
    for platform in records.desired("gateway").get("platforms", ()):
        name = platform.upper() + _LIST
        present = [user for user in variables.get(name, "").split(",") if user not in ("", _NOBODY)]
        demoted = _owners(earlier, platform) - _owners(desired, platform)
        staying = [user for user in present if user in desired["env"].get(name, "").split(",") and user not in demoted]
        leaving = [user for user in present if user not in staying]
        if leaving and run.change(f"shut out {', '.join(leaving)} on {platform} first"):
            narrowed[name] = ",".join(staying) or _NOBODY
    if narrowed:
        hosted = agent.hosted()
        run.notes += health.wait_for_turns(hosted)
        was_running = unit.status()["ActiveState"] not in ("inactive", "failed")
        unit.stop()
        try:
            files.write(path, managed.env_text(variables | narrowed), 0o640, hosted.user.pw_gid)
        finally:
            if was_running:
                unit.restart()


def _owners(config: Data, platform: str) -> set[str]:
    return set(tree.get(config["managed"], ("platforms", platform, "extra", "allow_admin_from"), ()))
