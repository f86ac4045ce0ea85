#!/usr/bin/env bash
# Usage: apt_install.sh PACKAGE...
# Fails where there is no apt-get, or no way to become root.
set -euo pipefail

apt_get=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
if [ "$(id -u)" -ne 0 ]; then
  apt_get=(sudo "${apt_get[@]}")
fi

echo "Installing with apt-get: $*"
# One unreachable source fails the update, though the others may have all that is needed.
"${apt_get[@]}" update || true
"${apt_get[@]}" install --yes --no-install-recommends "$@"
