---
- name: Have the gateway running and connected
  hermes_host.agent.converge:
    step: gateway
