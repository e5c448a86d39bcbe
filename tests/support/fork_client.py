"""At the start of an interpreter: hand its work over to `fork_server`, where there is one."""

import gc
import marshal
import os
import sys

VARIABLE = "TESTS_FORK_SERVER"  # the socket of the server for Hermes' interpreter


def hand_over(address=None):
    """If the server takes the work, this never returns."""
    gc.set_threshold(100_000)  # imports make many objects, and next to no garbage
    variables, is_code = dict(os.environ), sys.argv[0] == "-c"
    # It is not passed on. Hermes watches and signals its own children, so they must be real.
    address = address or variables.pop(VARIABLE, None)
    if not (address and (is_code or sys.argv[0].rpartition("/")[0].endswith("/bin"))):
        return
    import socket

    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as line:
        if line.connect_ex(address):
            return
        path = [] if sys.flags.ignore_environment else os.environ.get("PYTHONPATH", "").split(":")
        call = {
            "code": sys.orig_argv[-len(sys.argv)] if is_code else None,
            "argv": sys.argv,
            "env": variables,
            "path": [""] * (is_code and not sys.flags.safe_path) + [folder for folder in path if folder],
        }
        socket.send_fds(line, [marshal.dumps(call)], [0, 1, 2, folder := os.open(".", os.O_RDONLY)])
        os.close(folder)
        if line.recv(1):
            if (status := marshal.loads(line.recv(16))) < 0:
                os.kill(os.getpid(), -status)
            os._exit(status)
