"""hermes_backup in the inventory."""

import pytest

from hermes_host.inventory import fleet, host
from support import roles, tools
from support.declare import desired, problems, settings, with_secrets

SECRETS = with_secrets("RESTIC_PASSWORD")
REPOSITORY = {"repository": "s3:backup.example/hermes"}


def test_its_secrets_are_roots_alone_unless_the_agent_has_its_own():
    secrets = with_secrets("RESTIC_PASSWORD", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "B2_OWN", "OTHER")
    state = desired(backup=REPOSITORY | {"env": {"AWS_SECRET_ACCESS_KEY": "${OTHER}"}}, secrets=secrets)
    assert state.backup.secret_names == ["AWS_ACCESS_KEY_ID", "OTHER", "RESTIC_PASSWORD"]
    assert state.config.secret_names == ["AWS_SECRET_ACCESS_KEY", "B2_OWN", "OPENROUTER_API_KEY", "TELEGRAM_BOT_TOKEN"]
    assert problems(backup=REPOSITORY, secrets=SECRETS, posture="guests") == []


@pytest.mark.parametrize(
    ("written", "calendar", "hours"),
    [("3:30", "03:30", 24), ("sunday 23:05", "Sun 23:05", 168), ("hourly", "hourly", 1)],
)
def test_schedules(written, calendar, hours):
    state = desired(backup=REPOSITORY | {"schedule": written}, secrets=SECRETS)
    timer = roles.tasks_of(state, "gateway")["units.gateway"].content["hermes-backup.timer"]
    assert (f"OnCalendar={calendar}\n" in timer, state.backup.hours) == (True, hours)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"secrets": with_secrets()}, "needs the secret RESTIC_PASSWORD"),
        ({"backup": {}}, "repository: is required"),
        ({"backup": {"repository": "https://backup.example"}}, "must be a restic repository"),
        ({"backup": {"repository": "rest:https://me:hunter2@backup.example"}}, "holds a password"),
        ({"backup": {"repository": "/home/hermes/backups"}}, "outside /home/hermes"),
        ({"backup": {"repository": "rest:https://me:${NONE}@backup.example"}}, "needs the secret NONE"),
        ({"backup": REPOSITORY | {"schedule": 810}}, "Put the time in quotes"),
        ({"backup": REPOSITORY | {"schedule": "24:00"}}, "must be a time"),
        ({"backup": REPOSITORY | {"keep": {"daily": 0, "weekly": 0, "monthly": 0}}}, "keeps nothing"),
        ({"backup": REPOSITORY | {"env": {"AWS_SECRET_ACCESS_KEY": "hunter2"}}}, "is a secret"),
        ({"backup": REPOSITORY | {"env": {"RESTIC_PASSWORD_FILE": "/a"}}}, "follows from repository"),
        ({"mcp_servers": {"a": {"command": "a", "env": {"P": "${RESTIC_PASSWORD}"}}}}, "could delete its backups"),
        ({"env": {"AWS_DEFAULT_REGION": "eu"}}, "move it to hermes_backup.env"),
    ],
)
def test_mistakes_are_named(changes, cause):
    said = " ".join(map(str, problems(**{"backup": REPOSITORY, "secrets": SECRETS} | changes)))
    assert (cause in said, "hunter2" in said) == (True, False), said


def test_hosts_go_by_their_names_a_key_may_have_lines_and_a_trial_backs_nothing_up(tmp_path):
    def declared(number, **backup):
        secrets = SECRETS | {"RESTIC_SSH_KEY": "-----BEGIN\nkey\n", "TELEGRAM_BOT_TOKEN": f"{number}:bot-secret"}
        return settings(backup=REPOSITORY | backup, secrets=secrets)

    path = tmp_path / "hosts.yaml"
    tools.write_inventory(path, a=declared(1), b=declared(2, name="old"), c=declared(3) | {host.TRIAL: True})
    backups = [each.desired.backup for each in fleet.valid([path], "required")]
    assert [each and each.name for each in backups] == ["a", "old", None]
    tools.write_inventory(path, a=declared(1), b=declared(2, name="a"), c=declared(3) | {"hermes_backup": None})
    said = " ".join(map(str, fleet.check([path])[1]))
    assert ("use the same repository and name" in said, "RESTIC_SSH_KEY: begins or ends with" in said) == (True, True)


@pytest.mark.parametrize("is_a_secret", [False, True])
@pytest.mark.parametrize(
    ("address", "helpers"),
    [("rclone:cloud:lab", ["rclone"]), ("sftp:me@nas:lab", ["openssh-client"]), ("/mnt/a:b", [])],
)
def test_a_repository_gets_its_helper_also_when_its_address_is_a_secret(tmp_path, address, helpers, is_a_secret):
    backup = {"repository": "${WHERE}" if is_a_secret else address}
    declared = settings(backup=backup, secrets=SECRETS | ({"WHERE": address} if is_a_secret else {}))
    [found] = fleet.valid([tools.write_inventory(tmp_path / "hosts.yaml", a=declared)], "required")
    assert roles.tasks_of(found.desired, "backup")["backup"].packages == ["restic", *helpers]


def test_a_variable_of_ones_own_that_has_had_this_name_all_along_is_left_alone(tmp_path):
    own = settings() | {"hermes_backup": True, "hermes_ignore_vars": ["hermes_backup"]}
    [found] = fleet.valid([tools.write_inventory(tmp_path / "hosts.yaml", a=own)], "required")
    assert (found.desired.backup, "is not applied" in str(found.problems)) == (None, True)
