"""The choices in a config that need a Python package which Hermes leaves out. Hermes says whether it is there."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from hermesctl.base import tree
from hermesctl.base.files import Data


class Feature(NamedTuple):
    lazy_name: str  # what Hermes calls the package up to 0.21.5, if it knows of it
    extra: str  # the extra that has the package, in the releases that have one
    module: str = ""  # for one that Hermes does not know of


_ROWS = {
    "provider anthropic": ("provider.anthropic", "anthropic"),
    "provider bedrock": ("provider.bedrock", "bedrock"),
    "provider vertex": ("provider.vertex", "vertex"),
    "web ddgs": ("", "ddgs", "ddgs"),
    "web exa": ("search.exa", "exa"),
    "web firecrawl": ("search.firecrawl", "firecrawl"),
    "web parallel": ("search.parallel", "parallel-web"),
    "tts edge": ("tts.edge", "edge-tts"),
    "tts elevenlabs": ("tts.elevenlabs", "tts-premium"),
    "tts mistral": ("tts.mistral", "mistral"),
    **{f"tts {name}": ("", name, name) for name in ("piper", "neutts", "kittentts")},
    "stt local": ("stt.faster_whisper", "voice"),
    "stt mistral": ("stt.mistral", "mistral"),
    "image_gen fal": ("image.fal", "fal"),
    **{f"memory {name}": (f"memory.{name}", name) for name in ("honcho", "hindsight", "supermemory", "mem0")},
    **{f"terminal {name}": (f"terminal.{name}", name) for name in ("modal", "daytona", "vercel")},
}
FEATURES = {name: Feature(*row) for name, row in _ROWS.items()}
# By platform. The gate says whether one can start.
OF_PLATFORMS = {
    **{name: name for name in ("matrix", "dingtalk", "feishu", "teams")},
    "google_chat": "google-chat",
    "wecom_callback": "wecom",
}

_CHOICES = (
    *(("web", name) for name in ("backend", "search_backend", "extract_backend")),
    *((name, "provider") for name in ("tts", "stt", "memory", "image_gen")),
    ("terminal", "backend"),
)
# The variables of which a choice needs one.
KEYS = {
    **{f"web {name}": (f"{name.upper()}_API_KEY",) for name in ("exa", "parallel", "tavily")},
    "web firecrawl": ("FIRECRAWL_API_KEY", "FIRECRAWL_API_URL"),
    "web searxng": ("SEARXNG_URL",),
    "web brave-free": ("BRAVE_SEARCH_API_KEY",),
    **{f"{kind} openai": ("VOICE_TOOLS_OPENAI_KEY", "OPENAI_API_KEY") for kind in ("tts", "stt")},
    **{f"{kind} {name}": (f"{name.upper()}_API_KEY",) for kind in ("tts", "stt") for name in ("elevenlabs", "mistral")},
    "tts gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "tts minimax": ("MINIMAX_API_KEY",),
    "stt groq": ("GROQ_API_KEY",),
    "image_gen fal": ("FAL_KEY",),
    "image_gen openai": ("OPENAI_API_KEY",),
    **{f"memory {name}": (f"{name.upper()}_API_KEY",) for name in ("honcho", "hindsight", "supermemory", "mem0")},
    "terminal daytona": ("DAYTONA_API_KEY",),
}
_BY_KEY = {"EXA_API_KEY": "web exa", "FIRECRAWL_API_KEY": "web firecrawl", "PARALLEL_API_KEY": "web parallel"}


def chosen(config: Data, providers: Iterable[str], variables: Collection[str]) -> Iterator[tuple[tree.KeyPath, str]]:
    """Yield each feature, with the key or variable that chooses it. A default is no choice."""
    for key in _CHOICES:
        if tree.get(config, (key[0], "enabled"), True) and (value := tree.get(config, key, None)):
            yield key, f"{key[0]} {value}".lower()
    yield from ((("model",), f"provider {name}") for name in providers)
    if not tree.get(config, ("web", "backend"), None) and "TAVILY_API_KEY" not in variables:
        yield from [((name,), feature) for name, feature in _BY_KEY.items() if name in variables][:1]
    if "FAL_KEY" in variables and not tree.get(config, ("image_gen", "provider"), None):
        yield ("FAL_KEY",), "image_gen fal"


def cannot_work(feature: str) -> str:
    return f"chooses {feature.split()[1]}, whose Python package is not installed, so it cannot work. Choose another."
