---
- name: Declare the cron jobs
  hermes_host.agent.cron_jobs:
    jobs: "{{ desired.cron.jobs }}"
    scripts: "{{ desired.cron.scripts }}"
    timezone: "{{ desired.cron.timezone }}"
