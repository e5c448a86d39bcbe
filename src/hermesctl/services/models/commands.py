"""The commands of switch-model. Each gives a report, which is printed as text or as JSON."""

from argparse import Namespace
from dataclasses import asdict, dataclass, field, replace

from hermesctl import bridge
from hermesctl.base import redact, table, yamlfile
from hermesctl.base.errors import BadInput, Failure
from hermesctl.base.files import Data
from hermesctl.contract import chain
from hermesctl.contract.chain import Route
from hermesctl.hermes.agent import Agent
from hermesctl.services.models import auxiliary, broken, chats, choose, history, probe, show
from hermesctl.services.models.switch import Switch
from hermesctl.services.rehearsal import Rehearsal


@dataclass
class Report:
    text: str
    data: Data
    warnings: list[str] = field(default_factory=list)
    exit_code: int = 0


class Commands:
    def __init__(self, agent: Agent, options: Namespace) -> None:
        self.agent, self.options = agent, options
        self.config = yamlfile.read(agent.config_file)
        self.routes = chain.of(self.config)
        self.switch = Switch(agent, options.timeout, may_probe=not options.no_probe)

    def run(self, command: str) -> Report:
        report: Report = getattr(self, command)()
        if chain.incomplete(self.config):
            report.warnings.append(f"{self.agent.config_file}: Hermes skips a fallback that lacks provider or model.")
        return report

    def show(self) -> Report:
        entries, warnings = show.entries(self.agent, self.config), show.warnings(self.agent, self.config)
        try:
            rehearsal = Rehearsal(self.agent, {"routes": {"jobs": self.agent.cron_jobs()}})
            others = auxiliary.outside_the_chain(rehearsal.part("routes"))
        except Failure as failure:
            others, warnings = [], [*warnings, f"The routes outside the chain cannot be shown. {failure}"]
        pinned = chats.pinned(self.agent, self.config)
        lines = [*map(str, pinned), *(redact.printable(auxiliary.describe(each)) for each in others)]
        data = {"chain": entries, "chats": list(map(asdict, pinned)), "side_routes": others, "warnings": warnings}
        return Report("\n".join([show.as_table(entries), *lines]), data, warnings)

    def probe(self) -> Report:
        self._require_chain()
        slots = probe.slots(self.config)
        if self.options.model:
            route = self._candidate()
            as_primary = probe.Slot(route, True, chain.applied(self.config, [route]))
            slots = [next((slot for slot in slots if slot.route == route), as_primary)]
        slots = [replace(slot, is_full=self.options.full) for slot in slots]
        probes = probe.run(self.agent, slots, self.options.timeout)
        probe.remember(self.agent, probes)
        listed = [found.as_json() for found in probes]
        rows = [
            (each["model"], each["provider"], each["status"], f"{each['seconds']:.1f}", each["detail"])
            for each in listed
        ]
        text = table.render(("MODEL", "PROVIDER", "STATUS", "SECONDS", "DETAIL"), rows)
        tokens = sum(found.tokens or 0 for found in probes)
        if self.options.full:
            uncounted = ", ".join(found.slot.route.model for found in probes if found.tokens is None)
            text += f"\nTokens used: {tokens}." + (f" No count came from {uncounted}." if uncounted else "")
        return Report(
            text, {"probes": listed, "tokens": tokens}, exit_code=int(any(found.status != "ok" for found in probes))
        )

    def set(self) -> Report:
        route = self._candidate()
        return self._change(choose.promoted(self.routes, route), must_work=route)

    def next(self) -> Report:
        self._require_chain()
        usable = [route for route in self.routes if not broken.find(self.agent, route)]
        if self.options.no_probe:  # nothing is known about the primary, so the user's word is taken
            usable = [route for route in usable if route != self.routes[0]]
            if not usable:
                raise Failure("Refused: there is no fallback to move to.")
        elif usable:
            usable = self._first_healthy(usable)
            self.switch.may_probe = False
        if not usable:
            raise Failure("\n".join(["Refused: no entry is healthy. The chain is unchanged.", *self.switch.warnings]))
        return self._change(choose.promoted(self.routes, usable[0]))

    def undo(self) -> Report:
        earlier = history.read(self.agent)
        while earlier and earlier[-1] == self.routes:  # left by a switch that was killed before its write
            earlier.pop()
        if not earlier:
            raise Failure("There is nothing to undo.")
        report = self._change(earlier.pop(), is_undo=True)
        history.save(self.agent, earlier)
        return report

    def reset(self) -> Report:
        declared = self.agent.declared.models()
        if not declared:
            raise Failure(
                "No inventory has declared a chain here, so there is none to return to.\nTry: switch-model undo"
            )
        if not self.config:
            raise Failure(f"{self.agent.config_file}: is missing or empty.\nTo restore it, run: hermes-host up")
        return self._change([Route.from_entry(entry) for entry in declared])

    def chain_add(self) -> Report:
        self._require_chain()
        route = self._candidate()
        if route in self.routes:
            raise Failure(f"{route} is in the chain already.\nUse `switch-model chain move` or `switch-model set`.")
        return self._change(choose.placed(self.routes, route, self.options.position), must_work=route)

    def chain_remove(self) -> Report:
        unwanted = self._fallback()
        return self._change([self.routes[0], *(route for route in self.routes[1:] if route != unwanted)])

    def chain_move(self) -> Report:
        route = self._fallback()
        return self._change(choose.placed(self.routes, route, self.options.position))

    def broken_list(self) -> Report:
        entries = list(map(asdict, broken.listed(self.agent)))
        columns = ("model", "provider", "since", "source", "reason")
        text = table.render(
            [name.upper() for name in columns], ([entry[name] for name in columns] for entry in entries)
        )
        return Report(text if entries else "No model is known to be broken.", {"broken": entries})

    def broken_add(self) -> Report:
        broken.add(self.agent, self._named(self.routes), self.options.reason, "added")
        return self.broken_list()

    def broken_remove(self) -> Report:
        route = self._named([Route(entry.provider, entry.model) for entry in broken.listed(self.agent)])
        if not broken.remove(self.agent, route):
            declared = broken.find(self.agent, route)
            raise Failure(
                f"{route} " + ("is in hermes_broken_models.\nRemove it there." if declared else "is not listed.")
            )
        return self.broken_list()

    def list_models(self) -> Report:
        typed = self.options.provider or self.options.named_provider
        if not typed:
            self._require_chain()
        provider = choose.provider_name(self.agent, self.config, typed) if typed else self.routes[0].provider
        route = next((route for route in self.routes if route.provider == provider), Route(provider, ""))
        names = bridge.call(self.agent, "models", {"list": route.as_entry()})["models"]
        if not names:
            raise Failure(f"{provider} lists no models.\nCheck its key and address with: switch-model probe")
        models = [
            {"model": name, "status": "broken" if broken.find(self.agent, Route(provider, name)) else "unproven"}
            for name in names
        ]
        advice = f"A listed model may still be refused. Prove one with: switch-model probe MODEL --provider {provider}"
        text = table.render(("MODEL", "STATUS"), ([each["model"], each["status"]] for each in models))
        return Report(f"{text}\n{advice}", {"provider": provider, "models": models})

    def _first_healthy(self, routes: list[Route]) -> list[Route]:
        """Find the first healthy route, with a cheap turn for all and a real one for as many as it takes."""
        slots = [probe.Slot(route, True, chain.applied(self.config, [route])) for route in routes]
        probes = self.switch.probes = probe.run(self.agent, slots, self.options.timeout)
        for index in (index for index, found in enumerate(probes) if found.status == "ok"):
            [probes[index]] = probe.run(self.agent, [replace(slots[index], is_full=True)], self.options.timeout)
            if probes[index].status == "ok":
                break
        probe.remember(self.agent, probes)
        self.switch.warnings += [f"{found}." for found in probes if found.status != "ok"]
        return [found.slot.route for found in probes if found.status == "ok"][:1]

    def _change(self, routes: list[Route], *, must_work: Route | None = None, is_undo: bool = False) -> Report:
        changed = self.switch.to(routes, must_work=must_work, is_undo=is_undo)
        entries = show.entries(self.agent, yamlfile.read(self.agent.config_file))
        probes, warnings = [found.as_json() for found in self.switch.probes], self.switch.warnings
        notes = self.switch.notes
        headline = "Changed. It applies from the next message." if changed else "Nothing to change."
        data = {"changed": changed, "chain": entries, "probes": probes, "warnings": warnings, "notes": notes}
        return Report("\n".join([headline, show.as_table(entries), *notes]), data, warnings)

    def _candidate(self) -> Route:
        endpoint = {key: value for key in ("base_url", "key_env") if (value := getattr(self.options, key))}
        return choose.candidate(self.agent, self.config, self.options.model, self.options.provider, endpoint)

    def _named(self, known: list[Route]) -> Route:
        model, provider = self.options.model, self.options.provider
        if route := choose.in_chain(known, model, provider):
            return route
        if not provider:
            raise BadInput(f"Name the provider of {model} with --provider.")
        return Route(choose.provider_name(self.agent, self.config, provider), model)

    def _fallback(self) -> Route:
        if route := choose.in_chain(self.routes[1:], self.options.model, self.options.provider):
            return route
        raise BadInput(f"{self.options.model} is not a fallback. The fallbacks are: {chain.describe(self.routes[1:])}.")

    def _require_chain(self) -> None:
        if not self.routes:
            raise Failure(show.warnings(self.agent, self.config)[0])
