---
- name: Install Hermes
  hermes_host.agent.release:
    version: "{{ desired.hermes.version }}"
    uv: "{{ desired.hermes.uv }}"
    requirements: "{{ desired.hermes.requirements }}"
    commit: "{{ desired.hermes.commit }}"
    repo: "{{ desired.hermes.repo }}"
    branch: "{{ desired.hermes.branch }}"
    tools: "{{ desired.hermes.tools }}"
    extras: "{{ desired.hermes.extras }}"
