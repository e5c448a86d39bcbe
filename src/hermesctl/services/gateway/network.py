"""The proxy and the CAs with which Hermes reaches a platform, so that our own calls go the same way.

Hermes' adapters choose their proxy in the middle of connecting, so there is no function to ask.
tests/test_network.py compares these rules with the adapters of each release.
"""

import re
import shlex
import ssl
from dataclasses import dataclass
from pathlib import Path

from hermesctl.base import envfile, log, process, references, tree, web
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.base.versions import numbers
from hermesctl.contract import layout
from hermesctl.contract.access_variables import ON
from hermesctl.contract.platforms import ONLY_AS_DECLARED, PLATFORMS
from hermesctl.hermes import records, version
from hermesctl.hermes.agent import Agent

_NETWORK_VARIABLE = re.compile(r"(?i:\w+_PROXY)|SSL_CERT_(FILE|DIR)")
_NO_OWN_TRANSPORT = "HERMES_TELEGRAM_DISABLE_FALLBACK_IPS"
_ON_HTTPX = ("telegram", "signal")
_GENERAL_PROXIES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "https_proxy", "http_proxy", "all_proxy")


@dataclass(frozen=True)
class Network:
    agent: Agent
    config: Data
    variables: dict[str, str]
    version: str  # of Hermes

    def base_url(self, platform: str) -> str:
        """Return the address that the config gives Telegram's or Discord's API, if it gives one."""
        written = platform in ONLY_AS_DECLARED and self._setting("platforms", platform, "extra", "base_url")
        return written or ""

    def proxy(self, platform: str) -> str:
        """Return the proxy of the platform's adapter, or nothing if the adapter connects directly."""
        row, is_0_19 = PLATFORMS[platform], numbers(self.version)[:2] == (0, 19)
        trusts_env = is_0_19 or self._setting("gateway", "trust_env").lower() not in ("0", "false", "no", "off")
        url = self.variables.get(row.settings.get("url", ""), "")
        if row.proxy_by == "httpx":
            return web.proxy_for(url, self.variables)
        if row.proxy_by == "aiohttp":
            by_scheme = {name: value for name, value in self.variables.items() if name.upper() != "ALL_PROXY"}
            return web.proxy_for(url, by_scheme) if trusts_env and not is_0_19 else ""

        own = [] if row.proxy_by == "slack" else [self.variables.get(row.variable("proxy"), "")]
        if platform == "telegram":
            own.append(self._setting("telegram", "proxy_url"))
            own.append("" if is_0_19 else self._setting("platforms", "telegram", "extra", "proxy_url"))
        general = [self.variables.get(name, "") for name in _GENERAL_PROXIES if trusts_env]
        proxy = next(filter(None, map(str.strip, [*own, *general])), "")
        if row.proxy_by == "slack" and not proxy.lower().startswith(("http://", "https://")):
            return ""
        wildcards = {name: self.variables.get(name, "").replace("*.", "") for name in ("NO_PROXY", "no_proxy")}
        if proxy and not any(web.bypasses_the_proxy(host, wildcards) for host in row.no_proxy_hosts):
            return proxy
        # Without Hermes' own transport for Telegram, httpx looks at the variables once more.
        is_left_to_httpx = platform == "telegram" and self.variables.get(_NO_OWN_TRANSPORT, "").strip().lower() in ON
        return web.proxy_for(self.base_url(platform) or row.address, self.variables) if is_left_to_httpx else ""

    def tls(self, platform: str) -> ssl.SSLContext:
        """Trust the host's CAs, SSL_CERT_FILE and SSL_CERT_DIR. Before Hermes 0.22, httpx trusts that file alone."""
        file = Path(self.agent.user.pw_dir, self.variables.get("SSL_CERT_FILE", ""))
        has_the_file_alone = platform in _ON_HTTPX and numbers(self.version) < (0, 22)
        context = ssl.create_default_context()
        with self.agent.acting(), log.ignoring(OSError):  # Hermes does not trust a file that it cannot read
            if file.is_file() and has_the_file_alone:
                return ssl.create_default_context(cafile=file)
            if (folder := Path(self.variables.get("SSL_CERT_DIR", ""))).is_absolute() and folder.is_dir():
                context.load_verify_locations(capath=folder)
            if file.is_file():
                context.load_verify_locations(file)
        return context

    def for_the_bridge(self, platform: str) -> Data:
        """Return what `bridge.network.adopt` needs."""
        trust = {name: value for name, value in self.variables.items() if name.startswith("SSL_CERT_")}
        return {"platform": platform, "base_url": self.base_url(platform), "proxy": self.proxy(platform), "tls": trust}

    def _setting(self, *path: str) -> str:
        found = tree.get(self.config, path, None)
        return "" if found is None else references.filled(str(found), self.variables)


def planned(hosted: Agent, config: Data, variables: dict[str, str]) -> Network:
    """Return the network of a gateway that gets this config and these variables, beside those of its unit."""
    listed = process.attempt(["systemctl", "show", "--value", "--property=Environment", layout.UNIT]).stdout
    of_the_unit = dict(each.partition("=")[::2] for each in shlex.split(listed))
    in_use = version.in_use()[0] if records.is_installed() else ""
    return Network(hosted, config, _only_the_network(of_the_unit) | variables, in_use)


def current(hosted: Agent) -> Network:
    """Return the gateway's network. Addresses and tokens are the declared ones, which the agent cannot change."""
    own, declared = {}, hosted.declared.config()
    # An alert must go out whatever the agent has done to this file.
    with hosted.acting(), log.ignoring(Failure, OSError):
        own = envfile.read(hosted.home / ".env")
    return planned(hosted, declared.home if declared else {}, _only_the_network(own) | hosted.managed_variables())


def _only_the_network(variables: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if _NETWORK_VARIABLE.fullmatch(name)}
