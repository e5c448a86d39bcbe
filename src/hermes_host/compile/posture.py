"""What the agent may do without asking, and what the unit relies on."""

from hermes_host.compile.draft import Draft

# The unit takes its WatchdogSec= from the policy. The monitor restarts a frozen gateway long before that.
# Hermes stops feeding the watchdog for good after a pause of a quarter of this, as when its container was suspended.
_WATCHDOG_SECONDS = 3600
_DRAIN_SECONDS = 30  # well inside TimeoutStopSec=


def add(draft: Draft) -> None:
    posture = draft.declaration.posture
    pinned = f"is pinned by the {posture} posture. Remove it, or choose another hermes_posture."
    if posture == "autonomous":
        draft.pin({"approvals": {"mode": "off", "cron_mode": "approve"}}, pinned)
    else:
        # Asking every time is stricter than the default, so it is the user's to choose.
        manual = draft.configured("approvals", "mode") == "manual"
        draft.pin({"approvals": {"mode": "manual" if manual else "smart", "cron_mode": "deny"}}, pinned)
        draft.pin_variables({"HERMES_YOLO_MODE": ""}, pinned)

    fixed = "is set by hermes-host, whose unit and read-only install depend on it. Remove it."
    draft.pin(
        {
            "security": {"allow_lazy_installs": False},
            "gateway": {"systemd_watchdog_seconds": _WATCHDOG_SECONDS},
            "agent": {"restart_drain_timeout": _DRAIN_SECONDS},
        },
        fixed,
    )
    draft.reserved_variables |= dict.fromkeys(("HERMES_HOME", "HERMES_MANAGED_DIR", "HOME", "PATH"), fixed)
    draft.reserved_keys[("_config_version",)] = "is Hermes' own record of its migrations. Remove it."
    # systemd paces restarts. Hermes' own brake would sleep silently after a few quick converges.
    draft.set({"gateway": {"respawn_storm": {"max_starts": 0}}})
