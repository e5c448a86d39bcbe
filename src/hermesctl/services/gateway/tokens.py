"""Proving the bot tokens that a converge is about to put in place."""

from concurrent.futures import Future
from dataclasses import dataclass

from hermesctl import bridge
from hermesctl.base import process, redact
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.base.run import Run
from hermesctl.contract.desired import Config
from hermesctl.contract.platforms import API, ONLY_AS_DECLARED, PLATFORMS, declared_in
from hermesctl.hermes.agent import Agent
from hermesctl.services.gateway import credentials, network
from hermesctl.services.gateway.network import Network

SKIP = "To apply it unproved: hermes-host up --no-probe"


@dataclass(frozen=True)
class Settings:
    config: Data
    variables: dict[str, str]


def is_fenced(hosted: Agent) -> bool:
    return (gateway := hosted.declared.gateway()) is not None and gateway.egress is not None


def platforms(config: Config | None) -> list[str]:
    """Return the platforms that have a call. The others are proved when the gateway connects."""
    return [name for name in declared_in(config.managed if config else {}) if name != API and PLATFORMS[name].calls]


def variables_of(name: str) -> set[str]:
    return {*PLATFORMS[name].secrets, *PLATFORMS[name].settings.values()}


def _ask_by_its_library(name: str, net: Network) -> Future[credentials.Verdict]:
    token = PLATFORMS[name].token
    request = net.for_the_bridge(name) | {"token": net.variables[token]}

    def verdict(answer: Data) -> credentials.Verdict:
        if "bot" in answer:
            return credentials.Verdict("ok", answer["bot"])
        return credentials.Verdict("rejected" if answer["is_rejected"] else "unreachable", answer["error"], token)

    return process.then(bridge.begin(net.agent, "identity", request), verdict)


def prove(hosted: Agent, names: list[str], planned: Settings, run: Run, brokered: dict[str, str]) -> None:
    """Ask each platform. Root asks about a token of `brokered` itself, as Hermes' library would run as the agent."""
    if not names:
        return
    net = network.planned(hosted, planned.config, planned.variables | brokered)
    by_library = [name for name in ONLY_AS_DECLARED if PLATFORMS[name].token not in brokered]
    asked = {name: (_ask_by_its_library if name in by_library else credentials.ask)(name, net) for name in names}
    failures = []
    for name, verdict in ((name, future.result()) for name, future in asked.items()):
        row, variable = PLATFORMS[name], verdict.variable
        if verdict.doubt:
            run.warn(f"{credentials.what_it_is(row.token)} for {name} is not proved, as {verdict.doubt}.")
        elif verdict.state == "ok" and verdict.detail:
            run.note(f"Proved: the token for {name} is that of the bot {redact.printable(verdict.detail)}.")
        elif verdict.state == "ok":
            run.note(f"Proved: {name} accepts {credentials.what_it_is(row.token)}.")
        elif verdict.state == "rejected":
            failures.append(
                f"{name} rejected {credentials.what_it_is(variable)}. {credentials.advice(name, variable)}."
            )
        elif verdict.state == "unchecked":
            run.warn(f"the token for {name} is not proved, as {verdict.detail}.")
        elif not (name in by_library and is_fenced(hosted)):  # or the gateway shows it, behind the new rules
            failures.append(f"{name} could not be asked about {row.place_of(row.token)} ({verdict.detail}).\n{SKIP}")
    if failures:
        raise Failure("\n".join([*failures, "The tokens and settings on the host are unchanged."]))
