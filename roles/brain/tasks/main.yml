---
- name: The brain
  hermes_host.agent.resources:
    list:
      - name: Clone the brain, and link the agent's skills and memory to it
        brain:
          path: "{{ desired.brain.path }}"
          repo: "{{ desired.brain.repo }}"
          branch: "{{ desired.brain.branch }}"
          secret_names: "{{ desired.config.secret_names }}"
          starter:
            README.md: "{{ lookup('file', 'starter/README.md', rstrip=false) }}"
            SOUL.md: "{{ lookup('file', 'starter/SOUL.md', rstrip=false) }}"
            memories/MEMORY.md: ""
            memories/USER.md: ""
            skills/homelab/SKILL.md: "{{ lookup('file', 'starter/homelab-skill.md', rstrip=false) }}"

      - name: Clone the other repositories
        clones:
          repos: "{{ desired.brain.repos }}"

      - name: Keep the list of clones for the jobs that sync them
        record:
          id: brain
          value: "{{ desired.brain }}"
