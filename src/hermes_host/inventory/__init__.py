"""The user's inventory: its hosts, their variables and the way to reach them."""
