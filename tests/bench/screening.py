"""The commands that look at every setting or file before they trust it, each at a usual and a large size."""

import itertools
import shlex

import yaml

from bench.timing import seconds, side_by_side
from support import tools
from support.declare import settings

_NOTES = {"sync": 5, "sync_large": 500}
_WRITE_NOTES = """
import os, random, sys
words = [os.urandom(3).hex() for _ in range(2000)]
os.makedirs(sys.argv[1], exist_ok=True)
for number in range(int(sys.argv[2])):
    with open(f"{sys.argv[1]}/{number}.md", "w") as note:
        note.writelines(" ".join(random.choices(words, k=12)) + "\\n" for _ in range(120))
"""


def workstation(scratch, runs):
    """Time `validate` against Ansible's own reading, and `init --from` against a plain `init`."""
    pairs, numbers = {}, itertools.count()
    for size, count in (("", 1), ("_large", 100)):
        folder = scratch / f"screening{size}"
        hosts = {f"host{n}": settings(chat={}, secrets={"OPENROUTER_API_KEY": "not-a-real-key"}) for n in range(count)}
        listing = ("ansible-inventory", "-i", tools.write_inventory(folder / "inventory/hosts.yaml", **hosts), "--list")
        config = {
            "model": {"provider": "openrouter", "default": "deepseek/deepseek-v4-pro"},
            "platform_toolsets": {"telegram": ["web"]},
            "mcp_servers": {f"server{n}": {"command": "server", "args": [f"--shelf={n}"]} for n in range(count)},
        }
        (folder / "old").mkdir()
        (folder / "old/config.yaml").write_text(yaml.safe_dump(config))
        (folder / "old/.env").write_text("OPENROUTER_API_KEY=a\nTELEGRAM_BOT_TOKEN=1:a\nTELEGRAM_ALLOWED_USERS=5\n")

        def command(*words, folder=folder):
            return lambda: tools.run(*words, cwd=folder)

        def init(*options, folder=folder):
            return lambda: tools.run("hermes-host", "init", folder / f"new{next(numbers)}", *options)

        for name, ours, against in (
            (f"validate{size}", command("hermes-host", "validate"), command(*listing)),
            (f"import{size}", init("--from", folder / "old/config.yaml"), init()),
        ):
            pairs[name] = side_by_side(name, ours, against, runs)
    return pairs


def sync(lab, runs):
    """Time `hermesctl sync` of new notes against the git commands that commit and push them unread."""
    lab.as_agent("git init -q --bare plain.git; git clone -q plain.git plain 2>&1")
    push = "cd plain; git add -A; git commit -qm Notes; git push -q origin HEAD"
    pairs = {}
    for name, count in _NOTES.items():

        def after_new_notes(side, count=count):
            folder, command = side
            lab.as_agent(shlex.join(["python3", "-c", _WRITE_NOTES, folder, str(count)]))
            return seconds(lambda: lab.as_agent(command))

        sides = (".hermes/memories/notes", "hermesctl sync"), ("plain/notes", push)
        pairs[name] = side_by_side(name, *sides, runs, after_new_notes)
    return pairs
