"""Where things live on a host."""

from pathlib import Path

USER = "hermes"
HOME = Path("/home/hermes")
HERMES_HOME = HOME / ".hermes"
PATH = "/usr/local/bin:/usr/bin:/bin"

# Hermes' managed scope: what stands here wins over the agent's own files.
MANAGED = Path("/etc/hermes")

BIN = Path("/usr/local/bin")
PROGRAM = BIN / "hermesctl"
OPT = Path("/opt/hermes")
RELEASES = OPT / "releases"
TOOLS = OPT / "tools"
NPM = OPT / "npm"
NPM_TOOLS = OPT / "npm-tools"
PLUGINS = OPT / "plugins"
EMPTY = OPT / "empty"
SKILLS = OPT / "skills"  # the declared ones, which the agent can read and not change

SSHD_CONFIG = Path("/etc/ssh/sshd_config.d/00-hermes-host.conf")  # sshd takes the first value that it reads
AUTHORIZED_KEYS = Path("/etc/ssh/hermes-host.authorized_keys")

# Root's records: readable by all, and free of secrets.
STATE = Path("/var/lib/hermes-host")

UNIT = "hermes-gateway.service"
SWAMP_UNIT = "hermes-swamp.service"
UNITS = Path("/etc/systemd/system")
VENDOR_UNITS = Path("/usr/lib/systemd/system")
RUN = Path("/run")
CONVERGE_LOCK = RUN / "hermes-host.lock"
GATEWAY_RUNTIME = RUN / "hermes-gateway"
LEASE = RUN / "hermes-host.lease"  # a live run touches it every HEARTBEAT_SECONDS
HEARTBEAT_SECONDS = 8
