"""The brain, the other clones, and the skills that are declared."""

from hermes_host import texts
from hermes_host.compile.draft import Draft
from hermesctl import layout, tree, yamlfile
from hermesctl.files import Data

_PATH = layout.HOME / "hermes-config"
_STARTER = ("README.md", "SOUL.md", "memories/MEMORY.md", "memories/USER.md", "skills/homelab/SKILL.md")


def add(draft: Draft) -> Data:
    brain, repos = draft.declaration.brain, {}
    taken = [_PATH]
    for name, repo in draft.declaration.repos.items():
        path = layout.HOME / (repo.path or f"~/projects/{name}").removeprefix("~/")
        if any(path.is_relative_to(other) or other.is_relative_to(path) for other in taken):
            draft.refuse(("hermes_repos", name), f"{path} overlaps another clone. Give it a path of its own.")
        taken.append(path)
        repos[name] = {"repo": repo.repo, "branch": repo.branch, "path": str(path)}
    if brain is None:
        return {"path": None, "repos": repos}
    starter = {name: texts.read(f"brain/{name}") for name in _STARTER}
    return {"repo": brain.repo, "branch": brain.branch, "path": str(_PATH), "starter": starter, "repos": repos}


def add_skills(draft: Draft) -> None:
    for name, skill in draft.declaration.skills.items():
        heading = yamlfile.dump({"name": name, "description": skill.description})
        draft.skills[name] = f"---\n{heading}---\n\n{skill.text}"
    if draft.skills:
        own = tree.get(draft.declaration.config, ("skills", "external_dirs"), [])
        draft.overrides["skills"] = {"external_dirs": [str(layout.SKILLS), *(own if isinstance(own, list) else [own])]}
