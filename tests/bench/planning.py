"""`hermes-host plan` for a container that is as declared, against the `tofu plan` in it."""

from fakepve import certs, pytest_plugin

from bench.timing import side_by_side
from support import proxmox, tools
from support.cluster import Cluster


def against_tofu(scratch, runs):
    (folder := scratch / "planning").mkdir()
    certificate, key, _ = certs.make_cert(str(folder))
    serving = pytest_plugin._Serving(Cluster(), certificate, key)
    try:
        serving.pve.env = env = proxmox.provider_environment() | {"PROXMOX_VE_ENDPOINT": serving.pve.url}
        proxmox.Owner(folder, serving.pve, certificate).up()

        def ours():
            assert tools.run("hermes-host", "plan", cwd=folder, env=env) == proxmox.AS_DECLARED

        def bare():
            tools.run(
                "tofu", "-chdir=inventory/.tofu/hosts", "plan", cwd=folder, env=env | {"SSL_CERT_FILE": certificate}
            )

        return {"plan": side_by_side("plan", ours, bare, runs)}
    finally:
        serving.stop()
