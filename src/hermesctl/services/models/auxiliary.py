"""The routes to a model that are in no chain: side tasks, delegation, pinned jobs, and Hermes' own last resort."""

from hermesctl.base.files import Data
from hermesctl.contract import providers

IN_THE_CHAIN = ("primary", "fallback")


def outside_the_chain(answer: Data) -> list[Data]:
    in_the_chain = [(each["proper"], each["model"]) for each in answer["routes"] if each["use"] in IN_THE_CHAIN]
    routes = [each for each in answer["routes"] if each["use"] not in IN_THE_CHAIN]
    if last := answer["last_resort"]:
        routes.append(last | {"use": "side tasks when the chain fails", "proper": last["provider"], "is_own": False})
    return [
        {"use": each["use"], "provider": each["provider"], "model": each["model"], "billing": _billing(each)}
        for each in routes
        if (each["proper"], each["model"]) not in in_the_chain
    ]


def describe(route: Data) -> str:
    return (
        f"For {route['use']}: {route['model'] or 'a model of its choice'} on {route['provider']} ({route['billing']})"
    )


def _billing(route: Data) -> str:
    if route["is_own"]:
        return "as the primary" if route["provider"] in ("auto", "main") else "own endpoint"
    return providers.BUILT_IN.get(route["proper"], providers.Provider()).billing
