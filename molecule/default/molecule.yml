---
scenario:
  test_sequence: [destroy, create, verify fresh, converge, idempotence, verify, destroy]
