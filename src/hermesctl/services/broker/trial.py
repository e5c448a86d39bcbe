"""A second broker, with the keys and hosts of a new declaration. Only the proofs of a converge are led to it.

So a new key is proved the way it will be used, while the agent goes on with the old one and never has either.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from hermesctl.base import files
from hermesctl.base.run import Run
from hermesctl.broker.settings import TRIAL
from hermesctl.contract import layout
from hermesctl.contract.desired import Broker
from hermesctl.hermes import brokered
from hermesctl.services.broker import authority, instance, redirects


@dataclass(frozen=True)
class Planned:
    """The broker that the agent is going to have."""

    keys: dict[str, str] = field(repr=False)
    running: Callable[[], AbstractContextManager[list[str]]]  # it yields the options of systemd-run that lead to it

    @classmethod
    def live(cls) -> Self:
        return cls(brokered.real_keys(), lambda: nullcontext([]))


@contextmanager
def running(declared: Broker, keys: dict[str, str], build: Path, unit: str) -> Iterator[list[str]]:
    unit_file, bundle = layout.RUN / f"systemd/system/{TRIAL}.service", layout.RUN / "hermes-host-trial.crt"
    try:
        instance.ensure_the_ca(TRIAL, declared, Run())
        instance.write(TRIAL, planned := instance.planned(TRIAL, declared, keys, build, unit))
        live = files.read_any_text(layout.BROKER_CA)  # of two CAs with one name, a client may try only the first
        trusted = files.read_any_text(layout.CA_BUNDLE).replace(live, "")
        files.write(bundle, authority.certificate_in(Path(planned.authority)) + trusted, 0o644)
        # It ends by itself, should the converge be killed.
        files.write(unit_file, f"{unit}\n[Service]\nRestart=no\nRuntimeMaxSec=1h\n", 0o644)
        instance.restart(TRIAL)
        yield [
            f"--property=Group={redirects.TRIAL_GROUP}",
            f"--property=SupplementaryGroups={layout.USER}",
            f"--property=BindReadOnlyPaths={bundle}:{layout.CA_BUNDLE}",
        ]
    finally:
        instance.remove(TRIAL, unit_file)
        bundle.unlink(missing_ok=True)
