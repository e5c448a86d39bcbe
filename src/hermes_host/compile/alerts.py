"""The monitor: where it sends alerts, and the secrets that it needs for that."""

import re
from collections.abc import Mapping

from hermes_host.compile import spend
from hermes_host.compile.draft import Draft
from hermes_host.declaration.model import Declaration
from hermes_host.declaration.problems import Key, Kind, Problem
from hermesctl.base import references
from hermesctl.contract.desired import HEARTBEAT, NOTIFY, Watch


def add(draft: Draft, named: set[str]) -> tuple[Watch, set[str]]:
    """Return what the monitor needs, and the secrets that only the alerts use, which the agent does not get."""
    declaration = draft.declaration
    watch = Watch(
        daily_probe=declaration.audit.daily_probe,
        platforms=list(declaration.chat.home_channels()),
        urls=list(_written(declaration)),
        metrics=declaration.alerts.metrics,
        spend=declaration.spend.caps(),
        models=spend.entries(draft),
    )
    only_roots = set()
    for key, text in _written(declaration).values():
        for name in references.PATTERN.findall(text):
            if name not in {*declaration.secrets, *declaration.env}:
                message = f"refers to ${{{name}}}, which is not set. Add it to hermes_secrets."
                draft.refuse(key, message, Kind.MISSING_SECRET)
            elif name in declaration.env or name in named:
                draft.warn(key, f"uses {name}, which the agent has too. Give the alerts a secret of their own.")
            else:
                only_roots.add(name)
    return watch, only_roots


def urls(declaration: Declaration, secrets: Mapping[str, str]) -> tuple[dict[str, str], list[Problem]]:
    """Return by key the URLs whose secrets are at hand. Whoever has one can use it, so each is a secret as a whole."""
    values, found, problems = {**declaration.env, **secrets}, dict[str, str](), []
    for name, (key, text) in _written(declaration).items():
        if set(references.PATTERN.findall(text)) <= values.keys():
            url = references.filled(text, values)
            if name == HEARTBEAT and not re.fullmatch(r"https?://[^\s/]+[!-~]*", url):
                problems.append(Problem(key, "must give one URL that starts with http:// or https://. Correct it."))
            elif name != HEARTBEAT and not re.fullmatch(r"\w+://\S+", url):
                problems.append(Problem(key, "must give one Apprise URL, such as ntfys://HOST/TOPIC. Correct it."))
            elif name != HEARTBEAT and url in (value for other, value in found.items() if other != HEARTBEAT):
                problems.append(Problem(key, "repeats another URL, which would get each alert twice. Remove it."))
            found[name] = url
    return found, problems


def _written(declaration: Declaration) -> dict[str, tuple[Key, str]]:
    alerts = declaration.alerts
    found: dict[str, tuple[Key, str]] = {
        f"{NOTIFY}[{index}]": (("hermes_alerts", "notify", index), url) for index, url in enumerate(alerts.notify)
    }
    return found | ({HEARTBEAT: (("hermes_alerts", "heartbeat"), alerts.heartbeat)} if alerts.heartbeat else {})
