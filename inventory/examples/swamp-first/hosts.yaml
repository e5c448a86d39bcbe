---
# An agent that acts through Swamp's named models and workflows. See docs/swamp-first.md.
hermes_hosts:
  hosts:
    hermes-swamp:
      lxc: {node: corvus, vmid: 211, ip: dhcp}
      ansible_connection: hermes_host.agent.pct
      ansible_host: 192.0.2.2

      hermes_version: 0.19.0
      hermes_models:
        - {provider: openai-codex, model: gpt-6-luna}
        - {provider: openrouter, model: deepseek/deepseek-v4-pro}
      hermes_chat:
        discord: {owners: ["100000000000000001"], home_channel: "100000000000000002"}
      hermes_swamp:
        policy: strict
        extensions:
          "@example/browser": "2026.08.01.1"  # change: the browser model that you use
      hermes_brain: {repo: "ssh://git@forge.example/me/hermes-swamp.git"}
      hermes_tools: {ffmpeg: false, ansible: false, tofu: false, fj: false}
      hermes_secrets:
        DISCORD_BOT_TOKEN: "{{ vault_swamp_discord_token }}"
        OPENROUTER_API_KEY: "{{ vault_openrouter_key }}"
        SWAMP_API_KEY: "{{ vault_swamp_key }}"
