"""The monitor: a health check of the running agent each minute, which heals it and alerts its owner."""
