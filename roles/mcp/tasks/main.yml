---
- name: The MCP presets
  hermes_host.agent.resources:
    list:
      - name: Install the MCP presets' Debian packages
        packages:
          id: mcp
          names: "{{ desired.mcp.npm | map('extract', mcp_packages) | flatten }}"

      - name: Install the MCP presets from npm
        npm:
          id: npm
          packages: "{{ desired.mcp.npm }}"

      - name: Keep the list of presets for the gateway's launcher
        record:
          id: mcp
          value: "{{ desired.mcp }}"
  vars:
    mcp_packages:  # by preset
      context7: [nodejs, npm]
      playwright: [chromium, fonts-liberation, nodejs, npm]
