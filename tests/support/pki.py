"""A private CA, such as a lab or a Proxmox cluster has."""

from support import tools

_REQUEST = ("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc")


def issue(folder, *names, ca_has_a_key_usage=True):
    """Gives the files of the CA, and of a server's certificate and key. A name is `DNS:NAME` or `IP:ADDRESS`."""
    folder.mkdir(exist_ok=True)
    usage = ("-addext", "keyUsage=critical,keyCertSign") if ca_has_a_key_usage else ()
    tools.run(
        *_REQUEST, "-subj", f"/CN=CA of {folder.name[:50]}", "-keyout", "ca.key", "-out", "ca.pem", *usage, cwd=folder
    )
    signed = ("-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE")
    named = ("-subj", "/CN=server", "-addext", f"subjectAltName={','.join(names)}")
    tools.run(*_REQUEST, *named, "-keyout", "server.key", "-out", "server.pem", *signed, cwd=folder)
    return folder / "ca.pem", folder / "server.pem", folder / "server.key"
