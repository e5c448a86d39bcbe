"""Installing Hermes, and moving from one release to another."""
