---
- name: The cron jobs
  hermes_host.agent.resources:
    list:
      - name: Declare the cron jobs
        cron_jobs:
          jobs: "{{ desired.cron.jobs }}"
          scripts: "{{ desired.cron.scripts }}"
          timezone: "{{ desired.cron.timezone }}"
