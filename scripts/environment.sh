# shellcheck shell=bash
# Sourced by the other scripts: puts this checkout's own Python environment on PATH, and builds it if need be.

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
export PYTHONDONTWRITEBYTECODE=1 # under sudo, bytecode would leave root's files in the checkout

die() {
  echo "$1" >&2
  exit 1
}

install_packages() {
  grep -qvx installed <(dpkg-query --show --showformat='${db:Status-Status}\n' "$@" 2>&1) || return 0
  [[ $EUID -eq 0 ]] || die "Install these first: sudo apt-get install $*"
  echo "Installing $*"
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null
}

# use_environment run|dev. The dev lock holds all of the run lock, at the same versions.
use_environment() {
  local venv=$root/.venv lock=$root/requirements/$1.txt
  local pip=("$venv/bin/python" -m pip --quiet --disable-pip-version-check install)
  if ! cmp -s "$lock" "$venv/installed.txt" && ! cmp -s "$root/requirements/dev.txt" "$venv/installed.txt"; then
    # The distribution's Python comes first: one that pyenv has built is not optimised, and is a quarter slower.
    local python=/usr/bin/python3 is_recent='import sys; sys.exit(sys.version_info < (3, 11))'
    $python -c "$is_recent" 2>/dev/null || python=python3
    $python -c 'import ensurepip' 2>/dev/null || install_packages python3 python3-venv
    $python -c "$is_recent" || die "hermes-host needs Python 3.11 or later, as in Debian 12 and Ubuntu 24.04."
    echo "Installing hermes-host into $venv"
    [[ -x $venv/bin/python ]] || $python -m venv "$venv"
    "${pip[@]}" --require-hashes --requirement "$lock"
    cp "$lock" "$venv/installed.txt"
    rm -f "$venv/pyproject.toml"
  fi
  local project=("$root/pyproject.toml" "$root/src/hermesctl/base/versions.py") # the commands, and the version
  if ! cat "${project[@]}" | cmp -s - "$venv/pyproject.toml"; then
    "${pip[@]}" --no-deps --no-build-isolation --editable "$root"
    cat "${project[@]}" >"$venv/pyproject.toml"
    [[ $EUID -ne 0 ]] || chown -R --no-dereference --reference="$root" "$venv"
  fi
  export PATH=$venv/bin:$PATH
}
