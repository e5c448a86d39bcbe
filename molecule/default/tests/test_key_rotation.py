"""`rotate-key` on a real host, where the agent is not root."""

import json

from support import findings

KEYS = "/home/git/.ssh/authorized_keys"


def test_the_audit_fails_until_the_forge_has_learnt_the_new_key(lab):
    def at_the_forge(*words):
        result = lab.hermes_host("rotate-key", "hermes", "--json", *words)
        report = json.loads(result.stdout)
        return report["key"], [report["places"][0][each] for each in ("name", "key", "old_key")]

    key, answer = at_the_forge("--yes")
    try:
        assert answer == ["hermes_brain", "refuses", "accepts"]
        assert "brain.refused" in str(findings.notable(lab.sh("hermesctl audit --json || true")))
    finally:
        lab.sh(f"echo '{key}' > {KEYS}")
    assert at_the_forge("--check") == (key, ["hermes_brain", "accepts", "refuses"])
    assert lab.sh("hermesctl sync; stat -c %U:%a /home/hermes/.ssh/id_ed25519") == "hermes:600"
