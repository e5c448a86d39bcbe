"""The broker: mitmproxy under a user of its own, its keys and its CA, and the rules that lead the agent to it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hermesctl.base import files, log, process, record
from hermesctl.base.errors import Failure
from hermesctl.base.run import Change, Loaded, Run
from hermesctl.broker import settings
from hermesctl.broker.settings import LIVE
from hermesctl.contract import layout, tasks
from hermesctl.contract.broker import LOGIN
from hermesctl.contract.desired import Broker
from hermesctl.hermes import agent, applied, brokered, root_secrets
from hermesctl.resources import trusted_cas
from hermesctl.services import egress
from hermesctl.services.broker import authority, instance, logins, redirects, seen, trial
from hermesctl.services.configuration import pools
from hermesctl.services.gateway import health, start_inhibit, unit
from hermesctl.services.releases import venv
from hermesctl.services.store import apt, builds
from hermesctl.services.usage import ledger


def apply(task: tasks.Broker, run: Run) -> None:
    if os.geteuid() != 0:  # nobody else can read its files
        return
    if task.declared:
        _install(task, run)
        _set_up(task, task.declared, run)
    elif layout.MITMPROXY.exists() or instance.user():
        _remove(task, run)


@contextmanager
def on_trial(task: tasks.Broker, run: Run) -> Iterator[list[str]]:
    """Run the declared broker for the proofs that precede a change. What it installs for that is not yet in use."""
    if not task.declared:
        yield []
        return
    with run.step("Install the broker", "config") as step:
        _install(task, step)
    _forget_the_failures_of_old_keys(run)
    with trial.running(task.declared, brokered.real_keys(run.secrets), _build_of(task), task.unit) as options:
        yield options


def _forget_the_failures_of_old_keys(run: Run) -> None:
    earlier, new = brokered.real_keys(), brokered.real_keys(run.secrets)
    if rotated := [name for name, key in new.items() if earlier.get(name, key) != key]:
        pools.forget_failures(agent.hosted(), rotated)


def _build_of(task: tasks.Broker) -> Path:
    return builds.folder(layout.MITMPROXY, "mitmproxy", task.requirements)


def _install(task: tasks.Broker, run: Run) -> None:
    if not builds.is_intact(place := _build_of(task)) and run.change("install mitmproxy"):
        builds.build(place, lambda place: venv.from_lock(place, task.requirements, task.uv, "mitmdump"))
    apt.ensure(task.packages_id, task.packages, run)
    is_new = not instance.user()
    instance.ensure_the_user(run)
    if is_new and not run.check and egress.TABLE.last_loaded():  # before it can open a connection
        egress.load_as_declared()


def _set_up(task: tasks.Broker, declared: Broker, run: Run) -> None:
    hosted, keys, path = agent.hosted(), brokered.real_keys(run.secrets), settings.file_of(LIVE)
    earlier = record.entry(settings.Settings, files.read_record(path)) if path.exists() else None
    has_a_login_to_move = logins.is_misplaced(hosted, is_brokered=LOGIN in declared.names)
    ca = authority.file_in(path.parent, declared)
    is_trusted = ca.exists() and files.read_any_text(layout.BROKER_CA) == authority.certificate_in(ca)
    if has_a_login_to_move or not (is_trusted and earlier and earlier.declared.names == declared.names):
        _stop_the_gateway(run)
    if has_a_login_to_move and run.change(f"move the login to {LOGIN} between the agent and the broker"):
        (logins.hand_over if LOGIN in declared.names else logins.give_back)(hosted)
    if not run.check:
        seen.add(set(keys.values()) & set(hosted.managed_variables().values()))
        _forget_the_failures_of_old_keys(run)
        root_secrets.keep(root_secrets.BROKER, run.secrets)
    run.has_stale_records |= run.check and root_secrets.of(root_secrets.BROKER) != run.secrets
    run.permissions(root_secrets.file(root_secrets.BROKER), 0o600)

    instance.ensure_the_ca(LIVE, declared, run)
    _trust(authority.certificate_in(ca), run)
    wanted = instance.planned(LIVE, declared, keys, _build_of(task), task.unit)
    if not earlier or (earlier.declared, earlier.keys) != (declared, keys):
        before, after = _listing(earlier, earlier), _listing(wanted, earlier)
        run.change("give the broker its keys and hosts", before, after)
    if not run.check:
        instance.write(LIVE, wanted)
    instance.check_the_permissions(LIVE, run)
    run.file(layout.UNITS / layout.BROKER_UNIT, task.unit)
    _keep_running(wanted, run)
    builds.prune(layout.MITMPROXY, [_build_of(task)], run, is_drift=False)


def _keep_running(wanted: settings.Settings, run: Run) -> None:
    status, table = instance.status(LIVE), redirects.table_of(LIVE)
    if status["UnitFileState"] != "enabled" and run.change("start the broker at boot"):
        process.output(["systemctl", "enable", layout.BROKER_UNIT])
    if status["ActiveState"] != "active":
        if run.report(Change("start the broker", mends="broker.down")):
            instance.restart(LIVE)
    elif status["StatusText"] != wanted.loaded:
        if run.change("restart the broker", is_drift=False):
            run.note(*health.wait_for_turns(agent.hosted()))
            instance.restart(LIVE)
    else:
        rules, leading = redirects.rules(LIVE, wanted.declared), "lead the agent's connections to the broker"
        if not table.is_loaded(rules) and run.report(Change(leading, mends="broker.down")):
            table.load(rules)


def _stop_the_gateway(run: Run) -> None:
    """Stop a gateway that has the earlier CA or login in its memory. The resource gateway starts it again."""
    run.reloads.append(Loaded.CAS)
    if not run.check and (layout.UNITS / layout.UNIT).exists():
        run.note(*health.wait_for_turns(agent.hosted()))
        start_inhibit.place("units")
        unit.stop()


def _trust(certificate: str | None, run: Run) -> None:
    is_in_the_bundle = not certificate or certificate in files.read_any_text(layout.CA_BUNDLE)
    is_as_wanted = files.read_any_text(layout.BROKER_CA) == (certificate or "") and is_in_the_bundle
    if not is_as_wanted and run.change("trust the broker's CA"):
        Run().file(layout.BROKER_CA, certificate)
        process.output(["/usr/sbin/update-ca-certificates", "--fresh"])
    owners = tasks.TrustedCas(certificates={})
    trusted_cas.tell_chromium(applied.before(owners) or owners, run)


def _listing(shown: settings.Settings | None, earlier: settings.Settings | None) -> str:
    """List where each key may go, for a diff, and mark those that are rotated."""
    if not shown:
        return ""
    lines = []
    for each in shown.declared.bindings:
        key = shown.keys.get(each.name)
        is_new = earlier and earlier.keys.get(each.name, key) != key
        place = f"{'https' if each.is_tls else 'http'}://{each.host}:{each.port}"
        name = f"{each.name} (new value)" if is_new else each.name
        lines.append(" ".join([name, "to", place, *each.methods, *each.paths]))
    lines += [f"allow {each.host}{f':{each.port}' if each.port else ''}" for each in shown.declared.allow or ()]
    return "".join(f"{line}\n" for line in lines)


def _remove(task: tasks.Broker, run: Run) -> None:
    hosted, was_in_use = agent.hosted(), layout.BROKER_SETTINGS.exists()
    if was_in_use:
        _stop_the_gateway(run)
    if run.change("remove the broker", is_drift=was_in_use):  # a run whose proofs failed leaves only its install
        logins.give_back(hosted)
        with log.ignoring(Failure, OSError):  # its last calls
            ledger.sample(hosted)
        instance.remove(LIVE, layout.UNITS / layout.BROKER_UNIT)
        _trust(None, Run())
        root_secrets.keep(root_secrets.BROKER, {})
        shutil.rmtree(layout.BROKER_STATE, ignore_errors=True)
        if instance.user():
            process.output(["userdel", layout.BROKER_USER])
        apt.ensure(task.packages_id, [], Run())
        shutil.rmtree(layout.MITMPROXY, ignore_errors=True)
