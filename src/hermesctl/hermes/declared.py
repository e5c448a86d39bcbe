"""What the last converge declared, for the commands that run on the host without Ansible."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from hermesctl.base import files, typed
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import desired, layout
from hermesctl.hermes import records

P = TypeVar("P", bound=desired.Part)


@dataclass(frozen=True)
class Declared:
    """The declaration's parts. Each is None before its first converge, and for a Hermes that we did not install."""

    is_hosted: bool = True

    def toolchain(self) -> desired.Toolchain | None:
        return self.part(desired.Toolchain)

    def mcp(self) -> desired.Mcp | None:
        return self.part(desired.Mcp)

    def brain(self) -> desired.Brain | None:
        return self.part(desired.Brain)

    def config(self) -> desired.Config | None:
        return self.part(desired.Config)

    def cron(self) -> desired.Cron | None:
        return self.part(desired.Cron)

    def gateway(self) -> desired.Gateway | None:
        return self.part(desired.Gateway)

    def policy(self) -> files.Data:
        return config.managed if (config := self.config()) else {}

    def models(self) -> list[files.Data]:
        return config.models if (config := self.config()) else []

    def platforms(self) -> list[str]:
        return gateway.platforms if (gateway := self.gateway()) else []

    def required(self, cls: type[P]) -> P:
        if (found := self.part(cls)) is None:
            raise Failure(f"{file_of(cls.part)} is missing or damaged.\nRun: hermes-host up")
        return found

    def part(self, cls: type[P]) -> P | None:
        return records.load(cls, file_of(cls.part)) if self.is_hosted else None


def file_of(part: str) -> Path:
    return layout.STATE / "desired" / f"{part}.json"


def keep(part: desired.Part, run: Run) -> None:
    cls = desired.PARTS[part.part]
    if earlier := Declared().part(cls):
        for title, value in part.read_from_the_record().items():
            before, after = _shown(earlier.read_from_the_record()[title]), _shown(value)
            if before != after:
                run.change(f"change {title}", before, after)
    run.keep(file_of(part.part), typed.dump(part, cls))


def _shown(value: Any) -> str:
    return json.dumps(typed.dump(value), indent=2, sort_keys=True) + "\n" if value else ""
