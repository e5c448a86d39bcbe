---
- name: Keep the platforms, the egress list and the spend caps for the units
  hermes_host.agent.record:
    id: gateway
    value: "{{ desired.gateway }}"

- name: Keep the agent out of private networks, if it is fenced
  hermes_host.agent.egress:
    allow: "{{ desired.gateway.egress }}"
    packages: [nftables]

- name: Set up the alerts and the metrics
  hermes_host.agent.alerts:
    urls: "{{ desired.gateway.watch.urls }}"
    metrics: "{{ desired.gateway.watch.metrics }}"
    packages: >-
      {{ (['apprise'] if desired.gateway.watch.urls | select('search', 'notify') | list else [])
         + (['prometheus-node-exporter'] if desired.gateway.watch.metrics else []) }}

# The paths begin with ../templates, so that they also hold when the handler of the role config runs this file.
- name: Write the systemd units
  hermes_host.agent.units:
    id: gateway
    content:
      hermes-gateway.service: "{{ lookup('ansible.builtin.template', '../templates/hermes-gateway.service.j2') }}"
      hermes-audit.service: "{{ lookup('ansible.builtin.template', '../templates/hermes-audit.service.j2') }}"
      hermes-audit.timer: "{{ lookup('ansible.builtin.template', '../templates/hermes-audit.timer.j2') }}"
      hermes-watch.service: "{{ lookup('ansible.builtin.template', '../templates/hermes-watch.service.j2') }}"
      hermes-watch.timer: "{{ lookup('ansible.builtin.template', '../templates/hermes-watch.timer.j2') }}"
      hermes-backup.service: >-
        {{ lookup('ansible.builtin.template', '../templates/hermes-backup.service.j2') if desired.backup else none }}
      hermes-backup.timer: >-
        {{ lookup('ansible.builtin.template', '../templates/hermes-backup.timer.j2') if desired.backup else none }}
      hermes-egress.service: >-
        {{ lookup('ansible.builtin.template', '../templates/hermes-egress.service.j2') if gateway_is_fenced else none }}
      nftables.service.d/00-hermes-host.conf: >-
        {{ lookup('ansible.builtin.template', '../templates/nftables.conf.j2') if gateway_is_fenced else none }}
      hermes-swamp.service: >-
        {{ lookup('ansible.builtin.template', '../templates/hermes-swamp.service.j2') if desired.config.swamp else none }}
      hermes-dashboard.service: >-
        {{ lookup('ansible.builtin.template', '../templates/hermes-dashboard.service.j2')
           if desired.gateway.dashboard else none }}
    started: [hermes-audit.timer, hermes-watch.timer, hermes-backup.timer, hermes-egress.service]
  vars:
    gateway_is_fenced: "{{ desired.gateway.egress is not none }}"

- name: Run the gateway, and restart it if what it loads has changed
  hermes_host.agent.gateway:
    platforms: "{{ desired.gateway.platforms }}"
    connect_seconds: 60
    stable_seconds: 20  # a bad release has crashed some seconds after it connected
    may_upgrade: "{{ gateway_may_upgrade | default(true) }}"
    with_swamp: "{{ desired.config.swamp is not none }}"
    with_dashboard: "{{ desired.gateway.dashboard }}"
