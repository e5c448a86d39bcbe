"""Every finding of the audit. The ids are public and stay; docs/audit-findings.md is generated from here."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Severity = Literal["fail", "warn", "info"]

_CONVERGE = "Run the playbook."
_DECLARE = "Declare it or remove it; or, as root, accept all such with: hermesctl approve"

# id: severity, what it means, the usual fix
CATALOGUE: dict[str, tuple[Severity, str, str]] = {
    "audit.incomplete": ("fail", "A check could not run, so it has not passed.", "Mend the cause, and audit again."),
    "drift": ("fail", "The host differs from its declaration.", _CONVERGE),
    "undeclared.config": ("warn", "A setting that nobody declared or approved.", _DECLARE),
    "undeclared.cron": ("warn", "A cron job that nobody declared or approved.", _DECLARE),
    "undeclared.env": ("warn", "A name in the agent's .env that nobody declared or approved.", _DECLARE),
    "undeclared.plugin": ("warn", "A plugin or hook that nobody declared or approved.", _DECLARE),
    "undeclared.skill": ("warn", "A skill that is neither declared, approved nor in the brain.", _DECLARE),
    "skills.staged": ("warn", "Skill writes await review.", "As an owner, send /skills pending in chat."),
    "config.syntax": (
        "fail",
        "A config does not parse, or repeats a key.",
        "Mend that line. `hermes config set` would wipe the file.",
    ),
    "config.type": (
        "fail",
        "A value has the wrong type, so Hermes ignores or misreads it.",
        "Write it as real YAML of that type.",
    ),
    "config.shadowed": ("fail", "Another block or .env overrides a setting.", "Keep one of the two."),
    "config.ineffective": (
        "fail",
        "A setting looks like a restriction and does nothing.",
        "Write it as the message says.",
    ),
    "config.route": (
        "warn",
        "The model chain has a leftover or incomplete entry.",
        "Remove it, then run: switch-model probe",
    ),
    "env.mangled": ("warn", "Hermes reads a .env line otherwise than it looks.", "Put one quoted value on each line."),
    "tools.effective": ("info", "The toolsets that a platform really gets.", ""),
    "tools.mismatch": (
        "fail",
        "A platform's toolsets are not those of its list or posture.",
        "List them in platform_toolsets with no_mcp, and name each plugin's in known_plugin_toolsets.",
    ),
    "posture.setting": ("fail", "Hermes does not see a setting as the posture has it.", "Set it, or run the playbook."),
    "posture.admins": (
        "fail",
        "Guests have commands that are for owners.",
        "Set allow_admin_from and group_allow_admin_from to the owners.",
    ),
    "posture.files": (
        "warn",
        "A guest's message can reach the host's files.",
        "Set gateway.strict, and terminal.cwd to an empty folder.",
    ),
    "posture.open": ("fail", "Anyone may talk to the agent.", "Remove that, and list the users."),
    "posture.identity": (
        "warn",
        "A shared bot runs as root, or can change its own code or policy.",
        "Give it a user of its own, and the policy to root.",
    ),
    "gateway.down": (
        "fail",
        "The gateway is not running.",
        "Start it. Its log says why it stopped: journalctl -u hermes-gateway",
    ),
    "gateway.absent": (
        "warn",
        "No gateway has ever run in this home.",
        "Start one, if the agent is meant to be in chat.",
    ),
    "gateway.looping": ("fail", "The gateway keeps restarting.", "Find the cause with: journalctl -u hermes-gateway"),
    "gateway.disconnected": (
        "fail",
        "A platform is not connected.",
        "Check its token and, on Discord, the Message Content Intent.",
    ),
    "gateway.duplicate": ("fail", "There is a second gateway, or a second unit for one.", "Stop and remove the other."),
    "gateway.elsewhere": (
        "fail",
        "The gateway runs from another home or release than the CLI.",
        "Make them agree, and restart it.",
    ),
    "gateway.no-linger": ("warn", "A user's unit will not start after a reboot.", "Run: loginctl enable-linger USER"),
    "home.second": ("warn", "There is a second Hermes home.", "Move what you need out of it, and delete it."),
    "plugin.not-loaded": (
        "fail",
        "The gateway has not loaded a declared plugin, or has loaded another copy.",
        "See logs/errors.log. Remove any other copy from plugins/, and restart it.",
    ),
    "secrets.forbidden": (
        "fail",
        "The host holds a secret that its declaration forbids.",
        "Remove it from .env, and rotate it.",
    ),
    "soul.size": ("fail", "SOUL.md is larger than declared.", "Move the details into a skill."),
    "link.broken": ("fail", "A link in the home leads nowhere.", "Restore what it led to, or remove it."),
    "login.missing": (
        "warn",
        "A provider of the chain has no login or key, so a fallback answers unnoticed.",
        "Add its key.",
    ),
    "login.exhausted": (
        "warn",
        "Hermes has set a credential aside.",
        "If it works again, run: hermes auth reset PROVIDER",
    ),
    "cron.failed": ("warn", "A job's last run or delivery failed.", "See: hermes cron list --all"),
    "cron.overdue": ("fail", "A job is long past its time, so the scheduler is not running.", "Restart the gateway."),
    "cron.unrunnable": (
        "warn",
        "A job lacks its script, will be skipped, or reports to nobody.",
        "Create it again, or declare it.",
    ),
    "brain.unpushed": ("warn", "The brain has not been pushed.", "For the cause, run: hermesctl sync"),
    "mcp.command": ("fail", "An MCP server's program is not there.", "Install it, and give its full path."),
    "mcp.tools": (
        "fail",
        "With --deep: an MCP server lists no tools.",
        "Check its command or url. Its output is in logs/mcp-stderr.log.",
    ),
    "mcp.ready": ("info", "With --deep: how many tools an MCP server lists.", ""),
    "model.skipped": (
        "warn",
        "With --deep: an entry was not probed, as its login is due for a refresh.",
        "Let Hermes use it once.",
    ),
    "model.probe": (
        "fail",
        "With --deep: an entry of the chain does not answer.",
        "Mend it, or run: switch-model next",
    ),
    "files.owner": ("fail", "Something in the home is not the agent's.", "Give it back with chown."),
    "files.mode": ("fail", "Others can read a file with credentials.", "Run chmod 600 on it."),
    "secrets.misplaced": (
        "warn",
        "A secret stands in a config, skill or memory.",
        "Rotate it, and keep the new one in .env alone.",
    ),
    "disk.space": ("fail", "The disk has less than 200 MB free, or no inodes.", "Free some space, or raise lxc.disk."),
    "database.corrupt": (
        "fail",
        "state.db is damaged.",
        "Stop the gateway, and restore it from a backup with its -wal file.",
    ),
    "database.sqlite": (
        "info",
        "state.db is in WAL mode, in which this SQLite has a rare corruption bug.",
        "Install libsqlite3 3.51.3 or later, or move to Hermes 0.22, which brings its own. Until then keep backups.",
    ),
    "release.toolchain": (
        "fail",
        "From 0.21.6: `hermes pm doctor` finds a tool missing or damaged.",
        "Run: hermes pm install",
    ),
    "database.storage": (
        "warn",
        "state.db is on a network file system, where WAL mode is unsafe.",
        "Move the home to a local disk.",
    ),
}


@dataclass(frozen=True)
class Finding:
    id: str
    severity: Severity
    message: str
    fix: str

    def __str__(self) -> str:
        return f"{self.severity} {self.id}: {self.message}" + (f"\n     Fix: {self.fix}" if self.fix else "")


def finding(name: str, message: str, fix: str | None = None) -> Finding:
    severity, _, usual_fix = CATALOGUE[name]
    return Finding(name, severity, message, fix or usual_fix)


def some(names: Iterable[object], most: int = 8) -> str:
    listed = sorted(map(str, names))
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if listed[most:] else "")
