"""What Hermes' built-in model providers need. A test compares this table with each tested release's registry."""

from typing import Literal, NamedTuple

Billing = Literal["subscription", "metered", "self-hosted"]


class Provider(NamedTuple):
    keys: tuple[str, ...] = ()  # any one of these variables is enough
    billing: Billing = "metered"
    oauth: bool = False
    fixed_url: bool = False  # Hermes ignores a base_url in at least one slot of the chain


_LOGIN = Provider(billing="subscription", oauth=True, fixed_url=True)

IN_EVERY_RELEASE = {
    "alibaba": Provider(("DASHSCOPE_API_KEY",)),
    "alibaba-coding-plan": Provider(("ALIBABA_CODING_PLAN_API_KEY", "DASHSCOPE_API_KEY"), "subscription"),
    "anthropic": Provider(("ANTHROPIC_API_KEY", "ANTHROPIC_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"), fixed_url=True),
    "arcee": Provider(("ARCEEAI_API_KEY",)),
    "azure-foundry": Provider(("AZURE_FOUNDRY_API_KEY",)),
    "bedrock": Provider(),
    "copilot": Provider(("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"), "subscription"),
    "copilot-acp": Provider(billing="subscription"),
    "deepinfra": Provider(("DEEPINFRA_API_KEY",)),
    "deepseek": Provider(("DEEPSEEK_API_KEY",)),
    "fireworks": Provider(("FIREWORKS_API_KEY",)),
    "gemini": Provider(("GOOGLE_API_KEY", "GEMINI_API_KEY")),
    "gmi": Provider(("GMI_API_KEY",)),
    "huggingface": Provider(("HF_TOKEN",)),
    "kilocode": Provider(("KILOCODE_API_KEY",)),
    "kimi-coding": Provider(("KIMI_API_KEY", "KIMI_CODING_API_KEY"), "subscription"),
    "kimi-coding-cn": Provider(("KIMI_CN_API_KEY",), "subscription"),
    "lmstudio": Provider(billing="self-hosted"),
    "minimax": Provider(("MINIMAX_API_KEY",)),
    "minimax-cn": Provider(("MINIMAX_CN_API_KEY",)),
    "minimax-oauth": _LOGIN,
    "nous": _LOGIN,
    "novita": Provider(("NOVITA_API_KEY",)),
    "nvidia": Provider(("NVIDIA_API_KEY",)),
    "ollama-cloud": Provider(("OLLAMA_API_KEY",), "subscription"),
    "openai-api": Provider(("OPENAI_API_KEY",)),
    "openai-codex": _LOGIN,
    "opencode-go": Provider(("OPENCODE_GO_API_KEY",), "subscription"),
    "opencode-zen": Provider(("OPENCODE_ZEN_API_KEY",)),
    "openrouter": Provider(("OPENROUTER_API_KEY",), fixed_url=True),
    "qwen-oauth": _LOGIN,
    "stepfun": Provider(("STEPFUN_API_KEY",)),
    "tencent-tokenhub": Provider(("TOKENHUB_API_KEY",)),
    "upstage": Provider(("UPSTAGE_API_KEY",)),
    "vertex": Provider(),
    "xai": Provider(("XAI_API_KEY",)),
    "xai-oauth": _LOGIN,
    "xiaomi": Provider(("XIAOMI_API_KEY",)),
    "zai": Provider(("GLM_API_KEY", "ZAI_API_KEY", "Z_AI_API_KEY")),
}
# Where a release lacks one of these, its name is free for an endpoint of the user's.
_LATER = {
    "actual": Provider(("ACTUAL_API_KEY",)),
    "ai-gateway": Provider(("AI_GATEWAY_API_KEY",)),
    "alibaba-cn": Provider(("DASHSCOPE_API_KEY",)),
    "alibaba-coding-plan-cn": Provider(
        ("ALIBABA_CODING_PLAN_CN_API_KEY", "ALIBABA_CODING_PLAN_API_KEY", "DASHSCOPE_API_KEY"), "subscription"
    ),
    "alibaba-token-plan": Provider(("ALIBABA_TOKEN_PLAN_API_KEY",), "subscription"),
    "alibaba-token-plan-cn": Provider(("ALIBABA_TOKEN_PLAN_CN_API_KEY", "ALIBABA_TOKEN_PLAN_API_KEY"), "subscription"),
    "commandcode": Provider(("COMMANDCODE_API_KEY",)),
    "commandcode-anthropic": Provider(("COMMANDCODE_API_KEY",)),
    "meta-ai": Provider(("MODEL_API_KEY", "META_API_KEY", "META_MODEL_API_KEY")),
    "nebius-token-factory": Provider(("NEBIUS_API_KEY", "NEBIUS_TOKEN_FACTORY_API_KEY")),
    "router": Provider(("RAMP_ROUTER_API_KEY", "ROUTER_API_KEY")),
    "solstice": _LOGIN,
    "tencent-tokenplan": Provider(("TOKENPLAN_API_KEY",), "subscription"),
}
BUILT_IN = IN_EVERY_RELEASE | _LATER

# Enough to know a base_url that an earlier provider left behind.
HOSTS = {
    "chatgpt.com": "openai-codex",
    "openrouter.ai": "openrouter",
    "opencode.ai": "opencode",
    "api.anthropic.com": "anthropic",
}


def needs_login(name: str) -> bool:
    return name in BUILT_IN and BUILT_IN[name].oauth


def login_command(name: str) -> str:
    return f"hermes auth add {name} --type oauth --no-browser"
