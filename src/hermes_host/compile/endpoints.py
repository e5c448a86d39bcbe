"""The API and the dashboard, which let in whoever has a key."""

import re
from collections.abc import Iterator, Mapping

from hermes_host.compile.draft import Draft, config_blocks, enabled_in_the_config
from hermes_host.declaration import pins
from hermes_host.declaration.model import Declaration
from hermes_host.declaration.pins import releases
from hermes_host.declaration.problems import Key, Problem
from hermesctl.contract import access_variables, postures
from hermesctl.contract.access_variables import API_KEY, DASHBOARD_LOGIN, DASHBOARD_PASSWORD
from hermesctl.contract.platforms import API

API_TOOLSETS = ("web", "vision", "todo", "skills")
_API_SWITCH = "API_SERVER_ENABLED"
_SHORTEST = {API_KEY: 16, DASHBOARD_PASSWORD: 10}  # with a shorter key, Hermes does not start the API
_FEWEST_DIFFERENT_CHARACTERS = 6
_FROM_AN_EXAMPLE = re.compile(r"change.?me|your.?(api.?|secret.?)?key|placeholder", re.IGNORECASE)


def add(draft: Draft) -> None:
    declaration = draft.declaration
    for setting, endpoint in (("hermes_api", declaration.api), ("hermes_dashboard", declaration.dashboard)):
        if endpoint is not None and postures.is_shared(declaration.posture):
            draft.refuse(
                (setting,),
                f"is not for the posture {declaration.posture}: whoever has its key can make cron jobs and read "
                "every chat. Remove it, or use a second host.",
            )
    if not postures.is_shared(declaration.posture):
        _add_the_api(draft)
        _add_the_dashboard(draft)


def _add_the_api(draft: Draft) -> None:
    declaration, reason = draft.declaration, "comes from hermes_api. Set it there."
    if (api := declaration.api) is None:
        switch = _switch_of_the_api(declaration)
        if switch and draft.configured("platform_toolsets", API) is None:
            message = "gives the terminal to whoever has the API's key. Remove it, and declare hermes_api."
            draft.refuse(switch, message, for_lack_of="hermes_api")
        return
    draft.need_secret(("hermes_api",), API_KEY)
    draft.pin({"platforms": {API: {"enabled": True}}}, reason)
    draft.pin_variables({"API_SERVER_HOST": api.host, "API_SERVER_PORT": str(api.port)}, reason)
    for block in (*config_blocks(API), ("platforms", API, "extra")):
        draft.reserved_keys |= {(*block, name): reason for name in ("host", "port", "key")}
    taken = {
        access_variables.DASHBOARD_PORT: declaration.dashboard is not None,
        access_variables.METRICS_PORT: declaration.alerts.metrics,
    }
    if taken.get(api.port):
        draft.refuse(("hermes_api", "listen"), "has the port of the dashboard or of the metrics. Choose another.")


def _switch_of_the_api(declaration: Declaration) -> Key | None:
    """Return the setting that turns Hermes' API on without hermes_api, if there is one."""
    if declaration.env.get(_API_SWITCH, "").strip().lower() in access_variables.ON:
        return ("hermes_env", _API_SWITCH)
    if _API_SWITCH in declaration.secrets:
        return ("hermes_secrets", _API_SWITCH)
    return enabled_in_the_config(declaration, API)


def _serves_the_api(declaration: Declaration) -> bool:
    return declaration.api is not None or _switch_of_the_api(declaration) is not None


def withheld_secrets(draft: Draft, named: set[str]) -> set[str]:
    """Return the API's key if no setting asks for the API, as Hermes serves the API whenever it finds that key."""
    if API_KEY not in draft.declaration.secrets or _serves_the_api(draft.declaration):
        return set()
    key = ("hermes_secrets", API_KEY)
    if API_KEY in named:
        message = "would turn on Hermes' API, with the terminal. Rename the secret, or declare hermes_api."
        draft.refuse(key, message, for_lack_of="hermes_api")
    elif not postures.is_shared(draft.declaration.posture):  # which refuses it
        draft.warn(key, "is not used: the API stays off until hermes_api declares it.", for_lack_of="hermes_api")
    return {API_KEY}


def _add_the_dashboard(draft: Draft) -> None:
    declaration = draft.declaration
    if declaration.dashboard is None:
        return
    draft.need_secret(("hermes_dashboard",), DASHBOARD_PASSWORD)
    reason = f"comes from hermes_dashboard and the secret {DASHBOARD_PASSWORD}. Remove it."
    login = {"USERNAME": access_variables.DASHBOARD_USER, "PASSWORD_HASH": "", "SECRET": ""}
    draft.pin_variables({f"HERMES_DASHBOARD_BASIC_AUTH_{name}": value for name, value in login.items()}, reason)
    draft.pin({"dashboard": {"basic_auth": {"secret": ""}}}, reason)  # whoever knows one can make a session
    draft.reserved_variables[DASHBOARD_LOGIN] = reason
    is_from_source = declaration.commit or declaration.version != pins.PYPI_RELEASE
    if is_from_source and declaration.release and not releases.has_an_installer(declaration.release):
        draft.refuse(
            ("hermes_dashboard",),
            f"cannot work on this Hermes {declaration.version}, whose pages must be built with a newer Node.js than "
            f"Debian's. Use {pins.PYPI_RELEASE}, or {pins.FIRST_WITH_AN_INSTALLER} or later.",
        )


def other_names(declaration: Declaration) -> dict[str, str]:
    """Return the secrets that Hermes gets under another name than they have in hermes_secrets."""
    return {DASHBOARD_PASSWORD: DASHBOARD_LOGIN} if declaration.dashboard is not None else {}


def weak_secrets(declaration: Declaration, secrets: Mapping[str, str]) -> Iterator[Problem]:
    """Yield a problem for each key or password that is at hand, and easy to guess."""
    is_in_use = {API_KEY: _serves_the_api(declaration), DASHBOARD_PASSWORD: declaration.dashboard is not None}
    for name in filter(is_in_use.get, is_in_use):
        value = secrets.get(name, "").strip()
        is_weak = len(value) < _SHORTEST[name] or len(set(value)) < _FEWEST_DIFFERENT_CHARACTERS
        if name in secrets and (is_weak or _FROM_AN_EXAMPLE.search(value)):
            message = f"is too easy to guess. Use at least {_SHORTEST[name]} characters, as from: openssl rand -hex 32"
            yield Problem(("hermes_secrets", name), message)
