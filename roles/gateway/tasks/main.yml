---
- name: The gateway
  hermes_host.agent.resources:
    list:
      - name: Keep the platforms, the egress list and the spend caps for the units
        record:
          id: gateway
          value: "{{ desired.gateway }}"

      - name: Keep the agent out of private networks, if it is fenced
        egress:
          allow: "{{ desired.gateway.egress }}"
          closes_private: "{{ desired.gateway.closes_private }}"
          closes_public: "{{ desired.gateway.closes_public }}"
          packages: [nftables]

      - name: Set up the alerts and the metrics
        alerts:
          urls: "{{ desired.gateway.watch.urls }}"
          metrics: "{{ desired.gateway.watch.metrics }}"
          packages: >-
            {{ (['apprise'] if desired.gateway.watch.urls | select('search', 'notify') | list else [])
               + (['prometheus-node-exporter'] if desired.gateway.watch.metrics else []) }}

      - name: Keep the action log in a journal of its own
        action_log:
          days: "{{ desired.gateway.action_days }}"

      - name: Write the systemd units
        units:
          id: gateway
          content:
            hermes-gateway.service: "{{ lookup('template', 'hermes-gateway.service.j2') }}"
            hermes-audit.service: "{{ lookup('template', 'hermes-audit.service.j2') }}"
            hermes-audit.timer: "{{ lookup('template', 'hermes-audit.timer.j2') }}"
            hermes-watch.service: "{{ lookup('template', 'hermes-watch.service.j2') }}"
            hermes-watch.timer: "{{ lookup('template', 'hermes-watch.timer.j2') }}"
            hermes-actions.service: >-
              {{ lookup('template', 'hermes-actions.service.j2') if desired.gateway.action_days else none }}
            hermes-actions.timer: >-
              {{ lookup('template', 'hermes-actions.timer.j2') if desired.gateway.action_days else none }}
            systemd-journald@hermes-actions.service.d/00-hermes-host.conf: >-
              {{ lookup('template', 'journald.conf.j2') if desired.gateway.action_days else none }}
            hermes-backup.service: >-
              {{ lookup('template', 'hermes-backup.service.j2') if desired.backup else none }}
            hermes-backup.timer: >-
              {{ lookup('template', 'hermes-backup.timer.j2') if desired.backup else none }}
            hermes-egress.service: >-
              {{ lookup('template', 'hermes-egress.service.j2') if gateway_is_fenced else none }}
            nftables.service.d/00-hermes-host.conf: >-
              {{ lookup('template', 'nftables.conf.j2') if gateway_is_fenced or desired.broker else none }}
            hermes-swamp.service: >-
              {{ lookup('template', 'hermes-swamp.service.j2') if desired.config.swamp else none }}
            hermes-dashboard.service: >-
              {{ lookup('template', 'hermes-dashboard.service.j2')
                 if desired.gateway.dashboard else none }}
          started: [hermes-audit.timer, hermes-watch.timer, hermes-actions.timer, hermes-backup.timer, hermes-egress.service]

      - name: Run the gateway, and restart it if what it loads has changed
        gateway:
          platforms: "{{ desired.gateway.platforms }}"
          connect_seconds: 60
          stable_seconds: 20  # a bad release has crashed some seconds after it connected
          with_swamp: "{{ desired.config.swamp is not none }}"
          with_dashboard: "{{ desired.gateway.dashboard }}"
  vars:
    gateway_is_fenced: "{{ desired.gateway.egress is not none }}"
