"""Declared jobs with both a script and a prompt, and those that deliver nowhere, in the real gateway's scheduler."""

from types import SimpleNamespace

import pytest

from hermesctl.base.run import Run
from hermesctl.hermes.agent import Agent
from hermesctl.hermes.declared import Declared
from hermesctl.resources import cron_jobs
from hermesctl.services.monitor import checks, jobs, metrics
from support import findings, tools
from support.home import URL
from support.lab import eventually
from support.observed import Observed

TRIGGER = "from cron.jobs import *; [trigger_job(job['id']) for job in list_jobs() if job['name'] in {}]"


@pytest.mark.slow
def test_a_script_feeds_its_prompt_and_a_failure_that_no_chat_shows_is_a_problem(apart, scripted, monkeypatch):
    bot, mended = Observed(apart, scripted, monkeypatch), apart.path / "mended"
    failing, nowhere = f"echo the-detail; test -e {mended}", {"deliver": "local"}
    cron = {
        "both": {"script": "echo 7 leases", "prompt": "Count them.", "context_from": ["quiet"]},
        "idle": {"script": "true", "prompt": "Never asked."},
        "quiet": {"script": "echo for-the-file"} | nowhere,
        "broken": {"script": failing} | nowhere,
        "hidden": {"script": failing, "prompt": "Hide it.", "context_from": ["self"]} | nowhere,
    }
    state = bot.declare(cron={name: job | {"schedule": "every 9d"} for name, job in cron.items()})
    monkeypatch.setattr(Declared, "cron", lambda _: state.cron)
    for name, value in apart.env.items():
        monkeypatch.setenv(name, str(value))
    agent = Agent(bot.agent.user, apart.path, apart.path.parent / "managed", apart.venv / "bin/hermes")
    cron_jobs.reconcile(agent, state.cron, Run())
    scripted.model.script(big={"text": "Noted."})
    bot.start({"model": {"provider": "custom", "default": "big", "base_url": f"{URL}/lab/v1"}})
    context = SimpleNamespace(hosted=agent)

    def run(*names):
        def last_runs():
            return {job["name"]: job.get("last_run_at") for job in agent.cron_jobs()}

        before = last_runs()
        tools.run(*apart.inside, "python", "-c", TRIGGER.format(list(names)), env=apart.env)
        eventually(lambda: all(last_runs()[name] != before[name] for name in names), seconds=90, pause=0.1)
        problems = [each.finding for each in jobs.jobs(context)]
        findings.note(each.id for each in problems)
        return [f"{each.id}: {each.message}" for each in problems]

    assert jobs.jobs in checks._CHECKS
    assert sorted(run("idle", "quiet", "broken", "hidden")) == [
        "cron.failed: The last run of broken failed.",
        "cron.failed: The last script of hidden failed.",
    ]
    works = {labels["name"]: value for name, labels, value in metrics._jobs(context) if name == "job_last_run_ok"}
    assert works == {"idle": True, "quiet": True, "broken": False, "hidden": False}
    mended.touch()
    assert run("both", "broken", "hidden") == []

    heard = [call["heard"] for call in scripted.model.calls()]
    assert [text for text in heard if all(each in text for each in ("for-the-file", "7 leases", "Count them."))]
    assert not [text for text in heard if "Never asked." in text]
    [sent] = [each["text"] for each in bot.telegram.sent() if "Cronjob" in each["text"] or "Noted" in each["text"]]
    assert ("both" in sent, "Noted" in sent, "the-detail" in str(bot.telegram.sent())) == (True, True, False)
