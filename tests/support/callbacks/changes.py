"""An Ansible callback that writes the text of each change to the file that TESTS_CHANGES names, as a line of JSON."""

import json
import os
from pathlib import Path

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE = 2.0, "aggregate"

    def v2_runner_on_ok(self, result, **_):
        with Path(os.environ["TESTS_CHANGES"]).open("a") as log:
            log.writelines(f"{json.dumps(text)}\n" for text in result.result.get("changes", ()))

    v2_runner_on_failed = v2_runner_on_ok
