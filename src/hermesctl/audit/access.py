"""Who gets in: the answers of Hermes' gate against the declaration, and what the running gateway has opened."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from hermesctl.audit.context import AuditContext
from hermesctl.base.files import Data
from hermesctl.contract import access_variables, layout, postures
from hermesctl.contract.findings import CONVERGE, Finding, finding, some
from hermesctl.contract.platform_settings import turned_off
from hermesctl.contract.platforms import ADMIN_LISTS, API, ONLY_AS_DECLARED
from hermesctl.services import dashboard as serving
from hermesctl.services.gateway import ports, server_code, session_api
from hermesctl.services.monitor import shared_checks


def gate(context: AuditContext) -> Iterator[Finding]:
    answer, declared = context.rehearsed("gate"), context.rehearsed("declared")["platforms"]
    for name, found in answer["platforms"].items():
        if found["strangers"]:
            causes = [
                each for each in answer["openers"] if each.startswith(("GATEWAY_", access_variables.variable(name, "")))
            ]
            cause = " or ".join(causes) or "A setting"
            yield finding("posture.open", f"{cause} lets {' and '.join(found['strangers'])} in on {name}.")
        elif name not in declared:
            yield finding("access.platform", f"The agent's own files turn on {name}, which nobody declared.")
        else:
            yield from _undeclared_people(context, name, found, declared[name])
    if profiles := answer["profiles"]:
        message = f"The gateway also serves the profiles {some(profiles)}, whose gates this audit does not ask."
        fix = f"Move them out of {context.home / 'profiles'}. For a second agent, add a second host to the inventory."
        if not context.declared:
            fix = "Remove them, or audit each as a HERMES_HOME."
        yield finding("access.platform", message, fix, warns=not context.declared)


def _undeclared_people(context: AuditContext, name: str, found: Data, declared: Data) -> Iterator[Finding]:
    is_ours = context.declared and name in (*ONLY_AS_DECLARED, *context.people)
    users, chats = (context.people.get(name, []), []) if is_ours else (declared["users"], declared["chats"])
    others = set(found["users"]) - {*users, *access_variables.NOBODIES}
    if paired := others & set(found["paired"]):
        fix = CONVERGE if context.declared else f"Run: hermes pairing revoke {name} ID, or list them."
        # Where pairing is the only list, and nobody has said what to expect, these may be the owners.
        may_be_owners = not (context.posture or users)
        message = f"On {name}, a pairing lets in {some(paired, 30)}, whom no list names."
        yield finding("access.stranger", message, fix, warns=may_be_owners)
    if listed := others - paired:
        yield finding("access.stranger", f"On {name}, a list that nobody declared lets in {some(listed, 30)}.")
    if groups := set(found["chats"]) - set(chats):
        yield finding("access.stranger", f"On {name}, everyone in the chat {some(groups)} gets in.")


def declared_people(context: AuditContext) -> Iterator[Finding]:
    platforms = context.rehearsed("gate")["platforms"]
    for name, found in platforms.items():
        if not found["starts"]:
            yield finding("feature.missing", f"{name} is turned on, but lacks its package, its key or another setting.")
        elif name in access_variables.BY_KEY and not found["strangers"]:
            yield finding("access.effective", f"{name}: whoever has its key")
        else:
            if who := [*found["heard"], *found["in_groups"]]:
                yield finding("access.effective", f"{name}: {some(who, 30)}")
            if not (found["heard"] or found["strangers"] or (found["chats"] and who) or name in context.people):
                yield from _nobody(context, name, is_heard_in_groups=bool(who))
    for name, people in context.people.items():
        found = platforms.get(name, {"heard": [], "strangers": []})
        if (refused := set(people) - set(found["heard"])) and not found["strangers"]:
            yield finding("access.refused", f"On {name}, Hermes would not answer {some(refused)}.")


def _nobody(context: AuditContext, name: str, *, is_heard_in_groups: bool) -> Iterator[Finding]:
    variable = access_variables.variable(name, "allowed_users")
    has_yet_to_pair = not (context.declared or context.variables.get(variable))
    if not (has_yet_to_pair or name in turned_off(context.as_declared)):
        message = f"On {name}, Hermes would answer nobody{' in a direct chat' if is_heard_in_groups else ''}."
        yield finding("access.refused", message, f"List their ids in {variable}, with commas between them.", warns=True)


def admins(context: AuditContext) -> Iterator[Finding]:
    platforms = context.rehearsed("gate")["platforms"] if postures.is_shared(context.posture) else {}
    for name, found in platforms.items():
        owners = context.agent.declared.policy().get("platforms", {}).get(name, {}).get("extra", {}).get(ADMIN_LISTS[0])
        for scope, policy in found["admins"].items():
            where = f"On {name}, in {'direct chats' if scope == 'dm' else 'channels'},"
            if not policy["admins"]:
                yield finding("posture.admins", f"{where} everyone is an admin.")
            elif excess := set(policy["commands"]) - set(postures.GUEST_COMMANDS):
                fix = "Leave them help, whoami and status."
                yield finding("posture.admins", f"{where} guests have {some(excess)}.", fix)
            elif owners and (others := set(policy["admins"]) - set(owners)):
                yield finding("posture.admins", f"{where} {some(others)} is an admin, and no owner.")


def running_platforms(context: AuditContext) -> Iterator[Finding]:
    """Compare the running gateway with its files, as it keeps what it loaded at its start."""
    if not (process := context.gateway):
        return
    started = process.started
    with context.agent.acting():
        state = context.agent.gateway_state()
        edited = [path for name in (".env", "gateway.json") if (path := context.home / name).exists()]
        edited = [path for path in edited if path.stat().st_mtime > started + 30]  # it tidies them as it starts
        servers = {} if context.agent.is_hosted else server_code.of_each(context.agent, context.merged)
        code = (Path(name) for each in servers.values() for name in each)
        edited += [path for path in code if path.is_file() and path.stat().st_mtime > started]
    reported = state.get("platforms", {}) if state.get("pid") == process.pid else {}
    for name in sorted(reported.keys() - context.rehearsed("gate")["platforms"].keys()):
        if _is_live(reported[name], started):
            yield finding("gateway.stale", f"The running gateway has started {name}, which its files do not turn on.")
    if edited and not context.agent.is_hosted:  # ours has a digest of what it loaded
        yield finding("gateway.stale", f"{some(edited)} changed after the gateway started.", warns=True)


def _is_live(entry: Data, started: float) -> bool:
    """Return whether a platform runs in this gateway. Hermes leaves the entries of earlier runs in the file."""
    with suppress(KeyError, ValueError):
        if datetime.fromisoformat(entry["updated_at"]).timestamp() < started:
            return False
    return entry.get("state") not in ("disconnected", "disabled", "fatal")


def listening(context: AuditContext) -> Iterator[Finding]:
    if not (process := context.gateway):
        return
    allowed = {port for found in context.rehearsed("declared")["platforms"].values() for port in found["ports"]}
    allowed |= set(context.declared.limits.ports if context.declared else ())
    env = context.declared.env if context.declared and API in context.agent.declared.platforms() else {}
    listeners = list(ports.of(process.pid, layout.UNIT if context.agent.is_hosted else None))
    with context.agent.acting():
        announced = session_api.address(context.home, process.pid) if listeners else None
    for each in listeners:
        is_a_moved_api = str(each.port) == env.get("API_SERVER_PORT") and each.address != env["API_SERVER_HOST"]
        # A tool, such as a browser, may have a port of its own. The gateway may have only the one that it announces.
        is_expected = each.is_ephemeral and (each.pid != process.pid or (each.address, each.port) == announced)
        if is_a_moved_api or not (each.port in allowed or is_expected):
            who = "The gateway" if each.pid == process.pid else f"{each.program}, the gateway's process {each.pid},"
            about = f"{each.program} {each.address} {'any' if each.is_ephemeral else each.port}"
            yield finding("access.port", f"{who} listens on port {each.port} of {each.address}.", about=about)
    if own := next((each for each in listeners if announced and each.port == announced[1]), None):
        yield _strangers_at_the_session_api(context, (own.address, own.port))


def _strangers_at_the_session_api(context: AuditContext, listener: session_api.Address) -> Finding:
    with context.agent.acting():
        can_do = session_api.open_to_strangers(context.home, listener)
    if can_do:
        return finding("access.listener", f"At the gateway's own listener, any local program {', '.join(can_do)}.")
    user = context.agent.user.pw_name
    return finding("access.effective", f"the gateway's own listener: whoever has a ticket, which {user} can get")


def dashboard(context: AuditContext) -> Iterator[Finding]:
    if (declared := context.agent.declared.gateway()) and declared.dashboard and context.gateway:
        answer = serving.answer_to_a_stranger()
        if why := serving.why_not_as_declared(context.agent, answer):
            yield finding("dashboard.open", why)
        else:
            yield from shared_checks.dashboard_down(answer)
