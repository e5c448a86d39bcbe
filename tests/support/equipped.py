"""One agent with every way in and all the equipment, whose converge many tests of the scenario workloads share."""

from hermes_host.commands.try_ import services
from hermes_host.compile.trusted_cas import WITH_THE_EXTENSIONS
from hermesctl.base import tree
from support import declare, pki, synapse, tools
from support.lab import Lab

CHATS, OWNER = 18170, "o" * 26
KEY, PASSWORD = "api-secret-0f3a91c7d2", 'it\'s a "pass" $word 1'
LAB = {"provider": "lab", "model": "desk", "base_url": "http://127.0.0.1:18080/v1"}
PAGE = "https://127.0.0.1:18444/page.html"  # behind a CA of the lab's, as the model is
FETCH = f"import requests; print(requests.get({PAGE!r}).text)"
# Hermes has python-dateutil too, in another version.
PYTHON = "import humanize, dateutil; print('seen', humanize.__version__, dateutil.__version__)"
SEEN = "seen 4.12.3 2.8.2"
PLAIN = declare.lean(
    version="0.19.0",
    audit={"minutes": 600},
    models=[LAB],
    posture="autonomous",
    env={"HERMES_TELEGRAM_DISABLE_FALLBACK_IPS": 1},
)
PLAIN = tree.merged(PLAIN, {"hermes_config": {"display": {"tool_progress": "off"}}, "hermes_tools": {"browser": True}})


# Servers of one's own, each of which has to be built. Its word is the user that has built it.
OWN_SERVERS = r"""umask 22; mkdir -p /srv/git/py/notes /srv/git/js; cd /srv/git/py/notes
cat >setup.py <<'END'
import os, pathlib, pwd, setuptools
command = ["env", "WORD=" + pwd.getpwuid(os.getuid()).pw_name, "/opt/tests/mcp_server.py"]
pathlib.Path("notes.py").write_text(f"import os\ndef main(): os.execvp('env', {command})")
setuptools.setup(name="notes", py_modules=["notes"], entry_points={"console_scripts": ["py-notes=notes:main"]})
END
cd /srv/git/js
echo '{"name": "@me/js", "version": "1.0.0", "bin": {"js-notes": "run"}, "scripts": {"build": "sh make"}}' >package.json
echo 'echo "#!/bin/sh" >run; echo "WORD=$(id -un) exec /opt/tests/mcp_server.py" >>run' >make
for name in py js; do
  cd /srv/git/$name; git init -q; git add .; git config user.name me; git config user.email me@example.com
  git commit -qm pinned; git rev-parse HEAD; git rm -qr .; git commit -qm later
done"""


def equipment(owner, bot, room, commits):
    server = "import humanize, os; os.environ['WORD'] = humanize.__version__; " + FETCH.replace("print", "")
    return {
        "hermes_chat": {
            "matrix": {"homeserver": synapse.URL, "owners": [owner.id], "home_channel": room},
            "mattermost": {"url": f"http://127.0.0.1:{CHATS}", "owners": [OWNER], "home_channel": OWNER},
        },
        "hermes_trusted_cas": ["copy.pem"],
        "hermes_models": [LAB | {"base_url": "https://127.0.0.1:18443/v1"}],
        "hermes_api": True,
        "hermes_dashboard": True,
        "hermes_timezone": "Asia/Kolkata",
        "hermes_writable_paths": ["/srv/my media"],
        "hermes_tools": {
            "pip": [
                "humanize==4.12.3",
                "python-dateutil==2.8.2",
                "cowsay",
                "requests==2.32.5",
                f"git+file:///srv/git/py@{commits[0]}#subdirectory=notes",
            ],
            "npm": ["prettier@3.6.2", f"git+file:///srv/git/js#{commits[1]}"],
            "packages": ["flite"],
            "security_updates": True,
        },
        "hermes_mcp_servers": {
            "own": {"command": "python3", "args": ["-c", f"{server}; exec(open('/opt/tests/mcp_server.py').read())"]},
            "py": {"command": "py-notes"},
            "js": {"command": "js-notes"},
        },
        "hermes_cron": {
            "script": {"schedule": "0 7 1 1 *", "script": f"#!/usr/bin/env python3\n{PYTHON}", "deliver": "matrix"},
            "small": {
                "schedule": "0 7 1 1 *",
                "prompt": "Report briefly.",
                "deliver": f"mattermost:{'c' * 26}",
                "toolsets": ["todo"],
                "model": {"provider": "lab", "model": "small"},
            },
        },
        "hermes_config": {
            "web": {"backend": "firecrawl"},
            "stt": {"provider": "local", "local": {"model": "/opt/whisper", "language": "en"}},
        },
        "hermes_env": {"FIRECRAWL_API_URL": "http://127.0.0.1:18120"},
        "hermes_secrets": {
            "MATRIX_ACCESS_TOKEN": bot.token,
            "MATTERMOST_TOKEN": "mattermost-secret-1",
            "API_SERVER_KEY": KEY,
            "HERMES_DASHBOARD_PASSWORD": PASSWORD,
        },
    }


def set_up(scratch):
    lab = Lab("workloads", scratch)
    services.start(lab.container, "chats", "/opt/tests/chat_servers.py")
    synapse.start(lab)
    lab.owner, lab.bot, lab.stranger = (synapse.User(lab, name) for name in ("me", "bot", "stranger"))
    lab.room, lab.strangers_room = lab.owner.room_with(lab.bot), lab.stranger.room_with(lab.bot)
    _, *server = pki.issue(lab.scratch, "IP:127.0.0.1", ca_has_a_key_usage=False)  # as that of Proxmox
    tools.run("sh", "-c", WITH_THE_EXTENSIONS, cwd=lab.scratch)
    for path in server:
        lab.container.put(f"/opt/tests/{path.name}", path.read_bytes())
    services.start(lab.container, "model-front", "/opt/tests/tls_front.py 18443 18080")
    services.start(lab.container, "page-front", "/opt/tests/tls_front.py 18444 18110")
    lab.sh("install -d -o hermes '/srv/my media'")
    lab.settings = tree.merged(PLAIN, equipment(lab.owner, lab.bot, lab.room, lab.sh(OWN_SERVERS).split()))
    lab.first = lab.converge().text
    return lab
