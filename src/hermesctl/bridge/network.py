"""Giving a call to a platform the proxy and the CAs that the gateway's adapter has."""

import os

from hermesctl.base.files import Data
from hermesctl.bridge import api
from hermesctl.bridge.serve import trust_the_hosts_cas


def adopt(request: Data) -> None:
    """Set the variables from `Network.for_the_bridge`. Hermes' senders have other proxy rules than its adapters."""
    for name in [name for name in os.environ if name.upper().endswith("_PROXY") or name.startswith("SSL_CERT_")]:
        del os.environ[name]
    os.environ.update(request["tls"])
    if proxy := str(request["proxy"]):
        os.environ.update(dict.fromkeys(("HTTPS_PROXY", "HTTP_PROXY", f"{request['platform'].upper()}_PROXY"), proxy))
    trust_the_hosts_cas()
    if api.install_truststore:  # as the gateway does from 0.22
        api.install_truststore()
