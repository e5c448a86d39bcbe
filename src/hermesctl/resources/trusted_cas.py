"""The owner's CAs, in Debian's trust store and in Chromium's, which has its own."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hermesctl.base import files, process
from hermesctl.base.errors import Failure
from hermesctl.base.run import Loaded, Run
from hermesctl.contract import layout, tasks
from hermesctl.hermes import applied


def apply(task: tasks.TrustedCas, run: Run) -> None:
    before = len(run.changes)
    wanted = {_file_of(pem) for pem in task.certificates.values()}
    for name, pem in task.certificates.items():
        path = _file_of(pem)
        if files.read_any_text(path) != pem and run.change(f"trust the CA {name}"):
            files.write(path, pem, 0o644)
    earlier = {_file_of(pem): name for name, pem in (applied.before(task) or task).certificates.items()}
    for path in sorted(set(layout.LOCAL_CAS.glob(layout.OUR_CAS)) - wanted):
        if run.change(f"stop trusting the CA {earlier.get(path, path)}"):
            path.unlink()

    def is_in_effect() -> bool:
        bundle = files.read_any_text(layout.CA_BUNDLE) if wanted else ""
        linked = {path.readlink() for path in layout.CA_BUNDLE.parent.glob(layout.OUR_CAS.replace(".crt", ".pem"))}
        return linked == wanted and all(pem in bundle for pem in task.certificates.values())

    if (run.changes[before:] or not is_in_effect()) and run.change(f"renew {layout.CA_BUNDLE}"):
        process.output(["/usr/sbin/update-ca-certificates", "--fresh"])
        if not is_in_effect():
            raise Failure(f"hermes_trusted_cas: update-ca-certificates has not put them into {layout.CA_BUNDLE}.")
    if run.changes[before:]:
        run.reloads.append(Loaded.CAS)
    tell_chromium(task, run)


def tell_chromium(task: tasks.TrustedCas, run: Run) -> None:
    """List the broker's CA too, as Chromium takes this policy from one file only."""
    trusted = filter(None, (*task.certificates.values(), files.read_any_text(layout.BROKER_CA)))
    encoded = ["".join(pem.splitlines()[1:-1]) for pem in trusted]
    policy = json.dumps({"CACertificates": encoded}) + "\n" if encoded else None
    if files.read_any_text(layout.CHROMIUM_CAS) != (policy or "") and run.change("tell Chromium which CAs to trust"):
        Run().file(layout.CHROMIUM_CAS, policy)


def _file_of(pem: str) -> Path:
    return layout.LOCAL_CAS / layout.OUR_CAS.replace("*", files.digest(pem)[:12])


def takes_one_away(task: tasks.TrustedCas) -> bool:
    return not set((applied.before(task) or task).certificates.values()) <= set(task.certificates.values())


@contextmanager
def on_trial(task: tasks.TrustedCas) -> Iterator[None]:
    """Trust just these CAs for the proofs that precede a change, and then the earlier ones again."""
    try:
        apply(task, Run())
        yield
    finally:
        apply(applied.before(task) or task.absent(), Run())
