---
scenario:
  test_sequence: [destroy, create, check, verify fresh, converge, idempotence, verify, destroy]
