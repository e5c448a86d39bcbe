"""The digests of what the gateway has loaded, and of its secrets, prove nothing once they have lost their shape."""

import pytest

from hermesctl.base import files, typed
from hermesctl.contract import layout
from hermesctl.services.configuration import managed
from support import running


@pytest.mark.parametrize("lost", [{"undeclared": ["a"]}, {"undeclared": {"a": 7}}, {"the unit": 7}])
def test_a_gateway_whose_digest_has_lost_its_shape_is_restarted(machine, unit, lost):
    assert machine.is_settled(running.GATEWAY)
    files.write_record(layout.LOADED_DIGEST, files.read_record(layout.LOADED_DIGEST) | lost)
    assert running.RESTART in machine.converge(running.GATEWAY).commands
    assert machine.is_settled(running.GATEWAY)


def test_digests_of_secrets_that_have_lost_their_shape_pass_nothing_until_a_converge(machine, unit):
    files.write_record(layout.SECRET_DIGESTS, {"digests": []})
    with pytest.raises(typed.Mismatch, match=r"secrets\.json: must be a mapping"):
        managed.changed_secrets(machine.agent)
    machine.converge(running.configuration(**running.SHARED), secrets=running.SECRETS)
    assert managed.changed_secrets(machine.agent) == []
