"""Every finding, whose id is public and stays. docs/audit-findings.md is generated from here."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from hermesctl.base import redact

Severity = Literal["fail", "warn", "info"]


class _ByAConverge(str):
    """A fix that takes nothing but a converge."""


CONVERGE: str = _ByAConverge("Run: hermes-host up")
_LOGS = "hermes-host logs HOST"
_APPROVE = "as root, accept it with: hermesctl approve NAME"
_DECLARE = f"Declare it or remove it; or, {_APPROVE}"
_PRUNE = f"Declare it, or remove it with `hermes-host up --prune`; or, {_APPROVE}"
_EXPORT = f"Declare it with `hermes-host export HOST`, or remove it with `hermes-host up --prune`; or, {_APPROVE}"

# id: severity, what it means, the usual fix
OF_THE_AUDIT: dict[str, tuple[Severity, str, str]] = {
    "audit.incomplete": ("fail", "A check could not run, so it has not passed.", "Mend the cause, and audit again."),
    "audit.incompatible": (
        "fail",
        "Hermes lacks a function that a check calls, or the call no longer fits. Trying again does not help. "
        "It is only a warning if a missing name bears neither on access nor on guests' tools.",
        "Upgrade hermes-host, or choose a release of Hermes that it has tested. Undo any change to Hermes' code.",
    ),
    "drift": ("fail", "The host differs from its declaration.", CONVERGE),
    "record.damaged": (
        "fail",
        "One of hermes-host's records on the host is damaged or missing. Its backup copy, if sound, is used meanwhile.",
        CONVERGE,
    ),
    "effect.key": (
        "fail",
        "Hermes sends another key to a model than the declared one. A warning if that is a spare key.",
        "Remove the other key.",
    ),
    "broker.exposed": (
        "fail",
        "The agent can read a key that only the broker should have.",
        "Rotate the key, put the new one into hermes_secrets, and run: hermes-host up",
    ),
    "broker.seen": (
        "warn",
        "The agent had a key or a login before the broker took it over, so a chat, a log or a backup may hold it.",
        "Rotate each key, put the new one into hermes_secrets, and run: hermes-host up",
    ),
    "broker.readable": ("info", "The secrets that the broker does not hold, and that the agent can still read.", ""),
    "effect.spare_key": ("info", "A key in auth.json that Hermes sends only if the declared one fails.", ""),
    "effect.address": (
        "fail",
        "Hermes sends a model's calls, and its key, to another address than the declared one.",
        "Remove what names the other address, or declare it.",
    ),
    "effect.timezone": (
        "fail",
        "Hermes runs cron jobs in another time zone than the declared one. A warning if none is declared.",
        "Declare it as hermes_timezone, or `timezone` in config.yaml, and write it like Europe/Berlin.",
    ),
    "effect.setting": (
        "warn",
        "Hermes reads a setting, and then goes by another value, as when it has a floor or a variable outranks it.",
        "Write the value that is in effect, or remove the setting.",
    ),
    "effect.platform": (
        "fail",
        "A platform starts though it is turned off, stays off though it is declared, or goes by another setting.",
        "Write the setting in one place only, and remove any variable or undeclared block that contradicts it.",
    ),
    "hermes.warning": (
        "warn",
        "Hermes warns of something at its start, or one of its doctors does. With --deep, all of its doctors run.",
        "Mend what Hermes names. On a host of hermes-host, do so in the inventory, and run: hermes-host up",
    ),
    "effect.hook": (
        "fail",
        "A hook is configured, and Hermes skips it, cannot start it or never fires it. "
        "A warning for a folder in hooks/ on a declared host.",
        "Write it as the message says.",
    ),
    "effect.plugin": (
        "fail",
        "A plugin, memory provider, context engine or scheduler is named, and is not active. A warning if nobody "
        "declared it, if it only lacks a variable, or if a Hermes that you installed yourself does not have it.",
        "Mend the cause, or remove the name.",
    ),
    "effect.approvals": (
        "warn",
        "Dangerous commands run unasked though nobody declared that, or an entry of command_allowlist matches nothing. "
        "It fails if a variable outranks approvals.mode.",
        "Remove HERMES_YOLO_MODE, or that setting under `approvals`, and restart the gateway.",
    ),
    "approvals.waived": ("info", "What a declared or approved entry of command_allowlist lets run unasked.", ""),
    "undeclared.config": ("warn", "A setting that nobody declared or approved.", _EXPORT),
    "undeclared.cron": ("info", "A cron job that the agent made.", ""),
    "undeclared.env": ("warn", "A name in the agent's .env that nobody declared or approved.", _EXPORT),
    "undeclared.plugin": ("warn", "A plugin or hook that nobody declared or approved.", _PRUNE),
    "undeclared.skill": ("warn", "A skill that is neither declared, approved nor in the brain.", _DECLARE),
    "undeclared.unit": ("warn", "A drop-in that can weaken the gateway's unit.", _PRUNE),
    "drift.release": ("warn", "A file of the release has changed since it was installed.", "Install it again."),
    "backup.failed": ("fail", "The last backup has failed.", "Mend the cause, and run: hermes-host backup HOST"),
    "backup.late": (
        "fail",
        "A backup is more than three hours overdue.",
        "See `systemctl status hermes-backup.timer hermes-backup.service`, and run: hermes-host backup HOST",
    ),
    "backup.unrestorable": (
        "fail",
        "The last check could not restore the newest snapshot.",
        "Mend the cause, and run `hermes-host backup HOST`. For a damaged repository, see docs/backups.md.",
    ),
    "backup.partial": (
        "warn",
        "Something in the home is not in the backup, or is damaged.",
        "Mend it or move it out of the home, and run: hermes-host backup HOST",
    ),
    "backup.old_password": (
        "warn",
        "A RESTIC_PASSWORD that was replaced still opens the repository, as on an append-only server.",
        "Once its key is gone, or the cause is mended, run: hermes-host up",
    ),
    "backup.unproved": ("info", "No backup of this agent has been restored yet.", ""),
    "backup.unpruned": ("info", "Old snapshots stay, as on an append-only server.", ""),
    "backup.waiting": ("info", "The repository holds an earlier agent of this name, which was not restored.", ""),
    "backup.none": ("info", "Neither hermes_backup nor lxc.backup_storage is set.", ""),
    "restore.unfinished": (
        "fail",
        "A restore or a move-in is running, or was cut short.",
        "If none is running, run that command again.",
    ),
    "access.effective": ("info", "Who gets in on a platform.", ""),
    "access.stranger": (
        "fail",
        "Someone undeclared gets in. A warning if pairing is the only list, and there is no posture to expect.",
        "Take them off that list, or declare them.",
    ),
    "access.platform": (
        "fail",
        "A platform or profile that nobody declared would start.",
        "Remove its settings from the agent's .env, config.yaml or gateway.json, or declare them.",
    ),
    "access.port": (
        "fail",
        "The gateway, or a process under it, listens on a port that nobody declared.",
        "End that process, or list the port in hermes_audit.ports.",
    ),
    "access.listener": (
        "fail",
        "From 0.22.5: the gateway's own listener on loopback serves a program that has no ticket.",
        "Remove any plugin or setting that opens it, or choose another release of Hermes.",
    ),
    "access.refused": (
        "fail",
        "An owner or guest would not be answered. A warning for an undeclared list that names nobody.",
        "Remove any allow_from from the agent's config.yaml, and run: hermes-host up",
    ),
    "prompt.broken": ("fail", "Hermes cannot set up a turn, so every message ends in an error.", "Mend the cause."),
    "gateway.stale": (
        "fail",
        "The running gateway has a platform that its files lack. A warning if only the files are newer.",
        "Restart the gateway.",
    ),
    "tools.unknown": (
        "warn",
        "A plugin writes or calls out as it loads, so its tools cannot be seen.",
        "Read its code for the tools that it adds.",
    ),
    "posture.unjudged": ("warn", "Under guests: a variable or section whose effect is not known to us.", ""),
    "soul.blocked": (
        "fail",
        "Hermes leaves out the whole of SOUL.md.",
        "Reword that line, and save the file as UTF-8.",
    ),
    "soul.replaced": ("fail", "Hermes does not use the declared persona.", "Run: hermes-host up"),
    "soul.overlaid": (
        "warn",
        "A text that is not declared follows the declared persona in the prompt.",
        "Remove it on the host, or move its text into hermes_soul.",
    ),
    "prompt.lost": (
        "warn",
        "A part of the soul, of a memory or of a context file does not reach the agent.",
        "Reword that line, or shorten the file.",
    ),
    "memory.stuck": (
        "warn",
        "The agent can no longer write a memory.",
        "Shorten or tidy the file, or raise the limit.",
    ),
    "skill.unloadable": (
        "warn",
        "A skill that is not declared is ambiguous or cannot be read.",
        "Give each skill a name of its own, and a heading of valid YAML.",
    ),
    "effect.skill": (
        "fail",
        "A declared skill is hidden, does not load whole, or is outranked. It warns of one in skills.external_dirs.",
        CONVERGE,
    ),
    "skill.expiring": ("warn", "Hermes' curator will archive a skill that something needs.", "Pin the skill."),
    "skill.archived": (
        "warn",
        "Hermes' curator has archived a skill that something needs. It fails if a declared job cannot run without it.",
        "Restore the skill, and pin it.",
    ),
    "file.unread": ("warn", "A file looks like an instruction or an extension, and Hermes never reads it.", "Move it."),
    "skill.hidden": ("warn", "A skill has a condition that can never hold.", "Correct its heading."),
    "skill.frozen": ("warn", "The agent can no longer edit a skill.", "Split it, or make its folder writable."),
    "cron.blocked": (
        "fail",
        "Hermes does not build a job's prompt. A warning for a job that the agent made on a declared host.",
        "Reword the prompt or the skill.",
    ),
    "effect.job": (
        "fail",
        "A declared job has another interpreter, target, toolsets or limit than it would have if made afresh. "
        "A warning where Hermes passes over what a job itself says.",
        CONVERGE,
    ),
    "cron.ends": (
        "warn",
        "A job that looks recurring stops within eight weeks, or loses the job that feeds it. It fails if declared.",
        "Take the limit off the job, or give it a schedule that goes on.",
    ),
    "cron.target": ("info", "The jobs that deliver to a chat.", ""),
    "cron.damaged": ("fail", "Hermes cannot read its store of jobs.", "Mend the file, or set it aside."),
    "model.none": (
        "fail",
        "No entry of the chain resolves, and none merely waits for a login. A warning if a shell may yet give keys.",
        "Add the key, or run: switch-model reset",
    ),
    "effect.model": (
        "fail",
        "Hermes sends another model than the written one. A warning for a fallback, or where none is declared.",
        "Write the model by the name that Hermes sends, with no variable, or choose another. Then: switch-model probe",
    ),
    "model.pinned": (
        "warn",
        "`/model` has pinned a chat to another model than the primary.",
        "To return the chat to the primary, send /new there. A new primary releases it too.",
    ),
    "model.side": ("info", "A route to a model that is in no chain, and how it is billed.", ""),
    "feature.missing": ("warn", "A feature is chosen, and its package is not installed.", ""),
    "config.unresolved": (
        "warn",
        "A setting refers to a variable or folder that is not there.",
        "Set the variable.",
    ),
    "config.unread": (
        "warn",
        "A key or a HERMES_ variable that this release does not read there.",
        "Correct or remove it.",
    ),
    "mcp.filter": (
        "fail",
        "With --deep: an entry of an MCP server's filter matches no tool, or does not keep it out.",
        "Name the tools as the server does. Hermes does not read exclude beside include.",
    ),
    "terminal.broken": (
        "fail",
        "The agent's terminal cannot run a command.",
        "Check terminal.backend and terminal.cwd, and the agent's .profile and .bashrc.",
    ),
    "secrets.withheld": ("warn", "A script, skill or setting counts on a secret that Hermes withholds.", ""),
    "files.unwritable": ("fail", "Hermes cannot write where it has to.", "Make it the agent's, and writable."),
    "files.mount": (
        "fail",
        "The running gateway cannot write to one of hermes_writable_paths.",
        "Mount it, let the user hermes write there, and run: hermes-host restart HOST",
    ),
    "gateway.outdated": (
        "warn",
        "An update has replaced a library that the running gateway has loaded.",
        "Run: hermes-host restart HOST",
    ),
    "dashboard.open": (
        "fail",
        "The dashboard answers without a login, or with another than the declared one.",
        "Stop it with `systemctl stop hermes-dashboard`, and find what has changed its unit, settings or plugins.",
    ),
    "dashboard.down": ("fail", "The dashboard does not answer.", "See: journalctl -u hermes-dashboard"),
    "skills.staged": ("warn", "Skill writes await review.", "As an owner, send /skills pending in chat."),
    "config.syntax": (
        "fail",
        "A config does not parse, or repeats a key.",
        "Mend that line. `hermes config set` would wipe the file.",
    ),
    "config.type": (
        "fail",
        "A value has the wrong type, so Hermes ignores or misreads it. Only a warning, unless it is a restriction.",
        "Write it as real YAML of that type.",
    ),
    "config.shadowed": (
        "fail",
        "A variable overrides a setting or another variable. A warning if both are in one file.",
        "Keep one of the two.",
    ),
    "config.ineffective": (
        "fail",
        "A setting looks like a restriction and does nothing.",
        "Write it as the message says.",
    ),
    "config.route": (
        "warn",
        "A route to a model is left over, incomplete or does not resolve.",
        "Remove it, then run: switch-model probe",
    ),
    "env.mangled": ("warn", "Hermes reads a .env line otherwise than it looks.", "Put one quoted value on each line."),
    "tools.effective": ("info", "The toolsets that a platform really gets.", ""),
    "tools.mismatch": (
        "fail",
        "A platform's toolsets are not those of its list or posture.",
        "List them in platform_toolsets with no_mcp, and name each plugin's in known_plugin_toolsets.",
    ),
    "posture.setting": (
        "fail",
        "Hermes does not see a setting as the posture has it.",
        "Set it, or run: hermes-host up",
    ),
    "posture.admins": (
        "fail",
        "Guests have commands that are for owners.",
        "Set allow_admin_from and group_allow_admin_from to the owners.",
    ),
    "posture.files": (
        "fail",
        "A guest's message can reach the host's files. A warning for a Hermes that you installed yourself.",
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
    "agent.stopped": (
        "info",
        "The owner has stopped the agent with `hermes-host stop`. A failure if some of it runs all the same.",
        "To start it: hermes-host start HOST",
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
        "A route to a model has no login or key, so a fallback answers unnoticed or a side task fails.",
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
        "A job lacks its script, its interpreter, a skill, a next run or somewhere to deliver. It fails if declared.",
        "Create it again, or declare it.",
    ),
    "brain.refused": (
        "fail",
        "The brain's forge refuses the agent's SSH key, or does not let it push. A forge that is down is no refusal.",
        "Add the key to the repository as a deploy key with write access.",
    ),
    "brain.unpushed": ("warn", "The brain has not been pushed.", "For the cause, run: hermesctl sync"),
    "mcp.command": ("fail", "An MCP server's program is not there.", "Add its package to hermes_tools."),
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
        "With --deep or the daily probe: an entry of the chain does not answer.",
        "Mend it, or run: switch-model next",
    ),
    "files.owner": ("fail", "Something in the home is not the agent's.", "Give it back with chown."),
    "files.mode": ("fail", "Others can read a file with credentials.", "Run chmod 600 on it."),
    "secrets.misplaced": (
        "warn",
        "A secret stands in a config, skill or memory.",
        "Rotate it, and keep the new one in .env alone.",
    ),
    "secrets.leaked": (
        "fail",
        "With `--deep`: the value of a current secret is in the chat history, the logs or the brain.",
        "Revoke it where it was issued, put a new one in its place, and run `hermes-host up`. For the SSH key, run "
        "`hermes-host rotate-key HOST`, and for a login, `hermes-host login`. To delete the text is not enough.",
    ),
    "secrets.searched": ("info", "How many secrets `--deep` has searched for, and which are too short for that.", ""),
    "disk.space": ("fail", "The disk has less than 200 MB free, or no inodes.", "Free some space, or raise lxc.disk."),
    "database.corrupt": ("fail", "state.db is damaged.", "Bring back a backup, with: hermes-host restore HOST"),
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
    "watch.blind": (
        "warn",
        "The gateway does not note all of its turns and messages. The monitor fails if it notes none.",
        "Use a release of Hermes that hermes-host knows.",
    ),
    "spend.unenforced": (
        "fail",
        "This release of Hermes cannot be held to hermes_spend.",
        "Use a release of Hermes that hermes-host knows, or set a limit at the provider and remove hermes_spend.",
    ),
    "guard.unenforced": (
        "fail",
        "The gateway cannot be kept to its home, the declared models or a job's caps, or guests to their chat's files.",
        "Run `hermes-host up`, and use a release of Hermes that hermes-host knows.",
    ),
    "alert.unsendable": (
        "fail",
        "Hermes' sender gives up before it calls a home channel. A warning if alerts have another way, "
        "or the platform is one that we do not test.",
        "Mend the cause, or give the alerts another way with hermes_alerts.notify.",
    ),
    "actions.unlogged": (
        "fail",
        "The action log is declared, and its journal is stopped, masked or not on disk, or our plugin is gone.",
        "Run `hermes-host up`. If that does not help, see: systemctl status systemd-journald@hermes-actions",
    ),
    "actions.lost": (
        "warn",
        "Within the last hour, Hermes could not send a line to the action log, or the log was flooded.",
        "See `hermes-host actions HOST --since 2h`, and on the host: journalctl -u systemd-journald@hermes-actions",
    ),
    "actions.full": (
        "warn",
        "The action log is so large that its oldest lines are deleted before they are `days` old, or soon will be.",
        "See what has filled it with `hermes-host actions HOST`. If that is usual, lower hermes_actions.days.",
    ),
    "metrics.unserved": (
        "fail",
        "node_exporter does not serve the agent's metrics.",
        "Check the ARGS in /etc/default/prometheus-node-exporter.",
    ),
}
# The monitor finds each case of these itself, and sooner. The audit's word would outlast the fault.
ALSO_OF_THE_MONITOR = (
    *("gateway.down", "gateway.disconnected", "dashboard.down", "disk.space", "record.damaged", "agent.stopped"),
    *("actions.unlogged", "actions.lost", "actions.full"),
    *("backup.failed", "backup.late", "backup.unrestorable", "restore.unfinished"),
)
# Only the monitor and `status` give these.
OF_THE_MONITOR: dict[str, tuple[Severity, str, str]] = {
    "gateway.frozen": ("fail", "The gateway runs, and does nothing.", f"It is restarted. For the cause: {_LOGS}"),
    "gateway.crashed": (
        "warn",
        "Within the last ten minutes, the gateway has crashed, run out of memory or been killed by systemd's watchdog.",
        f"For the cause: {_LOGS}",
    ),
    "gateway.unhealed": (
        "fail",
        "The monitor has given up restarting the gateway.",
        f"Find the cause with `{_LOGS}`, then run: hermes-host restart HOST",
    ),
    "platform.token": ("fail", "The platform rejects the bot token.", "Replace it, and run: hermes-host up"),
    "platform.unreachable": (
        "fail",
        "The host cannot reach the platform.",
        "Check the host's network. The bot comes back by itself after an outage.",
    ),
    "platform.conflict": (
        "fail",
        "Another program polls Telegram with the same token.",
        "Stop that program, or give it a bot of its own.",
    ),
    "platform.unsent": (
        "fail",
        "The platform has refused the last reply.",
        "Check that the bot may write in that chat. This clears with the next message that it sends there.",
    ),
    "platform.unchecked": ("info", "The token is not tested, so only the gateway's own word counts.", ""),
    "model.unanswered": (
        "fail",
        "The last real turn got no answer from any model.",
        "This clears with the next turn that is answered. For each model's reason, run: switch-model probe",
    ),
    "model.fallback": (
        "warn",
        "A fallback answers in place of the primary.",
        "This clears with the primary's next answer. To change the primary, run: switch-model next",
    ),
    "login.lost": ("warn", "A login of the chain has gone, or is refused.", "Run: hermes-host login HOST PROVIDER"),
    "spend.near": ("info", "80% of a cap is spent.", "See where it went: hermes-host usage"),
    "spend.capped": ("warn", "A cap is reached.", "To go on sooner, raise hermes_spend and run: hermes-host up"),
    "spend.unpriced": (
        "info",
        "Under a cap, a metered model was called today that has no known price, or that sends no counts of tokens.",
        "Give it a price in hermes_models, and check that its endpoint reports usage.",
    ),
    "brain.stale": ("warn", "The brain has not been pushed for a day.", "For the cause, run: hermesctl sync"),
    "database.growing": (
        "warn",
        "state.db is larger than the free space, or will fill it within 14 days.",
        "Raise lxc.disk, or run on the host: hermes sessions prune",
    ),
    "broker.down": (
        "fail",
        "The broker does not run, or the agent's calls are not led to it. The monitor starts it again.",
        "If it stays down, see `journalctl -u hermes-broker` on the host, and run: hermes-host up",
    ),
    "broker.crashed": (
        "warn",
        "The broker has crashed or frozen in the last ten minutes.",
        "See: journalctl -u hermes-broker",
    ),
    "curator.archived": ("info", "Hermes' curator has archived a skill. You are told once.", ""),
    "alert.undelivered": ("warn", "An alert has failed twice to reach a destination.", "Check its URL or channel."),
    "alert.heartbeat": ("info", "The uptime service does not take the heartbeat.", "Check its URL."),
    "watch.incomplete": ("fail", "A part of the health check could not run.", "Mend the cause."),
    "watch.stale": (
        "warn",
        "The monitor has stopped. It fails under hermes_spend, as nothing is counted.",
        "See: systemctl status hermes-watch.timer hermes-watch.service",
    ),
}
CATALOGUE = OF_THE_AUDIT | OF_THE_MONITOR


@dataclass(frozen=True)
class Finding:
    id: str
    severity: Severity
    message: str
    fix: str
    # Stands in for a message with figures or a quoted error in it. Empty where the id says it all.
    about: str | None = field(default=None, compare=False)
    is_mended_by_a_converge: bool = field(default=False, compare=False)

    @property
    def identity(self) -> str:
        """Return a key that is the same whenever an audit finds this very fault."""
        return f"{self.id} {self.message if self.about is None else self.about}"

    def redacted(self, secrets: Collection[str]) -> "Finding":
        message, about = (text and redact.printable(redact.text(text, secrets)) for text in (self.message, self.about))
        return replace(self, message=message or "", about=about)

    def as_json(self) -> dict[str, str]:
        return {"id": self.id, "severity": self.severity, "message": self.message, "fix": self.fix}

    def __str__(self) -> str:
        return f"{self.severity} {self.id}: {self.message}" + (f"\n     Fix: {self.fix}" if self.fix else "")


def finding(
    name: str,
    message: str,
    fix: str | None = None,
    *,
    about: str | None = None,
    fails: bool = False,
    warns: bool = False,
) -> Finding:
    """Make a finding of the catalogue. `fails` and `warns` are for the exceptions that its entry names."""
    severity, _, usual_fix = CATALOGUE[name]
    severity, fix = "fail" if fails else "warn" if warns else severity, fix or usual_fix
    return Finding(name, severity, message, str(fix), about, isinstance(fix, _ByAConverge))


def some(names: Iterable[object], most: int = 8) -> str:
    """List the first few names in order, and count the rest."""
    listed = sorted(map(str, names))
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if listed[most:] else "")
