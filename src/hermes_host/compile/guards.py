"""Shell hooks and allowed commands in hermes_config: what the audit would say of them, said before a converge."""

from hermes_host.compile.draft import Draft
from hermesctl.base import redact, references, tree
from hermesctl.contract import command_allowlist, shell_hooks


def add(draft: Draft) -> None:
    _check_the_hooks(draft)
    for entry in map(str, command_allowlist.entries(draft.home)):
        words = command_allowlist.of_a_class(entry, draft.known.guards["classes"]) or command_allowlist.of_a_glob(entry)
        text = f"lets {words} run unasked" if words else "is no class and no glob, so it matches only that very command"
        shown = redact.text(entry, redact.within({command_allowlist.KEY: entry}))
        draft.warn(("hermes_config", command_allowlist.KEY), f"`{shown}` {text}. Remove it, unless you mean that.")


def _check_the_hooks(draft: Draft) -> None:
    release = draft.known.guards
    # An untested release may have more events and tools, and a plugin more tools. The audit asks Hermes.
    is_tested = draft.declaration.release in draft.known.versions
    has_plugins = any(draft.configured(*key) for key in (("plugins", "enabled"), ("memory", "provider")))
    knows_each_tool = is_tested and not (has_plugins or draft.declaration.plugins or draft.plugins)
    for place, written in shell_hooks.entries(draft.home):
        key = ("hermes_config", *place)
        entry = tree.mapped(written, lambda each: references.PATTERN.sub(".*", each) if isinstance(each, str) else each)
        for name in draft.declaration.secrets.keys() & references.variables(shell_hooks.command(written)):
            # Hermes fills it in, and keeps the command in its log and with the consent to it. Both are backed up.
            advice = f"Have the program read {name} from its environment, or write sh -c '... ${name}', without braces."
            draft.refuse(key, f"has a secret in its command, which Hermes would write to its log. {advice}")
        if problem := shell_hooks.unknown_event(place, release):
            (draft.refuse if is_tested else draft.warn)(key, problem.replace("\n", " "))
        elif problem := shell_hooks.miswritten(place, entry, release):
            draft.refuse(key, problem.replace("\n", " "))
        elif problem := shell_hooks.fits_no_tool(entry, release["tools"].split(), draft.home):
            (draft.refuse if knows_each_tool else draft.warn)(key, problem.replace("\n", " "))
