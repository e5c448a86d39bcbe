"""Commands and forks as futures, polling, and what is read of a process."""

import os
import subprocess

import pytest

from hermesctl.base import process, references, yamlfile
from hermesctl.base.errors import Failure
from hermesctl.services.gateway import unit


def test_cancelling_a_converted_future_kills_its_command(tmp_path):
    future = process.then(process.start(["sh", "-c", "echo $$ > pid; exec sleep 60"], cwd=tmp_path), str)
    pid = process.poll(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text().strip(), 10)
    assert process.stat(pid).parent == os.getpid()
    assert future.cancel()
    process.wait_for(lambda: not os.path.lexists(f"/proc/{pid}"), 10, "its end")


def test_a_failure_comes_out_of_the_future():
    with pytest.raises(Failure, match="sleep did not finish within"):
        process.then(process.start(["sleep", "60"], timeout=0.05), str).result()
    with pytest.raises(Failure, match="cannot be started"):
        process.in_a_fork(lambda: process.output(["/no/such/program"])).result()
    with pytest.raises(Failure, match="without a result"):
        process.in_a_fork(lambda: 1 / 0).result()
    with pytest.raises(Failure, match="Gave up waiting for nothing"):
        process.wait_for(list, 0, "nothing")


def test_a_programs_name_does_not_mislead_the_reader_of_its_state(tmp_path):
    (program := tmp_path / "a) T 1 (b").symlink_to("/bin/sh")
    with subprocess.Popen([program, "-c", "read line"], stdin=subprocess.PIPE) as child:
        found = process.stat(child.pid)
    assert (found.state != "T", found.parent) == (True, os.getpid())
    with pytest.raises(process.GONE):
        process.stat(child.pid)


def test_systemd_is_asked_once_if_all_units_are_on(machine):
    states, asked = {"a": "active\nenabled\n", "b": "active\nenabled\n", "transient": "active\n\n"}, []
    machine.facts["systemctl show"] = lambda line: asked.append(line) or "\n".join(map(states.get, line.split()[4:]))
    assert (unit.off("a", "b"), len(asked)) == ([], 1)
    assert unit.off("a", "transient", "b") == ["transient"]


def test_references_name_variables_in_both_of_hermes_forms():
    assert references.variables("${A} ${env:B_2} $C ${vault:a/b} ${D:-x}") == ["A", "B_2"]
    assert references.filled("${A} $A $$ ${B}", {"A": "a"}) == "a $A $$ ${B}"


def test_each_reader_of_a_yaml_text_gets_its_own_copy():
    yamlfile.parse("a: {b: 1}\n", "config.yaml")["a"].clear()
    assert yamlfile.parse("a: {b: 1}\n", "config.yaml") == {"a": {"b": 1}}
