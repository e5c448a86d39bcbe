---
- name: Install the gateway's unit
  ansible.builtin.copy:
    src: hermes-gateway.service
    dest: /etc/systemd/system/hermes-gateway.service
    owner: root
    group: root
    mode: "0644"

- name: Have the gateway running and connected
  hermes_host.agent.converge:
    step: gateway
