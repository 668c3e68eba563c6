#!/usr/bin/env bash
# A real, empty Argilla 2.8 on loopback, for the tests.
#   install                                 OpenSearch, Java and Redis from conda-forge; the server from PyPI
#   run STATE_DIR PORT SEARCH PEER REDIS    serve on those four ports until this script is ended
set -euo pipefail
# OpenSearch will not run as root, so its files have to be where the user nobody can read them.
root=${ARGILLA_TEST_HOME:-/tmp/nc-harness-argilla}
tools=$root/conda
python=$root/venv/bin/python

if [ "$1" = install ]; then
  mkdir -p "$root"
  if [ ! -e "$root/installed" ]; then
    micromamba create -q -y -p "$tools" --override-channels -c conda-forge opensearch=2.19.1 openjdk=21 redis-server
    mkdir -p "$tools/libexec/opensearch/plugins"
    python3 -m venv "$root/venv"
    "$python" -m pip install --quiet argilla-server==2.8.0 'click<8.2'
    touch "$root/installed"
  fi
  exit
fi

state=$2 port=$3 search_port=$4 peer_port=$5 redis_port=$6
trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT
trap exit TERM INT

search=$state/search
mkdir -p "$search"/{data,logs,tmp}
cp -r "$tools/libexec/opensearch/config" "$search/"
printf '%s\n' -Xms512m -Xmx512m -XX:TieredStopAtLevel=1 "-Djava.io.tmpdir=$search/tmp" \
  -Djava.security.manager=allow >"$search/config/jvm.options"
unprivileged=()
if [ "$(id -u)" = 0 ]; then
  chmod 755 "$state"
  chown -R nobody "$search"
  unprivileged=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
fi
"${unprivileged[@]}" env -u JAVA_TOOL_OPTIONS OPENSEARCH_JAVA_HOME="$tools/lib/jvm" \
  OPENSEARCH_PATH_CONF="$search/config" OPENSEARCH_TMPDIR="$search/tmp" "$tools/libexec/opensearch/bin/opensearch" \
  -Ediscovery.type=single-node -Enetwork.host=127.0.0.1 -Ehttp.port="$search_port" -Etransport.port="$peer_port" \
  -Epath.data="$search/data" -Epath.logs="$search/logs" -Ecluster.routing.allocation.disk.threshold_enabled=false &
search_pid=$!
"$tools/bin/redis-server" --bind 127.0.0.1 --port "$redis_port" --save '' --dir "$state" &

export ARGILLA_HOME_PATH=$state/home ARGILLA_SEARCH_ENGINE=opensearch HF_HUB_OFFLINE=1 HF_HUB_DISABLE_TELEMETRY=1
export ARGILLA_ELASTICSEARCH=http://127.0.0.1:$search_port ARGILLA_REDIS_URL=redis://127.0.0.1:$redis_port/0
mkdir "$ARGILLA_HOME_PATH"
"$python" -m argilla_server database migrate
"$python" -m argilla_server database users create --role owner --username owner --first-name Owner \
  --password test-password --api-key test.apikey --workspace default
until curl --fail --silent --noproxy '*' "$ARGILLA_ELASTICSEARCH/_cluster/health?wait_for_status=yellow"; do
  kill -0 "$search_pid"
  sleep 0.5
done

# This OpenSearch build lacks the k-NN plugin, and refuses the index setting with which Argilla turns it off.
"$python" - "$port" <<'PYTHON' &
import sys
import uvicorn
from argilla_server import app
from argilla_server.search_engine import opensearch

delattr(opensearch.OpenSearchEngine, "_configure_index_settings")
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
PYTHON
wait $!
