"""Hermes' managed scope. Both files are wholly ours."""

from pathlib import Path

from hermesctl import envfile, files, redact, yamlfile
from hermesctl.agent import Agent
from hermesctl.files import Data
from hermesctl.steps import Run

_HEADER = "# Written by hermes-host. Change the inventory instead: the next run replaces this file.\n"


def config_text(desired: Data) -> str:
    return _HEADER + yamlfile.dump(desired["managed"])


def present(path: Path) -> str:
    """Not read_text: a file that is no longer text is to be replaced, not refused."""
    return path.read_bytes().decode(errors="replace") if path.exists() else ""


def env_text(values: dict[str, str]) -> str:
    return _HEADER + envfile.render(dict(sorted(values.items())))


def reconcile(hosted: Agent, desired: Data, run: Run) -> None:
    config_file, env_file = hosted.managed_dir / "config.yaml", hosted.managed_dir / ".env"
    old_config, old_env = present(config_file), present(env_file)

    config = config_text(desired)
    if old_config != config:
        run.reloads.append("the policy")
        if run.change(str(config_file), _without_credentials(old_config), config):
            files.write(config_file, config, 0o644)

    values = desired["env"] | run.secrets
    env = env_text(values)
    if old_env != env:
        run.reloads.append("the secrets or variables")
        old = envfile.parse(old_env)
        before, after = _listing(old, old, desired["env"]), _listing(values, old, desired["env"])
        if run.change(str(env_file), before, after):
            files.write(env_file, env, 0o640, hosted.user.pw_gid)

    run.permissions(hosted.managed_dir, 0o755)
    run.permissions(config_file, 0o644)
    run.permissions(env_file, 0o640, hosted.user.pw_gid)


def _listing(values: dict[str, str], old: dict[str, str], plain: dict[str, str]) -> str:
    """For a diff: which names there are and which changed, with the values of plain variables only."""

    def shown(name: str) -> str:
        if name in plain:
            return values[name]
        return redact.HIDDEN + (" (new value)" if old.get(name, values[name]) != values[name] else "")

    return "".join(f"{name}={shown(name)}\n" for name in sorted(values))


def _without_credentials(text: str) -> str:
    """Someone may have put a key into the file by hand, and it need not parse."""
    pairs = (line.strip(" -").partition(":") for line in text.splitlines())
    return redact.text(text, {value.strip() for name, _, value in pairs if redact.is_secret_name(name)})
