---
# Downloads come first, as they are slow and may fail.
- name: Fetch the plugins
  hermes_host.agent.plugins:
    plugins: "{{ desired.config.plugins }}"

- name: Set up Swamp's repository
  hermes_host.agent.swamp:
    swamp: "{{ desired.config.swamp }}"
    env: "{{ desired.config.env }}"
    secret_names: "{{ desired.config.secret_names }}"

# One task, so that the gateway never runs on a mix of old and new files.
- name: Write policy, secrets and settings
  hermes_host.agent.configuration:
    managed: "{{ desired.config.managed }}"  # /etc/hermes/config.yaml
    env: "{{ desired.config.env }}"  # /etc/hermes/.env
    secret_names: "{{ desired.config.secret_names }}"
    home: "{{ desired.config.home }}"  # /home/hermes/.hermes/config.yaml
    models: "{{ desired.config.models }}"
    skills: "{{ desired.config.skills }}"  # /opt/hermes/skills
    plugins: "{{ desired.config.plugins }}"  # /home/hermes/.hermes/plugins
    swamp: "{{ desired.config.swamp }}"
    job_models: "{{ desired.config.job_models }}"
    broken: "{{ desired.config.broken }}"
    unpriced: "{{ desired.config.unpriced }}"
    posture: "{{ desired.config.posture }}"
    toolsets: "{{ desired.config.toolsets }}"
    limits: "{{ desired.config.limits }}"
  notify: Start the gateway again

- name: Do a fresh host's next tasks in one round trip
  hermes_host.agent.head_start:
  when: ansible_facts.converge.is_fresh and not ansible_check_mode
