"""The agent on this host, and our records about it."""
