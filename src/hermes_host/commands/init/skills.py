"""The skills that an old home's jobs name, as folders beside the inventory."""

from pathlib import Path

from hermes_host.commands.init.conversion import Conversion
from hermes_host.declaration.problems import errors
from hermesctl.base import redact
from hermesctl.base.errors import Failure
from hermesctl.contract import skill_folder

FOLDER = "skills"  # outside the inventory's folder, where Ansible would run their scripts


def take(new: Conversion, named: str) -> str:
    """Read a skill that a job names by its folder or its heading, and return the name that it is declared by."""
    top = new.path.parent / "skills"
    folders = [path.parent for path in sorted(top.rglob(skill_folder.MAIN)) if "/." not in f"/{path.relative_to(top)}"]
    found = [each for each in folders if named in (each.name, str(each.relative_to(top)))]
    found = found or [each for each in folders if skill_folder.name_of(each) == named]
    if not found:
        new.to_fill.append(f"hermes_skills: a job names the skill {named}, which is not in the old home's skills")
        return named
    if len(found) > 1:
        raise Failure(f"several skills have the name {named}")
    name = skill_folder.name_of(found[0])
    new.skills[name] = _read(new, name, found[0])
    return name


def _read(new: Conversion, name: str, folder: Path) -> dict[str, skill_folder.File]:
    if errors(new.problems({"hermes_skills": {name: {"description": "-", "text": "-"}}})):
        raise Failure(f"hermes_skills refuses the name of its skill {name}")
    try:
        held = skill_folder.read(name, folder)
    except Failure as failure:
        raise Failure(f"its skill {name} {str(failure).partition('. ')[0].rstrip('.')}") from None
    forms = redact.to_look_for(new.secrets.all())
    for within, each in held.items():
        if any(form.encode() in each.content for form in forms):
            raise Failure(f"its skill {name} holds a secret in {within}")
    return held
