"""`init --from` never widens. Real releases of Hermes say what a home allows before and after."""

import os

import pytest

from hermes_host.commands import render
from hermes_host.commands.init.import_home import Import
from hermes_host.compile import desired_state
from hermes_host.declaration.parse import parse
from hermes_host.declaration.pins import releases
from hermes_host.declaration.problems import errors
from hermesctl.base import envfile
from support import old_homes

SEEDS = range(int(os.environ.get("IMPORT_HOMES", "20")))


def install(imported, folder):
    """Write the files that the new host would get. Return False if the inventory is refused."""
    declaration, problems = parse(imported.settings | {"hermes_secrets": imported.secrets.values})
    if errors(problems):
        assert {problem.key[0] for problem in errors(problems)} == {"hermes_to_decide"}
        return False
    state, problems = desired_state(declaration)
    assert errors(problems) == []
    render.write(state.config, folder)
    secrets = {name: imported.secrets.values[name] or "filled-in-by-the-owner" for name in state.config.secret_names}
    with (folder / "managed/.env").open("a") as stream:
        stream.write(envfile.render(secrets))
    return True


@pytest.mark.later
@pytest.mark.slow
@pytest.mark.parametrize("version", old_homes.CONFIG_VERSIONS)
def test_hermes_allows_no_more_after_an_import(version, tmp_path):
    valid = []
    for seed in SEEDS:
        config = old_homes.write(tmp_path / f"old-{seed}", *old_homes.make(seed, version))
        if install(Import(config, with_secrets=bool(seed % 2)), tmp_path / f"new-{seed}"):
            valid.append(seed)
    before = old_homes.allowed_by(version, [tmp_path / f"old-{seed}" for seed in valid], tmp_path / "a")
    after = old_homes.allowed_by(releases.FOR_A_NEW_HOST, [tmp_path / f"new-{seed}" for seed in valid], tmp_path / "b")

    widened = {
        seed: gained
        for seed, old, new in zip(valid, before, after, strict=True)
        if (
            gained := sorted(set(new["grants"]) - set(old["grants"]))
            + [name for name, limit in new["limits"].items() if limit > old["limits"][name]]
        )
    }
    assert widened == {}
    # Refusing everything, or letting nobody in, would not widen either.
    assert len(valid) > len(SEEDS) / 2
    assert sum(any(" obeys " in grant for grant in each["grants"]) for each in after) > len(valid) / 2
