"""The broker's CA, which can vouch only for the hosts that have a key."""

from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

from hermesctl.base import files, process
from hermesctl.contract.desired import Broker

_CERTIFICATE = "-----BEGIN CERTIFICATE-----"
_DAYS = 10_000


def file_in(folder: Path, declared: Broker) -> Path:
    """Return the file of the key and the certificate. Other hosts take another CA."""
    return folder / f"ca-{files.digest(_limits(declared))[:12]}.pem"


def make(declared: Broker) -> str:
    """Return a new key and its certificate. The key touches no file on the way."""
    extensions = (
        "basicConstraints=critical,CA:TRUE,pathlen:0",
        "keyUsage=critical,keyCertSign,cRLSign,digitalSignature",
        f"nameConstraints=critical,{','.join(_limits(declared))}",
    )
    return process.output(
        [
            *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"),
            *("-subj", "/CN=hermes-host broker", "-days", str(_DAYS), "-keyout", "-", "-out", "-"),
            *(word for each in extensions for word in ("-addext", each)),
        ]
    )


def certificate_in(path: Path) -> str:
    _, start, rest = files.read_any_text(path).partition(_CERTIFICATE)
    return start + rest


def _limits(declared: Broker) -> list[str]:
    names, addresses = {"invalid"}, set()  # without any name, all names would be permitted
    for host in (each.host.removeprefix("*.") for each in declared.bindings if each.is_tls):
        names |= set() if ":" in host else {host}  # OpenSSL also takes an IPv4 address for a name
        with suppress(ValueError):
            address = ip_address(host)
            addresses.add(f"permitted;IP:{address}/{type(address)(2**address.max_prefixlen - 1)}")
    none = ["excluded;IP:0.0.0.0/0.0.0.0", "excluded;IP:::/::"]
    return [*(f"permitted;DNS:{name}" for name in sorted(names)), *(sorted(addresses) or none)]
