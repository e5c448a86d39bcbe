"""From a declaration to the desired state. Pure: it sees no host, and only the names of secrets."""

from hermes_host import pins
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
    release,
    sandbox,
    settings,
    swamp,
    toolchain,
    toolsets,
)
from hermes_host.compile.draft import Draft
from hermes_host.declaration.model import Declaration
from hermes_host.problems import Problem
from hermesctl.files import Data
from hermesctl.steps import STEPS


def desired_state(declaration: Declaration) -> tuple[Data, list[Problem]]:
    """What each of `hermesctl.steps` is to bring about, by step, and what stands in the way."""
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
    tools = toolchain.add(draft)
    reach, clones, jobs = access.add(draft), brain.add(draft), cron.add(draft)
    brain.add_skills(draft)
    settings.add(draft)  # last, as it may not contradict the others

    installs = [
        f"Hermes {hermes['version']}",
        ", ".join(sorted({*pins.BASE_PACKAGES, *tools["packages"], *presets["packages"]})),
        *(f"{name} {archive['version']}" for name, archive in tools["archives"].items()),
        *(f"the {name} server" for name in presets["npm"]),
    ]
    state: Data = {
        "survey": {"installs": installs},
        "base": {"packages": list(pins.BASE_PACKAGES), "commands": ["hermes", "switch-model"]},
        "toolchain": tools | {"sandbox": docker},
        "hermes": hermes,
        "mcp": presets,
        "access": reach,
        "brain": clones,
        "cron": jobs,
        "config": {
            "posture": declaration.posture,
            "toolsets": lists,
            "plugins": extensions,
            "swamp": swamp_repo,
            "limits": declaration.audit.model_dump(include={"forbidden_secrets", "soul_max_chars"}),
            "managed": draft.managed,
            "home": draft.home,
            "models": [route.as_entry() for route in chain],
            "broken": models.broken(draft),
            "skills": draft.skills,
            "env": draft.env,
            "secret_names": sorted(declaration.secrets),
        },
        "gateway": service,
        "verify": {"platforms": service["platforms"]},
    }
    state |= {"withdraw": {name: state["config"][name] for name in ("env", "managed")}, "resume": service}
    surveyed = ["withdraw", *(name for name in STEPS if name != "gateway")]  # that one also waits
    state["survey"]["steps"] = {name: state[name] for name in surveyed}
    return state, draft.problems
