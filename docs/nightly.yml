# For the repository that `hermes-host init` wrote: fail each night on which a host differs from the inventory.
# Copy it to .github/workflows/ or .forgejo/workflows/. The runner needs OpenTofu, a way to the cluster, and root's
# SSH access to each host. It gets the vault password too, so let it run nobody else's code.
name: Nightly
"on":
  schedule:
    - cron: "17 3 * * *"
jobs:
  diff:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - name: Install hermes-host
        run: python3 -m venv "$RUNNER_TEMP/venv" && "$RUNNER_TEMP/venv/bin/pip" install "$SOURCE"
        env:
          SOURCE: ${{ vars.HERMES_HOST_SOURCE }}  # git+URL@COMMIT
      - name: Compare  # it needs the state: commit hosts.tfstate, or use a backend.tf
        run: |
          (umask 77 && printenv VAULT_PASSWORD > "$ANSIBLE_VAULT_PASSWORD_FILE")
          "$RUNNER_TEMP/venv/bin/hermes-host" diff --prune --exit-code
        env:
          VAULT_PASSWORD: ${{ secrets.VAULT_PASSWORD }}
          ANSIBLE_VAULT_PASSWORD_FILE: ${{ runner.temp }}/vault-password
          PROXMOX_VE_ENDPOINT: ${{ vars.PROXMOX_VE_ENDPOINT }}
          PROXMOX_VE_API_TOKEN: ${{ secrets.PROXMOX_VE_API_TOKEN }}
