"""A stand-in for bpg/proxmox. It knows only what our module uses, and sends the requests that the real one would."""
