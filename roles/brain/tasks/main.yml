---
- name: Clone the brain, and link the agent's skills and memory to it
  hermes_host.agent.brain:
    path: "{{ desired.brain.path }}"
    repo: "{{ desired.brain.repo }}"
    branch: "{{ desired.brain.branch }}"
    secret_names: "{{ desired.config.secret_names }}"
    starter:
      README.md: "{{ lookup('ansible.builtin.file', 'starter/README.md', rstrip=false) }}"
      SOUL.md: "{{ lookup('ansible.builtin.file', 'starter/SOUL.md', rstrip=false) }}"
      memories/MEMORY.md: ""
      memories/USER.md: ""
      skills/homelab/SKILL.md: "{{ lookup('ansible.builtin.file', 'starter/homelab-skill.md', rstrip=false) }}"

- name: Clone the other repositories
  hermes_host.agent.clones:
    repos: "{{ desired.brain.repos }}"

- name: Keep the list of clones for the jobs that sync them
  hermes_host.agent.record:
    id: brain
    value: "{{ desired.brain }}"
