---
# A value for every setting, for the column "Example" of docs/settings.md. Each is valid, though not all go together.
lxc:
  node: corvus
  vmid: 209
  ip: 192.0.2.9/24
  gateway: 192.0.2.1
  cores: 4
  memory: 8192
  swap: 0
  disk: 40
  storage: local-zfs
  bridge: vmbr1
  vlan: 20
  mac: "BC:24:11:00:00:09"
  dns: [192.0.2.53]
  search_domain: lab.example
  tags: [hermes, agents]
  start_on_boot: false
  start_order: 5
  protection: false
  ssh_keys: [ssh-ed25519 AAAA me]
  template: "local:vztmpl/debian-13.tar.zst"
  template_url: "https://mirror.example/debian-13.tar.zst"
  template_sha512: 0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef  # yamllint disable-line
  template_storage: nas
  firewall: true
  ssh_from: [192.0.2.0/24]
  backup_storage: nas
  backup_schedule: "02:00"
  backup_keep: 14
hermes_proxmox_ca: pve-root-ca.pem
hermes_version: 0.21.5
hermes_commit: 0123456789abcdef0123456789abcdef01234567
hermes_source: {repo: "https://forge.example/me/hermes-agent.git", branch: stable, tools: [ffmpeg]}
hermes_posture: guests
hermes_toolsets: {chat: [web, memory]}
hermes_models:
  - {provider: openrouter, model: deepseek/deepseek-v4-pro, price: {input: 0.4, output: 1.6, cached_input: 0.1}}
  - {provider: lab, model: qwen3, base_url: "http://192.0.2.20:8000/v1", key_env: LAB_API_KEY, api_mode: anthropic_messages}
hermes_probe: false
hermes_broken_models:
  - {provider: opencode-go, model: deepseek-v4-pro, reason: not in my region, since: "2026-01-31"}
hermes_chat:
  discord:
    owners: ["100000000000000001"]
    guests: ["100000000000000011"]
    home_channel: "100000000000000002"
    channels: ["100000000000000002"]
    require_mention: true
  telegram: {owners: ["100000001"], guests: ["100000002"], home_channel: "-1001000000001"}
  slack: {owners: [U0000000001], guests: [U0000000002], home_channel: C0000000003}
  matrix:
    owners: ["@me:matrix.example"]
    guests: ["@you:matrix.example"]
    home_channel: "!abc:matrix.example"
    homeserver: "https://matrix.example"
  mattermost:
    owners: [abcdefghijklmnopqrstuvwxyz]
    guests: [bcdefghijklmnopqrstuvwxyza]
    home_channel: cdefghijklmnopqrstuvwxyzab
    url: "https://chat.example"
  signal:
    owners: ["+15555550101"]
    guests: ["+15555550102"]
    home_channel: "+15555550101"
    url: "http://192.0.2.40:8080"
    account: "+15555550100"
  bluebubbles: {owners: [me@example.org], guests: [you@example.org], home_channel: me@example.org}
hermes_api: {listen: "0.0.0.0:8642"}
hermes_dashboard: {}
hermes_mcp_servers:
  notes:
    command: mcp-notes
    args: [--read-only]
    env: {TOKEN: "${NOTES_TOKEN}"}
    tools: {include: [search], resources: false, prompts: false}
    sampling: {enabled: false}
    elicitation: {enabled: false}
    timeout: 60
    connect_timeout: 30
  wiki:
    url: "https://wiki.example/mcp"
    headers: {Authorization: "Bearer ${WIKI_TOKEN}"}
    transport: sse
    auth: oauth
    oauth: {scope: read}
    tools: {exclude: [delete_page]}
hermes_tools:
  node: false
  ripgrep: false
  ffmpeg: false
  jq: false
  fd: false
  ansible: false
  browser: true
  tofu: {version: 1.10.6, sha256: {amd64: 0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef}}
  fj: false
  tirith: false
  mirror: "https://mirror.example/archives"
  packages: [dnsutils]
  pip: [humanize==4.12.3]
  npm: [prettier@3.6.2]
  security_updates: true
hermes_writable_paths: [/srv/media]
hermes_timezone: Europe/Oslo
hermes_brain: {repo: "ssh://git@forge.example/me/hermes-config.git", branch: main, schedule: every 1h}
hermes_repos:
  wiki: {repo: "ssh://git@forge.example/me/wiki.git", branch: main, path: ~/wiki}
hermes_skills:
  dns: {description: When a name does not resolve, text: Ask 192.0.2.53 first.}
hermes_cron:
  news:
    schedule: 0 7 * * 1-5
    prompt: Sum up the news.
    skills: [dns]
    toolsets: [web]
    model: {provider: openrouter, model: deepseek/deepseek-v4-flash}
    caps: {web_search: 8}
    deliver: telegram
    paused: true
  disk: {schedule: every 6h, script: df -h /}
hermes_opencode: {model: glm-5.3, key_env: DELEGATE_API_KEY, base_url: "https://proxy.example/v1", timeout: 600}
hermes_ssh:
  hosts:
    corvus: {host: 192.0.2.2, user: ops, port: 2222, host_key: ssh-ed25519 AAAA}
  git_name: Lab agent
  git_email: agent@example.org
  forgejo: {url: "https://forge.example", user: agent, token_env: LAB_FORGE_TOKEN}
  inbound: [ssh-ed25519 AAAA me]
hermes_plugins:
  weather:
    repo: "https://forge.example/me/weather.git"
    commit: 0123456789abcdef0123456789abcdef01234567
    folder: plugin
    toolsets: [forecast]
    platforms: [telegram]
hermes_swamp:
  policy: strict
  extensions: {"@example/browser": 2026.08.01.1}
  cli: {version: "20260801.1", sha256: {amd64: 0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef}}
  plugin_repo: "https://forge.example/me/swamp-first-hermes"
  plugin_commit: 0123456789abcdef0123456789abcdef01234567
hermes_sandbox: docker
hermes_code_on_host: false
hermes_budget: {web_search: 500}
hermes_egress: {private: closed, allow: ["192.0.2.30:8080"]}
hermes_audit: {minutes: 5, daily_probe: true, forbidden_secrets: [WORDPRESS_*], soul_max_chars: 4000, ports: [8080]}
hermes_alerts: {heartbeat: "${KUMA_PUSH_URL}", notify: ["${NTFY_URL}"], metrics: true}
hermes_spend: {daily_usd: 2, monthly_usd: 20}
hermes_backup:
  repository: "rest:https://backup.example/hermes"
  schedule: Sun 03:30
  keep: {hourly: 24, daily: 14, weekly: 8, monthly: 12, yearly: 2}
  name: old-name
  env: {AWS_ACCESS_KEY_ID: "${BACKUP_KEY_ID}"}
hermes_config: {agent: {max_turns: 40}}
hermes_env: {SEARXNG_URL: "http://192.0.2.30:8080"}
hermes_secrets: {OPENROUTER_API_KEY: "{{ vault_openrouter_key }}"}
hermes_ignore_vars: [hermes_backup_dir]
hermes_to_decide: []
pve_grant:
  key: ssh-ed25519 AAAA hermes
  user: agent
  guests: [208]
  api_paths: [/version]
  pull_and_push_as_root_on_the_cluster: true
  revoked: true
