"""Recognise a credential by its shape or by its place, without knowing its value.

The workstation and the host ask this one table, in their own process. What it finds is refused or kept out of git, so
it leaves alone what may well be harmless, such as a commit id, a public key or a placeholder in a manual.
"""

import re
from collections.abc import Iterator
from fnmatch import translate
from pathlib import PurePath
from typing import NamedTuple

PRIVATE_KEY = "a private key"


class Match(NamedTuple):
    kind: str  # such as "a GitHub token"
    value: str
    start: int
    end: int


class _Rule(NamedTuple):
    kind: str
    hints: str  # one of these words is in any text that matches, and looking for them is far quicker than matching
    pattern: str  # its first group is the part that is random
    is_a_prefix: bool = False  # what stands before that group belongs to the credential


def _prefixed(kind: str, prefixes: str, body: str) -> _Rule:
    starts = "|".join(map(re.escape, prefixes.split()))
    return _Rule(kind, prefixes.lower(), rf"(?:(?<![^\W_])|(?<=\\[nrt])|(?<=%[0-9A-F]{{2}}))(?:{starts})({body})", True)


_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_TOKEN = r"token(?<!pagetoken)(?<!page.token)(?<!nexttoken)(?<!next.token)"  # those only say where a list goes on
_KEY = r"(?:api|access|account|secret|private|preshared|auth|master|admin|encryption|signing)[ _-]?key"
_NAME = rf"(?i:(?=[aempst])(?:{_KEY}|{_TOKEN}|secret|psk))"  # a look at the first letter halves the time
_PASSWORD = r"(?i:(?=[p_;])(?:pass(?:word|wort|wd|phrase)|_pass|[_;]pwd))"
# In a setting, in a sentence, in a table's next cell or in an element of XML.
_IS = (
    r"""(?:[\\"'`*]{0,3}[ \t]{0,9}[:=]| is:? |[`*]{0,2} {1,30}\|(?=[^|\n]*\|)|>(?=[^<\s]*</))[* \t]{0,9}[\\"'`]{0,2}"""
)
_NEXT_WORD = r"""(?:\s{1,40}+- |["']?, ?| )["']?"""  # in a list of YAML or JSON, or on a command line
_NOT_PUBLIC = r"(?<!PUBLIC)(?<!PUB)(?<!HOST)(?<!GPG)(?<!CACHE)(?<!SITE)(?<!PUBLISHABLE)"
_NO_CALL = r"(?![(\[])"

_RULES = (
    _Rule(
        PRIVATE_KEY,
        "private",
        r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?s:.{0,300}?)"
        r"([A-Za-z0-9+/=]{20,}(?:(?:\s|\\n)++[A-Za-z0-9+/=]{20,})*)",
    ),
    _Rule(PRIVATE_KEY, "private-lines", r"Private-Lines: \d+\s+([A-Za-z0-9+/=]{20,})"),
    _prefixed(PRIVATE_KEY, "AGE-SECRET-KEY-1", r"\w{20,}"),
    _prefixed(PRIVATE_KEY, "LS0tLS1CRUdJTiBSU0EgUFJJVkFURS LS0tLS1CRUdJTiBFQyBQUklWQVRF", r"[\w+/=]{40,}"),  # base64
    _prefixed(PRIVATE_KEY, "LS0tLS1CRUdJTiBQUklWQVRF LS0tLS1CRUdJTiBPUEVOU1NIIFBSSVZBVEU", r"[\w+/=]{40,}"),
    _prefixed("a GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", r"\w{16,}"),
    _prefixed("a GitLab token", "glpat- gldt- glrt- glptt- glcbt- gloas-", r"[\w.-]{19,}\w"),
    _prefixed("a Slack token", "xoxa- xoxb- xoxc- xoxd- xoxe- xoxp- xoxr- xoxs- xapp-", r"[\w-]{16,}"),
    _prefixed("a Matrix token", "syt_ syr_ mct_", r"\w{30,}"),
    _prefixed("an AWS key", "AKIA ASIA", r"[A-Z0-9]{16}(?![A-Za-z0-9+/])"),
    _prefixed("a Google key", "AIza GOCSPX- ya29.", r"[\w-]{28,}"),
    _prefixed("a Tailscale key", "tskey-", r"[\w-]{20,}"),
    _prefixed("a Grafana token", "glsa_ glc_", r"[\w+/=]{32,}"),
    _prefixed("a Vault token", "hvs. hvb.", r"[\w-]{24,}"),
    _prefixed("a package registry's token", "npm_ pypi-AgE dckr_pat_ rubygems_", r"[\w-]{27,}"),
    _prefixed("an API key", "sk- sk_ rk_live_ whsec_ hf_ gsk_ xai- tvly- pplx- nvapi- csk-", r"[\w-]{16,}"),
    _prefixed("an API key", "r8_ fw_ ntn_ lin_api_ dop_v1_ doo_v1_ shpat_ sbp_ sb_secret_ bb_live_", r"[\w-]{22,}"),
    _prefixed(
        "an API key", "ATATT3 PMAK- sntrys_ sntryu_ dp.pt. dp.st. ops_eyJ ptr_ nbp_ jina_ lsv2_", r"[\w.+/=-]{36,}"
    ),
    _prefixed("an API key", "fc- key-", r"[0-9a-f]{32}\b"),
    _prefixed("an API key", "SG.", r"[\w-]{22}\.[\w-]{43}"),
    _prefixed("an ntfy token", "tk_", r"[a-z0-9]{29}\b"),
    _prefixed("a JSON web token", "eyJ", r"[\w-]{8,999}+\.[\w-]{8,}+\.[\w-]{8,}"),
    _Rule("a Telegram token", ":aa %3aaa", r"(?<!\d)\d{5,16}(?::|%3A)(AA[\w-]{20,})", True),
    _Rule("a Discord token", ".", r"(?<![\w-])([MNO][\w-]{22,27}\.[\w-]{6,7}\.[\w-]{27,})"),
    _Rule("a Proxmox token", "!", rf"![\w.-]{{1,64}}[=:]({_UUID})"),
    _Rule("a password in a URL", "://", r"""://[^/@\s:"'`]{0,256}:(?!\d+[?#,])([^/@\s"`]{1,999})@(?=[\w\[])"""),
    _Rule("a token in a URL", "://", r"https?://([\w.~%+=-]{20,999}):?@"),
    _Rule(
        "a token in a URL",
        "://",
        r"(?<!badge\.svg)[?&]"  # the token of a badge is meant to be public
        rf"(?i:[\w.-]{{0,30}}(?:api[_-]?key|{_TOKEN}|secret|passw(?:or)?d|signature)|key|auth|authkey|pass|sig|jwt"
        r"|code(?==[\w%-]{40}))"
        r"=([\w.~%+/=-]{8,})",
    ),
    _Rule(
        "a webhook's URL",
        "hook hc-ping /api/push/ /with/key/ /mcp/ /private",
        r"(?:hooks\.slack\.com/\w+/(?:\w+/){2,3}|discord(?:app)?\.com/api/(?:v\d+/)?webhooks/\d+/|hc-ping\.com/"
        r"|hooks\.zapier\.com/hooks/catch/\d+/|/IncomingWebhook/|maker\.ifttt\.com/[\w/]{0,99}/with/key/"
        r"|mcp\.zapier\.com/api/mcp/[as]/|actions\.zapier\.com/mcp/|hook\.(?:\w+\.)?make\.com/"
        r"|/ical/[^/\s]{1,256}/private-"
        r"|://[^/\s]{1,256}/(?:api/push/|private_|(?:api/)?(?:webhook|hooks)/(?=[\w-]{20})))([\w=-]{6,})",
    ),
    _Rule("a webhook's URL", "discord:// gotify", r"\b(?:discord|gotifys?)://[^/\s]{1,256}/([\w.-]{12,})"),
    _Rule(
        "a password", "-u", rf"""(?<![\w-])(?:-u|--user)(?:=|{_NEXT_WORD})[A-Za-z][\w.@!-]{{0,99}}:(\w[^\s"'`]{{7,}})"""
    ),
    _Rule("a password", "sshpass", r"""\bsshpass -p ?["']?(\w[^\s"'`]{7,})"""),
    _Rule("a password", "@tcp(", r":([^\s:@]{8,99})@tcp\("),  # as Go's programs name a database
    _Rule("a registry's login", '"auths"', r'"auth": ?"([\w+/=]{16,})"'),
    _Rule("a cookie", "cookie", r"(?i:Cookie: [^\n]{0,200}?(?:session|sid|auth)\w{0,20})=([\w.%+/=-]{20,})"),
    _Rule("a token in a header", "bearer basic token", r"(?i:\bBearer|: Basic|: token) ([\w.~+/=-]{16,})"),
    _Rule("a key", "key token secret psk", rf"{_NAME}{_IS}([\w+/-][\w.~+/=-]{{15,}}+){_NO_CALL}"),
    _Rule("a key", "key token secret psk", rf"--[\w-]{{0,30}}?{_NAME}{_NEXT_WORD}(\w[\w.~+/=-]{{15,}})"),
    _Rule("a key", "_key _pat", rf"(?<=[A-Z0-9]){_NOT_PUBLIC}_(?:KEY|PAT){_IS}(\w[\w.~+/=-]{{19,}}+){_NO_CALL}"),
    _Rule("a password", "pass pwd", rf"{_PASSWORD}{_IS}(\w[\w.~+/=!@#%^&*?$-]{{7,}}+){_NO_CALL}"),
    _Rule("a password", "--pass", rf"--password{_NEXT_WORD}(\w[\w.~+/=!@#%^&*?$-]{{7,}})"),
)
_KNOWN_BY_NAME_ALONE = ("a key", "a password", "a token in a header")

_PLACEHOLDER = (
    r"[Ee]xample|EXAMPLE|your|YOUR|Your[A-Z]|placeholder|PLACEHOLDER|change_?me|CHANGE_?ME|redacted|REDACTED"
    r"|x{6}|X{6}|\*{3}|\.{3}|\u2026|^[$<{\[%]\D|\$\{|\{\{"
    r"|SflKxwRJSMeKKF2QT4|AAHdqTcvCH1vGWJxfSeofSAs0K5PALDsaw"  # in the manuals of JWT and Telegram
)
_WORD = r"(?:[a-z]{1,15}+(?![a-z])|[A-Z]{1,15}+(?![A-Z]))?+(?:[A-Z]?+[a-z]{2,15}+(?![a-z]))*+(?:V?\d{1,8}[a-z]?)?"
_TIME_OR_ADDRESS = r"\d{4}-\d\d-\d\dT[\d.-]+Z?|0x[0-9a-fA-F]{40}"  # the address of what a blockchain calls a token
_STAND_IN_PASSWORD = r"(?i:[a-z_-]*(?:pass|pwd|secret|token|key)[a-z_-]*(?:123)?|.{1,3}|x-oauth-basic|(.)\1+)"

# Whatever is in these files, it may be a password that has no shape.
_FILES = (
    *(".env", ".env.*", ".env-*", ".env_*", "*.env", "env.production", ".envrc", ".envrc.*"),
    *(".netrc", "_netrc", ".git-credentials"),
    *(".pgpass", ".pypirc", ".htpasswd", ".vault?pass*", "kubeconfig", "*.kubeconfig", "cookies.txt", "*.tfstate"),
    *("auth.json", "credentials.json", ".credentials.json", "client_secret*.json", ".*_oauth.json"),
    *("id_rsa", "id_ecdsa", "id_ed25519", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.keytab", "*.kdbx"),
)
_ANY_OF_THE_FILES = "|".join(map(translate, _FILES))
_SUFFIX_OF_A_COPY = r"(~|\.(txt|old|orig|save|backup|local|[\d-]+))$"
_TEMPLATE = r"(^|[._-])(example|sample|template|dist|j2|md)($|\.)"


def find(text: str) -> list[Match]:
    """Return the credentials in a text, from left to right. No two of them overlap."""
    found: list[Match] = []
    for match in sorted(_matches(text), key=lambda each: each.start):
        if not found or match.start >= found[-1].end:
            found.append(match)
        elif match.end > (last := found[-1]).end:
            found[-1] = last._replace(value=text[last.start : match.end], end=match.end)
    return found


def is_kept_in(path: PurePath) -> bool:
    """Return whether a file's name says that it holds credentials."""
    name, is_named = path.name.lower(), re.compile(_ANY_OF_THE_FILES).match
    is_of_the_kind = is_named(name) or is_named(re.sub(_SUFFIX_OF_A_COPY, "", name))
    return bool(is_of_the_kind or "mcp-tokens" in map(str.lower, path.parts[:-1])) and not re.search(_TEMPLATE, name)


def is_a_placeholder(value: str) -> bool:
    """Return whether a value says that the real one is to be put in its place."""
    return bool(re.search(_PLACEHOLDER, value))


def _matches(text: str) -> Iterator[Match]:
    lower = text.lower()
    for rule in _RULES:
        if any(hint in lower for hint in rule.hints.split()):
            for found in re.finditer(rule.pattern, text, re.ASCII):
                if not _is_an_example(rule, found):
                    start, end = found.start(0 if rule.is_a_prefix else 1), found.end(1)
                    yield Match(rule.kind, text[start:end], start, end)


def _is_an_example(rule: _Rule, found: re.Match[str]) -> bool:
    value = found[1]
    if rule.kind in (PRIVATE_KEY, "an AWS key"):  # one holds any word by chance, and the other looks like a word
        return len(set(value)) <= 2 or value.endswith("EXAMPLE")
    if is_a_placeholder(value) or found.string.startswith(("...", "\u2026"), found.end()):
        return True
    if re.fullmatch(_UUID, value):  # each of its short parts may look like a word by chance
        return len(set(value)) <= 6 or value.startswith(("12345678-", "123e4567-", "550e8400-"))
    if rule.kind == "a password in a URL":  # people choose words
        return found[0] == f"://{value}:{value}@" or bool(re.fullmatch(_STAND_IN_PASSWORD, value))
    if rule.kind in _KNOWN_BY_NAME_ALONE and not re.search(r"\d|=$|(?:[a-z][A-Z]+[a-z]?[A-Z].*){2}", value):
        return True
    parts = re.split(r"[\W_]+", value)
    is_a_gpg_id = re.fullmatch(r"(?i:signing)\D*[0-9A-F]{16}(?:[0-9A-F]{24})?", found[0])
    return (
        bool(is_a_gpg_id or re.fullmatch(_TIME_OR_ADDRESS, value))
        or all(map(_is_a_word, parts))
        or _is_counted_off(value)
    )


def _is_a_word(part: str) -> bool:
    return len(set(part)) <= 2 or bool(re.fullmatch(_WORD, part, re.ASCII))


def _is_counted_off(value: str) -> bool:
    """Return whether a value only counts, as 1234567890abcdef or abc123def456 does."""
    runs = re.findall(r"\d+|[a-z]+", value.lower())
    return all(len(run) > 2 and (run in "0123456789" * 5 or run in "abcdefghijklmnopqrstuvwxyz") for run in runs)
