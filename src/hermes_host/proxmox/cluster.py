"""The cluster's API, with the credentials that OpenTofu's provider reads.

Its libraries are slow to import, and a host without `lxc` needs none of them.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from hermes_host.inventory.host import Host
from hermesctl.base.errors import BadInput, Failure

_ENDPOINT = re.compile(r"https://([\w.-]+|\[[\da-fA-F:]+\])(:([1-5]?\d{1,4}|6[0-4]\d{3}))?(/\S*)?")
_HOW = (
    "Set PROXMOX_VE_ENDPOINT=https://NODE:8006/ and PROXMOX_VE_API_TOKEN='USER@REALM!NAME=SECRET'. "
    "To make a token, run on a node: pveum user add hermes-host@pve && pveum user token add hermes-host@pve tofu"
)


class Refused(Failure):
    """The cluster answered, and said no."""


class Forbidden(Refused):
    """The token lacks a privilege."""


def is_configured() -> bool:
    return bool(_setting("ENDPOINT"))


def ca_file(hosts: list[Host]) -> Path | None:
    named = {
        (host.inventory.parent / Path(host.declaration.proxmox_ca).expanduser()).resolve()
        for host in hosts
        if host.declaration and host.declaration.proxmox_ca
    }
    if len(named) > 1 or not all(path.is_file() for path in named):
        raise BadInput(f"hermes_proxmox_ca: must name one file that exists, and not {', '.join(map(str, named))}.")
    return next(iter(named), None)


def connect(hosts: list[Host]) -> "Cluster":
    return connect_with(ca_file(hosts))


def connect_with(ca: Path | None) -> "Cluster":
    from urllib.request import getproxies_environment

    import proxmoxer
    import requests
    import urllib3

    if not _ENDPOINT.fullmatch(_setting("ENDPOINT")):
        raise BadInput(f"PROXMOX_VE_ENDPOINT is not an https URL with only a host and a port. {_HOW}")
    endpoint = urlsplit(_setting("ENDPOINT"))
    principal, _, secret = _setting("API_TOKEN").partition("=")
    user, _, token = principal.partition("!")
    if token and secret and re.fullmatch(r"[ -~]+", principal + secret):
        login = {"user": user, "token_name": token, "token_value": secret}
    elif not principal and _setting("USERNAME") and _setting("PASSWORD"):
        principal, login = _setting("USERNAME"), {"user": _setting("USERNAME"), "password": _setting("PASSWORD")}
    else:
        raise BadInput(f"There are no Proxmox credentials in the environment, or not in that form. {_HOW}")
    # From Python 3.13 on, urllib3 refuses a CA without a key usage, such as the one that Proxmox makes.
    urllib3.util.ssl_.VERIFY_X509_STRICT = 0  # type: ignore[assignment, attr-defined]
    verify = _setting("INSECURE").lower() not in ("true", "1") and str(ca or requests.certs.where())
    if not getproxies_environment():
        # The provider heeds no other proxy either, and on macOS asking the system for its own crashes Ansible's worker.
        os.environ["no_proxy"] = "*"
    with _explained("the login"):
        api = proxmoxer.ProxmoxAPI(endpoint.netloc, port=endpoint.port or 443, verify_ssl=verify, timeout=20, **login)
    return Cluster(api, principal)


def leased_address(host: Host) -> str | None:
    """Return a container's address from DHCP. Without the cluster's credentials, the host's name is left to DNS."""
    if not ((lxc := host.lxc) and is_configured()):
        return None
    for interface in connect([host]).get(f"nodes/{lxc.node}/lxc/{lxc.vmid}/interfaces") or ():
        listed = (each["ip-address"] for each in interface.get("ip-addresses", ()) if "." in each["ip-address"])
        if interface["name"] == "eth0" and (address := next(listed, interface.get("inet"))):
            return str(address.partition("/")[0])
    raise Failure(
        f"Container {lxc.vmid} has no address from DHCP.\nCheck that it runs on {lxc.node}, and its bridge and VLAN."
    )


class Cluster:
    def __init__(self, api: Any, principal: str) -> None:
        self._api, self.principal = api, principal

    def get(self, path: str, /, **parameters: Any) -> Any:
        with _explained(path):
            return self._api(path).get(**parameters)

    def call(self, method: str, path: str, /, **parameters: Any) -> None:
        """Make a change that Proxmox starts no task for."""
        with _explained(path):
            getattr(self._api(path), method)(**parameters)

    def task(self, method: str, path: str, /, **parameters: Any) -> None:
        from proxmoxer.tools import Tasks

        with _explained(path):
            ended = Tasks.blocking_status(self._api, getattr(self._api(path), method)(**parameters), timeout=600)
        if not ended or not ended["exitstatus"].startswith(("OK", "WARNINGS")):
            raise Refused(f"Proxmox did not finish {path}: {ended['exitstatus'] if ended else 'it still runs'}")

    def guests(self) -> dict[int, dict[str, Any]]:
        return {guest["vmid"]: guest for guest in self.get("cluster/resources", type="vm")}

    def refuses(self, path: str, /, **parameters: Any) -> bool:
        try:
            self.get(path, **parameters)
        except Refused:
            return True
        return False


@contextmanager
def _explained(what: str) -> Iterator[None]:
    import proxmoxer
    import requests

    rejected = Failure(
        "Proxmox rejected the credentials.\nCheck PROXMOX_VE_API_TOKEN, and that the token has not expired."
    )
    try:
        yield
    except proxmoxer.AuthenticationError:
        raise rejected from None
    except proxmoxer.ResourceException as error:
        kind = Forbidden if error.status_code == 403 else Refused
        raise rejected if error.status_code == 401 else kind(f"Proxmox refused {what}: {error}") from None
    except requests.exceptions.SSLError:
        raise Failure(
            "Proxmox's certificate cannot be verified.\nCopy /etc/pve/pve-root-ca.pem from a node, name the copy in "
            "hermes_proxmox_ca, and use a host name in PROXMOX_VE_ENDPOINT that the certificate holds."
        ) from None
    except requests.RequestException as error:
        raise Failure(f"{_setting('ENDPOINT')} cannot be reached ({type(error).__name__}).") from None


def _setting(name: str) -> str:
    return os.environ.get(f"PROXMOX_VE_{name}", "").strip()
