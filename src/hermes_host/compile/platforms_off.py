"""Refuse what Hermes passes over in a platform's block: an `enabled: false`, or a `${NAME}`."""

from hermes_host.compile.draft import Draft
from hermes_host.declaration import pins
from hermesctl.base import references, tree
from hermesctl.contract import access_variables, platform_settings
from hermesctl.contract.platform_settings import OFF, ON, comparable
from hermesctl.contract.platforms import PLATFORMS

# On 0.19.0 their variables turn these on, whatever the config says. A test asks each release.
_OUTRANKED = (
    *("api_server", "bluebubbles", "dingtalk", "email", "feishu", "homeassistant", "msgraph_webhook", "qqbot", "sms"),
    *("webhook", "wecom", "wecom_callback", "weixin", "whatsapp", "whatsapp_cloud", "yuanbao"),
)


def is_heeded(release: str | None, platform: str, key: tree.KeyPath) -> bool:
    """Return whether `enabled: false` at this key keeps a platform off that has its variables."""
    if key[-2] == "extra":
        return False
    return release != pins.PYPI_RELEASE or not (platform in _OUTRANKED or key[:2] == ("gateway", platform))


def add(draft: Draft) -> None:
    _check_the_switches(draft)
    if draft.declaration.release == pins.PYPI_RELEASE:
        _check_the_references(draft)


def _check_the_references(draft: Draft) -> None:
    for name, key, value in platform_settings.written(draft.home):
        own = {access_variables.variable(name, str(key[-1])), *(PLATFORMS[name].secrets if name in PLATFORMS else ())}
        # Hermes reads a platform's own variable by itself.
        if unfilled := [each for each in references.variables(str(value)) if each not in own]:
            cause = f"Hermes {draft.declaration.version} does not fill in ${{{unfilled[0]}}} for a platform"
            advice = "Write the value itself or the platform's own variable, or move to Hermes 0.21."
            # Other parts of Hermes read some keys of a block at the top, and do fill them in.
            (draft.warn if key[0] == name else draft.refuse)(("hermes_config", *key), f"{cause}. {advice}")


def _check_the_switches(draft: Draft) -> None:
    switches = [each for each in platform_settings.written(draft.home) if each[1][-1] == "enabled"]
    refused = {each.key for each in draft.problems if not each.is_warning}
    for name, key, value in switches:
        place = ("hermes_config", *key)
        if comparable(value) != OFF or draft.configured(*map(str, key)) is None or place in refused:
            continue
        own = [(at, comparable(said)) for platform, at, said in switches if platform == name]
        if rival := next((at for at, said in own if said == ON), None):
            draft.refuse(place, f"disagrees with {tree.dotted(rival)}, and only one counts. Remove one of them.")
        elif (variables := _turned_on_by(draft, name)) and not any(
            is_heeded(draft.declaration.release, name, at) for at, _ in own
        ):
            advice = f"Remove {' and '.join(variables)}"
            if is_heeded(draft.declaration.release, name, usual := ("platforms", name, "enabled")):
                advice += f", or write {tree.dotted(usual)}"
            cause = f"Hermes {draft.declaration.version} starts {name} anyway, as it finds its variables"
            draft.refuse(place, f"is not in effect: {cause}. {advice}.")


def _turned_on_by(draft: Draft, name: str) -> list[str]:
    """Return the declared variables that turn a platform on, if it has all that it needs."""
    given = {
        *draft.declaration.secrets,
        *(each for each, value in draft.env.items() if comparable(value) not in ("", OFF)),
    }
    needs = PLATFORMS[name].needs if name in PLATFORMS else ()
    return [each for each in access_variables.SWITCHES.get(name, ()) if each in given] if given >= set(needs) else []
