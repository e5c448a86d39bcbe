"""From a declaration to the desired state. It sees no host, and only the names of secrets."""

import re

from hermes_host.compile import (
    access,
    alerts,
    backup,
    bindings,
    brain,
    broker,
    chat,
    cron,
    endpoints,
    features,
    gateway,
    guards,
    guests,
    home_files,
    lint,
    mcp,
    mcp_commands,
    models,
    platforms_off,
    plugins,
    posture,
    prompt,
    release,
    sandbox,
    settings,
    skills,
    spend,
    swamp,
    toolchain,
    toolsets,
    trusted_cas,
)
from hermes_host.compile.draft import Draft
from hermes_host.declaration import pins
from hermes_host.declaration.local_files import LocalFiles
from hermes_host.declaration.model import Declaration
from hermes_host.declaration.problems import Problem
from hermesctl.base import tree
from hermesctl.contract import desired


def desired_state(declaration: Declaration, local: LocalFiles | None = None) -> tuple[desired.Desired, list[Problem]]:
    """Return what the roles are to bring about, and the problems. The order of the passes is stated only here."""
    draft = Draft(declaration, local or LocalFiles())
    hermes = release.add(draft)
    posture.add(draft)
    guests.add(draft)
    chat.add(draft)
    endpoints.add(draft)
    # These three bring plugins and turn toolsets off, so they come before the lists of toolsets.
    swamp_repo, docker = swamp.add(draft), sandbox.add(draft)
    extensions = plugins.add(draft)
    lists, chain = toolsets.add(draft, extensions), models.add(draft)
    presets = mcp.add(draft)
    certificates = trusted_cas.add(draft)  # after the MCP servers
    tools = toolchain.add(draft, docker)
    mcp_commands.check(draft, tools, presets)
    ssh, clones = access.add(draft), brain.add(draft)
    jobs, job_models = cron.add(draft, extensions)
    folders = skills.add(draft)  # after all that bring a skill
    guests.pin_skill_folders(draft)
    settings.add(draft)  # after the others, as it may not contradict them
    platforms_off.add(draft)
    paths = home_files.add(draft, clones, swamp_repo)
    named = _names_for_the_agent(draft)  # after all that need a secret
    watch, only_roots = alerts.add(draft, named)
    backups = backup.add(draft, named)
    withheld = {*only_roots, *(backups.secret_names if backups else ()), *endpoints.withheld_secrets(draft, named)}
    renamed = endpoints.other_names(declaration)
    with_keys = bindings.of_the_broker(draft, chain, job_models, withheld, backups)
    service = gateway.add(draft, watch, with_keys)
    key_broker = broker.add(draft, with_keys, service, chain, job_models)
    prompt.add(draft, clones, withheld)
    guards.add(draft)
    lint.add(draft, extensions, without=withheld | renamed.keys())  # it leaves out what has been refused
    hermes = features.add(draft, hermes, job_models)

    limits = declaration.audit
    config = desired.Config(
        posture=declaration.posture,
        toolsets=lists,
        plugins=extensions,
        swamp=swamp_repo,
        limits=desired.Limits(
            forbidden_secrets=limits.forbidden_secrets, soul_max_chars=limits.soul_max_chars, ports=limits.ports
        ),
        managed=draft.managed,
        soul=declaration.soul,
        home=draft.home,
        models=[route.as_entry() for route in chain],
        job_models=job_models,
        unpriced=spend.unpriced(draft, watch, job_models),
        broken=models.broken(draft),
        skills=draft.skills,
        skill_folders=skills.digests(folders),
        env=draft.env,
        secret_names=sorted(renamed.get(name, name) for name in declaration.secrets.keys() - withheld),
    )
    state = desired.Desired(
        toolchain=tools,
        hermes=hermes,
        mcp=presets,
        access=ssh,
        brain=clones,
        config=config,
        skills=folders,
        cron=jobs,
        gateway=service,
        audit_minutes=declaration.audit.minutes,
        backup=backups,
        unnamed_secrets=sorted(declaration.secrets.keys() - withheld - named),
        has_a_proxmox_backup=bool(declaration.lxc and declaration.lxc.backup_storage),
        trusted_cas=certificates,
        files=paths,
        broker=key_broker,
        mitmproxy=pins.text("mitmproxy.txt") if key_broker else "",
        has_a_browser=toolchain.has_a_browser(draft, tools),
    )
    return state, draft.problems


def _names_for_the_agent(draft: Draft) -> set[str]:
    """Return each word that may be the name of a secret that the agent needs."""
    others = draft.declaration.model_dump(
        exclude={"alerts", "backup", "secrets", "audit", "soul", "files"}, exclude_defaults=True
    )
    named = {word for _, text in tree.strings(others) for word in re.findall(r"\w+", text)}
    return named.union(draft.needed_secrets, draft.quoted_secrets, *lint.keys_for_auxiliary_routes(draft).values())
