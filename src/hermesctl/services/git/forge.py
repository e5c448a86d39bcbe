"""Whether the brain's forge takes the agent's SSH key. The caller acts as the agent."""

import re
from dataclasses import replace

from hermesctl.base import log
from hermesctl.base.errors import Failure
from hermesctl.contract.key_places import Place, is_by_ssh
from hermesctl.hermes import ssh_keys
from hermesctl.hermes.agent import Agent
from hermesctl.services import key_trials
from hermesctl.services.git import working_copy
from hermesctl.services.git.repo import Repo
from hermesctl.services.git.working_copy import Outcome
from hermesctl.services.key_trials import Answer, Verdict

_NO_KEY = "none"
_REFUSALS = (Verdict.REFUSES, Verdict.READ_ONLY)
_DENIED_PUSH = re.compile(r"(?i)remote:.*(denied|read.?only|not allowed|insufficient permission|not authori[sz]ed)")


def declared(agent: Agent) -> Place | None:
    brain = agent.declared.brain()
    return Place("hermes_brain", brain.repo, "write") if brain and is_by_ssh(brain.repo) else None


def after_a_sync(agent: Agent, git: Repo, outcome: Outcome, push_error: str) -> None:
    """Add the forge's answer to the outcome. A sync with nothing to push does not show that a key may only read."""
    is_the_brain = agent.is_hosted and working_copy.skills_of(agent).is_relative_to(git.path.resolve())
    if is_the_brain and is_by_ssh(url := git.attempt("config", "remote.origin.url").stdout.strip()):
        verdict = key_trials.ask(agent, Place("", url, "write")).verdict
        outcome.accepted_key = _accepted_key(agent, outcome, verdict)
        outcome.denied_push = push_error if verdict is Verdict.ACCEPTS and _DENIED_PUSH.search(push_error) else None


def keep(agent: Agent, answer: Answer) -> Answer:
    """Keep for the audit what the forge has just answered, and return the whole answer."""
    outcome = working_copy.outcome(path := working_copy.brain_of(agent))
    if outcome.synced_at:
        with log.ignoring(Failure):
            replace(outcome, accepted_key=_accepted_key(agent, outcome, answer.verdict)).keep(path)
    return _with_the_last_push(answer, outcome)


def refusal(agent: Agent, *, always_asks: bool) -> Answer | None:
    """Return the forge's refusal. As a rule it is asked only if its last answer was not to accept this very key."""
    if not (place := declared(agent)):
        return None
    outcome = working_copy.outcome(working_copy.brain_of(agent))
    if outcome.accepted_key is None:  # it has never been asked
        is_in_doubt = bool(outcome.trouble or ssh_keys.read().retired)
    else:
        is_in_doubt = outcome.accepted_key != ssh_keys.in_use(agent) or bool(outcome.denied_push)
    if always_asks or is_in_doubt:
        answer = _with_the_last_push(key_trials.ask(agent, place), outcome)
        if answer.verdict in _REFUSALS:
            return answer
        if answer.verdict is not Verdict.ACCEPTS and outcome.accepted_key == _NO_KEY:
            return Answer(Verdict.REFUSES, f"That was its last answer. It cannot be asked now: {answer.said}")
    return None


def _accepted_key(agent: Agent, outcome: Outcome, verdict: Verdict) -> str | None:
    if verdict is Verdict.ACCEPTS:
        return ssh_keys.in_use(agent)
    return _NO_KEY if verdict in _REFUSALS else outcome.accepted_key


def _with_the_last_push(answer: Answer, outcome: Outcome) -> Answer:
    """Return the answer, unless the forge is one that decides only in the hook of a real push, and has said no."""
    if answer.verdict is Verdict.ACCEPTS and outcome.denied_push:
        said = f"{outcome.denied_push} Once that is mended, run on the host: hermesctl sync"
        return answer._replace(verdict=Verdict.READ_ONLY, said=said)
    return answer
