---
scenario:
  test_sequence: [destroy, create, verify, destroy]  # each test converges an example
