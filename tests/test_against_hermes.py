"""What we assume about Hermes, asked of the real one."""

import json
import random
import re
from importlib.metadata import version

import pytest

from hermes_host.declaration.pins import releases
from hermesctl.base import envfile
from hermesctl.contract import providers
from hermesctl.contract.lint.known_keys import TABLES
from hermesctl.resources import program
from hermesctl.resources.cron_jobs import _ALSO_ACTED_ON
from support import known, tools
from support.declare import desired, problems
from support.releases import LOCKS


def in_hermes(venv, home, code, **env):
    return json.loads(tools.run(venv / "bin/python", "-I", "-c", code, env={"HERMES_HOME": home, **env}))


def test_the_table_of_providers_matches_the_registry(release, hermes_venv, loopback_only, tmp_path):
    code = """
import json
from hermes_cli.auth import PROVIDER_REGISTRY
print(json.dumps({each.id: [each.api_key_env_vars, each.auth_type] for each in PROVIDER_REGISTRY.values()}))
"""
    registry = in_hermes(hermes_venv, tmp_path, code)
    registry["lmstudio"][0] = []  # its key is optional
    listed = releases.known_to(release).providers
    assert set(providers.IN_EVERY_RELEASE) <= set(listed) <= set(providers.BUILT_IN)
    ours = {name: providers.BUILT_IN[name] for name in registry}
    assert {name: (list(provider.keys), provider.oauth) for name, provider in ours.items()} == {
        name: (keys, kind.startswith("oauth")) for name, (keys, kind) in registry.items()
    }


def test_a_secret_arrives_byte_for_byte_or_is_refused(hermes_venv, loopback_only, tmp_path):
    chance = random.Random(1)
    pieces = [*"ab \"'\\$#{}%=`é\n\t", "${HOME}", "$(id)", "{{ x }}", "\\n", "OPENAI_API_KEY=", "\u2028", "\0"]
    candidates = {
        f"S{number}{chance.choice(['', '_KEY'])}": "".join(chance.choices(pieces, k=chance.randint(1, 6)))
        for number in range(2000)
    }
    accepted = {name: value for name, value in candidates.items() if not envfile.why_unfit(name, value)}
    assert len(accepted) > 500
    (tmp_path / ".env").write_text(envfile.render(accepted))
    code = """
import json, os
from hermes_cli.env_loader import load_hermes_dotenv
load_hermes_dotenv()
print(json.dumps(dict(os.environ)))
"""
    loaded = in_hermes(hermes_venv, tmp_path / "home", code, HERMES_MANAGED_DIR=tmp_path)
    assert {name: loaded.get(name) for name in accepted} == accepted


@pytest.mark.slow
def test_the_table_of_each_release_is_current(release, root):
    assert known.table(release) == (releases.FOLDER / f"{release}.json").read_text(), "Run scripts/lock"
    assert known.known_keys(release) == (TABLES / f"{release}.json").read_text(), "Run scripts/lock"


def test_schedules_are_counted_with_the_library_of_each_release(release):
    assert f"\ncroniter=={version('croniter')} " in LOCKS[release].read_text()


def test_a_declared_job_is_compared_in_each_field_that_the_scheduler_reads(hermes_venv):
    sources = [path.read_text() for path in hermes_venv.glob("lib/*/site-packages/cron/scheduler*.py")]
    read = {name for text in sources for name in re.findall(r'\bjob\.get\("([a-z]\w+)', text)}
    compared = {*desired(cron={"a": {"schedule": "every 1h", "prompt": "p"}}).cron.jobs["a"].fields, *_ALSO_ACTED_ON}
    compared |= {"name", "schedule", "enabled", "repeat", "skill", "next_run_at"}
    its_own_records = r"id|execution_id|schedule_display|failure_streak|preflight_alerted|(last|manual_run)_.*|.*_claim"
    assert "workdir" in read
    assert [name for name in read - compared if not re.fullmatch(its_own_records, name)] == []


def test_validate_refuses_the_windows_that_hermes_refuses(hermes_venv, loopback_only, tmp_path):
    code = "from agent.model_metadata import MINIMUM_CONTEXT_LENGTH as least; print(least)"
    least = in_hermes(hermes_venv, tmp_path, code)
    assert problems(config={"model": {"context_length": least}}) == []
    [refusal] = problems(config={"model": {"context_length": least - 1}})
    assert (refusal.is_warning, "would answer no message" in refusal.message) == (False, True)


def test_hermes_lets_a_job_run_hermesctl(home, tmp_path):
    (tmp_path / "hermesctl").write_bytes(program.launcher())
    home.write("scripts/job.sh", f"exec {tmp_path}/hermesctl sync\n")
    code = "from cron.lifecycle_guard import check_gateway_lifecycle as check; check('', 'job.sh'); print('allowed')"
    assert tools.run(home.venv / "bin/python", "-c", code, env=home.env, cwd=tmp_path) == "allowed\n"
