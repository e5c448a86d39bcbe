---
# The hooks use the checkout's .venv, which scripts/test creates, so they run the versions that CI runs.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format
        language: system
        types: [python]
      - id: reference
        name: generated files
        entry: .venv/bin/python scripts/reference
        language: system
        files: ^(src|scripts|roles|plugins|docs|tofu)/
        pass_filenames: false
