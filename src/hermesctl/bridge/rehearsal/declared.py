"""Move Hermes to a home that holds only what was declared, and ask the gate again. Later parts run in that home."""

import json
import os
from pathlib import Path

from hermesctl.base.files import Data
from hermesctl.bridge import api
from hermesctl.bridge.rehearsal import gate, sandbox

# Where nothing was declared, these files stand for the declaration.
_SETTINGS = ("config.yaml", ".env", "gateway.json")


def answer(request: Data) -> Data:
    real, home = Path(os.environ["HERMES_HOME"]), sandbox.scratch / "declared"
    home.mkdir()
    if "config" in request:
        (home / "config.yaml").write_text(json.dumps(request["config"], ensure_ascii=False), encoding="utf-8")
        approved = {name: os.environ[name] for name in request["variables"] if name in os.environ}
        os.environ.clear()
        os.environ.update(sandbox.first_environment | approved | {"HERMES_HOME": str(home)})
        # As the gateway does with the plain values at the top of its config.
        os.environ.update({key: str(value) for key, value in request["config"].items() if key.isupper()})
        api.load_hermes_dotenv(hermes_home=home)
        return {"platforms": gate.platforms(request["people"], None)}
    # The gate is asked before the move: an adapter may find its login in the home. Only pairings are left out.
    found = gate.platforms(request["people"], None)
    for name in (name for name in _SETTINGS if (real / name).is_file()):
        (home / name).write_bytes((real / name).read_bytes())
    os.environ["HERMES_HOME"] = str(home)
    return {"platforms": found}
