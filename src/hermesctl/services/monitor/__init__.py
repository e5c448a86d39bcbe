"""The minute's check: looking at the running agent, healing it, and telling its owner."""
