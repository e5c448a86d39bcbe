"""What the broker's unit runs: mitmproxy's core with our addon, and with none of its scripts, files or commands."""

import asyncio
import gc
import logging
import os
import socket
import sys
import tempfile
import time
from pathlib import Path
from types import ModuleType

from hermesctl.base import log
from hermesctl.base.errors import Failure
from hermesctl.broker import settings
from hermesctl.contract import layout

_BEAT_SECONDS = 10
_CERTIFICATE_SECONDS = 86400  # mitmproxy would go on using a certificate that it has made, even after that has expired


def main(instance: str) -> None:
    known = settings.read(instance)
    sys.path.insert(0, known.library)
    # The package would import all of mitmproxy's addons, with a web server among them, for 17 MB.
    sys.modules["mitmproxy.addons"] = addons = ModuleType("mitmproxy.addons")
    addons.__path__ = [f"{known.library}/mitmproxy/addons"]
    logging.getLogger("mitmproxy").setLevel(logging.CRITICAL + 1)  # its lines may quote a request
    logging.getLogger("asyncio").setLevel(logging.CRITICAL + 1)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "mitmproxy-ca.pem").symlink_to(Path(known.authority).resolve(strict=True))  # or it would make one
        asyncio.run(_serve(instance, folder, known.loaded))


async def _serve(instance: str, folder: str, loaded: str) -> None:
    from mitmproxy import master, options
    from mitmproxy.addons import proxyserver, tlsconfig

    from hermesctl.broker.addon import Addon

    proxy, server, tls = (
        master.Master(options.Options(confdir=folder)),
        proxyserver.Proxyserver(),
        tlsconfig.TlsConfig(),
    )
    proxy.addons.add(server, tls, Addon(instance))
    port = settings.port_of(instance)
    proxy.options.update(
        mode=[f"transparent@{address}:{port}" for address in _loopback_addresses()],
        connection_strategy="lazy",  # the host is known only from the first bytes
        upstream_cert=False,
        rawtcp=False,  # after an upgrade to another protocol nothing could be masked
        http2=False,  # with it, a large streamed push of git loses its framing
        tcp_timeout=86400,  # a model on a CPU may be silent for long, and so may a tunnel
        ssl_verify_upstream_trusted_ca=str(layout.CA_BUNDLE),
    )
    if not await server.setup_servers():
        raise Failure(f"The broker cannot listen on port {port}.")
    await proxy.running()
    gc.freeze()
    gc.set_threshold(2000)  # hermesctl's is for short commands, and each connection leaves cycles
    _tell_systemd(f"READY=1\nSTATUS={loaded}")
    renewed_at = time.time()
    while True:
        await asyncio.sleep(_BEAT_SECONDS)
        _tell_systemd("WATCHDOG=1")
        if abs(time.time() - renewed_at) > _CERTIFICATE_SECONDS:
            tls.certstore.certs.clear()
            renewed_at = time.time()


def _loopback_addresses() -> list[str]:
    with log.ignoring(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
        return ["127.0.0.1", "::1"]
    return ["127.0.0.1"]


def _tell_systemd(news: str) -> None:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
        line.sendto(news.encode(), os.environ["NOTIFY_SOCKET"].replace("@", "\0", 1))
