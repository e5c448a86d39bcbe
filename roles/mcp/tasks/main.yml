---
- name: Install the MCP presets
  hermes_host.agent.converge:
    step: mcp
