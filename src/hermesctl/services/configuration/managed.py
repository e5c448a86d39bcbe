"""Hermes' managed scope. Its files are wholly ours."""

from hermesctl.base import envfile, files, redact, typed
from hermesctl.base.run import Loaded, Run
from hermesctl.contract import layout
from hermesctl.contract.desired import Config
from hermesctl.contract.managed import config_text, env_text
from hermesctl.hermes.agent import Agent


def reconcile(hosted: Agent, desired: Config, run: Run) -> None:
    config_file, env_file = hosted.managed_dir / "config.yaml", hosted.managed_dir / ".env"
    old_config, old_env = files.read_any_text(config_file), files.read_any_text(env_file)

    config = config_text(desired.managed)
    if old_config != config:
        run.reloads.append(Loaded.POLICY)
        if run.change(f"write {config_file}", _without_credentials(old_config), config):
            files.write(config_file, config, 0o644)

    values = desired.env | run.secrets
    env = env_text(values)
    if old_env != env:
        run.reloads.append(Loaded.VARIABLES)
        old = envfile.parse(old_env)
        before, after = _listing(old, old, desired.env), _listing(values, old, desired.env)
        if run.change(f"write {env_file}", before, after):
            files.write(env_file, env, 0o640, hosted.user.pw_gid)

    if run.file(hosted.managed_dir / "SOUL.md", desired.soul or None):
        run.reloads.append(Loaded.POLICY)  # the gateway keeps the prompts of its chats in memory

    # The digests are as private as the secrets, since a weak password can be guessed from one.
    digests = {name: files.digest(value) for name, value in run.secrets.items()}
    run.keep(layout.SECRET_DIGESTS, {"digests": digests}, 0o640, hosted.user.pw_gid)
    run.permissions(hosted.managed_dir, 0o755)
    run.permissions(config_file, 0o644)
    run.permissions(env_file, 0o640, hosted.user.pw_gid)


def changed_secrets(hosted: Agent) -> list[str]:
    """Return the names of the secrets whose values are no longer what the last converge wrote."""
    present = envfile.read(hosted.managed_dir / ".env")
    stored = files.read_record(layout.SECRET_DIGESTS).get("digests", {})
    written = typed.load(dict[str, str], stored, str(layout.SECRET_DIGESTS))
    return [name for name, digest in written.items() if name in present and files.digest(present[name]) != digest]


def _listing(values: dict[str, str], old: dict[str, str], plain: dict[str, str]) -> str:
    """List the names for a diff, and mark those that changed. Only plain variables show their values."""

    def shown(name: str) -> str:
        if name in plain:
            return values[name]
        return redact.HIDDEN + (" (new value)" if old.get(name, values[name]) != values[name] else "")

    return "".join(f"{name}={shown(name)}\n" for name in sorted(values))


def _without_credentials(text: str) -> str:
    """Hide any key that someone has put into the file by hand. The file need not parse."""
    pairs = (line.strip(" -").partition(":") for line in text.splitlines())
    return redact.text(text, {value.strip() for name, _, value in pairs if redact.is_secret_name(name)})
