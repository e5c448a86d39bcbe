"""The agent's own config.yaml and .env. Hermes writes them too, so only what is declared is touched."""

from datetime import date

from hermesctl import envfile, files, tree, yamledit, yamlfile
from hermesctl.agent import Agent
from hermesctl.errors import Failure
from hermesctl.files import Data
from hermesctl.gateway import mirror
from hermesctl.models import broken, chain, history
from hermesctl.models.switch import Switch
from hermesctl.steps import Run


def reconcile(hosted: Agent, desired: Data, run: Run) -> None:
    _remove_shadowing_variables(hosted, desired, run)
    _merge_settings(hosted, desired, run)
    for path in (hosted.home / ".env", hosted.home / "auth.json"):
        if path.exists() and path.stat().st_mode & 0o007 and run.change(f"close {path} to other users"):
            path.chmod(0o600)


def _remove_shadowing_variables(hosted: Agent, desired: Data, run: Run) -> None:
    """For provider keys the agent's .env wins over the managed one."""
    path = hosted.home / ".env"
    text = files.read_text(path)
    names = sorted(envfile.parse(text).keys() & {*desired["env"], *desired["secret_names"]})
    if names and run.change(f"remove {', '.join(names)} from {path}, which would hide the declared value"):
        files.write(path, envfile.without(text, names))


def _merge_settings(hosted: Agent, desired: Data, run: Run) -> None:
    ledger_file = hosted.state_dir / "config.json"
    ledger = files.read_record(ledger_file)
    owned = [tuple(path) for path in ledger.get("keys", ())]
    declared = [path for path, _ in tree.leaves(desired["home"])]
    dropped = [path for path in owned if path not in declared]

    text = yamlfile.read_text(hosted.config_file)
    old = yamlfile.parse(text, hosted.config_file)
    new = tree.merged(chain.normalised(old), desired["home"], dropped)
    if not yamledit.same(tree.merged(chain.normalised(old), desired["managed"]), new):
        run.reloads.append("the settings")
    new = _with_chain(hosted, new, desired["models"], ledger.get("models"), run)

    if not yamledit.same(old, new):
        edited = yamledit.rewrite(text, new, hosted.config_file)
        is_drift = not yamledit.same(mirror.completed(old, desired["managed"]), new)
        if run.change(str(hosted.config_file), *_differences(old, new), is_drift=is_drift):
            # The ledger grows before the write and shrinks after it, so a kill between them forgets no key.
            files.write_record(ledger_file, ledger | {"keys": [list(path) for path in declared + dropped]})
            if chain.of(old) != chain.of(new):
                history.push(hosted, chain.of(old))
            files.write(hosted.config_file, edited)
    if not run.check:
        first_seen = ledger.get("broken_since", {})
        since = {name: first_seen.get(name, str(date.today())) for name in map(broken.name, desired["broken"])}
        keys = [list(path) for path in declared]
        files.write_record(ledger_file, {"keys": keys, "models": desired["models"], "broken_since": since})


def _with_chain(hosted: Agent, config: Data, declared: list[Data], last_applied: list[Data] | None, run: Run) -> Data:
    """The inventory and switch-model share the chain. Whichever of them changed it has its way."""
    live, wanted = chain.of(config), [chain.Route.from_entry(entry) for entry in declared]
    if live and live != wanted and last_applied == declared:
        run.notes.append(
            f"The model chain was changed on the host, and is kept: {chain.describe(live)}. "
            "`switch-model reset` returns to the declared one."
        )
        return config
    new = chain.applied(config, wanted)
    was_switched = last_applied is not None and live != [chain.Route.from_entry(entry) for entry in last_applied]
    if live and live != wanted and was_switched and not run.check:
        switch = Switch(hosted)
        try:
            switch.prove(live, new)
        except Failure as failure:
            raise Failure(
                f"hermes_models: was changed on the host too, so the declared chain must pass a probe. {failure}"
                "\nCorrect hermes_models or, to apply it all the same, run on the host: switch-model reset --no-probe"
            ) from None
        run.notes.append("The declared chain replaces one that was set on the host. `switch-model undo` restores that.")
        run.notes += switch.warnings
    return new


def _differences(old: Data, new: Data) -> tuple[str, str]:
    """Only the settings that change. The lines around them are Hermes' own, and may hold anything."""

    def only_in(config: Data, other: Data) -> str:
        changed = {
            tree.dotted(path): value
            for path, value in tree.leaves(config)
            if not yamledit.same(tree.get(other, path), value)
        }
        return yamlfile.dump(changed) if changed else ""

    return only_in(old, new), only_in(new, old)
