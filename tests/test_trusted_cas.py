"""hermes_trusted_cas, without a container. molecule/workloads has the programs that must then trust them."""

import pytest

from hermes_host.compile.trusted_cas import WITH_THE_EXTENSIONS
from hermesctl.base import files
from hermesctl.base.errors import Failure
from hermesctl.contract import layout, tasks
from hermesctl.resources import trusted_cas
from support import declare, pki, tools

RENEW = f"renew {layout.CA_BUNDLE}"


@pytest.fixture
def ca(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return pki.issue(tmp_path, "DNS:lab.example")[0]


def trusted(*names):
    return declare.desired(trusted_cas=list(names)).trusted_cas


@pytest.mark.parametrize(
    "saved",
    [
        lambda pem, _: b"\xef\xbb\xbf" + pem.replace(b"\n", b"\r\n"),
        lambda pem, _: pem.strip(),
        lambda pem, _: "Bag Attributes: Café\n".encode() + pem + pem,
        lambda pem, key: key + pem,
    ],
    ids=["on Windows", "no last newline", "twice, with a heading", "with its key"],
)
def test_only_the_certificate_is_taken_however_it_was_saved(ca, saved):
    clean = trusted("ca.pem")
    assert list(clean.values()) == [ca.read_text()]
    ca.write_bytes(saved(ca.read_bytes(), ca.with_suffix(".key").read_bytes()))
    assert trusted("ca.pem") == clean


@pytest.mark.parametrize(
    ("making", "reason"),
    [
        ("true", "is not a file"),
        ("openssl x509 -in ca.pem -outform der -out it.pem", "-inform der"),
        ("cp ca.key it.pem", "no certificate"),
        ("cp server.pem it.pem", "is issued by 'CN=CA"),
        ("openssl x509 -in ca.pem -key ca.key -days -1 -out it.pem", "expired on"),
        ("openssl req -x509 -key ca.key -subj /CN=lab -out it.pem", "the host's Python refuses"),
        ("openssl req -x509 -key ca.key -subj /CN=lab -addext 2.5.29.32=DER:0500 -out it.pem", "cannot be read"),
        ("openssl req -x509 -key ca.key -subj /CN=lab -addext subjectAltName=DNS:a -out it.pem", "only as a server's"),
    ],
)
def test_what_a_program_on_the_host_would_not_trust_is_refused(ca, making, reason):
    tools.run("sh", "-c", making, cwd=ca.parent)
    assert reason in str(declare.problems(trusted_cas=["it.pem"]))


def test_the_advised_copy_of_a_ca_like_that_of_proxmox_passes_a_strict_check(ca):
    pki.issue(ca.parent, "DNS:lab.example", ca_has_a_key_usage=False)
    tools.run("sh", "-c", WITH_THE_EXTENSIONS, cwd=ca.parent)
    verify = ("openssl", "verify", "-x509_strict", "-CAfile")
    assert [tools.attempt(*verify, name, "server.pem", cwd=ca.parent).returncode for name in (ca, "copy.pem")] == [2, 0]
    assert len(trusted("copy.pem", "server.pem")) == 2


def test_a_variable_that_would_outrank_them_is_refused_and_the_sandbox_is_warned_of(ca):
    for name in ("SSL_CERT_FILE", "HERMES_CA_BUNDLE"):
        assert "list its CA there" in str(declare.problems(trusted_cas="ca.pem", env={name: "/srv/other.pem"}))
    assert "into its image" in str(declare.problems(trusted_cas="ca.pem", sandbox="docker"))


@pytest.fixture
def task(machine, ca):
    def update(_):
        for link in layout.CA_BUNDLE.parent.glob("*.pem"):
            link.unlink()
        found = list(layout.LOCAL_CAS.glob("*.crt"))
        files.write(layout.CA_BUNDLE, "".join(path.read_text() for path in found))
        for path in found:
            layout.CA_BUNDLE.with_name(f"{path.stem}.pem").symlink_to(path)

    machine.facts["update-ca-certificates"] = update
    return tasks.TrustedCas(certificates={"lab": ca.read_text()})


def test_a_ca_comes_is_watched_and_goes_and_the_owners_own_stays(machine, task):
    assert machine.converge(task.absent()).commands == []
    files.write(own := layout.LOCAL_CAS / "own.crt", "theirs\n")
    assert machine.converge(task).said == ["trust the CA lab", RENEW, "tell Chromium which CAs to trust"]
    assert machine.is_settled(task)
    layout.CA_BUNDLE.write_text("")
    assert machine.converge(task).said == [RENEW]
    assert machine.converge(task.absent()).said[:2] == ["stop trusting the CA lab", RENEW]
    assert (layout.CA_BUNDLE.read_text(), layout.CHROMIUM_CAS.exists()) == (own.read_text(), False)


def test_a_removal_that_was_cut_short_is_finished(machine, task):
    machine.converge(task)
    next(layout.LOCAL_CAS.iterdir()).unlink()
    assert RENEW in machine.converge(task.absent()).said
    assert layout.CA_BUNDLE.read_text() == ""


def test_a_bundle_that_stays_without_it_fails_the_run(machine, task):
    machine.facts.clear()
    with pytest.raises(Failure, match="has not put them"):
        machine.apply(task)


def test_a_failed_proof_leaves_no_trust_behind(task):
    with pytest.raises(Failure, match="BEGIN CERTIFICATE"), trusted_cas.on_trial(task):
        raise Failure(layout.CA_BUNDLE.read_text())
    assert layout.CA_BUNDLE.read_text() == ""
