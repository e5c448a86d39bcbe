"""What a host tells the workstation before it is retired. It holds names, and never a secret's value."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Credential:
    name: str
    file: str
    provider: str = ""


@dataclass(kw_only=True)
class Report:
    is_stopped: bool = False
    saved: list[str] = field(default_factory=list)  # each as a sentence
    unsaved: list[str] = field(default_factory=list)  # why something may be lost
    declared: list[str] = field(default_factory=list)  # the agent's secrets, as of the last converge
    own: list[Credential] = field(default_factory=list)  # those in its home
    unread: list[str] = field(default_factory=list)  # why a file that may hold more could not be read
    public_key: str = ""
    packages: list[str] = field(default_factory=list)  # those of Debian that we have brought in
