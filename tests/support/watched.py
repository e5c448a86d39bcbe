"""The monitor on a recorded machine, with a clock that the test moves and a real HTTP server for Telegram."""

import json
import threading
import time
from contextlib import contextmanager
from dataclasses import replace

from hermesctl.base import files, process, typed
from hermesctl.commands import monitor, status
from hermesctl.contract import layout, tasks
from hermesctl.hermes import traffic
from hermesctl.services.gateway import start_inhibit
from hermesctl.services.monitor import notifiers
from hermesctl.services.monitor.outbox import LONGEST_TEXT, Outbox, first_piece
from support import declare, findings, running
from support.guest.scripted_server import Server

NOTIFY = "hermes_alerts.notify[0]"
RESTART = f"systemctl restart --no-block {layout.UNIT}"


@contextmanager
def watched(machine, unit, monkeypatch):
    with Server(0) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield Watched(machine, unit, server, monkeypatch)
        server.shutdown()


class Watched:
    def __init__(self, machine, unit, server, monkeypatch):
        self.machine, self.unit, self.telegram, self.now = machine, unit, server.telegram, time.time()
        self.sent, self.failing, self.beats, self.restarts, self.hears = {}, set(), 0, [], True
        self.address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(time, "time", lambda: self.now)
        monkeypatch.setattr(notifiers, "begin", self._send)
        monkeypatch.setattr(notifiers, "heartbeat", self._beat)
        machine.facts[RESTART] = lambda _: self.restarts.append(self.now)
        unit["MainPID"] = "7"
        self.declare()

    def declare(self, **changes):
        config = {"platforms": {"telegram": {"extra": {"base_url": f"{self.address}/bot"}}}}
        alerts = {"notify": "json://a.example", "heartbeat": "http://b.example"}
        settings = {"config": config, "alerts": alerts} | changes
        state = declare.desired(**settings)
        self.machine.apply(running.configuration(**settings), secrets=running.SECRETS)
        self.machine.apply(tasks.Record(id="gateway", value=typed.dump(state.gateway)))
        start_inhibit.lift("units")
        self.claim("connected")

    def claim(self, state, **more):
        self.unit["ActiveState"] = "active"
        platforms = {"telegram": {"state": state, **more}}
        files.write_json(layout.HERMES_HOME / "gateway_state.json", {"pid": 7, "platforms": platforms})

    def history(self):
        return traffic.editing(traffic.History, layout.HERMES_HOME)

    def observe(self):
        with traffic.editing(traffic.Live, layout.HERMES_HOME) as live:
            live.pid, live.polled_at = 7, int(self.now) * self.hears

    def minutes(self, count=1):
        """Gives what has been told."""
        before = len(self.sent.setdefault(NOTIFY, []))
        for _ in range(count):
            self.now += 60
            self.observe()
            monitor.main()
        return findings.told("\n".join(self.sent[NOTIFY][before:]))

    def status(self):
        findings.notable(json.dumps(report := status.read()))
        return report | {"ids": [each["id"] for each in report["findings"]]}

    def _send(self, _, destination, outbox):
        if destination in self.failing:
            return process.in_a_thread(lambda: replace(outbox, error="it is down"))
        text, rest = first_piece(outbox.lines, LONGEST_TEXT)
        self.sent.setdefault(destination, []).append(text)
        return process.in_a_thread(lambda: Outbox(rest))

    def _beat(self, _):
        self.beats += 1
        return "HTTP 404" if "heartbeat" in self.failing else ""
