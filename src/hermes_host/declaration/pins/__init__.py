"""The exact form of all that a host installs from outside Debian. `scripts/lock` renews the lock files."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent

PYPI_RELEASE = "0.19.0"  # the last one there, and the oldest that works
PYPI_LOCK = f"hermes-{PYPI_RELEASE}.txt"
FEATURE_LOCK = f"hermes-{PYPI_RELEASE}-features.txt"  # beside it, a .json lists the packages of each extra
FIRST_WITH_AN_INSTALLER = "0.21.6"
HERMES_REPO = "https://github.com/NousResearch/hermes-agent"


class Release(NamedTuple):
    commit: str | None = None  # upstream's
    tested_build: str | None = None  # the version of the package that the tests run. After 0.19.0, a third party's


RELEASES = {
    "0.19.0": Release(tested_build="0.19.0"),
    "0.21.5": Release("f97608f178d1ffeca59860195ab7da295f7c8e5f", tested_build="0.21.5.post2"),
    "0.21.6": Release("818c13be1dc4fd28987e1e881a9408224afd4535"),
    "0.22.0": Release("e06df9c2eae6901f4c88f464e0ae6e753c0428b8"),
    "0.22.2": Release(tested_build="0.22.2.post1"),
    "0.22.5": Release("bf0203a794a07aac3ff764972ab9087baa4e4f4e"),
    "0.23.1": Release("3b421578588243f920886e6fe79a6faa87ea026e"),
    "0.23.3": Release("caafe5389ae585ef77387a962aee05b1bcf17029"),
    "0.23.4": Release("8fc0374447313e276f6b9a2764bfc750190c966a"),
    "0.23.5": Release("a428f5344f777ccafe389c79d5b09384abef1437"),
}
COMMITS = {version: each.commit for version, each in RELEASES.items() if each.commit}
TESTED = {version: each.tested_build for version, each in RELEASES.items() if each.tested_build}

TEMPLATE_URL = "http://download.proxmox.com/images/system/debian-13-standard_13.6-1_amd64.tar.zst"
TEMPLATE_SHA512 = (
    "4c0c27ca6ceab5ef0b84db57825a00f26157ef1854bafe97297813e1cbe8ecb8"
    "cc9c453cab6b3b0efe1ba193a50c47ece1e41d950e411b8730b835b71e9e754b"
)


class Archive(NamedTuple):
    """A tool from its vendor: a tar archive that holds a program of the tool's name."""

    version: str
    url: str  # with {version}, and {arch} (amd64, arm64) or {machine} (x86_64, aarch64)
    sha256: dict[str, str]


ARCHIVES = {
    "tofu": Archive(
        "1.13.1",
        "https://github.com/opentofu/opentofu/releases/download/v{version}/tofu_{version}_linux_{arch}.tar.gz",
        {
            "amd64": "378ada19d4bc70c43732004e8159be771b23b9a5afdf059e5f8a2b3fa2c70a69",
            "arm64": "9c1ef375aa1852db0b2888aa921b640c71f8140d4682aa4fec99378a64fa7dc3",
        },
    ),
    "fj": Archive(
        "0.7.0",
        "https://codeberg.org/forgejo-contrib/forgejo-cli/releases/download/v{version}"
        "/forgejo-cli-{machine}-linux.tar.gz",
        {
            "amd64": "6803c12eed17bfadb40ba95da2a6ab58f9b4a7dc10eabfe3512fce7e2fe6216f",
            "arm64": "198987908e194704b4a350119596547bc95cd9b6518024d6d02c26f061cfce83",
        },
    ),
    "tirith": Archive(
        "0.4.2",
        "https://github.com/sheeki03/tirith/releases/download/v{version}/tirith-{machine}-unknown-linux-gnu.tar.gz",
        {
            "amd64": "efa6bf414a83dba385d4f13137e8677f850ced9102fe74ebb14c72f31df0dc77",
            "arm64": "c550b1bfb0c8c872ab3421cd6ef756f260f7cf4981a18cedd49f141fa2d77569",
        },
    ),
}


class Preset(NamedTuple):
    """An MCP server from npm. Its version is in npm/NAME/package.json."""

    entry: str
    args: tuple[str, ...] = ()
    runs_code: tuple[str, ...] = ()  # its tools that run any code on the host, with no approval
    optional_secrets: tuple[str, ...] = ()


PRESETS = {
    "playwright": Preset(
        "node_modules/@playwright/mcp/cli.js",
        ("--headless", "--isolated", "--executable-path", "/usr/bin/chromium", "--sandbox"),
        runs_code=("browser_run_code_unsafe",),
    ),
    "context7": Preset("node_modules/@upstash/context7-mcp/dist/index.js", optional_secrets=("CONTEXT7_API_KEY",)),
}

SWAMP = Archive(
    "20260822.011157.0-sha.06b61472",
    "https://artifacts.swamp-club.com/swamp/{version}/binary/linux/{machine}"
    "/swamp-{version}-binary-linux-{machine}.tar.gz",
    {
        "amd64": "a603c9daccc60357d6058127acea48c42d8b65270ec0438bc87666b1e2e4978c",
        "arm64": "4c225f6d35b704318adce6358b9e470a3f41c91ffa9632172168f8c8760718a4",
    },
)
SWAMP_PLUGIN_REPO = "https://github.com/meagerfindings/swamp-first-hermes"
SWAMP_PLUGIN_COMMIT = "54d37828f47803713ed9f537d9418893e392248a"

AGENT_BROWSER = "node_modules/agent-browser/bin/agent-browser-linux-{cpu}"
OPENCODE = "node_modules/@opencode/cli-linux-{cpu}/bin/opencode"


def text(name: str) -> str:
    return (HERE / name).read_text()


def npm_files(name: str) -> dict[str, str]:
    return {file: text(f"npm/{name}/{file}") for file in ("package.json", "package-lock.json")}


def packages_by_extra() -> dict[str, list[str]]:
    listed = json.loads((HERE / FEATURE_LOCK).with_suffix(".json").read_text())
    return {extra: names.split() for extra, names in listed.items()}


def entries(lock: str) -> list[tuple[str, str]]:
    """Return each package's name, and its lines."""
    return [(found[1], found[0]) for found in re.finditer(r"(?m)^([\w.-]+)==.*\n(?: .*\n)*", lock)]


def requirements(extras: Iterable[str]) -> str:
    """Return the lock of the release from PyPI, with these extras."""
    wanted = {name for extra in extras for name in packages_by_extra()[extra]}
    if not wanted:
        return text(PYPI_LOCK)
    more = [lines for name, lines in entries(text(FEATURE_LOCK)) if name in wanted]
    return "".join([*(lines for name, lines in entries(text(PYPI_LOCK)) if name not in wanted), *more])
