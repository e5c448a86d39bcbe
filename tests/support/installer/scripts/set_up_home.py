"""What upstream's installer does to the home. Launchers, skills, soul and migration are Hermes' own code."""

import json
import os
import shutil
import sys
from importlib import import_module
from pathlib import Path

checkout, home = Path.cwd(), Path(os.environ["HERMES_HOME"])


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(target)


def record(folder, **packages):
    (folder / "facts.json").write_text(json.dumps({"packages": packages}))


link(home / "tools/python/bin/python3", "/usr/bin/python3")
record(home / "tools", python={"entry": "python"})

state = import_module("pm.environments").install_state_dir(checkout)
environment = state / "environments/first/venv"
for name in ("lib", "pyvenv.cfg"):
    link(environment / name, Path(sys.prefix, name))
link(environment / "bin/python", "/usr/bin/python3")
record(state, venv={"environment": str(environment)})

for example, name in ((".env.example", ".env"), ("cli-config.yaml.example", "config.yaml")):
    if not (home / name).exists():
        shutil.copy(checkout / example, home / name)
        (home / name).chmod(0o600)

config = import_module("hermes_cli.config")
config.ensure_hermes_home()
import_module("hermes_cli.venv_sync").publish_launchers(checkout)
import_module("tools.skills_sync").sync_skills(quiet=True)
config.migrate_config(interactive=False, quiet=True)

for name in (".bashrc", ".profile"):
    with (Path.home() / name).open("a") as stream:
        stream.write('export PATH="$HOME/.local/bin:$PATH"\n')
