"""Taking people off the allowlists of a gateway that still runs under the old declaration."""

from hermesctl.base import files, tree
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.base.run import Change, Run
from hermesctl.contract import managed
from hermesctl.contract.access_variables import NOBODIES
from hermesctl.contract.platforms import ADMIN_LISTS, PLATFORMS, governed_by
from hermesctl.hermes import agent
from hermesctl.services.gateway import health, pairing, unit


def narrow(new_variables: dict[str, str], new_policy: Data, run: Run) -> None:
    old_policy, narrowed = agent.hosted().declared.policy(), {}
    for platform, present in admitted().items():
        name = PLATFORMS[platform].allowed_users
        demoted = owners(old_policy, platform) - owners(new_policy, platform)
        staying = [user for user in present if user in new_variables.get(name, "").split(",") and user not in demoted]
        leaving = [user for user in present if user not in staying]
        # No drift, as the config's task reports the same file.
        change = Change(f"shut out {', '.join(leaving)} on {platform} first", is_drift=False, restarts=True)
        if leaving and run.report(change):
            narrowed[name] = ",".join(staying) or PLATFORMS[platform].nobody
    if narrowed:
        _restart_with(narrowed, run)


def close(run: Run) -> None:
    lists = {PLATFORMS[name].allowed_users: PLATFORMS[name].nobody for name, present in admitted().items() if present}
    if lists and run.report(Change("shut everyone out until their new rights are in place", restarts=True)):
        _restart_with(lists, run)
        run.note(
            "Rights and tools both changed, so everyone was shut out until the new settings were in place.\n"
            "If this run has failed, or has left out the tag config, let them in again with: hermes-host up"
        )


def rights_differ(new_policy: Data, new_settings: Data) -> bool:
    """Return whether those who stay may lose something. A new MCP server only adds, and `narrow` sees to people."""
    if (old := agent.hosted().declared.config()) is None:
        return False
    servers = old.home.get("mcp_servers", {}).keys()

    def rights(policy: Data, settings: Data) -> Data:
        pinned = {
            key: value for key, value in tree.leaves(policy) if key[0] != "platforms" and key[-1] not in ADMIN_LISTS
        }
        return {
            tree.dotted(key): value
            for key, value in tree.leaves(settings)
            if key in pinned or "toolsets" in "".join(key) or (key[0] == "mcp_servers" and key[-1] in servers)
        }

    return rights(old.managed, old.home) != rights(new_policy, new_settings)


def admitted() -> dict[str, list[str]]:
    variables, rows = agent.hosted().managed_variables(), governed_by(agent.hosted().declared.policy())
    lists = {row.name: variables.get(row.allowed_users, "").split(",") for row in rows}
    return {name: [user for user in users if user not in ("", *NOBODIES)] for name, users in lists.items()}


def _restart_with(lists: dict[str, str], run: Run) -> None:
    hosted = agent.hosted()
    run.note(*health.wait_for_turns(hosted))
    was_running = unit.status()["ActiveState"] not in ("inactive", "failed")
    variables = hosted.managed_variables() | lists
    unit.stop()
    try:
        with hosted.editing():  # or the launcher would refuse, and a pairing would outlast the list
            pairing.take_away(hosted, variables, run)
        files.write(hosted.managed_dir / ".env", managed.env_text(variables), 0o640, hosted.user.pw_gid)
    finally:
        if was_running:
            unit.restart()
    if was_running and unit.status()["ActiveState"] != "active":
        raise Failure(
            f"They are shut out, but the gateway did not start again. {unit.why_down()}\nThen run: hermes-host up"
        )


def owners(policy: Data, platform: str) -> set[str]:
    return set(tree.get(policy, ("platforms", platform, "extra", ADMIN_LISTS[0]), ()))
