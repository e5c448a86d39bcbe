---
# A shared bot. The server named playwright is a stand-in: a guest must not reach it, whatever it is.
hermes_hosts:
  hosts:
    hermes:
      hermes_version: 0.19.0
      hermes_posture: guests
      hermes_models:
        - {provider: custom, model: shared, base_url: "http://127.0.0.1:18080/v1"}
      hermes_chat:
        telegram: {owners: [100000001], guests: [222]}
        discord: {owners: ["100000000000000001"], guests: ["100000000000000022"], home_channel: "100000000000000002"}
      hermes_mcp_servers:
        playwright: {command: /opt/tests/mcp_server.py}
      hermes_tools: {node: false, ripgrep: false, ffmpeg: false, jq: false, fd: false, ansible: false, tofu: false, fj: false, tirith: false}
      hermes_audit: {minutes: 600}
      hermes_config:
        display: {tool_progress: "off"}
        platforms: {telegram: {extra: {base_url: "http://127.0.0.1:18080/bot"}}}
      hermes_env:
        SEARXNG_URL: http://192.168.77.1:18112
        HERMES_TELEGRAM_DISABLE_FALLBACK_IPS: 1
        DISCORD_COMMAND_SYNC_POLICY: "off"
      hermes_secrets:
        TELEGRAM_BOT_TOKEN: "100000000:telegram-secret-7a2e"
        DISCORD_BOT_TOKEN: discord-secret-91bd
