"""What the real gateway prints, which under systemd is the journal, holds no secret."""

from hermesctl.base import files
from support import gateway
from support.lab import eventually
from support.observed import Observed


def test_a_bot_token_that_is_rejected_is_not_printed(apart, scripted, monkeypatch):
    token = "100000000:" + "rejected-a1b2c3"
    monkeypatch.setattr(gateway, "eventually", lambda _: None)  # it will never connect
    Observed(apart, scripted, monkeypatch).start({}, f"TELEGRAM_BOT_TOKEN={token}")
    eventually(
        lambda: (
            (files.read_json(apart.path / "gateway_state.json").get("platforms") or {})
            .get("telegram", {})
            .get("error_message")
        )
    )
    output = apart.path.parent / "gateway.out"
    eventually(lambda: "was rejected" in files.read_any_text(output))
    assert "a1b2c3" not in output.read_text()
