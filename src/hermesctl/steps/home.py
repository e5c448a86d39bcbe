"""The agent's own config.yaml and .env. Hermes writes them too, so only what is declared is touched."""

from hermesctl import envfile, files, tree, yamledit, yamlfile
from hermesctl.agent import Agent
from hermesctl.files import Data
from hermesctl.models import chain
from hermesctl.steps import Run


def reconcile(hosted: Agent, desired: Data, run: Run) -> None:
    _remove_shadowing_variables(hosted, desired, run)
    _merge_settings(hosted, desired, run)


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
    if not yamledit.same(chain.normalised(old), new):
        run.reloads.append("the settings")
    live, wanted = chain.of(old), [chain.Route.from_entry(entry) for entry in desired["models"]]
    if live and live != wanted and ledger.get("models") == desired["models"]:
        run.notes.append(f"The model chain was changed on the host, and is kept: {chain.describe(live)}.")
    else:
        new = chain.applied(new, wanted)

    if not yamledit.same(old, new):
        edited = yamledit.rewrite(text, new, hosted.config_file)
        if run.change(str(hosted.config_file), *_differences(old, new)):
            # The ledger grows before the write and shrinks after it, so a kill between them forgets no key.
            files.write_record(ledger_file, ledger | {"keys": [list(path) for path in declared + dropped]})
            files.write(hosted.config_file, edited)
    if not run.check:
        files.write_record(ledger_file, {"keys": [list(path) for path in declared], "models": desired["models"]})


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
