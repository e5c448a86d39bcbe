---
# For the repository that `hermes-host init` wrote: lint and plan the inventory on each pull request.
# Copy it to .github/workflows/ or .forgejo/workflows/. The runner needs OpenTofu and a way to the cluster.
# It gets no vault password. It does get the token, so run it only for people whom you trust with that.
name: Review
"on": pull_request
jobs:
  plan:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - name: Install hermes-host
        run: python3 -m venv "$RUNNER_TEMP/venv" && "$RUNNER_TEMP/venv/bin/pip" install "$SOURCE"
        env:
          SOURCE: ${{ vars.HERMES_HOST_SOURCE }}  # git+URL@COMMIT
      - name: Lint
        run: '"$RUNNER_TEMP/venv/bin/hermes-host" validate'
      - name: Plan  # it needs the state: commit hosts.tfstate, or use a backend.tf
        run: '"$RUNNER_TEMP/venv/bin/hermes-host" plan'
        env:
          PROXMOX_VE_ENDPOINT: ${{ vars.PROXMOX_VE_ENDPOINT }}
          PROXMOX_VE_API_TOKEN: ${{ secrets.PROXMOX_VE_API_TOKEN }}
