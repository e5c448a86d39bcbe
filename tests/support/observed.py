"""The real gateway with our hook and plugin, and a recorded machine whose records that gateway reads."""

import os
import pwd

from hermes_host.commands.try_.fake_services import OWNER
from hermesctl.base import files, typed, yamlfile
from hermesctl.contract import layout
from hermesctl.hermes import agent, declared, traffic
from hermesctl.services.configuration import plugins
from hermesctl.services.usage import ledger
from support import declare, gateway, places, tools
from support.home import URL
from support.lab import eventually, let_the_turn_end

_QUICK_TICKS = """
from cron.scheduler_provider import InProcessCronScheduler
from hermesctl.bridge.resident import patches
quickly = lambda start, *given, **options: start(*given, **options | {"interval": 1})
patches.around(InProcessCronScheduler, "start", quickly)
"""


class Observed:
    def __init__(self, home, scripted, monkeypatch):
        self.home, self.model, self.telegram, folder = home, scripted.model, scripted.telegram, home.path.parent
        self.agent = agent.Agent(pwd.getpwuid(os.geteuid()), home.path, folder / "managed")
        for real in (layout.STATE, layout.RUN):
            places.move(monkeypatch, real, folder / real.relative_to("/"))
        for path in (layout.STATE, layout.GATEWAY_RUNTIME):
            path.mkdir(parents=True)
        for place in ("var/lib", "run"):
            tools.run(*home.inside, "mount", "--bind", folder / place, f"/{place}")  # in its own namespace
        for name, text in plugins._OWN_FILES.items():
            for kind in ("hooks", "plugins"):
                home.write(f"{kind}/hermes_host/{name}", text.replace(str(layout.PROGRAM), str(tools.ROOT / "src")))
        with (home.path / "hooks/hermes_host/handler.py").open("a") as handler:
            handler.write(_QUICK_TICKS)
        home.env["INVOCATION_ID"] = "1"  # as under systemd, where later releases give each job a process

    def declare(self, **settings):
        """The chain, the prices and the caps. Nothing else of the declaration is applied."""
        state = declare.desired(**settings)
        files.write_record(declared.file_of("gateway"), typed.dump(state.gateway))
        return state

    def start(self, config, variables=""):
        chat = {"platforms": {"telegram": {"extra": {"base_url": f"{URL}/bot"}}}, "unauthorized_dm_behavior": "ignore"}
        self.home.write("config.yaml", yamlfile.dump(chat | {"display": {"tool_progress": "off"}} | config))
        lines = [f"TELEGRAM_{name}={OWNER}" for name in ("ALLOWED_USERS", "HOME_CHANNEL")]
        lines += ["TELEGRAM_BOT_TOKEN=100000000:secret", "HERMES_TELEGRAM_DISABLE_FALLBACK_IPS=1", variables]
        self.home.write(".env", "\n".join([*lines, ""]))
        gateway.start(self.home)

    def history(self):
        return traffic.read(traffic.History, self.home.path)

    def live(self):
        return traffic.read(traffic.Live, self.home.path)

    def wait_until_idle(self):
        let_the_turn_end(self.agent.gateway_state, lambda: self.live().turns)

    def ask(self, text):
        """Gives all that the bot says to it."""
        with traffic.editing(traffic.History, self.home.path) as history:
            history.last_turn = history.last_out = None
        since = self.telegram.say(text, OWNER)
        eventually(lambda: self.history().last_turn, pause=0.05)
        self.wait_until_idle()
        eventually(lambda: self.history().last_out, pause=0.05)
        return lambda: " ".join(each["text"] for each in self.telegram.sent(since))

    def run_a_job(self, prompt="hi"):
        """By the gateway's scheduler. Gives what it delivers."""
        job = f"create_job({prompt!r}, 'every 9d', 'report', deliver='telegram')"
        code = f"from cron.jobs import create_job, trigger_job; trigger_job({job}['id'])"
        since = len(self.telegram.sent())
        tools.run(*self.home.inside, "python", "-c", code, env=self.home.env)
        return eventually(lambda: " ".join(each["text"] for each in self.telegram.sent(since)), seconds=60)

    def calls(self, model):
        return len([call for call in self.model.calls() if call["model"] == model])

    def usage(self):
        ledger.sample(self.agent)
        return ledger.by_day(self.agent, 2)
