"""The agent's cron job survives a declared job of the same name."""

import pytest

from hermesctl.base.run import Run
from hermesctl.hermes import agent
from hermesctl.resources import cron_jobs
from support import tools
from support.declare import desired


@pytest.fixture
def hosted(home, monkeypatch):
    for name, value in home.env.items():
        monkeypatch.setenv(name, str(value))
    return agent.find()


def as_the_agent(home, code):
    tools.run(home.venv / "bin/python", "-Ic", f"from cron.jobs import *; {code}")


def create(prompt):
    return f"create_job(name='news', prompt='{prompt}', schedule='every 5h')"


def converge(hosted, prompt, **options):
    run, jobs = Run(**options), {"news": {"schedule": "every 1h", "prompt": prompt}} if prompt else {}
    cron_jobs.reconcile(hosted, desired(cron=jobs).cron, run)
    return [change.what for change in run.changes]


def prompts(hosted):
    return {job["name"]: job["prompt"] for job in hosted.cron_jobs()}


def test_the_agents_job_is_renamed_whether_it_came_first_or_later(home, hosted):
    as_the_agent(home, create("first"))
    [before] = hosted.cron_jobs()
    changes = ["rename the agent's cron job news to news (own)", "add the cron job news"]
    assert (converge(hosted, "declared", check=True), hosted.cron_jobs()) == (changes, [before])
    assert converge(hosted, "declared") == changes
    assert (hosted.cron_jobs()[0], converge(hosted, "declared")) == (before | {"name": "news (own)"}, [])

    as_the_agent(home, create("second"))
    converge(hosted, "changed")
    assert prompts(hosted) == {"news (own)": "first", "news": "changed", "news (own 2)": "second"}


@pytest.mark.parametrize(
    ("declared", "left"), [("declared", {"news (own)": "own", "news": "declared"}), (None, {"news": "own"})]
)
def test_a_job_that_the_agent_put_in_place_of_the_declared_one_is_kept(home, hosted, declared, left):
    converge(hosted, "declared")
    as_the_agent(home, f"remove_job(list_jobs()[0]['id']); {create('own')}")
    converge(hosted, declared)
    assert prompts(hosted) == left


@pytest.mark.parametrize(("lost", "prompt"), [("cron-ids.json", "changed"), ("cron*.json", "declared")])
def test_a_declared_job_is_not_doubled_when_its_record_is_missing(hosted, lost, prompt):
    converge(hosted, "declared")
    for path in hosted.state_dir.glob(lost):
        path.unlink()
    converge(hosted, prompt)
    assert prompts(hosted) == {"news": prompt}


def test_the_agents_job_is_adopted_if_it_is_declared_with_its_name_and_its_texts(home, hosted):
    for name in ("same", "other"):
        home.write(f"scripts/{name}.py", f"print('{name}')\n")
    scripted = (f"create_job(None, 'every 5h', '{n} disk', script='{n}.py', no_agent=True)" for n in ("same", "other"))
    as_the_agent(home, "; ".join(["create_job('Sum up.', 'every 5h', 'The news')", *scripted]))
    ids = [job["id"] for job in hosted.cron_jobs()]
    script = {"schedule": "every 5h", "script": "#!/usr/bin/env python3\nprint('same')\n"}
    jobs = {"The-news": {"schedule": "every 1h", "prompt": "Sum up."}, "same-disk": script, "other-disk": script}
    cron_jobs.reconcile(hosted, desired(cron=jobs).cron, Run())
    names = {job["id"]: job["name"] for job in hosted.cron_jobs()}
    assert ([names.pop(each) for each in ids], [*names.values()]) == (
        ["The-news", "same-disk", "other disk"],
        ["other-disk"],
    )
    cron_jobs.reconcile(hosted, desired(cron=jobs).cron, again := Run(check=True))
    assert again.changes == []
