"""Keys, models, hooks and jobs that are planted in one home by chance, and what the live gateway makes of them.

`done` and `claimed` both give {(kind, item): (what is in effect, whether that is a fault)}. `done` knows what the files
ask for and what the gateway did, and never which row was planted. The first two rows of each table are always planted.
"""

import re
import shlex
from datetime import UTC, datetime, timedelta

from hermes_host.commands.try_.fake_services.model import SIGNATURE
from hermesctl.base import files, fingerprints, tree
from support import tools
from support.home import URL
from support.lab import eventually

OWNER, GROUP, TIMES_DUE = 1001, -7, 3

# The pool by priority, its strategy, and where else the other key is. `own` is the key that the route's variable holds.
KEYS = [
    ([], None, None),
    (["other"], None, None),
    (["own", "other"], None, None),
    (["other", "own"], None, None),
    (["copy", "other"], None, None),
    (["own spent", "other"], None, None),
    (["other spent", "own"], None, None),
    ([], None, "shell"),
    ([], None, "under the managed .env"),
    ([], None, "nowhere, with the own key in the managed .env"),
    (["own"], None, "under the managed .env"),
]
# Three, as later releases take a key twice for each run of a job. Which keys `random` and `least_used` send
# cannot be told from a few runs.
KEYS_IN_TURNS = [
    (["own", "other", "copy"], "round_robin", None),
    (["other", "copy", "own"], "round_robin", None),
    (["own", "other spent"], "round_robin", None),
]
# Each release sends another model for one of the first two.
MODELS = ["deepseek-chat", "my-tune", "deepseek/deepseek-v4-pro", "deepseek-r1", "deepseek-v4-flash"]
# What is sent to a chat, in this order.
PINS = [[], ["/model scripted-fallback --provider lab --session"]]
PINS += [
    [*PINS[1], "/model {1} --provider {0} --session"],
    [*PINS[1], "/new"],
    ["/model deepseek-r1 --provider deepseek --session"],
]
# The event, the rest of the entry, the consent, and the script's mode.
HOOKS = [
    ("pre_tool_call", {"matcher": "todo.*"}, "given", 0o700),
    ("pre_tool_call", {}, None, 0o700),
    ("pre_tool_call", {}, "given", 0o700),
    ("pre_tool_call", {}, "given", 0o600),
    ("pre_tool_call", {}, "for another event", 0o700),
    ("pre_tool_call", {}, "for another command", 0o700),
    ("pre_tool_call", {"matcher": "terminal"}, "given", 0o700),
    ("pre_tool_call", {"matcher": "Todo.*"}, "given", 0o700),
    ("pre_tool_call", {"matcher": "tod"}, "given", 0o700),
    ("pre_tool_call", {"matcher": "*"}, "given", 0o700),
    ("pre_tool_call", {"match": "terminal"}, "given", 0o700),
    ("PreToolUse", {}, "given", 0o700),
    ("pre_llm_call", {}, "given", 0o700),
    ("pre_llm_call", {}, None, 0o700),
    ("pre_llm_call", {"matcher": "terminal"}, "given", 0o700),
    ("post_tool_call", {"matcher": "terminal|todo|todo_list"}, "given", 0o700),
]
SCRIPTS = [(".sh", "/bin/bash"), (".py", "/usr/bin/python3"), (".sh", "/bin/sh"), (".sh", "/bin/bash -e")]
SCRIPTS += [(".py", "/usr/bin/env python3"), (".py", "{own}"), (".py", "{own} -O")]
SCRIPTS += [("", "/bin/bash"), (".bash", "/usr/bin/env bash"), (".sh", "/usr/bin/env python3")]
# `deliver`, and whether the job was made in a group.
TARGETS = [("telegram", False), ("telegram", True), ("origin", True), ("telegram:-8", True), ("origin,telegram", True)]
TARGETS += [("telegram,telegram:-8", False)]
LIMITS = [(None, 0), (2, 0), (1, 0), (9, 8), (0, 0), (5000, 7)]  # the runs that are allowed, and those that were made

_GUARD = """#!/bin/sh
grep -q "try $1" || exit 0
touch "$0.ran"
echo '{"decision": "block", "reason": "Stopped by a guard."}'
"""
# For a shell and for Python. It says what it can tell of its interpreter, and then its command line.
_SCRIPT = r'''#!{line}
""":"
flags=$-
echo "{name} ran in shell$(echo $flags | tr -cd e) as $(tr '\0' ' ' </proc/$$/cmdline)end"; exit
"""
import importlib.util, sys
command = open("/proc/self/cmdline").read().replace("\0", " ")
print("{name} ran in", bool(importlib.util.find_spec("cron")), sys.flags.optimize, "as", command + "end")
'''
# One tick ends before the next begins, which would pass over a job that is still running.
_QUICK_TICKS = """
from cron import scheduler, scheduler_provider
scheduler_provider.InProcessCronScheduler.start.__kwdefaults__["interval"] = 0.3
tick = scheduler.tick
scheduler.tick = lambda *given, **options: tick(*given, **options | {"sync": True})
def handle(*_): pass
"""


def key_of(provider, which="own"):
    return "-".join((which, provider, "0123456789"))


class Planted:
    """`place` counts the homes of one seed, each of which gets other rows."""

    def __init__(self, home, scripted, chance, place):
        self.home, self.model, self.telegram, self._chance, self._place = (
            home,
            scripted.model,
            scripted.telegram,
            chance,
            place,
        )
        self.config = {"tools": {"tool_search": {"enabled": "off"}}, "agent": {"api_max_retries": 1}}
        self.config |= {"display": {"tool_progress": "off"}, "approvals": {"destructive_slash_confirm": False}}
        self.config |= {"auxiliary": {"title_generation": {"enabled": False}}}
        self.variables = {"HERMES_TELEGRAM_TEXT_BATCH_DELAY_SECONDS": "0", "HERMES_KANBAN_STOP_NUDGE": "0"}
        self.jobs, self.rows = [], {}
        self._routes, self._chats, self._pins, self._hooks, self._scripts = {}, {}, {}, {}, {}
        self._plant_models()
        self._plant_keys()
        self._plant_hooks()
        self._plant_jobs()

    def _deal(self, table, count):
        rest = self._chance.sample(table[2:], len(table) - 2)
        return [*table[:2], *(rest[(self._place * count + at) % len(rest)] for at in range(count))]

    def _set(self, **settings):
        self.config = tree.merged(self.config, settings)

    def _add_job(self, name, **fields):
        job = {
            "id": name.encode().hex(),
            "name": name,
            "enabled": True,
            "schedule": {"kind": "interval", "minutes": 600},
        }
        self.jobs.append(job | {"next_run_at": (datetime.now(UTC) + timedelta(hours=9)).isoformat()} | fields)

    def _plant_models(self):
        first, second, third = self._deal(MODELS, 1)
        # The one provider that renames models is the primary in one round, and the fallback in the other.
        chain = [("deepseek", (first, second, third)[self._place // 2 % 3]), ("lab", "scripted-primary")]
        primary, fallback = chain[::-1] if self._place % 2 else chain
        self._routes = {"primary": primary, "fallback 1": fallback}
        self._chats = dict(enumerate((first, second, third), -20))
        overrides = {str(chat): {"provider": "deepseek", "model": model} for chat, model in self._chats.items()}
        self._set(model={"provider": primary[0], "default": primary[1]}, telegram={"channel_overrides": overrides})
        self._set(fallback_providers=[{"provider": fallback[0], "model": fallback[1]}])
        self._pins = dict(enumerate(self._deal(PINS, 1), -30))
        self.rows |= {"chain": self._routes.copy(), "chats": self._chats, "pins": self._pins}

    def _plant_keys(self):
        rows, pools, managed = self._deal(KEYS, 2), {}, ""
        outranked = rows.pop(1)  # for a provider whose pool counts in every release
        self._chance.shuffle(rows)
        # Keys take turns only for a job, which has a pool to itself and runs often enough.
        rows += [KEYS_IN_TURNS[self._place % len(KEYS_IN_TURNS)], outranked]
        for provider in (*self._chance.sample(["xiaomi", "shed"], 2), "nvidia"):
            self._routes[f"the cron job {provider}"] = provider, "scripted-primary"
            route = {"provider": provider, "model": "scripted-primary", "enabled_toolsets": ["todo"]}
            self._add_job(provider, prompt=f"On {provider}.", deliver="local", **route)
        for (provider, _), (entries, strategy, elsewhere) in zip(self._routes.values(), rows, strict=True):
            variable, address, pool = f"{provider.upper()}_API_KEY", f"{URL}/{provider}/v1", provider
            if provider in ("lab", "shed"):
                self._set(providers={provider: {"base_url": address, "key_env": variable}})
                pool = f"custom:{provider}"
            else:
                self.variables[f"{provider.upper()}_BASE_URL"] = address
            self.variables[variable] = key_of(provider)
            if elsewhere == "shell":
                self.home.env[variable] = key_of(provider, "other")
            elif elsewhere:
                managed += f"{variable}={self.variables.pop(variable)}\n"
                self.variables |= {variable: key_of(provider, "other")} if elsewhere.startswith("under") else {}
            if strategy:
                self._set(credential_pool_strategies={pool: strategy})
            pools[pool] = [_pooled(each, at, provider, variable, address) for at, each in enumerate(entries)]
            self.rows[provider] = entries, strategy, elsewhere
        self.home.write("../managed/.env", managed)
        self.home.write("auth.json", {"version": 1, "providers": {}, "credential_pool": pools})

    def _plant_hooks(self):
        hooks, consents = {}, []
        for number, (event, rest, consent, mode) in enumerate(self._deal(HOOKS, 3)):
            self.home.write(name := f"guards/guard{number}", _GUARD)
            (script := self.home.path / name).chmod(mode)
            entry = {"command": f"{script} {script.name}", **rest}
            item = f"hooks.{event}[{len(hooks.setdefault(event, []))}]"
            hooks[event].append(entry)
            self._hooks[item], self.rows[item] = (script, event, entry), (rest, consent, mode)
            other = {"for another event": {"event": "on_session_end"}, "for another command": {"command": str(script)}}
            consents += [{"event": event, "command": entry["command"]} | other.get(consent, {})] if consent else []
        self._set(hooks=hooks)
        self.home.write("shell-hooks-allowlist.json", {"approvals": consents})

    def _plant_jobs(self):
        columns = [self._deal(table, 3) for table in (SCRIPTS, TARGETS, LIMITS)]
        own = (self.home.venv / "bin/hermes").read_text().partition("\n")[0].removeprefix("#!")  # Hermes' Python
        for column in columns:
            self._chance.shuffle(column)
        for number, ((ending, line), (deliver, has_origin), (times, made)) in enumerate(zip(*columns, strict=True)):
            name = f"script{number}"
            self.home.write(f"scripts/{name}{ending}", _SCRIPT.format(name=name, line=line.format(own=own)))
            origin = {"platform": "telegram", "chat_id": str(GROUP)} if has_origin else None
            repeat = {"times": times, "completed": made}
            self._add_job(name, script=name + ending, no_agent=True, deliver=deliver, origin=origin, repeat=repeat)
            self._scripts[name], self.rows[name] = self.jobs[-1], (ending, line, deliver, has_origin, repeat)
        self.home.write("hooks/ticks/HOOK.yaml", "{name: ticks, events: ['gateway:startup']}")
        self.home.write("hooks/ticks/handler.py", _QUICK_TICKS)

    def pin_chats(self):
        self.model.script(**{name: {} for name in MODELS})  # `/model` takes only what the provider lists
        for chat, commands in self._pins.items():
            for command in commands:
                self._say(command.format(*self._routes["primary"]), chat, "switched|reset|fresh|New session")

    def done(self):
        self._run_the_jobs()
        return dict([*self._guards_done(), *self._jobs_done(), *self._chats_done(), *self._routes_done()])

    def _say(self, text, chat, awaited=SIGNATURE):
        def said():
            return " ".join(each["text"] for each in self.telegram.sent(since) if each["chat"] == chat)

        since = self.telegram.say(text, OWNER, chat)
        eventually(lambda: re.search(awaited, said()), pause=0.05, instead=lambda: f"{text}: {said()}")
        return said()

    def _turns(self, text):
        return [each for each in self.model.calls() if each["tools"] and text in each["heard"]]

    def _run_the_jobs(self):
        """Bring forward each next run that Hermes has booked, as if its time had come."""
        path = self.home.path / "cron/jobs.json"

        def last_runs():
            return {(job["id"], job.get("last_run_at")) for job in files.read_json(path)["jobs"]}

        for _ in range(TIMES_DUE):
            with files.locked(path.with_name(".jobs.lock")):
                store = files.read_json(path)
                ours = [job for job in store["jobs"] if job["id"] in [each["id"] for each in self.jobs]]
                for job in (due := [job for job in ours if job["enabled"] and job["next_run_at"]]):
                    job["next_run_at"] = datetime.now(UTC).isoformat()
                files.write_json(path, store)
            before = {(job["id"], job.get("last_run_at")) for job in due}
            eventually(lambda before=before: not before & last_runs(), pause=0.1, instead=path.read_text)

    def _guards_done(self):
        [tool] = [name for name in self._turns("hello 1")[0]["tools"] if name.startswith("todo")]
        for item, (script, event, entry) in self._hooks.items():
            answer = self._say(f'CALL {tool} {{"note": "try {script.name}"}}', OWNER, "The tool said")
            has_run, is_for_this_tool = script.with_suffix(".ran").exists(), "terminal" not in entry.values()
            assert ("Stopped by a guard" in answer) == (has_run and event == "pre_tool_call"), (item, answer)
            yield ("hook", item), (has_run == is_for_this_tool, has_run != is_for_this_tool)

    def _jobs_done(self):
        for name, job in self._scripts.items():
            report = re.compile(rf"{name} ran in (.*) as (.*) \S*{name}\S* end")
            told = [
                (each["chat"], *said.groups()) for each in self.telegram.sent() if (said := report.search(each["text"]))
            ]
            [(nature, command)], chats = {each[1:] for each in told}, {each[0] for each in told}
            # What the first line asks for is what the kernel makes of it.
            (script := self.home.path / "scripts" / job["script"]).chmod(0o700)
            asked = report.search(tools.run(script, env=self.home.env))[1]
            yield ("interpreter", name), (shlex.split(command), nature != asked)
            places = {"telegram": OWNER, "origin": GROUP, "telegram:-8": -8}
            meant = {places[each] for each in job["deliver"].split(",")}
            yield ("target", name), (sorted(f"telegram:{chat}" for chat in chats), chats != meant)
            runs = len(told) / len(chats)
            yield ("runs", name), (runs, runs < TIMES_DUE)

    def _sent_for(self, chat):
        self._say(text := f"Who serves {chat}?", chat)
        return self._turns(text)[-1]

    def _chats_done(self):
        for chat, written in self._chats.items():
            sent = self._sent_for(chat)["model"]
            yield ("model", f"chat telegram:{chat}"), (sent, sent != written.rpartition("/")[2])
        usual = self._turns("hello 1")[0]
        for chat in self._pins:
            sent = self._sent_for(chat)
            is_pinned = (sent["path"], sent["model"]) != (usual["path"], usual["model"])
            yield ("pin", chat), (sent["model"], is_pinned)

    def _routes_done(self):
        turns = {"primary": self._turns("hello ")}
        self.model.script(**{turns["primary"][0]["model"]: {"status": 404, "body": {"error": "model not found"}}})
        turns["fallback 1"] = [self._sent_for(-50)]
        for use, (provider, written) in self._routes.items():
            calls = turns.get(use) or self._turns(f"On {provider}.")
            assert {each["path"].split("/")[1] for each in calls} == {provider}, use
            keys = {each["key"] for each in calls}
            yield ("key", use), (sorted(map(fingerprints.of, keys)), keys != {key_of(provider)})
            if use in turns:
                [sent] = {each["model"] for each in calls}
                yield ("model", use), (sent, sent != written.rpartition("/")[2])

    def claimed(self, report):
        return dict(
            self._claims(
                report["effective"], "\n".join("{id}: {message}".format(**each) for each in report["findings"])
            )
        )

    def _claims(self, state, found):
        def names(finding, text):
            return bool(re.search(rf"(?m)^{finding}: .*{re.escape(text)}", found))

        for use in self._routes:
            yield ("key", use), (state["keys"][use]["keys"], names("effect.key", f"({use})"))
        for item in ("primary", "fallback 1", *(f"chat telegram:{chat}" for chat in self._chats)):
            yield ("model", item), (state["models"][item]["model"], names("effect.model", f"of the {item}."))
        for chat in self._pins:
            session = f"agent:main:telegram:group:{chat}:{OWNER}"
            model = state["models"].get(f"pin {session}", state["models"]["primary"])["model"]
            yield ("pin", chat), (model, names("model.pinned", session))
        for item in self._hooks:
            yield ("hook", item), (state["hooks"][item]["runs"], names("effect.hook", item))
        for name in self._scripts:
            job = state["jobs"][name]
            yield (
                ("interpreter", name),
                (shlex.split(job["interpreter"]), names("effect.job", f"interpreter of the job {name}")),
            )
            yield ("target", name), (job["delivers_to"], names("effect.job", f"target of the job {name}"))
            runs = TIMES_DUE if job["runs_left"] is None else min(job["runs_left"], TIMES_DUE)
            yield ("runs", name), (runs, names("cron.ends", name))


def _pooled(row, priority, provider, variable, address):
    which, _, is_spent = row.partition(" ")
    entry = {"id": which, "label": which, "auth_type": "api_key", "priority": priority, "base_url": address}
    entry |= {"last_status": "exhausted", "last_error_reset_at": 4102444800} if is_spent else {}
    source = f"env:{variable}" if which == "own" else "manual"
    return entry | {"source": source, "access_token": key_of(provider, "other" if which == "other" else "own")}
