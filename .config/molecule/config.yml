---
# What all scenarios share. Each has its own inventory/hosts.yaml, container and tests.
prerun: false
ansible:
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/src
    ANSIBLE_CALLBACK_RESULT_FORMAT: yaml
    ANSIBLE_DISPLAY_SKIPPED_HOSTS: "false"
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/inventory/hosts.yaml
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/molecule/shared/inventory/hosts.yaml
  playbooks:
    create: ../shared/create.yml
    converge: ../shared/converge.yml
    destroy: ../shared/destroy.yml
verifier:
  name: testinfra
  options:
    v: true
scenario:
  test_sequence: [destroy, create, converge, verify, destroy]
