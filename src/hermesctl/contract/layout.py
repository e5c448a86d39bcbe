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
LIBRARY = Path("/usr/local/lib/hermesctl")  # a link to its modules
OPT = Path("/opt/hermes")
RELEASES = OPT / "releases"
UV = OPT / "uv"
TOOLS = OPT / "tools"
NPM = OPT / "npm"
NPM_TOOLS = OPT / "npm-tools"
OWN_PACKAGES = OPT / "packages"  # hermes_tools.pip and npm
PLUGINS = OPT / "plugins"
MITMPROXY = OPT / "mitmproxy"
EMPTY = OPT / "empty"
SKILLS = OPT / "skills"  # the declared ones, which the agent can read and not change

DEBIANS_PYTHON_SITE = Path("/usr/local/lib/python3.13/dist-packages")
LOCAL_TIME = Path("/etc/localtime")
ZONES = Path("/usr/share/zoneinfo")
PYTHON_WHEELS = Path("/usr/share/python-wheels")  # python3-venv brings them
APT_DOWNLOADS = Path("/var/cache/apt/archives")
LOCAL_CAS = Path("/usr/local/share/ca-certificates")
OUR_CAS = "hermes-host-*.crt"  # in that folder
BROKER_CA = LOCAL_CAS / "hermes-broker.crt"
CA_BUNDLE = Path("/etc/ssl/certs/ca-certificates.crt")
RESOLVERS = Path("/etc/resolv.conf")
CHROMIUM_CAS = Path("/etc/chromium/policies/managed/hermes-host-cas.json")
DAILY_UPDATES = Path("/etc/apt/apt.conf.d/99hermes-host")

SSHD_CONFIG = Path("/etc/ssh/sshd_config.d/00-hermes-host.conf")  # sshd takes the first value that it reads
AUTHORIZED_KEYS = Path("/etc/ssh/hermes-host.authorized_keys")
ROOTS_KEYS = Path("/root/.ssh/authorized_keys")

# Root's records. All can read those that are free of secrets.
STATE = Path("/var/lib/hermes-host")
AGENT_KEYS = STATE / "agent-keys.json"
APPLIED = STATE / "applied"
APPROVALS = STATE / "approved.json"
BACKUP_STATE = STATE / "backup.json"
HELD_VERSIONS = STATE / "held.json"
HOST_NAME = STATE / "name.json"
LAST_AUDIT = STATE / "watch.json"
MONITOR_STATE = STATE / "check.json"
PACKAGE_LEDGER = STATE / "packages.json"
PRUNED = STATE / "pruned"  # what `up --prune` has removed
RELEASE_RECORD = STATE / "release.json"
RESTORE_JOURNAL = STATE / "restore.json"
SECRET_DIGESTS = STATE / "secrets.json"
SPEND = STATE / "spend.json"
STARTED = STATE / "started"  # its time is that of the last `start`
STOPPED = STATE / "stopped"
UNDO_LOG = STATE / "way-back.json"
UPGRADE_JOURNAL = STATE / "upgrade.json"
USAGE_LEDGER = STATE / "usage.db"

BROKER_USER = "hermes-broker"
BROKER_SETTINGS = Path("/etc/hermes-broker")  # root writes these, and the broker's user reads them
BROKER_STATE = Path("/var/lib/hermes-broker")
BROKER_LOGINS = BROKER_STATE / "logins.json"
BROKER_USAGE = BROKER_STATE / "usage.json"

BACKUP_WORK = HOME.with_name(".hermes-backup")  # its name is part of a snapshot's format
RESTIC_CACHE = Path("/var/cache/hermes-backup")

METRICS = Path("/var/lib/prometheus/node-exporter/hermes.prom")  # in the folder that Debian's node_exporter reads

UNIT = "hermes-gateway.service"
EXPORTER_UNIT = "prometheus-node-exporter.service"
BROKER_UNIT = "hermes-broker.service"
SWAMP_UNIT = "hermes-swamp.service"
DASHBOARD_UNIT = "hermes-dashboard.service"
UNITS = Path("/etc/systemd/system")
VENDOR_UNITS = Path("/usr/lib/systemd/system")
TIMER_STAMPS = Path("/var/lib/systemd/timers")
LINGERING = Path("/var/lib/systemd/linger")
RUN = Path("/run")
CONVERGE_LOCK = RUN / "hermes-host.lock"
LOCK_HOLDER = RUN / "hermes-host.holder"  # there while a converge or a rollback has the lock
BACKUP_LOCK = RUN / "hermes-host-backup.lock"
MONITOR_LOCK = RUN / "hermes-host-check.lock"
MONITOR_STATE_IN_RAM = RUN / "hermes-host-check.json"
LAST_AUDIT_IN_RAM = RUN / "hermes-host-audit.json"
LAST_REHEARSAL = RUN / "hermes-host-rehearsal.json"
ROLLBACK_CONSENT = RUN / "hermes-host-rollback.json"
STOPPED_IN_RAM = RUN / "hermes-host-stopped"
GATEWAY_RUNTIME = RUN / "hermes-gateway"
LOADED_DIGEST = GATEWAY_RUNTIME / "stamp.json"
PLUGIN_REPORT = GATEWAY_RUNTIME / "plugins.json"  # a traffic.PluginReport
