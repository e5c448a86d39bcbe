# shellcheck shell=sh
# Give a host what hermesctl needs in order to run. If $1 is "true", as under --check, only say what it has.
# $2 is the id of a run for which the MCP servers are to be started ahead.
# shellcheck disable=SC1091
. /etc/os-release
if [ "$ID $VERSION_ID" != "debian 13" ]; then
  echo "This host runs $PRETTY_NAME. hermes-host needs Debian 13."
  exit 1
fi
for module in yaml dotenv; do
  [ -x /usr/bin/python3 ] && [ -s /usr/lib/python3/dist-packages/$module/__init__.py ] || missing=$module
done
if [ -z "$missing" ]; then
  [ -z "$2" ] || setsid --fork /usr/local/bin/hermesctl run-start-servers "$2" </dev/null >/dev/null 2>&1
  exit 0
elif [ "$1" != true ]; then
  export DEBIAN_FRONTEND=noninteractive
  apt="apt-get -qq -o DPkg::Lock::Timeout=300 -o Acquire::Retries=3 -o Acquire::Languages=none"
  dpkg --configure --pending # after a power cut, apt refuses to start until dpkg has tried
  $apt -o APT::Get::List-Cleanup=false update &&
    $apt install --no-install-recommends --reinstall --fix-broken python3 python3-yaml python3-dotenv &&
    echo python=installed
elif [ -e /usr/local/bin/hermesctl ]; then
  echo "Python's module $missing is missing on this host, and hermesctl needs it. To install it: hermes-host up"
  exit 1
else
  echo python=missing
  dpkg-query --show --showformat '${db:Status-Status}=${Package}\n'
fi
