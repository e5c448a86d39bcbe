"""The declared skills: texts, folders beside the inventory, and folders of git repositories."""

import base64
import re

from hermes_host.compile.draft import Draft
from hermesctl.base import files, typed, yamlfile
from hermesctl.base.errors import Failure
from hermesctl.contract import desired, layout, skill_folder

_MOST_BYTES = 20_000_000
_FORMS = ({"description", "text"}, {"path"}, {"repo", "commit"}, {"repo", "commit", "folder"})


def add(draft: Draft) -> desired.Skills:
    local, from_git = {}, {}
    for name, skill in draft.declaration.skills.items():
        draft.skills.pop(name, None)  # it takes the place of one that comes with a setting
        if skill.model_fields_set not in _FORMS:
            advice = "needs either a description and a text, or a path, or a repo and a commit."
            draft.refuse(("hermes_skills", name), advice)
        elif skill.repo and skill.commit:
            from_git[name] = desired.GitFolder(repo=skill.repo, commit=skill.commit, folder=skill.folder)
        elif skill.path:
            local[name] = _read(draft, name, skill.path)
        else:
            heading = yamlfile.dump({"name": name, "description": skill.description})
            draft.skills[name] = f"---\n{heading}---\n\n{skill.text}"
    if sum(len(text) for each in local.values() for text in each.files.values()) * 3 / 4 > _MOST_BYTES:
        advice = (
            f"has more than {_MOST_BYTES // 10**6} MB in its paths, which each run sends. Take large ones from git."
        )
        draft.refuse(("hermes_skills",), advice)
    if draft.skills or local or from_git:
        own = draft.configured_list("skills", "external_dirs")
        draft.overrides["skills"] = {"external_dirs": [str(layout.SKILLS), *own]}
    return desired.Skills(local=local, from_git=from_git)


def digests(skills: desired.Skills) -> dict[str, str]:
    return {name: files.digest(typed.dump(each))[:16] for name, each in {**skills.local, **skills.from_git}.items()}


def _read(draft: Draft, name: str, path: str) -> desired.LocalFolder:
    key, folder = ("hermes_skills", name, "path"), draft.local_files.path(path)
    try:
        found = skill_folder.read(name, folder)
    except Failure as failure:
        draft.refuse(key, f"{folder} {failure}")
        found = {}
    for within in found:
        draft.read_file(key, f"{path}/{within}")  # which knows the values of the secrets, and the vault
    text = draft.skill_texts[name] = "\n".join(skill_folder.text_of(each.content) or "" for each in found.values())
    draft.quoted_secrets.update(each for each in draft.declaration.secrets if re.search(rf"\b{each}\b", text))
    return desired.LocalFolder(
        files={within: base64.b64encode(each.content).decode() for within, each in found.items()},
        executables=[within for within, each in found.items() if each.is_executable],
    )
