---
# A family's bot, with memory, reminders, speech and a calendar. It holds no lab credentials.
hermes_hosts:
  hosts:
    hermes-family:
      lxc: {node: corvus, vmid: 213, ip: dhcp}
      ansible_connection: hermes_host.agent.pct
      ansible_host: 192.0.2.2

      hermes_version: 0.19.0
      hermes_posture: household
      hermes_timezone: Europe/Berlin
      hermes_models:
        - {provider: openrouter, model: deepseek/deepseek-v4-pro}
      hermes_chat:
        telegram: {owners: [100000001], guests: [100000011], home_channel: 100000001}
      hermes_mcp_servers:
        calendar: {url: "http://192.0.2.30:8080/mcp"}
      hermes_toolsets:
        chat: [web, memory, cronjob, tts, calendar]
      hermes_config:
        tts: {provider: edge}
        stt: {provider: local}
      hermes_secrets:
        TELEGRAM_BOT_TOKEN: "{{ vault_family_telegram_token }}"
        OPENROUTER_API_KEY: "{{ vault_family_openrouter_key }}"
