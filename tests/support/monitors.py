"""Debian's ntfy and Prometheus inside a test container, as the owner's monitoring."""

import json
from urllib.parse import quote

import yaml

from hermes_host.commands.try_ import services
from support import tools
from support.lab import eventually

NTFY = "192.168.77.1:18140"  # a private address, which the egress rules close to the agent
TOPIC, BEAT = "alerts-secret-7c1e", "beat-secret-40af"
RULES = tools.ROOT / "docs/prometheus-rules.yml"

_INSTALL = """mkdir -p /opt/monitors; cd /opt/monitors; apt-get update -qq
apt-get download -qq ntfy prometheus promtool; for each in *.deb; do dpkg-deb -x $each .; done
ip address replace 192.168.77.1/32 dev lo"""
_PROMETHEUS = {
    "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
    "rule_files": ["rules.yml"],
    "scrape_configs": [
        {
            "job_name": "hermes",
            "params": {"collect[]": ["textfile"]},
            "static_configs": [{"targets": ["127.0.0.1:9100"]}],
        }
    ],
}


class Monitors:
    def __init__(self, lab):
        self.lab, self._read = lab, set()
        lab.sh(_INSTALL)
        lab.container.put("/opt/monitors/rules.yml", RULES.read_bytes())
        lab.container.put("/opt/monitors/prometheus.yml", yaml.safe_dump(_PROMETHEUS).encode())
        limit = "--visitor-request-limit-burst 100000"
        services.start(lab.container, "ntfy", f"/opt/monitors/usr/bin/ntfy serve --listen-http {NTFY} {limit}")
        self.wait_for_ntfy()

    def wait_for_ntfy(self):
        eventually(lambda: self.lab.container.attempt("curl", "-sf", f"{NTFY}/v1/health").returncode == 0)

    def news(self, topic=TOPIC):
        """What has arrived since the last call."""
        found = map(json.loads, self.lab.sh(f"curl -sf '{NTFY}/{topic}/json?poll=1'").splitlines())
        fresh = {each["id"]: each["message"] for each in found if each["id"] not in self._read}
        self._read |= fresh.keys()
        return "\n".join(fresh.values())

    def promtool(self, line):
        return self.lab.sh(f"cd /opt/monitors; usr/bin/promtool {line}")

    def start_prometheus(self):
        options = "--config.file=/opt/monitors/prometheus.yml --storage.tsdb.path=/tmp/tsdb"
        command = f"/opt/monitors/usr/bin/prometheus {options} --web.listen-address=127.0.0.1:18150"
        services.start(self.lab.container, "prometheus", command)

    def query(self, expression):
        answer = self.lab.container.attempt("curl", "-sf", f"127.0.0.1:18150/api/v1/query?query={quote(expression)}")
        return (
            [float(each["value"][1]) for each in json.loads(answer.stdout)["data"]["result"]] if answer.stdout else []
        )

    def remove(self):
        self.lab.sh("systemctl disable --now ntfy prometheus || true")
