"""Under the guests posture, a chat opens and receives only the files that were sent in it."""

import json
import struct
import zlib

import pytest

from hermes_host.commands.try_.fake_services import OWNER
from hermesctl.contract import guest_exposure
from support.home import URL
from support.lab import eventually
from support.observed import Observed
from support.releases import on_one_release

OTHER_CHAT = -100200
SEEING = {"model": {"provider": "custom", "default": "local", "base_url": f"{URL}/local/v1"}}
SEEING |= {"auxiliary": {"vision": {"provider": "custom", "model": "eyes", "base_url": f"{URL}/eyes/v1"}}}


def picture():
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header, pixels = struct.pack(">2I5B", 8, 8, 8, 0, 0, 0, 0), zlib.compress(bytes(9 * 8))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


@pytest.fixture
def bot(apart, scripted, monkeypatch, tmp_path):
    """Its Telegram can also carry a photo, and notes each one that the bot sends."""
    bot = Observed(apart, scripted, monkeypatch)
    bot.private, bot.attached = tmp_path / "private.png", []
    bot.private.write_bytes(picture())
    photo = {"file_id": "f", "file_unique_id": "u", "width": 8, "height": 8}
    result, message = bot.telegram.result, bot.telegram._message

    def with_files(method, body):
        if method in ("sendPhoto", "sendMediaGroup", "sendDocument"):
            bot.attached.append(method)
            return [message(OWNER, "")] if method == "sendMediaGroup" else message(OWNER, "")
        return photo | {"file_path": str(bot.private)} if method == "getFile" else result(method, body)

    def as_a_photo(chat, text):
        return message(chat, text) | ({"text": None, "photo": [photo]} if text == "PHOTO" else {})

    monkeypatch.setattr(bot.telegram, "result", with_files)
    monkeypatch.setattr(bot.telegram, "_message", as_a_photo)
    return bot


def say(bot, text, chat=OWNER):
    since = bot.telegram.say(text, OWNER, chat)
    eventually(lambda: "scripted model" in str(bot.telegram.sent(since)))
    eventually(lambda: not bot.agent.gateway_state()["active_agents"], pause=0.05)


def is_seen(bot, source, chat=OWNER):
    before = bot.calls("eyes")
    say(bot, f"CALL vision_analyze {json.dumps({'image_url': str(source), 'question': 'What?'})}", chat)
    return bot.calls("eyes") > before


@pytest.mark.slow
def test_a_guest_reaches_only_the_pictures_of_their_own_chat(bot):
    bot.start(SEEING | guest_exposure.SETTINGS, "HERMES_MEDIA_DELIVERY_STRICT=1\nHERMES_MEDIA_TRUST_RECENT_FILES=0")
    say(bot, "PHOTO")
    [sent] = bot.home.path.rglob("img_*")
    assert is_seen(bot, sent)
    for source in (bot.private, f"FILE://{bot.private}", "~/private.png"):
        assert not is_seen(bot, source)
    assert not is_seen(bot, sent, OTHER_CHAT)
    assert "sent in this chat" in bot.telegram.sent()[-1]["text"]

    say(bot, f"MEDIA:{sent}", OTHER_CHAT)
    say(bot, "and then", OTHER_CHAT)
    assert bot.attached == []
    say(bot, f"MEDIA:{sent}")
    eventually(lambda: bot.attached)


@pytest.mark.slow
@on_one_release
def test_an_owners_own_agent_opens_any_picture(bot):
    bot.start(SEEING)
    assert is_seen(bot, bot.private)
