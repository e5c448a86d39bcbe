---
- name: Install the MCP presets' Debian packages
  hermes_host.agent.packages:
    id: mcp
    names: "{{ desired.mcp.npm | map('extract', mcp_packages) | flatten }}"
  vars:
    mcp_packages:  # by preset
      context7: [nodejs, npm]
      playwright: [chromium, fonts-liberation, nodejs, npm]

- name: Install the MCP presets from npm
  hermes_host.agent.npm:
    id: npm
    packages: "{{ desired.mcp.npm }}"

- name: Keep the list of presets for the gateway's launcher
  hermes_host.agent.record:
    id: mcp
    value: "{{ desired.mcp }}"
