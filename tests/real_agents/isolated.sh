#!/bin/sh
# Runs a command where only loopback exists, if this machine can make such a place.
set -eu
for flags in "--net" "--net --map-root-user"; do
  # shellcheck disable=SC2086
  if unshare $flags ip link set lo up 2>/dev/null; then
    exec unshare $flags sh -c 'ip link set lo up && exec "$@"' sh "$@"
  fi
done
echo "No network namespace can be made here: the agents run with the network in reach." >&2
exec "$@"
