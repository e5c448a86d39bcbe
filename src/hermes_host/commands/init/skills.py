"""The skills that an old home's jobs name, as folders beside the inventory."""

import re
from pathlib import Path

from hermes_host.commands.init import rights, vault
from hermes_host.commands.init.conversion import Conversion, Skill
from hermes_host.declaration.problems import errors
from hermesctl.base import redact
from hermesctl.base.errors import Failure
from hermesctl.contract import layout, skill_folder

FOLDER = "skills"  # outside the inventory's folder, where Ansible would run their scripts
_OLD_HOME = r"((~|\$HOME|\$\{HOME\}|(/[\w.-]+){1,9})/\.hermes|\$HERMES_HOME|\$\{HERMES_HOME(:-[^}\n]{0,99})?\})"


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
    if name in rights.ids(new.old.get("skills", "disabled")):
        raise Failure(f"its skill {name} is turned off")
    new.skills[name] = Skill(str(found[0].relative_to(top)), _read(new, name, found[0]))
    return name


def declare(new: Conversion) -> None:
    """Declare the skills, and give their new places to the jobs and the skills that name them by a path."""
    for name in new.skills:
        new.settings.setdefault("hermes_skills", {})[name] = {"path": f"../{FOLDER}/{name}"}
        new.to_review.append(f"the folder {FOLDER}/{name}")
    if new.skills:
        new.changed.append(
            f"the skills {', '.join(new.skills)} are copied to {FOLDER}/, and will be read-only in {layout.SKILLS}. "
            "Paths into them are rewritten in the declared jobs and skills, and nowhere else"
        )
    for job in new.settings.get("hermes_cron", {}).values():
        job |= {key: _repointed(new, job[key]) for key in ("prompt", "script", "workdir") if key in job}
    for skill in new.skills.values():
        for within, each in skill.files.items():
            if text := skill_folder.text_of(each.content):
                skill.files[within] = each._replace(content=_repointed(new, text).encode())


def _repointed(new: Conversion, text: str) -> str:
    for name, skill in new.skills.items():
        text = re.sub(rf"{_OLD_HOME}/skills/{re.escape(skill.place)}(?![\w-]|\.\w)", f"{layout.SKILLS}/{name}", text)
    return text


def _read(new: Conversion, name: str, folder: Path) -> dict[str, skill_folder.File]:
    if errors(new.problems({"hermes_skills": {name: {"description": "-", "text": "-"}}})):
        raise Failure(f"hermes_skills refuses the name of its skill {name}")
    try:
        held = skill_folder.read(name, folder)
    except Failure as failure:
        raise Failure(f"its skill {name} {str(failure).partition('. ')[0].rstrip('.')}") from None
    forms = redact.to_look_for(new.secrets.all())
    for within, each in held.items():
        text, path = skill_folder.text_of(each.content) or "", Path(within)
        # Prose is full of examples and ids that look like secrets, and `read` has refused the keys in it.
        is_suspect = path.suffix != ".md" and new.secrets.are_in(text)
        is_a_key_file = vault.is_named_so(path.stem.lstrip(".")) and len(text.split()) == 1
        if is_suspect or is_a_key_file or any(form.encode() in each.content for form in forms):
            raise Failure(f"its skill {name} may hold a secret in {within}")
    return held
