#!/bin/bash
# A stand-in for upstream's installer, with its flags, exit codes and effects on the home, and without its downloads.
set -eu
[[ $EUID -ne 0 ]] || exit 1
# Without this, the installer of 0.23.5 would add the default plugins of a catalogue that it fetches.
[[ ${HERMES_DISABLE_LAZY_INSTALLS:-} == 1 ]] || exit 1
while (($#)); do
  case $1 in
    --non-interactive | --skip-browser | --skip-computer-use) shift ;;
    --branch) branch=${2?}; shift 2 || exit 2 ;;
    --commit) commit=${2?}; shift 2 || exit 2 ;;
    --dir) folder=${2?}; shift 2 || exit 2 ;;
    *) exit 1 ;;
  esac
done
[[ -d $folder/.git ]] || git clone --quiet "$HERMES_REPO_URL" "$folder"
cd "$folder"
git merge-base --is-ancestor "$commit" "origin/$branch" || exit 1
git checkout --quiet --detach "$commit"

if [[ -e /opt/tests/node-fails ]]; then
  echo "web: the build ran out of memory"
  echo "Stage products failed" >&2
  exit 1
fi
/opt/tests/packages/bin/python -m scripts.set_up_home
echo "{\"pinnedCommit\": \"$commit\"}" >.hermes-bootstrap-complete
