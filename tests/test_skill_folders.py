"""Skills that are whole folders, beside the inventory or in git."""

import os
import shutil

import pytest

from hermes_host.compile import skills as compiler
from hermes_host.inventory import fleet
from hermesctl import audit
from hermesctl.audit import declared
from hermesctl.base import files, retry
from hermesctl.base.errors import Failure
from hermesctl.contract import layout, skill_folder
from hermesctl.contract.findings import Finding
from hermesctl.services.gateway import loaded_digest
from support import declare, roles, running, tools
from support.findings import expect
from support.running import unit  # noqa: F401
from test_engine import host as converged  # noqa: F401
from test_skills import host, skill  # noqa: F401

KEY = "ghp_" + "q7Zr2LmX9vKd" * 3
PDF = {
    "SKILL.md": skill("pdf", "Run {{ it }} {# so.").encode(),
    "scripts/run me.sh": b"#!/bin/sh\necho ran\n",
    "references/é.md": b"One.\r\n",
    "assets/logo.png": b"\x89PNG\x00\xff",
}


def make(folder, content):
    for name, each in content.items():
        files.write(folder / name, each, 0o700 if name.endswith(".sh") else 0o600)
    return folder


def installed(name="pdf"):
    paths = (path for path in (layout.SKILLS / name).rglob("*") if path.is_file() and path.name != ".fetched.json")
    return {str(path.relative_to(layout.SKILLS / name)): path.read_bytes() for path in paths}


def tasks_for(**skills):
    given = roles.tasks_of(declare.desired(skills=skills), "config")
    return given["skills"], given["configuration"]


def converge(machine, **skills):
    return [each for task in tasks_for(**skills) for each in machine.converge(task, secrets=running.SECRETS).changes]


@pytest.fixture
def source(tmp_path_factory):
    return make(tmp_path_factory.mktemp("source") / "pdf", PDF)


def committed(source):
    script = "git init -q; git add -A; git -c user.name=a -c user.email=a@example commit -qm a --allow-empty"
    script += "; git rev-parse HEAD"
    commit = tools.run("sh", "-ec", f'cd "$0"; {script}', source.parent).strip()
    return {"repo": str(source.parent), "commit": commit, "folder": "pdf"}


@pytest.fixture(params=["path", "git"])
def declared_as(request):
    return committed if request.param == "git" else lambda source: {"path": str(source)}


def test_a_folder_arrives_whole_shows_its_changes_and_goes(machine, source, declared_as):
    make(source, {".DS_Store": b"x", "scripts/__pycache__/a.pyc": b"x"})
    (source / "alias.txt").symlink_to("references/é.md")
    converge(machine, pdf=declared_as(source))
    assert installed() == PDF | {"alias.txt": b"One.\r\n"}
    assert tools.run(layout.SKILLS / "pdf/scripts/run me.sh") == "ran\n"
    assert (layout.SKILLS / "pdf/assets/logo.png").stat().st_mode & 0o777 == 0o644
    running.use_release()
    loaded = loaded_digest.of_files(machine.agent)

    (source / "alias.txt").unlink()
    shutil.rmtree(source / "assets")
    make(source, later := {"references/é.md": b"Two.\n", "assets": b"Now a file."})
    task, configuration = tasks_for(pdf=(pin := declared_as(source)))
    assert ("One.\r\n", "Two.\n") in [(each.before, each.after) for each in machine.apply(task, check=True).changes]
    assert machine.apply(configuration, check=True, secrets=running.SECRETS).reloads == ["the declared skills"]
    converge(machine, pdf=pin)
    assert installed() == {name: PDF[name] for name in ("SKILL.md", "scripts/run me.sh")} | later
    assert loaded_digest.of_files(machine.agent) != loaded
    assert converge(machine, pdf=pin) == []

    make(layout.SKILLS / "pdf", {".env": "WORD=open-sesame"})
    [removal] = converge(machine, pdf=pin)
    assert (".env" in removal.what, removal.before) == (True, "")
    converge(machine, pdf={"description": "A.", "text": "B."})
    assert [path.name for path in (layout.SKILLS / "pdf").iterdir()] == ["SKILL.md"]
    converge(machine, pdf=pin)
    converge(machine)
    assert list(layout.SKILLS.iterdir()) == []


def test_each_edit_on_the_host_is_drift_which_needs_no_forge_and_is_mended(machine, source, declared_as):
    converge(machine, pdf=(pin := declared_as(source)))
    outside = make(machine.root, {"outside": PDF["SKILL.md"]}) / "outside"
    edits = {
        "references/é.md": lambda path: path.write_bytes(b"Six.\r\n"),
        "added.py": lambda path: path.touch(),
        "assets/logo.png": lambda path: path.unlink(),
        "scripts/run me.sh": lambda path: path.chmod(0o644),
        "scripts": lambda path: os.chown(path, 1000, 0),
        "SKILL.md": lambda path: files.link(path, outside),
    }
    for name, edit in edits.items():
        edit(layout.SKILLS / "pdf" / name)
        away = source.parent.rename(f"{source.parent}-away")
        found = audit.run(machine.agent, checks=[declared.drift], parts=())
        assert [each.id for each in found if name in each.message][:1] == ["drift"], name
        away.rename(source.parent)
        converge(machine, pdf=pin)
        assert (installed(), converge(machine, pdf=pin)) == (PDF, [])


def test_what_windows_adds_is_taken_off_a_script_and_the_skill(source):
    make(source, {name: b"\xef\xbb\xbf" + PDF[name].replace(b"\n", b"\r\n") for name in list(PDF)[:2]})
    assert {name: each.content for name, each in skill_folder.read("pdf", source).items()} == PDF


@pytest.mark.parametrize(
    "content",
    [
        {"SKILL.md": "No frontmatter."},
        {"SKILL.md": "---\nname: pdf\ndescription: Use it: often\nplatforms: [macos, linux]\n---\nText."},
        {"references/old/SKILL.md": skill("old"), ".env.example": "TOKEN=your-token"},
    ],
)
def test_what_hermes_can_load_is_taken(source, content):
    assert declare.problems(skills={"pdf": {"path": str(make(source, content))}}) == []


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ({"SKILL.md": skill("other")}, "has the name 'other'"),
        ({"SKILL.md": "---\nname: other\ndescription: a: b\n---\nText."}, "has the name 'other'"),
        ({"SKILL.md": skill("pdf\nplatforms: [macos]")}, "is not for Linux"),
        ({"SKILL.md": skill("pdf").encode("utf-16")}, "not UTF-8"),
        ({"more/SKILL.md": skill("more")}, "more/SKILL.md, which Hermes takes for another skill"),
        ({"pdf.md": ""}, "pdf.md, which Hermes takes for another skill"),
        ({"scripts/.env": "A=b"}, "scripts/.env, a file of credentials"),
        ({"a.py": f"\nlogin('{KEY}')"}, "a GitHub token in line 2 of a.py"),
        ({"a.yml": "$ANSIBLE_VAULT;1.1;AES256\n00"}, "a.yml is encrypted"),
        ({"a.png": "version https://git-lfs.github.com/spec/v1\n"}, "pointer of Git LFS in a.png"),
        ({"a\nb": ""}, "whose name is not plain text"),
        ({"a": bytes(skill_folder.MOST_BYTES)}, "more than 5 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_folder_that_cannot_hold_is_refused(source, content, reason):
    said = declare.said(declare.problems(skills={"pdf": {"path": str(make(source, content))}}))
    assert (said.startswith("hermes_skills.pdf.path: "), reason in said, KEY in said) == (True, True, False), said


def test_a_folder_of_too_many_files_is_refused(source):
    for number in range(skill_folder.MOST_FILES):
        (source / str(number)).touch()
    with pytest.raises(Failure, match="500 files"):
        skill_folder.read("pdf", source)


@pytest.mark.parametrize("target", ["../outside", "gone", ".", "link"])
def test_a_link_that_leads_to_no_file_inside_is_refused(source, target):
    (source.parent / "outside").touch()
    (source / "link").symlink_to(target)
    with pytest.raises(Failure, match="has the link link"):
        skill_folder.read("pdf", source)


def test_a_wrong_path_or_a_mix_of_forms_is_refused(source):
    def said(**skill):
        return declare.said(declare.problems(skills={"pdf": skill}))

    assert "has no SKILL.md. Name a folder below it: pdf." in said(path=str(source.parent))
    assert "has no SKILL.md. Check the folder." in said(path=str(source / "gone"))
    for mix in ({}, {"text": "A."}, {"path": "a", "folder": "b"}, {"repo": "https://forge.example/a"}):
        assert "hermes_skills.pdf: needs either" in said(**mix)
    assert "inside the repository" in said(repo="https://forge.example/a", commit="a" * 40, folder="a/../..")


def test_a_script_counts_as_a_use_of_the_secret_that_it_names(source):
    make(source, {"a.sh": 'curl -H "$LAB_TOKEN" "$OPENROUTER_API_KEY"'})
    given = {"skills": {"pdf": {"path": str(source)}}, "secrets": declare.with_secrets("LAB_TOKEN")}
    assert "LAB_TOKEN" not in declare.desired(**given).unnamed_secrets
    assert "hermes_skills.pdf: " in declare.said(declare.problems(**given))


def test_the_folders_of_a_host_have_a_limit_together(source, monkeypatch):
    monkeypatch.setattr(compiler, "_MOST_BYTES", 150)
    skills = {"pdf": {"path": str(make(source, {"SKILL.md": "Text." * 12}))}}
    assert declare.problems(skills=skills) == []
    assert "hermes_skills: has more than" in declare.said(declare.problems(skills=skills | {"again": skills["pdf"]}))


def test_a_path_is_found_from_the_inventory_and_is_never_run_as_a_part_of_it(source, monkeypatch):
    make(source, {"scripts/a.sh": f"#!/bin/sh\ntouch {source}/ran\n", "a.txt": "openrouter-secret-1"})
    inventory = source.with_name("hosts.yaml")
    tools.write_inventory(inventory, hermes=declare.settings(skills={"pdf": {"path": "pdf"}}))
    monkeypatch.chdir("/")
    with pytest.raises(Failure, match=r"hermes_skills.pdf.path: .*a.txt holds the value of the secret OPENROUTER"):
        fleet.valid([inventory], "required")
    (source / "a.txt").unlink()
    assert "scripts/a.sh" in fleet.valid([inventory], "required")[0].desired.skills.local["pdf"].files
    with pytest.raises(Failure, match="pdf: is a skill, whose scripts Ansible would run"):
        fleet.valid([source.parent], "required")
    assert not (source / "ran").exists()


def test_a_failed_run_brings_the_earlier_folder_back(converged, source, declared_as):  # noqa: F811
    def send(**skills):
        return converged.send(*tasks_for(**skills), running.GATEWAY, secrets=running.SECRETS, audits=True)

    assert send(pdf=declared_as(source)).failure is None
    (source / "assets/logo.png").unlink()
    make(source, {"SKILL.md": "Later.", "new.md": "New."})
    fault = Finding("effect.skill", "fail", "It does not load.", "")
    converged.findings = lambda: [] if installed() == PDF else [fault]
    assert "The earlier declaration is back" in send(pdf=declared_as(source), more=declared_as(source)).failure
    assert (installed(), [path.name for path in layout.SKILLS.iterdir()]) == (PDF, ["pdf"])
    assert "The earlier declaration is back" in send().failure
    assert installed() == PDF


def test_a_commit_that_cannot_hold_changes_nothing(machine, source, monkeypatch):
    monkeypatch.setattr(retry, "PAUSES", ())
    converge(machine, pdf=committed(source))
    (source.parent / "out").symlink_to(layout.SKILLS / "pdf")
    committed(make(source.parent / "whole/module", PDF))
    pin = committed(make(source, {".env": "A=b", "SKILL.md": skill("pdf")}))
    wrong = {"pdf has .env": {}, "leaves the repository": {"folder": "out"}, "cannot be had": {"commit": "1" * 40}}
    for reason, changes in (wrong | {"git submodule": {"folder": "whole"}}).items():
        for check in (True, False):
            with pytest.raises(Failure, match=f"The skill pdf: .*{reason}"):
                machine.apply(tasks_for(pdf=pin | changes)[0], check=check)
    unreachable = tasks_for(pdf=pin | {"repo": str(source / "gone")})[0]
    assert "The text of the skill pdf cannot be shown" in machine.apply(unreachable, check=True).noted[0]
    with pytest.raises(Failure, match="cannot be had"):
        machine.apply(unreachable)
    assert installed() == PDF


def test_the_audit_proves_that_a_folder_loads_and_is_offered(host, source):  # noqa: F811
    headings = {
        "shell": "metadata: {hermes: {requires_toolsets: [terminal]}}",
        "needy": "metadata: {hermes: {requires_tools: [ha_get_state]}}",
        "wiki": "metadata: {hermes: {requires_tools: [mcp__my_wiki__search], requires_toolsets: [mcp-my-wiki]}}",
        "boxed": "environments: [s6]",
    }
    skills = {"pdf": committed(source)}
    for name, heading in headings.items():
        skills[name] = {"path": str(make(source.with_name(name), PDF | {"SKILL.md": skill(f"{name}\n{heading}")}))}
    skills["bare"] = {"path": str(make(source.with_name("bare"), {"SKILL.md": "No frontmatter."}))}
    make(source.with_name("wiki"), {".github/workflows/a.yml": ""})
    files.write(host.skills / "office/pdf/SKILL.md", skill("pdf", "The agent's own."))
    given = roles.tasks_of(
        declare.desired(skills=skills, mcp_servers={"my-wiki": {"url": "http://127.0.0.1:9"}}), "config"
    )
    for key in ("skills", "configuration"):
        host.machine.converge(given[key], secrets=running.SECRETS)
    assert not (host.skills / "office/pdf").exists()
    assert (
        declare.problems(skills=skills, cron={"a": {"schedule": "every 1d", "prompt": "A.", "skills": ["pdf"]}}) == []
    )
    hidden = [
        "fail effect.skill: The skill needy. .*hides it on every platform .requires_tools: ..ha_get_state",
        "fail effect.skill: The skill boxed. .*not for this host",
    ]
    expect([str(each) for each in host.audit()], *hidden)

    files.write(host.skills / "office/pdf/SKILL.md", skill("pdf", "The agent's own."))
    files.link(layout.SKILLS / "shell/assets/logo.png", source / "SKILL.md")
    expect(
        [str(each) for each in host.audit() if each.id == "effect.skill"],
        *hidden,
        "fail effect.skill: The skill pdf. In effect: .*skills/office/pdf",
        "fail effect.skill: The skill shell. .*the agent cannot use assets/logo.png",
    )
