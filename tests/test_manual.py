"""The manual's YAML is valid, its commands exist, and its links lead somewhere."""

import re
import shlex
from contextlib import suppress

import click
import pytest
import yaml

from hermes_host import cli
from hermes_host.inventory import fleet
from hermes_host.proxmox.grant import Grant
from hermesctl.base import files, tree
from hermesctl.commands import cli as hermesctl
from hermesctl.commands import switch_model
from support import declare, pki, tools
from support.manual import PAGES, blocks

OURS = ("hermes-host", "hermesctl", "switch-model")


def each(pick):
    return [pytest.param(item, id=f"{page}-{number}") for page in PAGES for number, item in enumerate(pick(page))]


def problems_of(text, folder):
    """An example is a whole inventory, or what to add to the host of one."""
    shown, host = yaml.safe_load(text), declare.settings()
    if "hermes_hosts" not in shown:
        shown = {"hermes_hosts": {"hosts": {"hermes": shown | tree.merged(host, shown)}}}
    vault = {name: f"100000000:{name}-value" for name in re.findall(r"vault_\w+", text)}
    vault |= {name: "https://monitor.example/push" for name in vault if name.endswith("_url")}
    vault |= {"vault_slack_bot_token": "xoxb-1-value", "vault_slack_app_token": "xapp-1-value"}
    vault |= {"vault_ntfy_url": "ntfys://ntfy.example/topic"}
    (folder / "group_vars").mkdir()
    (folder / "group_vars/all.yaml").write_text(yaml.safe_dump(vault))
    (folder / "pve-root-ca.pem").touch()
    (folder / "skills/pdf").mkdir(parents=True)
    (folder / "skills/pdf/SKILL.md").write_text("Text.")
    files.write(folder / "files/kubeconfig", "kind: Config")
    files.write(folder / "SOUL.md", "Be brief.")
    if "lab-ca.pem" in text:
        pki.issue(folder, "DNS:lab.example")[0].rename(folder / "lab-ca.pem")
    (folder / "hosts.yaml").write_text(yaml.safe_dump(shown))
    return [str(problem) for problem in fleet.check((folder / "hosts.yaml",))[1] if not problem.is_warning]


@pytest.mark.parametrize("text", each(lambda page: blocks(page, "yaml")))
def test_each_yaml_example_is_valid(text, tmp_path):
    match yaml.safe_load(text):
        case list():
            (tmp_path / "play.yml").write_text(text)
            tools.run("ansible-playbook", "--syntax-check", tmp_path / "play.yml")
        case {"pve_nodes": nodes}:
            Grant.model_validate(nodes["vars"]["pve_grant"])
        case shown if all(name.startswith("vault_") for name in shown):
            assert all(isinstance(value, str) for value in shown.values())
        case shown:
            assert "hermes_hosts" in shown or text.startswith("# Indent this under your host in hosts.yaml.\n")
            assert problems_of(text, tmp_path) == []


def test_a_wrong_example_would_be_seen(tmp_path):
    assert "Did you mean packages?" in problems_of("hermes_tools: {package: [jq]}", tmp_path)[0]


def command_lines(page):
    typed = [line for text in blocks(page, "sh") for line in text.splitlines()]
    typed += [line[2:] for text in blocks(page, "console", "") for line in text.splitlines() if line.startswith("$ ")]
    prose = PAGES[page].read_text()
    typed += re.findall(r"`([^`\n]+)`", prose)
    typed += re.findall(r"(?m)(?:[Rr]un|with|Example): ([^|`\n]+?)(?: \||$)", prose)
    return sorted({line.strip() for line in typed if line.split()[0] in OURS and " " in line.strip()})


def require_that_it_parses(words, capsys):
    """Prose may name a command without its arguments, so one that is missing is no fault."""
    program, *arguments = words
    if program == "hermes-host":
        command = cli.main.commands[arguments[0]]
        try:
            options = command.make_context(arguments[0], arguments[1:]).params
        except click.MissingParameter:
            return
        if (on_the_host := options.get("command")) and on_the_host[0] in OURS:
            require_that_it_parses(on_the_host, capsys)
        return
    with suppress(SystemExit):
        {"hermesctl": hermesctl, "switch-model": switch_model}[program]._parser().parse_args(arguments)
    said = capsys.readouterr().err
    assert not said or "arguments are required" in said, words


@pytest.mark.parametrize("page", PAGES)
def test_each_command_exists_with_the_options_that_the_manual_gives_it(page, capsys):
    for line in command_lines(page):
        require_that_it_parses(shlex.split(re.sub(r"[][]", "", line), comments=True), capsys)


@pytest.mark.parametrize(
    "line", ["hermes-host upp", "hermes-host up --force", "hermes-host ssh h switch-model sett", "hermesctl audit -x"]
)
def test_a_wrong_command_would_be_seen(line, capsys):
    with pytest.raises((AssertionError, KeyError, click.UsageError)):
        require_that_it_parses(line.split(), capsys)


def test_no_link_is_dead_and_the_readme_leads_to_every_page():
    for page in PAGES.values():
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            headings = re.findall(r"^#+ (.*)", (page.parent / (name or page.name)).read_text(), re.MULTILINE)
            anchors = ["", *(re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings)]
            assert anchor in anchors, (page, name)
    assert set(re.findall(r"([\w-]+\.md)[)#]", PAGES["README.md"].read_text())) >= PAGES.keys() - {"README.md"}


def test_each_file_that_contributors_are_sent_to_exists():
    named = set(re.findall(r"`([\w.-]+/[\w./-]*)`", PAGES["CONTRIBUTING.md"].read_text()))
    roots = [tools.ROOT / name for name in (".", "src/hermes_host", "src/hermesctl")]
    missing = {name for name in named if not any((root / name).exists() for root in roots)}
    assert missing == {
        "resources/NAME.py",
        "roles/ROLE/tasks/main.yml",
        "applied/",
    }  # placeholders, and a host's folder
