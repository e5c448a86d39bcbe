"""The time zone by which Hermes runs cron jobs and tells the time."""

from hermesctl.base.files import Data
from hermesctl.bridge import api


def answer(request: Data) -> Data:
    api.reset_cache()
    zone = api.get_timezone()
    return {"timezone": str(zone)} if zone else {}
