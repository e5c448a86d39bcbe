"""The entry points: for people, for units and for Ansible."""
