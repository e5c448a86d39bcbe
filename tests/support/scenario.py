"""Create and destroy a scenario's container: `python -m support.scenario create|destroy SCENARIO`."""

import hashlib
import io
import platform
import shutil
import sys
import tarfile
from contextlib import contextmanager
from pathlib import Path

from hermes_host.commands.try_ import fake_services, services
from hermes_host.commands.try_.container import Container
from hermes_host.declaration.pins.releases import FOR_A_NEW_HOST
from support import releases, templates, upstream

GUEST = Path(__file__).with_name("guest")
# The monitor would heal and alert in the middle of a test about something else.
NO_TICKS = "/etc/systemd/system/hermes-watch.timer.d/tests.conf"


def create(name, layers=""):
    container = templates.Sharing(name)
    container.remove()
    container.create(offline=True, layers=layers)
    furnish(container)
    shorten_waits(container)
    return container


def furnish(container, *, has_ticks=False):
    """Start the stand-ins for outside services."""
    for path in GUEST.glob("*.py"):
        container.put(f"/opt/tests/{path.name}", path.read_bytes(), 0o755)
    for path in Path(fake_services.__file__).parent.glob("*.py"):  # which scripted_server.py imports
        container.put(f"/opt/tests/hermes_host/commands/try_/fake_services/{path.name}", path.read_bytes())
    services.start(container, "scripted", "/opt/tests/scripted_server.py")
    services.start(container, "discord", "/opt/tests/discord_server.py")
    services.start(container, "http-mcp", "/opt/tests/mcp_server.py 18100")
    services.start(container, "search", "/opt/tests/search_server.py")
    container.put("/srv/www/page.html", b"<title>Lab page</title><h1>Served on loopback</h1>")
    services.start(container, "www", "/usr/bin/python3 -m http.server --bind 127.0.0.1 --directory /srv/www 18110")
    if not has_ticks:
        container.put(NO_TICKS, b"[Timer]\nOnCalendar=\nOnCalendar=2099-01-01\n")
    for timer in ("apt-daily", "apt-daily-upgrade"):  # nor may apt, where a test turns the daily updates on
        container.put(
            f"/etc/systemd/system/{timer}.timer.d/tests.conf", b"[Timer]\nOnCalendar=\nOnCalendar=2099-01-01\n"
        )
    container.run("cp", "/opt/tests/sitecustomize.py", "/etc/python3.13")


def shorten_waits(container):
    """See guest/sitecustomize.py."""
    container.put("/opt/tests/impatient", b"")


@contextmanager
def temporary(name):
    try:
        yield create(name, templates.with_base_packages())
    finally:
        Container(name).remove()


def mirror(container, file_name, program, content):
    """Serve a program as a vendor's archive. Gives the archive's sha256."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz", compresslevel=1) as archive:
        member = tarfile.TarInfo(program)
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    container.put(f"/srv/www/{file_name}", stream.getvalue())
    return hashlib.sha256(stream.getvalue()).hexdigest()


def spare_npx(container):
    """For a host that is going to have Node.js and a later release."""
    container.put("/usr/local/bin/npx", releases.quick_version("/usr/bin/npx", "9.2.0").encode(), 0o755)


def mirror_tofu(container):
    architecture = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
    tofu = Path(shutil.which("tofu")).read_bytes()
    digest = mirror(container, f"tofu_0.0.0_linux_{architecture}.tar.gz", "tofu", tofu)
    (container.folder / "tofu.sha256").write_text(digest)


if __name__ == "__main__":
    action, scenario = sys.argv[1:]
    guest = templates.Sharing(f"molecule-{scenario}")
    if action == "destroy":
        guest.remove()
    elif scenario == "workloads":
        from support import converged

        guest.remove()
        guest.create(offline=True, layers=converged.layers())
    elif scenario == "default":
        create(guest.name, templates.with_libraries())
        mirror_tofu(guest)
        spare_npx(guest)
        (guest.folder / "commit").write_text(upstream.commit(FOR_A_NEW_HOST))
        upstream.serve(guest)
    elif scenario == "upgrade":
        upstream.serve(create(guest.name, templates.with_base_packages()))
    else:
        create(guest.name)
