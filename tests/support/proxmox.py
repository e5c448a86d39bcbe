"""Fixtures for OpenTofu and the cluster."""

import sys
from pathlib import Path

import pytest

from support import tools

TOKEN = "tofu@pve!ci"


def provider_environment():
    """The environment for OpenTofu's provider: a stand-in with its schema if that is at hand, or else the real one."""
    setup = tools.ROOT.parent / "shared/offline-provider/setup"
    config = tools.run(setup, Path(sys.prefix, "offline-provider")).strip() if setup.exists() else "/dev/null"
    return {
        "TF_CLI_CONFIG_FILE": config,
        "PROXMOX_VE_ENDPOINT": "https://127.0.0.1:1/",
        "PROXMOX_VE_API_TOKEN": f"{TOKEN}=00000000-0000-0000-0000-000000000000",
    }


@pytest.fixture(scope="session")
def provider():
    return provider_environment()


@pytest.fixture
def cluster(fakepve, provider, shared):
    """fakepve with two nodes. `env` leads there. Only the stand-in provider can apply without a real cluster."""
    fakepve.apitokens[TOKEN] = "token-secret-77ab"
    fakepve.add_node("corvus")
    fakepve.env = provider | {"PROXMOX_VE_ENDPOINT": fakepve.url, "PROXMOX_VE_API_TOKEN": f"{TOKEN}=token-secret-77ab"}
    return fakepve
