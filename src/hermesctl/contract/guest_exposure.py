"""Which of Hermes' variables and settings can widen what a guest reaches: a tool, a file or a port.

Each is pinned, or harmless, or not judged. The last gets a warning, so that a new release's names do not pass unseen.
"""

import re

from hermesctl.base.files import Data
from hermesctl.contract import access_variables, layout
from hermesctl.contract.access_variables import ON

SETTINGS: Data = {
    "skills": {"write_approval": True, "inline_shell": False, "trusted_project_dirs": [], "create_dir": ""},
    "security": {"allow_private_urls": False, "fake_ip_ranges": []},
    "browser": {"allow_private_urls": False},
    # Any other engine, a provider of memory, and kanban at the top each bring tools of their own.
    "context": {"engine": "compressor"},
    "memory": {"provider": ""},
    "toolsets": ["hermes-cli"],
    # Or MEDIA:PATH in a reply attaches files, and messages go on to another agent that has every tool.
    "gateway": {"strict": True, "trust_recent_files": False, "media_delivery_allow_dirs": [], "proxy_url": ""},
    "terminal": {"cwd": str(layout.EMPTY)},  # @file:PATH in a message reads what is under it
}
# Each turn loads the variables again, so they beat the settings above.
VARIABLES = {
    "TERMINAL_CWD": str(layout.EMPTY),
    "HERMES_MEDIA_DELIVERY_STRICT": "1",
    "HERMES_MEDIA_TRUST_RECENT_FILES": "0",
    "HERMES_ALLOW_PRIVATE_URLS": "false",
    "HERMES_ENABLE_PROJECT_PLUGINS": "false",
    **dict.fromkeys(("MESSAGING_CWD", "HERMES_MEDIA_ALLOW_DIRS", "HERMES_IGNORE_USER_CONFIG"), ""),
    **dict.fromkeys(("HERMES_KANBAN_TASK", "HERMES_KANBAN_HOME", "HERMES_KANBAN_ATTACHMENTS_ROOT"), ""),
    **dict.fromkeys(("HERMES_BUNDLED_PLUGINS", "HERMES_BUNDLES_DIR"), ""),
    **dict.fromkeys(("GATEWAY_PROXY_URL", "GATEWAY_MULTIPLEX_PROFILES", "TELEGRAM_WEBHOOK_URL"), ""),
}
RESERVED_KEYS = ("multiplex_profiles", "profile_routes")  # they hand chats to other homes, with other rules
# Hermes reads these before the policy, which therefore cannot pin them.
ABOVE_THE_POLICY = ("HERMES_HOME", "HERMES_MANAGED_DIR")

_HARMLESS_VARIABLES = re.compile(
    # Times, sizes and appearance
    r".*_(TIMEOUT|SECONDS|MINUTES|MS|S|TTL|INTERVAL|DELAY|LIMIT|RETRIES|BYTES|CHARS|TOKENS|CONCURRENCY|DEBUG)"
    r"|HERMES_(AGENT_TIMEOUT_WARNING|MAX_ITERATIONS|TIMEZONE|LANGUAGE|QUIET|TOOL_PROGRESS.*|HUMAN_DELAY_.*)"
    r"|HERMES_(BACKGROUND_NOTIFICATIONS|AUTO_CONTINUE_FRESHNESS|FILTER_SILENCE_NARRATION|GATEWAY_BUSY_.*|STREAM_.*)"
    r"|SESSION_RESET_HOUR"
    # Which model or vendor is called, and what the owner tells it
    r"|.*_(API_KEY|API_URL|BASE_URL|MODEL|PROVIDER|VOICE|REGION|CA_BUNDLE)|SEARXNG_URL|NO_PROXY"
    r"|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS"
    r"|(ANTHROPIC|AUXILIARY|AWS|AZURE|CLAUDE_CODE|FAL|HF|NOUS|OLLAMA|STT|VERTEX|VOICE_TOOLS|COPILOT_GITHUB)_.*"
    r"|HERMES_(CODEX|OPENROUTER|LOCAL_STT_LANGUAGE|EPHEMERAL_SYSTEM_PROMPT|PREFILL_MESSAGES_FILE|ENVIRONMENT_HINT).*"
    # Tools, plugins and programs that no chat of a guests bot has
    r"|(AGENT_BROWSER|BROWSER|BROWSERBASE|CAMOFOX|CUA|DAYTONA|DELEGATION|GH|GIT|GITHUB|MODAL|SPOTIFY|SUDO|TERMINAL)_.*"
    r"|(HINDSIGHT|HONCHO|LANGFUSE|MEM0|OPENVIKING|PLAYWRIGHT|RETAINDB|SUPERMEMORY|TIRITH|VERCEL)_.*"
    r"|HERMES_(CRON|DASHBOARD|DESKTOP|LANGFUSE|MEET|NEMO_RELAY|SPOTIFY|TERMUX|TUI|UPDATE|WEB)_.*|HERMES_YOLO_MODE"
    # A platform's manners. Whether it is on, and for whom, is asked of the gate.
    r"|GATEWAY_(ALLOWED_USERS|ALLOW_ALL_USERS)|(HERMES_)?(DISCORD|TELEGRAM|HASS|QQ|TWILIO|"
    + "|".join(name.upper() for name in access_variables.SWITCHES)
    + r")_.*"
)
# The rehearsal asks Hermes what these lead to.
REHEARSED_SECTIONS = {
    *("agent", "approvals", "browser", "context", "gateway", "memory", "security", "skills", "terminal", "toolsets"),
    *("platforms", "platform_toolsets", "known_plugin_toolsets", "known_builtin_toolsets", "plugins", "mcp_servers"),
    *("tools", "unauthorized_dm_behavior", "allow_all_users", "require_mention", "discord", "telegram"),
    *access_variables.SWITCHES,
}
HARMLESS_SECTIONS = {
    # Models
    *("model", "providers", "custom_providers", "fallback_providers", "fallback_model", "fallback", "auxiliary"),
    *("auth", "bedrock", "credential_pool_strategies", "model_catalog", "models_dev", "moa", "nous", "openrouter"),
    *("compression", "prompt_caching", "smart_model_routing", "vertex", "provider_routing", "model_aliases"),
    # Appearance, limits and records
    *("_config_version", "onboarding", "display", "streaming", "human_delay", "personalities", "privacy", "timezone"),
    *("logging", "sessions", "session", "session_reset", "reset_triggers", "database", "checkpoints", "curator"),
    *("tool_output", "tool_loop_guardrails", "timeouts", "context_file_max_chars", "context_file_read_timeout"),
    *("max_concurrent_sessions", "max_live_sessions", "group_sessions_per_user", "thread_sessions_per_user"),
    *("always_log_local", "filter_silence_narration", "stt_echo_transcripts", "network", "updates", "telemetry"),
    *("web", "vision", "stt", "tts", "voice", "prefill_messages_file", "channel_prompts"),
    # Tools and commands that no guest has
    *("cli", "code_execution", "command_allowlist", "computer_use", "cron", "dashboard", "delegation", "desktop"),
    *("doctor", "file_read_max_chars", "goals", "honcho", "image_gen", "video_gen", "kanban", "loops", "lsp", "mcp"),
    *("mcp_discovery_timeout", "mcp_single_query_discovery_timeout", "quick_commands", "wake_word", "x_search"),
    *("paste_collapse_threshold", "paste_collapse_threshold_fallback", "paste_collapse_char_threshold"),
}
_OFF = ("", "0", "false", "no", "off")


def is_as_pinned(pinned: str, value: str) -> bool:
    return value == pinned or any(pinned in words and value.strip().lower() in words for words in (_OFF, ON))


def is_judged(variable: str) -> bool:
    return variable in (*VARIABLES, *ABOVE_THE_POLICY) or bool(_HARMLESS_VARIABLES.fullmatch(variable))


def bears_on_access(variable: str) -> bool:
    """Return whether a variable can change who gets in or what they get, under any posture."""
    is_a_switch = any(variable in names for names in access_variables.SWITCHES.values())
    is_in_doubt = variable.startswith(("HERMES_", "GATEWAY_")) and not _HARMLESS_VARIABLES.fullmatch(variable)
    return is_a_switch or is_in_doubt or variable in (*VARIABLES, "HERMES_YOLO_MODE") or "ALLOW" in variable
