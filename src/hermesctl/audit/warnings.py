"""Pass on Hermes' own warnings. One that we do not know reaches the owner."""

import re
from collections.abc import Iterator
from dataclasses import replace

from hermesctl.audit.context import AuditContext
from hermesctl.base import redact
from hermesctl.base.files import Data
from hermesctl.contract.findings import Finding, finding
from hermesctl.services.rehearsal import Rehearsal

_ID, _MOST, _LONGEST = "hermes.warning", 10, 400

# The patterns are searched in `SOURCE: TEXT`. The source is a logger, or a command with the heading in its output.
_NO_FAULT = (
    # What nobody has asked for, or Hermes makes when it needs it. Other checks ask for what is in use.
    r"^hermes doctor, (Auth Providers|Tool Availability|External Tools)",
    r"^tools\.registry: check_fn |lazy install|\(optional|No GITHUB_TOKEN|Skills Hub directory not",
    r"will be created on first use|SOUL\.md not found|Config version outdated|\.env file missing|No API key found in",
    # It works as it was set up.
    r"is explicitly disabled by|Ingested \w+ from environment|PAID lane engaged|has no providers: twin|the pin wins",
    # The rehearsal is offline, and asks for private addresses.
    r"^hermes doctor, API Connectivity|^(agent\.model_metadata|agent\.models_dev|tools\.url_safety):",
    # It is about the machine, or expects upstream's installer and unit.
    r"^hermes doctor, (Command Installation|Gateway Service)|Running as ROOT|SSH password auth|persistent volume mount",
    r"WAL-reset|Version mismatch between source files",
)
# By the start of the ids of our findings: what goes if one of them is there, as that has the fix for our hosts.
_SAID_BY = {
    ("access.", "posture.open"): r"allow_all_users|No \w* ?user allowlists",
    ("effect.platform",): r"took precedence",
    ("effect.timezone", "config.type"): r"Invalid timezone|timezone must be",
    ("effect.hook",): r"^agent\.shell_hooks:",
    ("terminal.broken",): r"^tools\.(terminal_tool|environments)",
    ("config.unread", "config.ineffective", "tools.mismatch"): r"(?i:unknown|invalid|no valid) toolset|looks misplaced",
    ("config.type",): r"quoted string|should be a (dict|list)",
    ("config.syntax",): r"gateway\.json",
    (
        "config.route",
        "login.",
        "model.",
    ): r"^agent\.auxiliary_client:|fallback_model|\b(model|auxiliary\.\w+)\.provider",
    ("soul.", "prompt.lost", "memory.", "skill."): r"^(agent\.(prompt_builder|skill_utils)|tools\.memory_tool\w*):",
    ("feature.missing",): r"(?i)requirements not met|not installed|adapter creation failed|: No adapter",
    ("plugin.not-loaded", "tools.unknown", "effect.plugin"): r"Failed to load plugin",
    (
        "config.unresolved",
        "effect.plugin",
    ): r"(Memory provider|Context engine) .* not (installed|found)|plugin not found",
    ("cron.",): r"^hermes cron doctor: .*: (last run|next_run_at|active job has no|script )",
    ("database.corrupt",): r"state\.db",
}
# On our hosts the inventory decides these. The rest of such a warning still holds.
_WRONG_ADVICE = re.compile(
    r"hermes (setup|update|gateway install|doctor --fix|config (set|migrate)|plugins enable)"
    r"|pip3? install|ALLOW_ALL_USERS=|(?i:\b(set|add|put|edit|remove|rename)\b.*\.env\b)"
)
# What a warning is about: a dotted key, a variable or a path.
_NAME = re.compile(r"\b[a-z_]+(?:\.[a-z_]+)+\b(?<!\.yaml)(?<!\.json)|\b[A-Z]+_[A-Z_]+\b|(?:/[\w.-]*\w){2,}")
_CLAUSE = re.compile(r"(?<=[.;])\s+(?=[A-Za-z])|\s+(?=\(|— )")


def at_the_start(context: AuditContext) -> Iterator[Finding]:
    if not context.syntax_errors:  # Hermes would quote the line, and warn of all that follows from it
        yield from _passed_on(context, context.rehearsed("warnings"))


def of_the_doctors(context: AuditContext) -> Iterator[Finding]:
    """Ask in a rehearsal of its own. The doctors read files that change all the time, so it is never reused."""
    if not context.syntax_errors:
        yield from _passed_on(context, Rehearsal(context.agent, {"doctors": {"jobs": context.jobs}}).part("doctors"))


def _passed_on(context: AuditContext, answer: Data) -> Iterator[Finding]:
    lines = [(each["source"], each["text"]) for each in answer["warnings"]]
    lines = [each for each in lines if not any(re.search(pattern, ": ".join(each)) for pattern in _NO_FAULT)]
    secrets = context.agent.secrets() if lines else set()
    for line in lines:
        source, text = (redact.by_shape(redact.for_logs(each, secrets)) for each in line)
        first, *others = _CLAUSE.split(" ".join(text.lstrip("⚠\ufe0f").split()))
        if context.declared:
            others = [each for each in others if not _WRONG_ADVICE.search(each)]
        text = "".join(each if each.isprintable() else repr(each)[1:-1] for each in " ".join([first, *others]))
        text = text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."
        yield finding(_ID, f'Hermes says: "{text}"' + (f" ({source})" if source else ""), about=f"{source}: {text}")


def without_repeats(findings: list[Finding]) -> list[Finding]:
    """Leave out the warnings that another finding says, and count those beyond the first few."""
    if not (warnings := [each for each in findings if each.id == _ID]):
        return findings
    ours = [each for each in findings if each.id != _ID]
    ids = {each.id for each in ours if each.severity != "info"}
    said = [pattern for starts, pattern in _SAID_BY.items() if any(name.startswith(starts) for name in ids)]
    new = [each for each in warnings if not any(re.search(pattern, each.about or "") for pattern in said)]
    faults = (each for each in ours if each.severity != "info" and not each.id.startswith(("undeclared.", "secrets.")))
    names = {name for each in faults for name in _NAME.findall(each.message)}
    new = [each for each in new if names.isdisjoint(_NAME.findall(_quote(each)))]
    new = list({_quote(each): each for each in new}.values())  # a doctor repeats the start
    if rest := new[_MOST:]:
        new[_MOST:] = [replace(rest[0], message=f"Hermes has {len(rest)} more warnings.", about="")]
    return [*ours, *new]


def _quote(warning: Finding) -> str:
    return (warning.about or "").partition(": ")[2]
