#!/usr/bin/env bash
# Installs those of the named Debian packages that are missing. Other systems get the list.
set -euo pipefail

if ! command -v apt-get >/dev/null; then
  echo "This is not Debian or Ubuntu. If the build fails, install your system's equivalents of: $*" >&2
  exit 0
fi

is_installed() { dpkg-query -W -f '${Status}' "$1" 2>/dev/null | grep -q 'ok installed'; }

missing=()
for package in "$@"; do
  is_installed "$package" || missing+=("$package")
done
((${#missing[@]} > 0)) || exit 0

as_root=()
((EUID == 0)) || as_root=(sudo)
"${as_root[@]}" apt-get update -qq
echo "Installing ${missing[*]}"
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
