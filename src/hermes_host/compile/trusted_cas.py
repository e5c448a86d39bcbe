"""hermes_trusted_cas: the certificates, and the variables for the programs that bring a trust store of their own."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from hermes_host.compile.draft import Draft
from hermesctl.base import tree
from hermesctl.contract import layout

if TYPE_CHECKING:
    from cryptography.x509 import Certificate

_READERS = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")  # httpx; requests and pip; Node and Bun
_PASSED_THROUGH = ("terminal", "env_passthrough")
# The copy has the same name, number and key, so the certificates that the CA has issued hold under it.
WITH_THE_EXTENSIONS = (
    "printf 'basicConstraints=critical,CA:TRUE\\nkeyUsage=critical,keyCertSign,cRLSign\\n' | "
    "openssl x509 -in ca.pem -key ca.key -preserve_dates -extfile /dev/stdin -out copy.pem"
)


def add(draft: Draft) -> dict[str, str]:
    """Return each certificate as PEM, by its subject and its file."""
    if draft.declaration.trusted_cas or draft.declaration.broker:
        _point_at_the_hosts_bundle(draft)
    if not draft.declaration.trusted_cas:
        return {}
    if draft.declaration.sandbox:
        draft.warn(("hermes_trusted_cas",), "does not reach into hermes_sandbox. Put the CAs into its image too.")
    from cryptography import x509  # slow to import
    from cryptography.hazmat.primitives.serialization import Encoding

    found: dict[Certificate, tuple[int, str]] = {}
    for index, name in enumerate(draft.declaration.trusted_cas):
        # Only the certificates are taken from it, so it may have a key too.
        if not (file := draft.read_file(("hermes_trusted_cas", index), name, may_be_secret=True)):
            continue
        try:
            found = dict.fromkeys(x509.load_pem_x509_certificates(file.content), (index, name)) | found
        except ValueError:
            advice = f"If it is in the binary form, convert it: openssl x509 -inform der -in {name} -out ca.pem"
            draft.refuse(("hermes_trusted_cas", index), f"{name} has no certificate in the PEM form. {advice}")
    named = {}
    for certificate, (index, file_name) in found.items():
        name = f"{certificate.subject.rfc4514_string()!r} of {file_name}"
        if fault := next(_faults(certificate, list(found)), None):
            draft.refuse(("hermes_trusted_cas", index), f"{name} {fault}")
        elif _may_be_meant_as_a_ca(certificate):
            advice = f"If it has signed others, list a copy that has the extensions of a CA: {WITH_THE_EXTENSIONS}"
            draft.warn(("hermes_trusted_cas", index), f"{name} is trusted only as a server's own. {advice}")
        named[f"{name}, number {certificate.serial_number:x}"] = certificate.public_bytes(Encoding.PEM).decode()
    return named


def _faults(certificate: "Certificate", listed: "list[Certificate]") -> Iterator[str]:
    """Yield the reasons for which some program on the host would not trust it."""
    from cryptography import x509

    if certificate.not_valid_after_utc < datetime.now(UTC):
        yield f"expired on {certificate.not_valid_after_utc:%Y-%m-%d}. Renew it, or remove it."
    if certificate.issuer not in [each.subject for each in listed]:
        yield f"is issued by {certificate.issuer.rfc4514_string()!r}, which Node needs too. List that CA's certificate."
    try:
        has = {type(each.value): each for each in certificate.extensions}
    except (ValueError, x509.DuplicateExtension):
        yield "has an extension that cannot be read. Have it issued again."
        return
    limits, usage = has.get(x509.BasicConstraints), has.get(x509.KeyUsage)
    is_a_ca = limits and limits.critical and limits.value.ca and usage and usage.value.key_cert_sign
    is_a_servers_own = x509.SubjectAlternativeName in has
    if not (is_a_servers_own or (is_a_ca and x509.SubjectKeyIdentifier in has)):
        yield (
            "lacks extensions without which the host's Python refuses a CA, or the name of a server. "
            f"Where the CA's key is, make a copy that has them, and list the copy: {WITH_THE_EXTENSIONS}"
        )


def _may_be_meant_as_a_ca(certificate: "Certificate") -> bool:
    """Return whether it says that it is a CA, and cannot act as one. openssl marks self-signed servers so too."""
    from cryptography import x509

    has = {type(each.value): each.value for each in certificate.extensions}
    return x509.KeyUsage not in has and getattr(has.get(x509.BasicConstraints), "ca", False)


def _point_at_the_hosts_bundle(draft: Draft) -> None:
    variables = dict.fromkeys(_READERS, str(layout.CA_BUNDLE))
    reason = "is set for hermes_trusted_cas. Remove it, and list its CA there."
    if not draft.declaration.trusted_cas:
        reason = "is set for hermes_broker. Remove it, and list its CA in hermes_trusted_cas."
    draft.pin_variables(variables | {"HERMES_CA_BUNDLE": str(layout.CA_BUNDLE)}, reason)  # which outranks the others
    # Hermes keeps its own variables from MCP servers and from execute_code.
    for server in draft.home.get("mcp_servers", {}).values():
        if "command" in server:
            server["env"] = variables | server.get("env", {})
    if not draft.declaration.sandbox:
        passed = list(dict.fromkeys([*draft.configured_list(*_PASSED_THROUGH), *variables]))
        draft.overrides = tree.merged(draft.overrides, tree.nested(_PASSED_THROUGH, passed))
