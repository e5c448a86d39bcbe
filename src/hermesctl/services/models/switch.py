"""Changing the chain: prove, write once, read back. The caller holds the lock."""

import logging
from dataclasses import dataclass, field, replace

from hermesctl import bridge
from hermesctl.base import files, log, yamledit, yamlfile
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract import chain
from hermesctl.contract.chain import Route
from hermesctl.contract.findings import some
from hermesctl.hermes import undo_log
from hermesctl.hermes.agent import Agent
from hermesctl.services.models import broken, chats, history, own_jobs, pinned_models, prices, probe


@dataclass
class Switch:
    agent: Agent
    timeout: float | None = None
    may_probe: bool = True
    probes: list[probe.Probe] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what has gone with the primary

    def to(self, routes: list[Route], *, must_work: Route | None = None, is_undo: bool = False) -> bool:
        """Change the chain, and return whether it differed. A new primary must work, and so must `must_work`."""
        self._require_no_converge()
        routes = [routes[0], *(route for route in routes[1:] if route != routes[0])]  # an earlier chain may repeat it
        text = yamlfile.read_text(self.agent.config_file)
        config = yamlfile.parse(text, self.agent.config_file)
        new = chain.applied(config, routes)
        yamledit.rewrite(text, new, self.agent.config_file)  # refuse before any call is paid for
        self._prove(chain.of(config), new, must_work)
        self._require_no_converge()  # one may have begun while we probed
        return self._write(routes, is_undo=is_undo)

    def _require_no_converge(self) -> None:
        if self.agent.is_hosted and undo_log.is_open():
            raise Failure(
                "Refused: a converge is changing this host, and would undo the switch if it failed.\n"
                "The chain is unchanged. Try again when the converge has ended."
            )

    def _prove(self, before: list[Route], config: Data, must_work: Route | None) -> None:
        slots = probe.slots(config)
        required = [must_work, *(slot.route for slot in slots[:1] if [slot.route] != before[:1])]
        for slot in slots:
            if slot.route in required:
                broken.refuse(self.agent, slot.route)
        new = [slot.route for slot in slots if slot.route in required or slot.route not in before]
        prices.require_for_a_switch(self.agent, config, new)
        if not self.may_probe:
            return
        slots = [replace(slot, is_full=slot.route in new) for slot in slots]
        self.probes = probe.run(self.agent, slots, self.timeout)
        probe.remember(self.agent, self.probes)
        for found in self.probes:
            if found.status != "ok" and found.slot.route in required:
                raise Failure(f"Refused: {found}. The chain is unchanged.")
        self.warnings += [
            f"The {'primary' if found.slot.is_primary else 'fallback'} {found}."
            for found in self.probes
            if found.status != "ok"
        ]

    def _write(self, routes: list[Route], *, is_undo: bool) -> bool:
        path = self.agent.config_file
        text = yamlfile.read_text(path)  # again: Hermes takes no lock, and may have written while we probed
        config = yamlfile.parse(text, path)
        before, earlier = chain.of(config), history.read(self.agent)
        if before == routes:
            return False
        edited = yamledit.rewrite(text, new := chain.applied(config, routes), path)
        if not is_undo:
            history.push(self.agent, before)
        files.write(path, edited)
        answer = self._read_back()
        if answer and (seen := _other_chain(answer["chain"], routes)):
            files.write(path, text)
            history.save(self.agent, earlier)
            raise Failure(
                f"Refused: Hermes would use {seen}, whatever {path} says.\nTake `model` and `fallback_providers` "
                f"out of {self.agent.managed_dir}/config.yaml. The chain is unchanged."
            )
        logging.getLogger(__name__).info("The model chain is now: %s.", chain.describe(routes))
        if before[:1] != routes[:1]:
            cron = answer["cron"] if answer else {"for_all_jobs": {}, "reads_snapshots": False}
            self._move_the_jobs(new, cron)
            self.warnings += pinned_models.left_behind(self.agent, config, routes[0], cron)
            self._release_the_chats(config, new)
            if isinstance(config.get("model"), dict) and config["model"].get("context_length"):
                self.warnings.append("model.context_length is still that of the old model. Check it.")
        return True

    def _release_the_chats(self, old: Data, new: Data) -> None:
        released = chats.to_release(self.agent, old, new)
        with log.ignoring(Failure):  # the warnings below name the chats
            chats.release(self.agent, old, new)
        staying = chats.pinned(self.agent, new)
        still_pinned = {each.chat for each in staying}
        self.notes += [each.as_released() for each in released if each.chat not in still_pinned]
        self.warnings += [each.as_left_behind() for each in staying]

    def _move_the_jobs(self, config: Data, cron: Data) -> None:
        moves = own_jobs.moves(self.agent, config) if cron["reads_snapshots"] else []
        try:
            own_jobs.make(self.agent, moves)
            self.notes += [*map(str, moves), *own_jobs.newly_metered(self.agent, config, moves)]
        except Failure as failure:
            self.warnings.append(f"Hermes will skip these cron jobs: {some(each.name for each in moves)}. {failure}")

    def _read_back(self) -> Data | None:
        try:
            return bridge.call(self.agent, "models", {})
        except Failure as failure:
            self.warnings.append(f"The change is written, but Hermes could not confirm it. {failure}")
            return None


def _other_chain(seen: list[list[str]], routes: list[Route]) -> str | None:
    """Return the chain that Hermes reads, if it is another."""
    agrees = len(seen) == len(routes) and all(
        route.is_named(str(model), provider) or "${" in str(route)
        for route, (provider, model) in zip(routes, seen, strict=True)
    )
    return None if agrees else chain.describe([Route(provider, model) for provider, model in seen])
