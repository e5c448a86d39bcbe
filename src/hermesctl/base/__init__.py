"""Files, processes and text. Nothing here knows of Hermes."""
