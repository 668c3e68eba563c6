#!/usr/bin/env bash
# Install SQLite 3.26 under .servers/. It is the version of RHEL 8, and the oldest that the store supports.
set -euo pipefail
cd "$(dirname "$0")/.."
if [ ! -e .servers/sqlite/lib/libsqlite3.so.0 ]; then
  command -v micromamba >/dev/null || { echo "micromamba is needed to install SQLite 3.26" >&2; exit 1; }
  micromamba create -q -y -p "$PWD/.servers/sqlite" --override-channels -c conda-forge 'sqlite=3.26'
fi
