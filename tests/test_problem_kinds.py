"""One mistake is reported once, and shows no secret."""

import pytest

from hermes_host.inventory import fleet
from support import declare, tools

JOB = {"disk": {"schedule": "every 6h", "script": "df"}}
ENDPOINT_KEY = {"API_SERVER_KEY": "0123456789" + "abcdefghij"}


def problems(folder, **changes):
    host = declare.settings()
    changes["secrets"] = dict.fromkeys(host["hermes_secrets"], "1:long-enough-1") | changes.get("secrets", {})
    host |= {f"hermes_{name}": value for name, value in changes.items()}
    return fleet.check([tools.write_inventory(folder / "hosts.yaml", hermes=host)])[1]


@pytest.mark.parametrize(
    ("setting", "absent", "others"),
    [
        ("chat", {}, {"cron": JOB}),
        ("backup", None, {"secrets": {"RESTIC_PASSWORD": "a-long-password"}}),
        ("api", False, {"secrets": ENDPOINT_KEY}),
        ("env", {}, {"config": {"agent": {"system_prompt": "${PLACE}"}}}),
        ("posture", "personal", {"config": {"approvals": {"mode": "off"}}}),
    ],
)
def test_what_follows_from_an_invalid_setting_is_not_reported(tmp_path, setting, absent, others):
    def causes(value):
        return {each.for_lack_of for each in problems(tmp_path, **{setting: value}, **others)}

    assert f"hermes_{setting}" in causes(absent)
    assert f"hermes_{setting}" not in causes(["wrong"])


def test_the_key_of_a_setting_that_ends_in_env_is_not_taken_for_a_secret(tmp_path):
    model = {"provider": "lab", "model": "m", "base_url": "http://lab.example", "key_env": "not a name"}
    assert ("hermes_models", 0, "key_env") in [each.key for each in problems(tmp_path, models=[model])]
