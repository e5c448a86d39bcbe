"""Reading the action log, and its part in backups and restores."""
