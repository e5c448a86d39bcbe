"""The agent's own config.yaml and .env. Hermes writes them too, so only what is declared is touched."""

from dataclasses import replace
from datetime import date

from hermesctl.base import envfile, files, redact, tree, typed, yamledit, yamlfile
from hermesctl.base.files import Data
from hermesctl.base.run import Change, Level, Loaded, Run
from hermesctl.contract import chain
from hermesctl.contract.desired import Config
from hermesctl.hermes import ledgers
from hermesctl.hermes.agent import Agent
from hermesctl.services.configuration import allowed_commands, hook_consent, plugins, pools
from hermesctl.services.gateway import pairing, policy_copy
from hermesctl.services.models import broken, followers, history


def reconcile(hosted: Agent, desired: Config, run: Run, earlier_models: list[Data] | None = None) -> None:
    """Apply the declaration. If the ledger is lost, `earlier_models` saves a switch that was made on the host."""
    _remove_shadowing_variables(hosted, desired, run)
    pairing.take_away(hosted, desired.env | run.secrets, run)
    _merge_settings(hosted, desired, run, earlier_models)
    hook_consent.reconcile(hosted, desired, run)
    pools.set_aside(hosted, desired, lambda: planned(hosted, desired, earlier_models), run)
    for path in (hosted.home / ".env", hosted.home / "auth.json"):
        is_the_agents = path.exists() and path.stat().st_uid == hosted.user.pw_uid  # or the audit says how to mend it
        if is_the_agents and path.stat().st_mode & 0o007 and run.change(f"close {path} to other users"):
            path.chmod(0o600)


def planned(hosted: Agent, desired: Config, earlier_models: list[Data] | None) -> Data:
    """Return the config as `reconcile` would leave it."""
    ledger = ledgers.read_config(hosted)
    new = tree.merged(chain.normalised(yamlfile.read(hosted.config_file)), desired.home, _dropped(ledger, desired))
    return _with_chain(new, desired.models, earlier_models if ledger.models is None else ledger.models, Run(check=True))


def shadowing_variables(text: str, desired: Config) -> list[str]:
    """Return the variables in the agent's .env that could win over the managed ones, as provider keys do."""
    return sorted(envfile.parse(text).keys() & {*desired.env, *desired.secret_names, "HERMES_MANAGED_DIR"})


def _remove_shadowing_variables(hosted: Agent, desired: Config, run: Run) -> None:
    path = hosted.home / ".env"
    names = shadowing_variables(text := files.read_text(path), desired)
    if names and run.change(f"remove {', '.join(names)} from {path}, which would hide the declared value"):
        files.write(path, envfile.without(text, names))


def _dropped(ledger: ledgers.ConfigLedger, desired: Config) -> list[tree.KeyPath]:
    declared = [path for path, _ in tree.leaves(desired.home)]
    return [path for path in map(tuple, ledger.keys) if path not in declared]


def _merge_settings(hosted: Agent, desired: Config, run: Run, earlier_models: list[Data] | None) -> None:
    ledger_file = ledgers.config_file(hosted)
    ledger = ledgers.read_config(hosted)
    declared, dropped = [path for path, _ in tree.leaves(desired.home)], _dropped(ledger, desired)

    text = yamlfile.read_text(hosted.config_file)
    old = allowed_commands.revoke(hosted, text, yamlfile.parse(text, hosted.config_file), desired, run)
    new = tree.merged(chain.normalised(old), allowed_commands.with_approved(desired.home, old), dropped)
    new = plugins.not_disabled(new, desired)
    if not yamledit.same(tree.merged(chain.normalised(old), desired.managed), new):
        run.reloads.append(Loaded.SETTINGS)
    new = _with_chain(new, desired.models, earlier_models if ledger.models is None else ledger.models, run)
    followers.reconcile(hosted, old, new, run)

    if not yamledit.same(old, new):
        edited = yamledit.rewrite(text, new, hosted.config_file)
        is_drift = not yamledit.same(policy_copy.completed(chain.tidied(old), desired.managed), new)
        before, after = _only_in(old, new), _only_in(new, old)
        if run.report(Change.of_settings(f"write {hosted.config_file}", before, after, is_drift=is_drift)):
            # The ledger grows before the write and shrinks after it, so a kill between them forgets no key.
            files.write_record(ledger_file, typed.dump(replace(ledger, keys=list(map(list, declared + dropped)))))
            if chain.of(old) != chain.of(new):
                history.push(hosted, chain.of(old))
            files.write(hosted.config_file, edited)
    since = {name: ledger.broken_since.get(name, str(date.today())) for name in map(broken.name, desired.broken)}
    run.keep(ledger_file, vars(ledgers.ConfigLedger(list(map(list, declared)), desired.models, since)))


def _with_chain(config: Data, declared: list[Data], last_applied: list[Data] | None, run: Run) -> Data:
    """Return the config with the chain of the inventory or of switch-model, whichever has changed it."""
    live, wanted = chain.of(config), [chain.Route.from_entry(entry) for entry in declared]
    if live and live != wanted and last_applied == declared:
        kept = f"The model chain was changed on the host, and is kept: {chain.describe(live)}."
        run.note(f"{kept} `switch-model reset` returns to the declared one.", level=Level.NOTICE, is_a_difference=True)
        return chain.tidied(config)
    was_switched = last_applied is not None and live != [chain.Route.from_entry(entry) for entry in last_applied]
    if live and live != wanted and was_switched:
        replaced = "The declared chain replaces one that was set on the host."
        run.note(f"{replaced} `switch-model undo` restores that.", level=Level.NOTICE)
    return chain.applied(config, wanted)


def _only_in(config: Data, other: Data) -> Data:
    """Return the settings that differ, for a diff. The lines around them are Hermes', and may hold anything."""
    differing = (each for each in tree.leaves(config) if not yamledit.same(tree.get(other, each[0]), each[1]))
    return {tree.dotted(path): redact.setting(path, value) for path, value in differing}
