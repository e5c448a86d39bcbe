"""Each cron job as Hermes would run it, now and in the coming weeks."""

import json
import os
import pwd
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from hermesctl import audit
from hermesctl.audit import jobs
from hermesctl.audit.effective.jobs import FACET
from hermesctl.base import envfile
from hermesctl.base.run import Run
from hermesctl.contract import layout, shebang
from hermesctl.contract.desired import Cron, Job
from hermesctl.hermes.agent import Agent
from hermesctl.hermes.declared import Declared
from hermesctl.resources import cron_jobs
from support import declare, findings, places, tools
from support.findings import expect
from support.releases import on_one_release

TELEGRAM = "TELEGRAM_BOT_TOKEN=1:token-of-the-bot\nTELEGRAM_ALLOWED_USERS=1001\nTELEGRAM_HOME_CHANNEL=1001\n"
START = (datetime.now(UTC) + timedelta(days=2)).replace(hour=7, minute=0, second=0, microsecond=0)
DAILY = {"kind": "cron", "expr": "0 7 * * *"}
GROUP = {"platform": "telegram", "chat_id": "-7"}
RUN_ALL = """
import json
from cron.jobs import load_jobs
from hermesctl.bridge import api
print(json.dumps({job["name"]: api._run_job_script(job["script"])[1] for job in load_jobs()}))
"""


@pytest.fixture
def agent(home, monkeypatch):
    places.move(monkeypatch, layout.STATE, home.path.parent / "state")
    for name, value in (home.env | {"HERMES_TIMEZONE": "UTC"}).items():
        monkeypatch.setenv(name, str(value))
    home.write(".env", f"{TELEGRAM}HERMES_TIMEZONE=UTC\n")
    return Agent(pwd.getpwuid(os.geteuid()), home.path, home.path.parent / "managed", home.venv / "bin/hermes")


def job(name, schedule=DAILY, times=None, **fields):
    usual = {"id": name.encode().hex(), "name": name, "prompt": "Report.", "deliver": "telegram", "schedule": schedule}
    return usual | {"next_run_at": START.isoformat(), "repeat": {"times": times, "completed": 0}} | fields


def once(name, times=1, **fields):
    return job(name, {"kind": "once", "run_at": START.isoformat(), "display": "once in 30m"}, times, **fields)


def audited(agent):
    """Return the findings about jobs, and the jobs' effective state."""
    state, parts = {}, ["gate", "release", "jobs", FACET.part, "declared", FACET.baseline_part]
    found = audit.run(agent, checks=[jobs.next_runs, jobs.endings, FACET], parts=parts, state=state)
    findings.note(each.id for each in found)
    return [f"{each.severity} {each.id}: {each.message} {each.fix}" for each in found], state["jobs"]


def exactly(found, *wanted):
    expect(found, *wanted)
    assert len(found) == len(wanted), "\n".join(found)


def converge(home, agent, monkeypatch, desired):
    home.write("../managed/.env", envfile.render(desired.config.env | declare.with_secrets()))
    home.write("../managed/config.yaml", yaml.safe_dump(desired.config.managed))
    home.write("config.yaml", yaml.safe_dump(desired.config.home))
    home.write(".env", "")
    cron_jobs.reconcile(agent, desired.cron, Run())
    monkeypatch.setattr(Declared, "config", lambda _: desired.config)
    monkeypatch.setattr(Declared, "cron", lambda _: desired.cron)


def day(later):
    return (START + timedelta(days=later)).date()


def test_what_hermes_passes_over_in_the_agents_jobs_is_named(home, agent, release):
    scripts = {
        "venv.py": "#!/srv/venv/bin/python",
        "perl.sh": "#!/usr/bin/env -S TOKEN=hush perl -w",
        "strict.sh": "#!/bin/bash -e",
        "any.py": "#!/usr/bin/env python3",
        "same.py": f"#!{home.venv}/bin/python3",
        "posix.sh": "#!/bin/sh",
    }
    for name, line in scripts.items():
        home.write(f"scripts/{name}", f"{line}\nopen('ran', 'w')\n" if name.endswith("py") else f"{line}\n: > ran\n")
    listed = [
        *(job(name, script=name, no_agent=True) for name in scripts),
        job("chosen", script="any.py", no_agent=True, interpreter="/usr/bin/python3"),
        job("moved", script="posix.sh", no_agent=True, workdir=str(home.path)),
        job("bare", origin=GROUP),
        job("back", origin=GROUP, deliver="origin"),
        job("asking", enabled_toolsets=["todo", "clarify"]),
    ]
    home.write("cron/jobs.json", {"jobs": listed})
    found, state = audited(agent)
    of_0_19 = [
        "warn effect.job: The target of the job bare. In effect: telegram:-7. The job asks for: telegram:1001",
        "warn effect.job: The folder of the script of the job moved. In effect: that of the scripts",
    ]
    exactly(
        found,
        "warn effect.job: The interpreter of the job venv.py. In effect: .*/python.* asks for: /srv/venv/bin/python",
        "warn effect.job: The interpreter of the job perl.sh. In effect: .*/bash. The job asks for: perl -w",
        "warn effect.job: The interpreter of the job strict.sh. .* asks for: /bin/bash -e",
        "warn effect.job: The toolsets of the job asking. In effect: todo. The job asks for: todo, clarify",
        "info cron.target: These jobs deliver to telegram:1001: venv.py, ",
        r"info cron.target: These jobs deliver to telegram:-7: (bare, )?back\.",
        *(of_0_19 if release == "0.19.0" else ()),
        *(["warn effect.job: The interpreter of the job chosen"] if release != "0.22.2" else ()),
    )
    assert (state["back"]["delivers_to"], list(home.path.rglob("ran"))) == (["telegram:-7"], [])


def test_a_job_that_will_stop_is_named_with_the_date_and_the_cause(home, agent):
    def cron(expression):
        return {"kind": "cron", "expr": expression}

    listed = [
        job("thrice", times=3),
        job("spent", repeat={"times": 9, "completed": 8}),
        job("minutely", cron("* * * * *"), times=3 * 1440 + 60),
        job("dated", cron(f"0 7,8 {START.day} {START.month} * 0 {START.year}")),
        job("february", cron("0 7 30 2 *")),
        once("poll", prompt="Check the feed every 30 minutes."),
        once("watchdog", no_agent=True, script="a.sh"),
        once("five", times=5),
        job("fed", context_from=[b"thrice".hex()]),
        job("misled", context_from="steady"),
        # None of these is a fault.
        job("steady", {"kind": "interval", "minutes": 1}, context_from=[b"long".hex()]),
        job("long", times=500),
        job("birthday", cron(f"0 7 {START.day} {START.month} *"), times=1),
        once("weekly report reminder", prompt="Remind me of the weekly report."),
        once("running", repeat={"times": 1, "completed": 1}, run_claim={"at": START.isoformat(), "by": "a"}),
        *(job(f"more {number}", cron("* * * * *"), times=10**6 if number % 2 else None) for number in range(200)),
    ]
    home.write("scripts/a.sh", "true\n")
    home.write("cron/jobs.json", {"jobs": listed})
    found, state = audited(agent)
    exactly(
        found,
        f"warn cron.ends: thrice runs for the last time on {day(2)} at 07:00, as its `repeat` is 3",
        f"warn cron.ends: spent runs for the last time on {day(0)} at 07:00",
        f"warn cron.ends: minutely runs for the last time around {day(3)}",
        f"warn cron.ends: dated runs for the last time on {day(0)} at 08:00, as its schedule .* has no later date",
        "warn cron.unrunnable: february has no next run",
        *(f"warn cron.ends: {name} .* on {day(0)} .* is a one-shot" for name in ("poll", "watchdog", "five")),
        f"warn cron.ends: fed takes the output of thrice, which runs for the last time on {day(2)}",
        "warn cron.ends: misled takes the output of steady, which is no job that runs",
        "info cron.target",
    )
    assert [state[name]["runs_left"] for name in ("spent", "steady")] == [1, None]
    assert agent.cron_jobs() == listed


def test_a_declared_job_runs_as_it_says_and_is_compared_with_one_made_afresh(home, agent, monkeypatch):
    scripts = {
        "python": "#!/usr/bin/python3 -O\nimport sys; print(sys.executable, __debug__)\n",
        "awk": "#!/usr/bin/env -S WORD='two words' awk -f\nBEGIN { print ENVIRON[\"WORD\"] }\n",
        "plain": "echo ${BASH_VERSION:+bash}\n",
        "own-path": f"#!/usr/bin/env -S PATH={home.path}/bin:${{PATH}} rare\n",
        "absent": "#!/usr/bin/env no-such-language\n",
    }
    (home.path / "bin").mkdir()
    (home.path / "bin/rare").symlink_to("/bin/sh")
    desired = declare.desired(cron={name: {"schedule": "every 1h", "script": text} for name, text in scripts.items()})
    converge(home, agent, monkeypatch, desired)
    said = json.loads(tools.run(home.venv / "bin/python", "-c", RUN_ALL, env={"PYTHONPATH": tools.ROOT / "src"}))
    assert [said[name] for name in ("python", "awk", "plain")] == ["/usr/bin/python3 False", "two words", "bash"]

    stored = {each["name"]: each for each in agent.cron_jobs()}
    stored["plain"] |= {"repeat": {"times": 2, "completed": 0}, "deliver": "telegram:-7"}
    home.write("cron/jobs.json", {"jobs": list(stored.values())})
    home.write("scripts/declared-awk.sh", "echo\n")
    found, state = audited(agent)
    exactly(
        [each for each in found if not each.startswith("info")],
        "fail cron.unrunnable: The script of absent .* no-such-language is not installed.*hermes_tools.packages",
        "fail effect.job: The interpreter of the job awk. In effect: .*/bash. Declared: .*/awk -f",
        "fail effect.job: The target of the job plain. In effect: telegram:-7. Declared: telegram:111",
        "fail effect.job: The limit on the runs of the job plain. In effect: 2. Declared: none",
        "fail cron.ends: plain runs for the last time .* Run: hermes-host up",
    )
    assert state["python"]["interpreter"] == "/usr/bin/python3 -O"

    cron_jobs.reconcile(agent, desired.cron, Run())
    home.write(".env", "TELEGRAM_CRON_THREAD_ID=9\n")
    found = [each for each in audited(agent)[0] if " effect.job" in each]
    moved = "In effect: telegram:111:9. Declared: telegram:111. Remove TELEGRAM_CRON_THREAD_ID from"
    exactly(found, *(f"fail effect.job: The target of the job {name}. {moved}" for name in scripts))


def test_a_declared_job_may_deliver_nowhere_and_keeps_its_sources_and_its_folder(home, agent, monkeypatch, release):
    hourly = {"schedule": "every 1h", "script": "date", "deliver": "local"}
    reader = hourly | {"prompt": "Read.", "context_from": ["source"], "workdir": str(home.path)}
    desired = declare.desired(cron={"reader": reader, "source": hourly, "lost": reader | {"workdir": "/no/folder"}})
    converge(home, agent, monkeypatch, desired)
    stored = {each["name"]: each for each in agent.cron_jobs()}
    assert (stored["reader"]["context_from"], stored["reader"]["no_agent"]) == ([stored["source"]["id"]], False)
    home.write("cron/jobs.json", {"jobs": [*stored.values(), job("own", deliver="local")]})
    exactly(
        [each for each in audited(agent)[0] if "script of the job lost" not in each],
        "fail cron.unrunnable: lost runs without its folder",
        "warn cron.unrunnable: own delivers to `local`, which reaches nobody",
        *(["warn effect.job: The folder of the script of the job reader"] if release == "0.19.0" else ()),
    )
    cron_jobs.reconcile(agent, desired.cron, settled := Run(check=True))
    stored["reader"] |= {"context_from": [job("own")["id"]]}
    home.write("cron/jobs.json", {"jobs": list(stored.values())})
    cron_jobs.reconcile(agent, desired.cron, drifted := Run(check=True))
    assert (len(settled.changes), len(drifted.changes)) == (0, 1)


def test_a_converge_revives_a_declared_job_that_a_limit_has_ended(home, agent):
    cron = declare.desired(cron={"a": {"schedule": "every 1h", "script": "true"}}).cron
    cron_jobs.reconcile(agent, cron, Run())
    limit = "a = list_jobs()[0]['id']; update_job(a, {'repeat': {'times': 1, 'completed': 0}}); mark_job_run(a, True)"
    tools.run(home.venv / "bin/python", "-Ic", f"from cron.jobs import *; {limit}")
    assert not [each for each in agent.cron_jobs() if each["enabled"]]
    cron_jobs.reconcile(agent, cron, Run())
    [revived] = agent.cron_jobs()
    assert (revived["state"], revived["repeat"]["times"], bool(revived["next_run_at"])) == ("scheduled", None, True)


@on_one_release
@pytest.mark.parametrize("lost", ["nothing", "cron*.json"])
def test_a_job_that_ran_in_hermes_python_keeps_its_history(home, agent, lost):
    text = "#!/usr/bin/python3\nprint()\n"
    new = declare.desired(cron={"a": {"schedule": "every 1h", "script": text}}).cron
    fields = new.jobs["a"].fields | {"script": "declared-a.py"}
    old = Job(schedule="every 60m", paused=False, fields=fields, caps={})
    cron_jobs.reconcile(agent, Cron(jobs={"a": old}, scripts={"declared-a.py": text}, timezone=""), Run())
    before = agent.cron_jobs()[0] | {"last_status": "ok", "repeat": {"times": None, "completed": 4}}
    home.write("cron/jobs.json", {"jobs": [before]})
    for path in agent.state_dir.glob(lost):
        path.unlink()
    cron_jobs.reconcile(agent, new, Run())
    assert agent.cron_jobs() == [before | {"script": "declared-a.sh"}]


@pytest.mark.parametrize(
    ("line", "command"),
    [
        ("#! /bin/sh -e -u\r", ["/bin/sh", "-e", "-u"]),
        ("#!/usr/bin/env python3 -u", ["python3", "-u"]),
        ("#!/usr/bin/env -S -i -u A B='c d' uv run --script", ["uv", "run", "--script"]),
        ("#!/usr/bin/env", []),
    ],
)
def test_a_first_line_names_a_command_and_comes_back_from_its_launcher(line, command):
    words = shebang.named(f"{line}\nrest\n")
    assert (shebang.command(words), shebang.launched(shebang.launcher(words, "py"))) == (command, words)
    assert [shebang.file_behind("a.sh", text) for text in (shebang.launcher(words, "py"), line)] == ["a.py", "a.sh"]
