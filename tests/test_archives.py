import hashlib
import io
import tarfile

import pytest

from hermesctl import layout
from hermesctl.errors import Failure
from hermesctl.steps import Run, archives


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "TOOLS", tmp_path / "tools")

    def install(member="bin/tool", content=b"#!/bin/sh\n", machine="aarch64", **source):
        with tarfile.open(tmp_path / "tool.tar.gz", "w:gz") as archive:
            entry = tarfile.TarInfo(member)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
        sha256 = hashlib.sha256((tmp_path / "tool.tar.gz").read_bytes()).hexdigest()
        sources = {"arm64": {"url": (tmp_path / "tool.tar.gz").as_uri(), "sha256": sha256} | source}
        monkeypatch.setattr("platform.machine", lambda: machine)
        return archives.ensure({"tool": {"version": "1", "setting": "the.setting", "sources": sources}}, Run())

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
