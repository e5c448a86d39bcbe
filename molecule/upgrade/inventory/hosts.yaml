---
hermes_hosts:
  hosts:
    hermes:
      hermes_version: 0.19.0
      hermes_posture: guests
      hermes_models:
        - {provider: custom, model: mine, base_url: "http://127.0.0.1:18080/v1"}
      hermes_chat:
        telegram: {owners: [100000001], guests: [222]}
      hermes_mcp_servers:
        local: {command: /opt/tests/mcp_server.py, env: {WORD: reached}}
      hermes_brain: {repo: "git@127.0.0.1:brain.git"}
      hermes_audit: {minutes: 600}
      hermes_tools: {node: false, ripgrep: false, ffmpeg: false, jq: false, fd: false, ansible: false, tofu: false, fj: false, tirith: false}
      hermes_config:
        display: {tool_progress: "off"}
        platforms: {telegram: {extra: {base_url: "http://127.0.0.1:18080/bot"}}}
      hermes_env: {HERMES_TELEGRAM_DISABLE_FALLBACK_IPS: 1}
      hermes_secrets: {TELEGRAM_BOT_TOKEN: "100000000:telegram-secret-7a2e"}
