"""Hermes configs with the quirks that people's own have."""

AS_PEOPLE_KEEP_THEM = {
    "an old dump": """\
model:
  default: vendor/large
  provider: openrouter
  base_url: https://openrouter.ai/api/v1
toolsets:
- hermes-cli
fallback_providers:
- provider: openrouter
  model: vendor/small
agent:
  max_turns: 60
command_allowlist: []
_config_version: 11

# fallback_model:
#   provider: openrouter
""",
    "a bare name": """\
# ┌── models ──┐
model: openrouter/vendor/large
compression:
  threshold: 0.50  # half
""",
    "an own endpoint": """\
model:
  provider: custom
  default: large
  base_url: http://192.0.2.20:8000/v1
  key_env: LAB_KEY
  api_mode: chat_completions
providers:
  shed: {base_url: "http://192.0.2.21/v1"}
fallback_providers: [{provider: shed, model: small}]
""",
    "a variable and a blank": """\
# Основная модель
model:
  provider: custom
  default: large
  base_url: ${LAB_URL}
mcp_servers:
""",
}
