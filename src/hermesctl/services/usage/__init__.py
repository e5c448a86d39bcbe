"""What the agent's calls to models have cost."""
