#!/usr/bin/python3
"""A double of the swamp CLI: the commands that hermes-host uses, with their documented refusals."""

import json
import os
import sys
import time
from pathlib import Path

words = sys.argv[1:]
if words == ["--help"]:
    sys.exit(0)
if not os.environ.get("SWAMP_API_KEY") or os.environ.get("SWAMP_NO_TELEMETRY") != "1":
    sys.exit("no key, or telemetry is on")
match words:
    case ["repo", "init", folder, "--tool", "none"]:
        Path(folder, ".swamp.yaml").touch(exist_ok=False)
    case ["extension", "pull", wanted, "--repo-dir", folder, "--yes", "--json"]:
        name, _, version = wanted.rpartition("@")
        record = Path(folder, "extensions/models/upstream_extensions.json")
        record.parent.mkdir(parents=True, exist_ok=True)
        record.write_text(json.dumps({} if version == "0" else {name: {"version": version}}))
    case ["model", "search"]:
        print(*json.loads(Path(os.environ["SWAMP_REPO_DIR"], "extensions/models/upstream_extensions.json").read_text()))
    case ["serve"] if Path(".swamp.yaml").exists() and not Path("broken").exists():
        while True:  # the file `due` stands for a schedule
            if Path("due").exists():
                Path("fired").write_text(os.environ["SWAMP_API_KEY"])
                Path("due").unlink()
            time.sleep(0.2)
    case _:
        sys.exit(2)
