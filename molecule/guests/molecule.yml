---
scenario:
  test_sequence: [destroy, create, verify faults, converge, verify, destroy]
