#!/bin/bash
# A double of upstream's scripts/install.sh, with its flags, layout and exit codes. It launches the real Hermes.
set -eu
[[ $EUID -ne 0 ]] || exit 1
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
mkdir -p .hermes/bin "$HERMES_HOME/tools"
cat >.hermes/bin/hermes <<'LAUNCHER'
#!/bin/sh
start="import hermes_bootstrap, runpy; runpy.run_module('hermes_cli.main', run_name='__main__')"
case "$1 ${2:-}" in
  "pm install") echo "$*" >>"$HERMES_HOME/tools/installed" ;;
  "pm doctor") [ -e "$HERMES_HOME/tools/installed" ] || { echo "✗ node is missing"; exit 1; } ;;
  "--print-runtime-command ") echo "[\"/opt/tests/environment/bin/python\", \"-I\", \"-c\", \"$start\"]" ;;
  *) exec /opt/tests/environment/bin/python -I -c "$start" "$@" ;;
esac
LAUNCHER
chmod +x .hermes/bin/hermes
echo "{\"pinnedCommit\": \"$commit\"}" >.hermes-bootstrap-complete
