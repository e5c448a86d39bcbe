"""A scripted model provider and Telegram server, for `try`. The tests' server builds on it.

It travels into the container as a file of its own, so it uses the standard library and relative imports only.
"""

PORT = 18080
OWNER = 100000001
