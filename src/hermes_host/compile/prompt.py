"""What the agent is told: its persona, and a few lines about its host."""

from collections.abc import Iterator

from hermes_host.compile import endpoints
from hermes_host.compile.draft import Draft
from hermes_host.declaration.problems import Key
from hermesctl.base import tree
from hermesctl.contract import desired, layout, postures, prompt

_FROM_THE_INVENTORY = (
    "The host's packages and Hermes' settings, models, secrets and MCP servers come from that inventory. You cannot "
    "add packages to the host with apt, pip or npm, so ask your owner to declare what you lack and to run "
    "`hermes-host up`. Do not use or recommend `hermes setup`, `hermes config set` or `hermes update`."
)


def add(draft: Draft, clones: desired.Brain, withheld: set[str]) -> None:
    """Add the lines to Hermes' environment hint, after the owner's own. `withheld` names root's secrets."""
    _check_the_soul(draft)
    hint, _ = prompt.split_hint(draft.home)  # an imported home may have the lines of another host
    # A guest could ask for the lines. The hint is set even then, as a restored config.yaml may have them.
    if not postures.is_shared(draft.declaration.posture):
        own = draft.env.pop(prompt.HINT_VARIABLE, "").strip() or hint
        about = "\n- ".join([prompt.ABOUT_THE_HOST, *_equipment(draft, clones, withheld), _FROM_THE_INVENTORY])
        hint = f"{own}\n\n{about}".strip()
    draft.set(tree.nested(prompt.HINT_KEY, hint))


def _check_the_soul(draft: Draft) -> None:
    soul, most = draft.declaration.soul, draft.declaration.audit.soul_max_chars
    if not soul:
        return
    if most and len(soul) > most:
        message = f"has {len(soul)} characters, and hermes_audit.soul_max_chars is {most}."
        draft.refuse(("hermes_soul",), f"{message} Move the details into a skill.")
    overlays: list[Key] = [("hermes_config", *key) for key in prompt.OVERLAY_KEYS if draft.configured(*key)]
    overlays += [("hermes_env", prompt.OVERLAY_VARIABLE)] if draft.env.get(prompt.OVERLAY_VARIABLE) else []
    for key in overlays:
        draft.warn(key, "can follow hermes_soul in the prompt, and overrule it. Move its text into hermes_soul.")


def _equipment(draft: Draft, clones: desired.Brain, withheld: set[str]) -> Iterator[str]:
    """Yield only what the agent's terminal can reach."""
    declaration = draft.declaration
    if not (declaration.code_on_host or declaration.sandbox):
        yield "You have no terminal, file or code tools."
        return
    # The keys of models, bots and the API are Hermes' own business, also where it does not hide them.
    of_hermes = draft.needed_secrets - ({forge.token_env} if (forge := declaration.ssh.forgejo) else set())
    hidden = {*withheld, *of_hermes, *endpoints.other_names(declaration), *draft.known.known_keys.withheld}
    tokens = sorted(declaration.secrets.keys() - hidden)
    backend = tree.get(draft.home, ("terminal", "backend"), None) or "local"
    if backend == "local":
        if aliases := declaration.ssh.hosts:
            yield f"You reach these machines with `ssh NAME`: {', '.join(sorted(aliases))}."
        if clones.path:
            yield f"Your skills and memory are in the git clone {clones.path}, which is synced for you."
        if paths := sorted(each.path for each in clones.repos.values()):
            yield f"These git clones are pulled for you: {', '.join(paths)}."
        yield f"You may write only in {', '.join([str(layout.HOME), *declaration.writable_paths])} and /tmp."
    else:
        yield "Your terminal, file and code tools run in a sandbox or on another machine, not on the host."
        passed_on = draft.configured_list("terminal", "docker_forward_env") if backend == "docker" else []
        tokens = [name for name in tokens if name in passed_on]
    if tokens:
        yield f"Your terminal has the variables {', '.join(tokens)}. They are secret tokens, so never print them."
