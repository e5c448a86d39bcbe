"""The brain and the other clones."""

from hermes_host.compile.draft import Draft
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
