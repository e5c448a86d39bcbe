"""Stand-ins for outside services, run as units inside the container."""

from hermes_host.commands import bundle
from hermes_host.commands.try_ import fake_services
from hermes_host.commands.try_.container import Container

_UNIT = """\
[Unit]
Description=Stand-in: {name}
Before=hermes-gateway.service

[Service]
ExecStart={command}
DynamicUser=yes

[Install]
WantedBy=multi-user.target
"""


def start(container: Container, name: str, command: str) -> None:
    container.put(f"/etc/systemd/system/{name}.service", _UNIT.format(name=name, command=command).encode())
    container.run("systemctl", "enable", "--now", name)


def start_scripted(container: Container) -> None:
    container.put("/usr/local/bin/scripted", bundle.program(fake_services), 0o755)
    start(container, "scripted", "/usr/local/bin/scripted serve")
