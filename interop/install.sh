#!/usr/bin/env bash
# Installs what the interop tests need:  interop/install.sh [COMPONENT...]  (all of them by default)
#
# A component is a script in install/. It is sourced with $home (where to install) and $recipes (its own folder) set,
# and calls `need OTHER` for what it builds on. It runs again only when one of its files, install/NAME.*, has changed.
set -euo pipefail

recipes=$(cd "$(dirname "${BASH_SOURCE[0]}")/install" && pwd)
home=${LAKEHOUSE_INTEROP_HOME:-$recipes/../../.interop}

usage() {
  echo "Usage: interop/install.sh [COMPONENT...]  Components:" $(basename -s .sh "$recipes"/*.sh) >&2
  exit 2
}

need() {
  local stamp=$home/installed/$1 wanted
  wanted=$(cat "$recipes/$1".* | cksum)
  [[ -f $stamp && $(<"$stamp") == "$wanted" ]] && return
  echo "Installing $1 in $home" >&2
  (source "$recipes/$1.sh")
  echo "$wanted" >"$stamp"
}

(($#)) || set -- $(basename -s .sh "$recipes"/*.sh)
for component; do [[ -f $recipes/$component.sh ]] || usage; done

mkdir -p "$home/installed"
home=$(cd "$home" && pwd)
for component; do need "$component"; done
