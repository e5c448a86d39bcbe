---
# What the tests lay over each example, so that it talks to the stand-ins.
hermes_hosts:
  hosts:
    hermes:
      hermes_version: 0.19.0
      hermes_models:
        - {provider: custom, model: desk, base_url: "http://127.0.0.1:18080/v1"}
      hermes_tools: {tirith: false}  # it comes from its vendor's site
      hermes_audit: {minutes: 600}  # or the timer's audit would tell of a test's fault in the middle of another
      hermes_config:
        display: {tool_progress: "off"}
        platforms: {telegram: {extra: {base_url: "http://127.0.0.1:18080/bot"}}}
      hermes_env:
        TAVILY_BASE_URL: http://127.0.0.1:18120
        HERMES_TELEGRAM_DISABLE_FALLBACK_IPS: 1
        DISCORD_COMMAND_SYNC_POLICY: "off"
