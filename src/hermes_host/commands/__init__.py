"""What the commands of `hermes-host` and the Ansible plugins do."""
