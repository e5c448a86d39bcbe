---
- name: Policy, secrets and settings
  hermes_host.agent.resources:
    list:
      # Downloads come first, as they are slow and may fail.
      - name: Fetch the plugins
        plugins:
          plugins: "{{ desired.config.plugins }}"

      - name: Install the skills that are folders  # /opt/hermes/skills
        skills:
          local: "{{ desired.skills.local }}"
          from_git: "{{ desired.skills.from_git }}"

      - name: Write the files in the agent's home
        home_files:
          paths: "{{ desired.files }}"

      - name: Set up Swamp's repository
        swamp:
          swamp: "{{ desired.config.swamp }}"
          env: "{{ desired.config.env }}"
          secret_names: "{{ desired.config.secret_names }}"

      - name: Run the broker, which holds the keys
        broker:
          declared: "{{ desired.broker }}"
          unit: "{{ lookup('template', 'hermes-broker.service.j2') if desired.broker else '' }}"
          requirements: "{{ desired.mitmproxy }}"
          uv: "{{ desired.hermes.uv if desired.broker else '' }}"
          packages: "{{ ['nftables'] if desired.broker else [] }}"

      # One resource, so that the gateway never runs on a mix of old and new files.
      - name: Write policy, secrets and settings
        configuration:
          managed: "{{ desired.config.managed }}"  # /etc/hermes/config.yaml
          env: "{{ desired.config.env }}"  # /etc/hermes/.env
          secret_names: "{{ desired.config.secret_names }}"
          soul: "{{ desired.config.soul }}"  # /etc/hermes/SOUL.md
          home: "{{ desired.config.home }}"  # /home/hermes/.hermes/config.yaml
          models: "{{ desired.config.models }}"
          skills: "{{ desired.config.skills }}"  # /opt/hermes/skills
          skill_folders: "{{ desired.config.skill_folders }}"
          plugins: "{{ desired.config.plugins }}"  # /home/hermes/.hermes/plugins
          swamp: "{{ desired.config.swamp }}"
          job_models: "{{ desired.config.job_models }}"
          broken: "{{ desired.config.broken }}"
          unpriced: "{{ desired.config.unpriced }}"
          posture: "{{ desired.config.posture }}"
          toolsets: "{{ desired.config.toolsets }}"
          limits: "{{ desired.config.limits }}"
