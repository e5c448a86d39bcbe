"""From a declaration to the desired state. Pure: it sees no host, and only the names of secrets."""

from hermes_host.compile import (
    access,
    brain,
    chat,
    cron,
    gateway,
    guests,
    mcp,
    models,
    plugins,
    posture,
    reading,
    release,
    sandbox,
    settings,
    swamp,
    toolchain,
    toolsets,
)
from hermes_host.compile.draft import Draft
from hermes_host.declaration.model import Declaration
from hermes_host.declaration.problems import Problem
from hermesctl.contract import desired


def desired_state(declaration: Declaration) -> tuple[desired.Desired, list[Problem]]:
    """What the roles are to bring about, and what stands in the way. The order of the passes is stated only here."""
    draft = Draft(declaration)
    hermes = release.add(draft)
    posture.add(draft)
    guests.add(draft)
    chat.add(draft)
    # These three bring plugins and turn toolsets off, so they come before the lists of toolsets.
    swamp_repo, docker = swamp.add(draft), sandbox.add(draft)
    extensions = plugins.add(draft)
    lists, service = toolsets.add(draft, extensions), gateway.add(draft)
    chain = models.add(draft)
    presets = mcp.add(draft)
    tools = toolchain.add(draft, docker)
    reach, clones, jobs = access.add(draft), brain.add(draft), cron.add(draft)
    brain.add_skills(draft)  # after all that bring a skill
    guests.pin_skill_folders(draft)
    settings.add(draft)  # after the others, as it may not contradict them
    reading.add(draft, extensions)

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
        home=draft.home,
        models=[route.as_entry() for route in chain],
        broken=models.broken(draft),
        skills=draft.skills,
        env=draft.env,
        secret_names=sorted(declaration.secrets),
    )
    state = desired.Desired(
        toolchain=tools,
        hermes=hermes,
        mcp=presets,
        access=reach,
        brain=clones,
        config=config,
        cron=jobs,
        gateway=service,
        audit_minutes=declaration.audit.minutes,
    )
    return state, draft.problems
