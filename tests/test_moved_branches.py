"""Clones whose branch was merged, renamed or deleted on the forge, with real git."""

import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from hermesctl import resources
from hermesctl.audit import brain as audited
from hermesctl.base.run import Run
from hermesctl.contract.desired import SYNC_JOB
from hermesctl.services.git import jobs
from hermesctl.services.git.pull import pull
from hermesctl.services.git.repo import Trouble
from support import roles, tools
from support.brain import MEMORY, Lab
from support.declare import desired

PROPOSE = """git checkout -qb topic; echo a > page.md; git add -A; git commit -qm A
echo b >> page.md; git commit -qam B; git push -q origin topic"""
MERGES = {
    "merged": "git merge -q --no-edit origin/topic",
    "squashed": "git merge -q --squash origin/topic; git commit -qm Squashed",
    "rebased": "git cherry-pick ..origin/topic",
}


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.fixture
def agent(lab, monkeypatch):
    return lab.hosted(monkeypatch)


def shell(clone, script):
    tools.run("sh", "-ec", f"git config user.name T; git config user.email t@example; {script}", cwd=clone.path)


def pulled(lab, agent, branch=None):
    """Gives the branch that the clone is on after a pull, and whether it has the new page."""
    pull(agent, lab.agent.path, branch)
    return lab.agent.git("branch", "--show-current"), (lab.agent.path / "new.md").exists()


def two_days_pass(monkeypatch):
    later = time.time() + 2 * 86400
    monkeypatch.setattr(time, "time", lambda: later)


@pytest.mark.parametrize("how", MERGES)
@pytest.mark.parametrize("is_deleted_and_edited", [False, True])
def test_a_clone_leaves_a_branch_that_was_merged(lab, agent, how, is_deleted_and_edited):
    shell(lab.agent, PROPOSE)
    lab.owner.push("new.md", "new")
    assert pulled(lab, agent) == ("topic", False)
    shell(lab.owner, f"{MERGES[how]}; git push -q")
    if is_deleted_and_edited:
        lab.owner.push("page.md", "reworded\n")
        lab.on_remote("branch", "-D", "topic")
        lab.agent.write("scratch.txt", "not in git")
    assert pulled(lab, agent) == ("main", True)
    assert lab.agent.git("show", "topic:page.md") == "a\nb"


@pytest.mark.parametrize(
    ("work", "said"),
    [
        ("echo c >> page.md; git commit -qam C", "has commits that main lacks"),
        ("echo c >> page.md", "has edits that are not committed"),
        ("echo c > new.md", "untracked working tree files would be overwritten"),
    ],
)
def test_work_on_a_deleted_branch_stays_and_the_owner_is_told(lab, agent, work, said):
    shell(lab.agent, f"{PROPOSE}; {work}")
    lab.owner.push("new.md", "new")
    shell(lab.owner, f"{MERGES['squashed']}; git push -q origin main :topic")
    before = {path: path.read_text() for path in lab.agent.path.glob("*.md")}
    for _ in range(2):
        with pytest.raises(Trouble, match=f"topic, which its remote no longer has.*{said}.*\n.*git checkout main"):
            pulled(lab, agent)
    assert {path: path.read_text() for path in lab.agent.path.glob("*.md")} == before


@pytest.mark.parametrize(
    ("work", "said"),
    [
        (PROPOSE, "has commits that main lacks"),
        ("git checkout -qb topic; echo a > draft.md", "has edits"),
        ("git checkout -qb topic; git bisect start", "is unfinished"),
        ("git checkout -qb topic", None),
    ],
)
def test_work_in_progress_is_left_in_peace_for_a_day(lab, agent, monkeypatch, work, said):
    shell(lab.agent, work)
    lab.owner.push("new.md", "new")
    assert pulled(lab, agent) == ("topic", False)
    two_days_pass(monkeypatch)
    if said:
        with pytest.raises(Trouble, match=f"is on the branch topic, so it gets nothing new from main.*{said}"):
            pulled(lab, agent)
    else:
        assert pulled(lab, agent) == ("main", True)


def test_a_detached_head_returns_unless_it_has_commits_of_its_own(lab, agent):
    lab.agent.git("checkout", "-q", "--detach")
    lab.owner.push("new.md", "new")
    assert pulled(lab, agent) == ("main", True)
    shell(lab.agent, "git checkout -q --detach; echo a > page.md; git add -A; git commit -qm A")
    lab.owner.push("newer.md", "newer")
    with pytest.raises(Trouble, match="is on no branch"):
        pulled(lab, agent)
    assert lab.agent.read("page.md") == "a\n"


@pytest.mark.parametrize("how", ["--move", "--copy"])
def test_a_clone_follows_the_default_branch_of_the_forge_unless_one_is_declared(lab, agent, how):
    lab.on_remote("branch", how, "main", "trunk")
    lab.on_remote("symbolic-ref", "HEAD", "refs/heads/trunk")
    shell(lab.owner, "echo new > new.md; git add -A; git commit -qm New; git push -q origin main:trunk")
    assert (pulled(lab, agent), lab.agent.git("rev-parse", "--abbrev-ref", "@{u}")) == (("trunk", True), "origin/trunk")
    if how == "--copy":
        assert pulled(lab, agent, "main") == ("main", False)
    else:
        with pytest.raises(Trouble, match="has no branch main"):
            pulled(lab, agent, "main")


def test_a_renamed_branch_stops_the_sync_until_its_advice_is_followed(lab):
    lab.on_remote("branch", "--move", "main", "trunk")
    lab.agent.write(MEMORY, "two\n")
    said = lab.failure()
    assert ("main was renamed or deleted" in said, lab.failure(), lab.on_remote("branch")) == (True, said, "* trunk")
    tools.run("sh", "-c", said.rpartition(": ")[2], cwd=lab.agent.path)
    assert (lab.sync().returncode, lab.on_remote("show", f"trunk:{MEMORY}")) == (0, "two")


def test_a_deleted_branch_is_not_made_again_but_a_lost_repository_is_filled(lab):
    lab.on_remote("branch", "old")
    lab.on_remote("branch", "agent/host-1")
    lab.on_remote("update-ref", "-d", "refs/heads/main")
    assert "main was renamed or deleted" in lab.failure()
    lab.on_remote("branch", "-D", "old")
    lab.synced()


def test_the_converge_follows_a_renamed_branch_once_it_is_declared_and_no_rollback_makes_the_old_one(lab, agent):
    def converge(branch):
        task = roles.tasks_of(desired(brain=str(lab.remote)), "brain")["brain"]
        resources.apply_and_keep(replace(task, path=str(lab.agent.path), branch=branch), "brain", run := Run())
        return run

    converge("main")
    lab.on_remote("branch", "--move", "main", "trunk")
    lab.agent.write(MEMORY, "two\n")
    told = jobs.run(agent, SYNC_JOB)
    assert told.endswith("set hermes_brain.branch to trunk, and run: hermes-host up")
    assert converge("main").changes == []
    assert [(each.id, each.message) for each in audited.brain(SimpleNamespace(agent=agent))] == [
        ("brain.unpushed", told)
    ]
    converge("trunk")
    assert (list(audited.brain(SimpleNamespace(agent=agent))), lab.on_remote("show", f"trunk:{MEMORY}")) == ([], "two")
    with pytest.raises(Trouble, match="main was renamed or deleted"):
        converge("main")
    assert lab.on_remote("branch") == "* trunk"
    assert "has no branch other, so the sync makes one" in str(converge("other").notes)
