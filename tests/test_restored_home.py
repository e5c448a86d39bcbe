"""What a restored or carried home keeps, and what it loses."""

import base64
import json
import os
import shutil

import pytest

from hermesctl.base import envfile, files, typed, yamlfile
from hermesctl.contract import layout
from hermesctl.hermes import approvals, declared
from hermesctl.services.git import sync, working_copy
from hermesctl.services.restore import allowed, brain, logins, old_home
from support import declare, releases, tools
from support.running import use_release


def jwt(**claims):
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.x"


def store(**entry):
    return {"credential_pool": {"p": [{"auth_type": "oauth", "access_token": "t"} | entry]}}


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ({"last_refresh": "2026-01-01T00:00:00Z"}, {"last_refresh": "2026-01-01T00:00:00-01:00"}),
        ({"access_token": jwt(exp=1_800_000_000)}, {"access_token": jwt(exp=1_800_000_001)}),
        ({"expires_at_ms": 1_700_000_000_000}, {"expires_at": "2026-01-01T00:00:00+00:00"}),
        ({"access_token": ""}, {}),
    ],
)
def test_the_newer_login_goes_on_wherever_it_is(older, newer):
    for pair in ((older, newer), (newer, older)):
        assert (
            logins.merged(*(store(**each) for each in pair))[0]["credential_pool"] == store(**newer)["credential_pool"]
        )


def test_in_doubt_the_live_login_stays_and_no_api_key_comes_back():
    restored = store(access_token="old", last_refresh="2030-01-01T00:00:00Z")
    restored["credential_pool"] |= {
        "q": [{"auth_type": "api_key", "source": "manual", "access_token": "revoked"}],
        "r": 1,
    }
    merged, notes = logins.merged(restored, store(access_token="live"))
    assert (merged["credential_pool"], "a key for q" in notes[-1]) == (
        store(access_token="live")["credential_pool"],
        True,
    )


def test_only_what_is_harmless_declared_approved_or_there_already_comes_back(machine):
    hosted, home = machine.agent, layout.HERMES_HOME
    files.write(hosted.config_file, "skills: {external_dirs: [/a]}\n")
    files.write(home / ".env", "SAME=1\nROTATED=new\n")
    files.write(layout.HOME / ".ssh/authorized_keys", "now")
    files.write(home / "mcp-tokens/a.json", "live")
    live = allowed.present(hosted)
    digest = files.digest("1")
    approvals.write(hosted, {"env": {"FINE": digest, "WP_KEY": digest}, "config": {"terminal.cwd": files.digest("/b")}})

    config = "display: {skin: x}\nskills: {external_dirs: [/a]}\nterminal: {cwd: /b}\nmcp_servers: {x: {command: x}}\n"
    files.write(hosted.config_file, config + "telegram: {allow_from: ['*']}\nstt: {api_key: literal-secret}\n")
    files.write(home / ".env", "SAME=1\nROTATED=old\nFINE=1\nWP_KEY=1\nLEAKED=1")
    for path in (layout.HOME / ".ssh/authorized_keys", home / "mcp-tokens/a.json", home / "gateway.json"):
        files.write(path, "then")
        os.utime(path, (1, 1))
    notes = " ".join(allowed.narrow(hosted, live, declare.desired(audit={"forbidden_secrets": "WP_*"}).config))

    assert list(yamlfile.read(hosted.config_file)) == ["display", "skills", "terminal"]
    assert envfile.read(home / ".env") == {"SAME": "1", "FINE": "1", "ROTATED": "new"}
    assert [path.read_text() for path in live.files] == ["now", "live"]
    for names in (
        "mcp_servers.x, stt.api_key, telegram.allow_from",
        "LEAKED, WP_KEY",
        "gateway.json, ~/.ssh/authorized_keys",
    ):
        assert names in notes
    files.write(hosted.config_file, "a: [")
    assert "host's own stays" in next(allowed.require_a_config(hosted, live))
    assert yamlfile.read(hosted.config_file) == live.config


@pytest.fixture
def clones(machine):
    """A function that commits in the owner's clone and pushes, and the restored clone."""
    remote, owners, restored = (machine.root / name for name in ("remote.git", "owners", "home/hermes/brain"))
    tools.run("git", "init", "-q", "--bare", "-b", "main", remote)
    tools.run("git", "clone", "-q", remote, owners)

    def push(*options, **texts):
        for name, text in texts.items():
            (owners / name).unlink() if text is None else files.write(owners / name, text)
        identity = "-c user.name=o -c user.email=o@example"
        tools.run(
            "sh", "-ec", f"git add -A; git {identity} commit -qm Edit {' '.join(options)}; git push -qf", cwd=owners
        )

    push(clash="base", deleted="base", reverted="base")
    tools.run("git", "clone", "-q", remote, restored)
    sync.run(machine.agent, restored)
    return push, restored


def texts_in(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}


def test_the_brains_newer_commits_win_and_no_edit_is_lost(machine, clones):
    push, restored = clones
    for name in ("clash", "deleted", "reverted", "unsynced", "regretted"):
        files.write(restored / name, "edit")
    push(reverted="edit", regretted="edit")  # the old host has synced these after its backup
    push(clash="newer", deleted=None, reverted="base", regretted=None)
    note, changed = brain.catch_up(machine.agent, restored)
    assert "clash, deleted, unsynced. To take one back" in changed
    assert texts_in(restored) == {"clash": "newer", "reverted": "base", "unsynced": "edit"}
    side = note.removesuffix(".").split()[-1]
    shown = tools.run(
        "git", "-C", machine.root / "remote.git", "show", f"{side}:clash", f"{side}:deleted", "main:unsynced"
    )
    assert (shown, working_copy.outcome(restored).trouble) == ("edit" * 3, "")


def test_a_forge_that_was_lost_too_does_not_empty_the_restored_brain(machine, clones):
    push, restored = clones
    before = texts_in(restored)
    push("--amend", clash="", deleted=None)
    assert "as it was restored" in brain.catch_up(machine.agent, restored)[0]
    shutil.rmtree(machine.root / "remote.git")
    assert "cannot be reached" in brain.catch_up(machine.agent, restored)[0]
    assert texts_in(restored) == before


def test_the_unsynced_edits_of_the_replaced_home_stay_out_of_the_way(machine, clones):
    replaced, remote = clones[1], ("git", "-C", machine.root / "remote.git")
    assert brain.set_aside(machine.agent, replaced) == []
    files.write(replaced / "clash", "damage")
    side = brain.set_aside(machine.agent, replaced)[0].removesuffix(".").split()[-1]
    assert tools.run(*remote, "show", "main:clash", f"{side}:clash") == "basedamage"


def test_an_old_job_is_carried_unless_it_is_declared_now(machine):
    job = {"schedule": "every 1d", "prompt": "a"}
    cron = declare.desired(cron=dict.fromkeys(("Daily-news", "twin", "other"), job), brain="forge:brain.git").cron
    files.write_record(declared.file_of("cron"), typed.dump(cron))
    files.write_json(layout.HERMES_HOME / "cron/jobs.json", {"jobs": [{"id": "0", "name": "here"}]})
    prompts = [
        ("Daily news", "a ~/.hermes/skills/b"),
        ("twin", "a"),
        ("twin", "b"),
        ("other", "b"),
        ("brain sync", ""),
        ("own", "a"),
    ]
    jobs = [{"id": f"x{number}", "name": name, "prompt": text} for number, (name, text) in enumerate(prompts)]
    files.write_json(layout.HOME / "old/cron/jobs.json", {"jobs": jobs})
    notes = " ".join(old_home.lay_over(machine.agent, layout.HOME / "old"))
    assert ("stay behind: Daily-news." in notes, "other (moved in) is paused" in notes) == (True, True)
    names = [job["name"] for job in machine.agent.cron_jobs()]
    assert names == ["here", *["twin (moved in)"] * 2, "other (moved in)", "brain sync", "own"]


def test_an_old_skill_does_not_take_the_place_of_its_declared_copy(machine):
    desired = declare.desired(skills={"rss": {"description": "News", "text": "Read."}})
    for part in (desired.cron, desired.config):
        files.write_record(declared.file_of(part.part), typed.dump(part))
    for name in ("rss", "own"):
        files.write(layout.HOME / f"old/skills/web/{name}/SKILL.md", "Old.")
    assert "kept in replaced-skills" in " ".join(old_home.lay_over(machine.agent, layout.HOME / "old"))
    places = {path.parent.name: path.relative_to(layout.HERMES_HOME) for path in layout.HERMES_HOME.rglob("SKILL.md")}
    assert (places["own"].parts[0], places["rss"].parts[0]) == ("skills", "replaced-skills")


@releases.on_one_release
def test_a_carried_job_does_not_get_every_server_in_place_of_its_own(machine, hermes_venv, loopback_only):
    machine.real.append(python := str(hermes_venv / "bin/python"))
    use_release(interpreter=python)
    desired = declare.desired(mcp_servers={"notes": {"command": "notes"}})
    for part in (desired.cron, desired.config):
        files.write_record(declared.file_of(part.part), typed.dump(part))
    lists = [["web", "wiki"], ["web"], ["wiki", "notes"]]
    jobs = [{"id": str(number), "name": f"j{number}", "enabled_toolsets": each} for number, each in enumerate(lists)]
    files.write_json(layout.HOME / "old/cron/jobs.json", {"jobs": jobs})
    assert list(old_home.lay_over(machine.agent, layout.HOME / "old")) == [
        "The job j0 gets no MCP server, as this host lacks wiki."
    ]
    assert [job["enabled_toolsets"] for job in machine.agent.cron_jobs()] == [["web", "wiki", "no_mcp"], *lists[1:]]


@pytest.mark.parametrize(("version", "place"), [("0.19.0", "profiles"), ("0.21.5", "profiles.restored-2")])
def test_a_profile_that_hermes_would_serve_is_set_aside(machine, version, place):
    use_release(version)
    for name in ("profiles/work/SOUL.md", "profiles.restored/old", "config.yaml"):
        files.write(layout.HERMES_HOME / name, "")
    list(allowed.narrow(machine.agent, allowed.present(machine.agent), declare.desired().config))
    assert list(layout.HERMES_HOME.glob("*/work")) == [layout.HERMES_HOME / place / "work"]
