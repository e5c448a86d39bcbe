"""Which processes count as gateways."""

import sys

from support import tools

# It counts the gateways while one has a child that has yet to exec, and again once a second one has been started.
GATEWAY = """
import os, subprocess, sys, time
from hermesctl.services.gateway import running

if os.environ.get("IS_THE_SECOND"):
    print(flush=True)
    time.sleep(60)
if not os.fork():
    time.sleep(60)
print(len(running.gateways()))
subprocess.Popen(sys.orig_argv, env=os.environ | {"IS_THE_SECOND": "1"}, stdout=subprocess.PIPE).stdout.readline()
print(len(running.gateways()))
"""


def test_a_child_on_its_way_to_another_program_is_no_second_gateway(root):
    apart = ("unshare", "--pid", "--fork", "--mount-proc", "--kill-child")  # or other tests' audits would see them
    assert tools.run(*apart, sys.executable, "-c", GATEWAY, "hermes", "gateway", "run").split() == ["1", "2"]
