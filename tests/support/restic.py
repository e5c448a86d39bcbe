"""Real restic for the tests: conda-forge's on this machine, and Debian's append-only server in a container."""

import base64
import hashlib
import json
import os
import subprocess

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.poly1305 import Poly1305

from support import releases, tools
from support.lab import eventually

PACKAGE = "restic=0.18.1"
PASSWORD, LOGIN = "restic-secret-5d1e", "rest/secret@8b2f"
SERVED = "/srv/restic/lab"

_SERVE = f"""mkdir -p /opt/rest /srv/restic; cd /opt/rest; apt-get update -qq
apt-get download -qq restic-rest-server; dpkg-deb -x *.deb .; chmod 700 /srv/restic
echo 'lab:{{SHA}}{base64.b64encode(hashlib.sha1(LOGIN.encode()).digest()).decode()}' > /srv/restic/.htpasswd
printf '[Service]\\nExecStart=/opt/rest/usr/bin/restic-rest-server --append-only --path /srv/restic --listen %s\\n' \\
  127.0.0.1:18160 > /etc/systemd/system/rest.service
systemctl start rest"""


def folder():
    """The one that has the program."""
    return releases.from_conda_forge("restic", PACKAGE)


def empty_repository():
    """To copy. Its key is quick to open: restic's own takes half a second for each call, on purpose."""

    def create(place):
        tools.run(
            folder() / "restic", "--no-cache", "-r", place / "repository", "init", env={"RESTIC_PASSWORD": PASSWORD}
        )
        [slow] = (place / "repository/keys").iterdir()
        add_key(place / "repository", PASSWORD)
        slow.unlink()

    return releases.cached("repository", [PACKAGE, PASSWORD], create) / "repository"


def add_key(repository, password):
    """Add a key that is quick to open, to a repository that PASSWORD opens. Gives the variables for it."""
    restic, first = (folder() / "restic", "--no-cache", "--repo", repository), next(repository.glob("keys/*"))
    master = tools.run(*restic, "cat", "masterkey", env={"RESTIC_PASSWORD": PASSWORD}).encode()
    salt, nonce, cost = os.urandom(64), os.urandom(16), {"n": 16, "r": 1, "p": 1}
    key = hashlib.scrypt(password.encode(), salt=salt, **cost)
    sealed = Cipher(algorithms.AES(key[:32]), modes.CTR(nonce)).encryptor().update(master)
    mask = Cipher(algorithms.AES(key[32:48]), modes.ECB()).encryptor().update(nonce)
    data = nonce + sealed + Poly1305.generate_tag(key[48:] + mask, sealed)
    fields = {
        "N": 16,
        "r": 1,
        "p": 1,
        "salt": base64.b64encode(salt).decode(),
        "data": base64.b64encode(data).decode(),
    }
    content = json.dumps(json.loads(first.read_text()) | fields).encode()
    first.with_name(hashlib.sha256(content).hexdigest()).write_bytes(content)
    return {"RESTIC_PASSWORD": password}


def serve(lab):
    lab.sh(_SERVE)
    eventually(lambda: ":18160" in lab.sh("ss -Hltn"))


def declare(lab):
    lab.settings["hermes_backup"] = {"repository": "rest:http://lab:${BACKUP_LOGIN}@127.0.0.1:18160/lab"}
    lab.settings["hermes_secrets"] |= {"RESTIC_PASSWORD": PASSWORD, "BACKUP_LOGIN": LOGIN}


def copy_into(container, source, place):
    """`source` is a command that prints a tar archive."""
    container.put("/tmp/copy.tar", subprocess.check_output(source))
    container.run("sh", "-ec", f"mkdir -p {place}; tar -xf /tmp/copy.tar --no-same-owner -C {place}; rm /tmp/copy.tar")
