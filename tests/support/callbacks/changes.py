"""An Ansible callback that adds each task's changes and notes to the file that TESTS_CHANGES names, in JSON."""

import json
import os
from pathlib import Path

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE = 2.0, "aggregate"

    def v2_runner_on_ok(self, result, **_):
        with Path(os.environ["TESTS_CHANGES"]).open("a") as log:
            print(json.dumps({key: result.result.get(key, []) for key in ("changes", "notes")}), file=log)

    v2_runner_on_failed = v2_runner_on_ok
