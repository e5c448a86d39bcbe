"""What the workstation and the host agree on."""
