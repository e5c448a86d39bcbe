---
# An agent with everything on. Its providers, chat services and mirror are stand-ins inside the container.
hermes_hosts:
  hosts:
    hermes:
      hermes_version: 0.21.5  # what `init` writes, from the tests' stand-in for upstream's repository
      hermes_commit: "{{ lookup('file', '/var/cache/hermes-host/containers/molecule-default/commit') }}"
      hermes_source: {repo: "file:///srv/hermes.git"}
      hermes_posture: autonomous
      hermes_models:
        - {provider: opencode-go, model: kimi-k3}
        - {provider: lab, model: lab-model, base_url: "http://127.0.0.1:18080/lab/v1", key_env: LAB_API_KEY}
        - {provider: custom, model: spare, base_url: "http://127.0.0.1:18080/spare/v1"}
      hermes_chat:
        telegram: {owners: [100000001]}
        discord: {owners: ["100000000000000001"], home_channel: "100000000000000002"}
      hermes_mcp_servers:
        playwright: {}
        context7: {}
        local: {command: /opt/tests/mcp_server.py, env: {WORD: "${AWKWARD}"}}
        remote: {url: "http://127.0.0.1:18100/mcp", headers: {Authorization: "Bearer ${REMOTE_MCP_TOKEN}"}}
      hermes_tools:
        mirror: http://127.0.0.1:18110
        fj: false
        tirith: false
        tofu:
          version: 0.0.0  # whichever OpenTofu the tests have, packed like the vendor's archive
          sha256:
            amd64: &packed "{{ lookup('file', '/var/cache/hermes-host/containers/molecule-default/tofu.sha256') }}"
            arm64: *packed
      hermes_brain: {repo: "forge:brain.git"}
      hermes_repos: {homelab-wiki: "forge:wiki.git"}
      hermes_cron:
        failing: {schedule: every 1d, script: "echo 'the disk is on fire' >&2; exit 3"}
        passing: {schedule: every 1d, script: "date >> ~/passing.log"}
        asleep: {schedule: "* * * * *", script: "touch ~/asleep.ran", paused: true}
        report: {schedule: "0 0 1 1 *", prompt: "100% of $(id) `id` \"it's\"", deliver: telegram}
      hermes_opencode: {base_url: "http://127.0.0.1:18080/delegate/v1", timeout: 60}
      hermes_ssh:
        git_name: Test agent
        forgejo: {url: "https://forge.example"}
        hosts:
          forge:
            host: 127.0.0.1
            user: git
            host_key: "{{ lookup('file', ansible_ssh_common_args.split()[1] | dirname ~ '/known_hosts').split(' ', 1)[1] }}"
      hermes_audit: {minutes: 600}  # or the timer's audit would tell of a test's fault in the middle of another
      hermes_config:
        display: {tool_progress: "off"}
        tts: {provider: edge}
        memory: {memory_char_limit: 3000}
        platforms: {telegram: {extra: {base_url: "http://127.0.0.1:18080/bot"}}}
      hermes_env:
        OPENCODE_GO_BASE_URL: http://127.0.0.1:18080/go/v1
        HERMES_TELEGRAM_DISABLE_FALLBACK_IPS: 1
        DISCORD_COMMAND_SYNC_POLICY: "off"
      hermes_secrets:
        TELEGRAM_BOT_TOKEN: "100000000:telegram-secret-7a2e"
        DISCORD_BOT_TOKEN: discord-secret-91bd
        OPENCODE_GO_API_KEY: opencode-secret-33c0
        LAB_API_KEY: lab-secret-c4d8
        REMOTE_MCP_TOKEN: http-mcp-secret-5f1c
        FORGEJO_TOKEN: forgejo-secret-0b7d
        AWKWARD: "it's \"é\" #1 $(id) `id` 100% \\n $HOME"
