"""A cron job gets the declared secrets, which are in the managed .env and not in the home's."""

import json

import pytest

from hermesctl.base import fingerprints
from support import tools
from support.home import KEYS, URL
from support.observed import Observed
from support.provider_plugin import install_our_provider_plugin
from support.releases import on_one_release


@on_one_release
@pytest.mark.slow
def test_a_job_sends_the_managed_key_to_an_endpoint_of_the_owners(apart, scripted, monkeypatch):
    bot, key = Observed(apart, scripted, monkeypatch), KEYS["LAB_KEY"]
    bot.declare()
    apart.write("../managed/.env", f"LAB_KEY={key}\n")
    endpoint = {"base_url": f"{URL}/lab/v1", "key_env": "LAB_KEY"}
    bot.start({"model": {"provider": "lab", "default": "big"}, "providers": {"lab": endpoint}})
    bot.run_a_job()
    assert {call["key"] for call in scripted.model.calls()} == {key}
    apart.write("cron/jobs.json", {"jobs": [{"name": "news", "model": "big"}]})
    install_our_provider_plugin(apart)  # by which the rehearsal has the same patch
    report = json.loads(tools.attempt(*apart.inside, "scripts/hermesctl", "audit", "--json", env=apart.env).stdout)
    assert report["effective"]["keys"]["the cron job news"]["keys"] == [fingerprints.of(key)]
