"""Backups with restic: taking one, proving it by a restore, and forgetting old ones."""
