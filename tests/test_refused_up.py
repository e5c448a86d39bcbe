"""What a host refuses in the preview stops `up` before the plan is applied to its container."""

from types import SimpleNamespace

import pytest

from hermes_host.commands import playbook, provision
from hermes_host.proxmox import planning
from hermesctl.base import files
from hermesctl.base.errors import Failure
from hermesctl.hermes import records, root_secrets
from hermesctl.resources import withdraw
from hermesctl.services.releases import downgrade
from support import declare


def older_release(machine):
    files.write_record(records.release_file(), {"id": "any", "version": "0.22.5"})
    downgrade.check(machine.agent, declare.desired(version="0.19.0").hermes)


def roots_secret(machine):
    root_secrets.keep(root_secrets.BACKUP, secrets := {"LOGIN": "of-the-server"})
    withdraw._refuse_roots_secrets(secrets, root_secrets.read())


@pytest.mark.parametrize("refuse", [older_release, roots_secret])
def test_the_plan_is_not_applied(machine, monkeypatch, refuse):
    with pytest.raises(Failure) as refusal:
        refuse(machine)
    workspace = SimpleNamespace(run=lambda *_: pytest.fail("the plan was applied"))
    outcome = playbook.Outcome(failures=[str(refusal.value)])
    monkeypatch.setattr(provision, "_ready", lambda *_: [SimpleNamespace(name="hermes", lxc=None)])
    monkeypatch.setattr(planning, "make", lambda *_, **__: planning.Plan(workspace, [], {}))
    monkeypatch.setattr(playbook, "run", lambda *_, **__: {"hermes": outcome})
    with pytest.raises(Failure, match=r"^Nothing was changed"):
        provision.up(None, confirmed=True)
