---
scenario:
  test_sequence: [destroy, create, verify, destroy]  # it starts from a converged host, and each test converges an example
