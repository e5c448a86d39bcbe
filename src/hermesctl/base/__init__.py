"""Files, processes, text and secrets. Nothing here calls Hermes or knows where things live on a host."""
