---
- name: The audit
  hermes_host.agent.resources:
    list: []
    audit: true
