---
scenario:
  test_sequence: [destroy, create, verify, destroy]  # the first test moves in to a hand-made install
