"""The model chain."""
