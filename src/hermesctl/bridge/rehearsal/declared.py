"""The gate once more, in a home that holds only what was declared: the yardstick for the first answer."""

import json
import os

from hermesctl.base.files import Data
from hermesctl.bridge import api
from hermesctl.bridge.rehearsal import gate, sandbox


def answer(request: Data) -> Data:
    if "config" in request:  # without a declaration, the files stand for one, and only pairings are left out
        home = sandbox.scratch / "declared"
        home.mkdir()
        (home / "config.yaml").write_text(json.dumps(request["config"], ensure_ascii=False), encoding="utf-8")
        approved = {name: os.environ[name] for name in request["variables"] if name in os.environ}
        os.environ.clear()
        os.environ.update(sandbox.first_environment | approved | {"HERMES_HOME": str(home)})
        # As the gateway does with the plain values at the top of its config.
        os.environ.update({key: str(value) for key, value in request["config"].items() if key.isupper()})
        api.load_hermes_dotenv(hermes_home=home)
    return {"platforms": gate.platforms(request["people"], None)}
