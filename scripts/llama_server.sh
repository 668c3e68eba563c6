#!/usr/bin/env bash
# Install llama.cpp and a small model under .servers/, for the tests against a real OpenAI-compatible server.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD/.servers
mkdir -p "$root"
if [ ! -x "$root/llama/bin/llama-server" ]; then
  command -v micromamba >/dev/null || { echo "micromamba is needed to install llama.cpp" >&2; exit 1; }
  micromamba create -q -y -p "$root/llama" --override-channels -c conda-forge 'llama.cpp=9222=cpu*'
fi
[ -f "$root/smol.gguf" ] || .venv/bin/python scripts/make_gguf.py "$root/smol.gguf"
