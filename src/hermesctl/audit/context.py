"""The agent under audit, and what is read once for all checks."""

from collections.abc import Callable, Collection
from concurrent.futures import Future
from functools import cached_property, partial
from pathlib import Path

from hermesctl.audit.effective import FACETS
from hermesctl.base import envfile, files, log, tree, yamlfile
from hermesctl.base.errors import BadInput, Failure, Incompatible
from hermesctl.base.files import Data
from hermesctl.bridge import api
from hermesctl.contract import access_variables, chain, postures, prompt, reminders, stored_jobs
from hermesctl.contract.lint.known_keys import KnownKeys
from hermesctl.contract.platforms import governed_by
from hermesctl.hermes import approvals
from hermesctl.hermes.agent import Agent
from hermesctl.services.gateway import network, running
from hermesctl.services.monitor import notifiers
from hermesctl.services.rehearsal import Rehearsal
from hermesctl.services.releases import compatibility


class AuditContext:
    def __init__(
        self,
        agent: Agent,
        posture: str | None,
        parts: Collection[str] | None = None,
        *,
        may_reuse: bool = True,
        starting_servers: Future[Data] | None = None,
        settled: Collection[str] = (),
    ) -> None:
        """Start these parts of the rehearsal, or all. `settled` has the resources that a converge has just checked."""
        self.starting_servers, self.settled = starting_servers, settled
        self.agent, self.home = agent, agent.home
        self.declared = agent.declared.config()
        self.posture = posture or (self.declared.posture if self.declared else None)
        self.config_files = (agent.config_file, agent.managed_dir / "config.yaml")
        self.syntax_errors: list[str] = []
        self.jobs: list[Data] = []  # those that are to run
        self._rehearsal: Rehearsal | Failure = Failure("No part of the rehearsal was asked for.")
        # Looked up here, as only the caller's rights show another user's process.
        self.gateway = next((each for each in running.gateways() if each.home.resolve() == self.home.resolve()), None)
        try:
            with agent.acting():
                self.config, self.managed = (self._parsed(path) for path in self.config_files)
                self.merged = tree.merged(self.config, self.managed)
                with log.ignoring(Failure, OSError):  # the check of the store says so
                    self.jobs = list(filter(stored_jobs.is_to_run, agent.cron_jobs()))
                _ = self.own_variables  # a file that cannot be read would keep Hermes waiting
                request = self._request(parts)
            if request:  # Hermes works while the other checks run
                self._rehearsal = Rehearsal(agent, request, may_reuse=may_reuse)
        except (Failure, OSError) as failure:
            self._rehearsal = Failure(str(failure))

    def rehearsed(self, part: str) -> Data:
        """Return the answer of a module in `bridge.rehearsal`."""
        if isinstance(self._rehearsal, Failure):
            raise self._rehearsal
        try:
            return self._rehearsal.part(part)
        except api.Missing as missing:  # which the audit only warns of
            if part == "declared" or part in self.essential_parts:
                raise Incompatible(str(missing)) from None
            raise

    def effective_state(self) -> Data:
        """Return each facet that Hermes could answer for. The checks report the others."""
        state = {}
        for facet in FACETS:
            with log.ignoring(Failure, KeyError):
                state[facet.name] = self.rehearsed(facet.part)
        return state

    @cached_property
    def essential_parts(self) -> set[str]:
        return compatibility.essential_parts(self.agent.declared, self.posture)

    def keep_the_rehearsal(self) -> None:
        if isinstance(self._rehearsal, Rehearsal):
            self._rehearsal.keep()

    @cached_property
    def known_keys(self) -> KnownKeys:
        return KnownKeys(**self.rehearsed("release")["known_keys"])

    @cached_property
    def own_variables(self) -> dict[str, str]:
        return envfile.read(self.home / ".env")

    @cached_property
    def variables(self) -> dict[str, str]:
        return self.agent.environment() | self.agent.variables()

    @cached_property
    def people(self) -> dict[str, list[str]]:
        """Return, by platform of hermes_chat, its owners and guests."""
        env = self.declared.env if self.declared else {}
        rows = governed_by(self.agent.declared.policy())
        return {row.name: access_variables.ids(env[row.allowed_users]) for row in rows if row.allowed_users in env}

    def is_declared_job(self, job: Data) -> bool:
        return bool((cron := self.agent.declared.cron()) and job.get("name") in cron.jobs)

    def is_reminder(self, job: Data) -> bool:
        """Return whether the job is one that a household's chats may make without asking the owner."""
        return self.posture == postures.HOUSEHOLD and reminders.is_reminder(job)

    def section(self, *path: str) -> Data:
        return tree.section(self.merged, *path)

    def servers(self) -> Data:
        listed = self.section("mcp_servers").items()
        return {name: entry for name, entry in listed if isinstance(entry, dict) and entry.get("enabled", True)}

    def _request(self, parts: Collection[str] | None) -> Data:
        """Return the request of each of these parts, in the order in which they have to run."""
        people = {"people": sorted({user for users in self.people.values() for user in users})}
        for_guests = postures.unguarded(postures.SHARED.get(self.posture or "", ())) or None
        of_jobs = {"cron": for_guests} if self.posture == postures.HOUSEHOLD else {}
        allowed = self.declared.toolsets if self.declared else of_jobs
        requests: dict[str, Callable[[], Data]] = {
            "gate": lambda: people,  # it starts Hermes as a gateway does, which sets the others' variables
            "tools": lambda: {"allowed": allowed, "for_guests": for_guests},
            "release": lambda: {"for_guests": bool(for_guests)},
            "prompt": dict,
            "jobs": lambda: {
                "jobs": self.jobs,
                "declared": [job["name"] for job in self.jobs if self.is_declared_job(job)],
                "self_contained": True,
            },
            "curator": dict,
            "routes": lambda: {"jobs": [_route_of(job) for job in self.jobs if stored_jobs.has_a_route(job)]},
            "dependencies": dict,
            "patches": lambda: {"parts": self._patched_parts()},
            "alerts": lambda: {"channels": self._home_channels()},
            **{each.part: partial(each.request, self, is_baseline=False) for each in FACETS},
            # These leave Hermes in a state that those above could not work in.
            "turn": self._what_it_is_told,
            "tuning": dict,  # of the agent that the turn has set up
            "warnings": dict,  # it has those of the parts before it
            "files": dict,  # what Hermes has not opened by now, it never reads
            "declared": lambda: people | self._what_is_declared(),
            **{each.baseline_part: partial(each.request, self, is_baseline=True) for each in FACETS},
        }
        return {name: make() for name, make in requests.items() if parts is None or name in parts}

    def _patched_parts(self) -> list[str]:
        """Return the parts of `api.TABLE` that run inside this gateway."""
        if not (gateway := self.agent.declared.gateway()):
            return []
        for_guests = sorted(self.essential_parts & {"chat_files", "household"})
        return [
            "one_home",
            "declared_models",
            "spend",
            "job_caps",
            "traffic",
            "chat_pins",
            "persona",
            *for_guests,
            *gateway.platforms,
        ]

    def _what_it_is_told(self) -> Data:
        soul, home = (self.declared.soul, self.declared.home) if self.declared else (None, {})
        return {"identity": prompt.identity(soul), "about": prompt.split_hint(home)[1]}

    def _home_channels(self) -> list[Data]:
        if not (self.declared and (gateway := self.agent.declared.gateway()) and gateway.watch.platforms):
            return []
        net = network.current(self.agent)
        return [notifiers.home_channel(net, name) for name in gateway.watch.platforms]

    @cached_property
    def as_declared(self) -> Data:
        """Return the config that is to be in effect, policy included. Without a declaration, the files stand for it."""
        return tree.merged(self._declared_home, self.declared.managed) if self.declared else self.merged

    @cached_property
    def _declared_home(self) -> Data:
        """Return the declared config, with the settings that the owner has approved and the chain that is in use."""
        approved, config = approvals.read(), self.declared.home if self.declared else {}
        for key, value in tree.leaves(self.config):
            is_of_the_chain = any(key[: len(owned)] == owned for owned in chain.CHAIN_KEYS)  # a switch is no drift
            if is_of_the_chain or approved.get("config", {}).get(tree.dotted(key)) == files.digest(value):
                config = tree.merged(tree.nested(key, value), config)
        return config

    def _what_is_declared(self) -> Data:
        """Return the declared config, and the names of the variables that the owner has approved."""
        if not self.declared:
            return {}
        approved, own = approvals.read(), self.own_variables
        names = [name for name, value in own.items() if approvals.covers(approved, "env", name, files.digest(value))]
        return {"config": self._declared_home, "variables": names}

    def _parsed(self, path: Path) -> Data:
        try:
            return yamlfile.read(path)
        except (BadInput, OSError) as error:
            self.syntax_errors += str(error).splitlines()
            return {}


def _route_of(job: Data) -> Data:
    """Return a job's route without the rest, whose changes would have the routes rehearsed again for nothing."""
    return {key: job[key] for key in ("name", "no_agent", "key_env", *stored_jobs.ROUTE) if key in job}
