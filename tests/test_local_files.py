"""The reader of the files that settings name."""

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret

from hermes_host.declaration.local_files import MOST_BYTES, LocalFile, Unusable
from hermes_host.inventory import fleet, host
from support import declare, tools

CONTENT = b"\xef\xbb\xbf{{ a }} {# b\r\n\x00\xff"


@pytest.fixture
def reader(tmp_path, monkeypatch):
    """Return what the compiler is given for an inventory in tmp_path, from another working directory."""
    given, compiled = [], host.desired_state
    monkeypatch.setattr(host, "desired_state", lambda *arguments: given.append(arguments[1]) or compiled(*arguments))
    tools.write_inventory(tmp_path / "hosts.yaml", hermes=declare.settings())
    (tmp_path / "locked").write_bytes(VaultLib().encrypt(CONTENT, VaultSecret(b"word")))
    monkeypatch.chdir("/")

    def reader(mode="required", password=b"word"):
        [loaded] = fleet.valid([tmp_path / "hosts.yaml"], mode, ())
        loaded.variables.loader.set_vault_secrets([("default", VaultSecret(password))])
        return given[-1]

    return reader


def test_a_file_beside_the_inventory_is_read_byte_for_byte(reader, tmp_path):
    (tmp_path / "é a").write_bytes(CONTENT)
    (tmp_path / "é a").chmod(0o700)
    assert reader().read("é a") == LocalFile(CONTENT, is_executable=True, is_secret=False)
    assert reader().read("locked", may_be_secret=True) == LocalFile(CONTENT, is_executable=False, is_secret=True)


def test_a_file_that_cannot_be_used_is_refused_with_the_reason(reader, tmp_path):
    (tmp_path / "large").write_bytes(bytes(MOST_BYTES + 1))
    (tmp_path / "leak").write_text("key: openrouter-secret-1")
    reasons = {"gone": "not a file", ".": "not a file", "large": "larger than 5 MB", "locked": "is encrypted"}
    local = reader()
    for name, reason in (reasons | {"leak": "the secret OPENROUTER_API_KEY", "a" * 300: "names "}).items():
        with pytest.raises(Unusable, match=reason):
            local.read(name)


@pytest.mark.parametrize("mode", ["required", "optional"])
def test_only_a_run_that_needs_the_secrets_needs_the_vault(reader, mode):
    with pytest.raises(Unusable, match="cannot be decrypted") as raised:
        reader(mode, b"wrong").read("locked", may_be_secret=True)
    assert raised.value.is_warning == (mode == "optional")
