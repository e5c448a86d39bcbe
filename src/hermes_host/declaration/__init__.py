"""The declaration: one host's settings, as a checked model."""
