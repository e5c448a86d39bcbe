"""The brain, the other clones, and the skills that are declared."""

from hermes_host.compile.draft import Draft
from hermesctl.base import yamlfile
from hermesctl.contract import desired, layout

_PATH = layout.HOME / "hermes-config"


def add(draft: Draft) -> desired.Brain:
    brain, repos = draft.declaration.brain, {}
    taken = [_PATH]
    for name, repo in draft.declaration.repos.items():
        path = layout.HOME / (repo.path or f"~/projects/{name}").removeprefix("~/")
        if any(path.is_relative_to(other) or other.is_relative_to(path) for other in taken):
            draft.refuse(("hermes_repos", name), f"{path} overlaps another clone. Give it a path of its own.")
        taken.append(path)
        repos[name] = desired.Clone(repo=repo.repo, branch=repo.branch, path=str(path))
    if brain is None:
        return desired.Brain(path=None, repos=repos)
    return desired.Brain(path=str(_PATH), repo=brain.repo, branch=brain.branch, repos=repos)


def add_skills(draft: Draft) -> None:
    for name, skill in draft.declaration.skills.items():
        heading = yamlfile.dump({"name": name, "description": skill.description})
        draft.skills[name] = f"---\n{heading}---\n\n{skill.text}"
    if draft.skills:
        own = draft.configured_list("skills", "external_dirs")
        draft.overrides["skills"] = {"external_dirs": [str(layout.SKILLS), *own]}
