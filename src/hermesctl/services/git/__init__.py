"""The agent's git repositories: its brain, which is synced both ways, and clones that follow their remote."""
