"""`hermes-host render`: the files that a fresh host would get, without the values of secrets."""

from pathlib import Path

from hermesctl.base import envfile, files, yamlfile
from hermesctl.contract import chain, managed
from hermesctl.contract.desired import Config


def write(config: Config, out: Path) -> list[Path]:
    routes = [chain.Route.from_entry(entry) for entry in config.models]
    secrets = "".join(f"# {name} is a secret\n" for name in config.secret_names)
    texts = {
        out / "managed/config.yaml": managed.config_text(config.managed),
        out / "managed/.env": envfile.render(config.env) + secrets,
        out / "home/config.yaml": yamlfile.dump(chain.applied(config.home, routes)),
    }
    for path, text in texts.items():
        files.write(path, text, 0o644)
    return list(texts)
