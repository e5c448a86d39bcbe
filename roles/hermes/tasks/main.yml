---
- name: Hermes
  hermes_host.agent.resources:
    list:
      - name: Install Hermes
        release:
          version: "{{ desired.hermes.version }}"
          uv: "{{ desired.hermes.uv }}"
          requirements: "{{ desired.hermes.requirements }}"
          commit: "{{ desired.hermes.commit }}"
          repo: "{{ desired.hermes.repo }}"
          branch: "{{ desired.hermes.branch }}"
          tools: "{{ desired.hermes.tools }}"
          extras: "{{ desired.hermes.extras }}"
