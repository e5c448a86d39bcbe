"""The Proxmox side: the cluster's API, OpenTofu, and what the agent may do on the nodes."""
