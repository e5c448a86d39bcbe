"""scripts/bench: each figure is a ratio of medians, measured in turns in one run."""
