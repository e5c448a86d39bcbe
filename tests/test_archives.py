import hashlib
import io
import tarfile
import threading
from contextlib import nullcontext
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from hermesctl.base import files, retry, typed
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import layout, tasks
from hermesctl.contract.desired import Archive, NpmPackage
from hermesctl.resources import archives, npm
from hermesctl.services.store import checkout
from support import tools


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "TOOLS", tmp_path / "tools")
    monkeypatch.setattr(retry, "PAUSES", (0, 0))

    def install(member="bin/tool", content=b"#!/bin/sh\n", machine="aarch64", **source):
        with tarfile.open(tmp_path / "tool.tar.gz", "w:gz") as archive:
            entry = tarfile.TarInfo(member)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
        sha256 = hashlib.sha256((tmp_path / "tool.tar.gz").read_bytes()).hexdigest()
        sources = {"arm64": {"url": (tmp_path / "tool.tar.gz").as_uri(), "sha256": sha256} | source}
        monkeypatch.setattr("platform.machine", lambda: machine)
        archive = typed.load(Archive, {"version": "1", "setting": "the.setting", "sources": sources}, "tool")
        return {"tool": archives.unpacked("tool", archive, Run())}

    return install


def test_only_the_program_is_taken_from_the_archive(install, tmp_path):
    program = install(member="../../tool")["tool"]
    assert program.read_bytes() == b"#!/bin/sh\n"
    assert list(tmp_path.rglob("tool")) == [program]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"sha256": "0" * 64}, "was not installed"),
        ({"url": "file:///no/such/file"}, "cannot be downloaded"),
        ({"member": "other"}, "holds a file named tool"),
        ({"content": b"not a program"}, "cannot be started"),
        ({"machine": "x86_64"}, "has no sha256 for amd64"),
    ],
)
def test_a_fault_installs_nothing(install, fault, message):
    with pytest.raises(Failure, match=message):
        install(**fault)
    assert list(layout.TOOLS.glob("*")) == []


@pytest.mark.parametrize(
    ("faults", "left", "error"),
    [([503, "cut"], [], None), (["drop", 429], [], None), ([503] * 4, [503], "503"), ([404, 404], [404], "404")],
)
def test_a_download_is_retried_if_the_fault_may_pass(install, tmp_path, faults, left, error):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            fault, body = faults.pop(0) if faults else None, (tmp_path / "tool.tar.gz").read_bytes()
            if fault != "drop":
                self.send_response(fault if isinstance(fault, int) else 200)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body[:20] if fault else body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            with pytest.raises(Failure, match=error) if error else nullcontext():
                assert install(url=f"http://127.0.0.1:{server.server_port}/")["tool"].exists()
        finally:
            server.shutdown()
    assert faults == left


def test_a_checkout_is_retried(tmp_path, monkeypatch):
    tools.run(
        "sh", "-ec", "git init -q .; git -c user.name=T -c user.email=t@e commit --allow-empty -m a", cwd=tmp_path
    )
    commit = tools.run("git", "rev-parse", "HEAD", cwd=tmp_path).strip()
    monkeypatch.setattr(retry, "time", SimpleNamespace(sleep=lambda _: (tmp_path / ".git").rename(tmp_path / "back")))
    checkout.fetch("It", str(tmp_path / "back"), commit, tmp_path / "place")
    assert checkout.is_at(tmp_path / "place", commit)


def test_npm_is_retried_after_a_failure_and_after_a_package_that_it_passed_over(install, tmp_path, monkeypatch, root):
    script = f"#!/bin/sh\necho >> {tmp_path}/tries\ncase $(wc -l < {tmp_path}/tries) in 1) exit 1;; 3) touch cli;; esac"
    files.write(tmp_path / "bin/npm", script, 0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    monkeypatch.setattr(layout, "OPT", tmp_path)
    npm.apply(tasks.Npm(id="npm", packages={"a": NpmPackage(files={}, entry="cli")}), Run())
    assert (tmp_path / "npm/a/cli").exists()
