"""What Hermes' guard of dangerous commands lets pass without asking."""

from hermesctl.base import fingerprints
from hermesctl.base.files import Data
from hermesctl.bridge import api, guards
from hermesctl.contract import command_allowlist

# To show what a glob lets pass. None of them is run.
_EXAMPLES = (
    *("rm -rf photos", "chmod -R 777 photos", "find photos -delete", "git push --force", "git reset --hard"),
    *("systemctl stop nginx", "docker stop web", "python3 -c 'print()'", "bash -c 'true'", "sudo rm -rf photos"),
)


def answer(request: Data) -> Data:
    modes = {
        "chat": not api.is_approval_bypass_active(),
        "cron": api._get_cron_approval_mode() == "deny",
        **({"unattended": api._get_unattended_approval_mode() == "deny"} if api._get_unattended_approval_mode else {}),
    }
    found: Data = {place: {"is_guarded": is_guarded} for place, is_guarded in modes.items()}
    loaded = sorted(map(str, api.load_permanent_allowlist()))
    classes = guards.classes() if loaded else {}
    for entry in loaded:
        api._permanent_approved.clear()  # so that the guard is asked about this entry alone
        api._permanent_approved.add(entry)
        lets_pass = command_allowlist.of_a_class(entry, classes) or _as_a_command(entry)
        # A command may hold a secret, and only the values of the state are searched for those.
        found[f"{command_allowlist.KEY} {fingerprints.of(entry)}"] = {"entry": entry, "lets_pass": lets_pass}
    api._permanent_approved.clear()
    return found


def _as_a_command(entry: str) -> str | None:
    passing = (each for each in (entry, *_EXAMPLES) if api._command_matches_permanent_allowlist(each))
    classes = sorted({f'"{name}"' for each in passing if (name := api.detect_dangerous_command(each)[2])})
    if words := command_allowlist.of_a_glob(entry):
        return words + (f", such as {', '.join(classes)}" if classes else "")
    return f"that one command, of the class {classes[0]}" if classes else None
