---
# What `hermes-host try` declares. The model and Telegram are scripted, and run inside the container.
hermes_hosts:
  hosts:
    hermes:
      hermes_version: 0.19.0
      hermes_models:
        - {provider: scripted, model: scripted-primary, base_url: "http://127.0.0.1:18080/v1"}
        - {provider: scripted, model: scripted-fallback}
      hermes_chat:
        telegram: {owners: ["100000001"]}
      hermes_tools: {tofu: false, fj: false, tirith: false}  # these come from their vendors' sites
      hermes_config:
        platforms: {telegram: {extra: {base_url: "http://127.0.0.1:18080/bot"}}}
      hermes_env: {HERMES_TELEGRAM_DISABLE_FALLBACK_IPS: "1"}
      hermes_secrets: {TELEGRAM_BOT_TOKEN: "100000000:not-a-real-token"}
