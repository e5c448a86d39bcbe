---
- name: Reconcile the cron jobs
  hermes_host.agent.converge:
    step: cron
