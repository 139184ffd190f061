#!/usr/bin/env bash
# The real frameworks against a scripted model. Their requirements conflict, so each set has its own environment.
set -euo pipefail
cd "$(dirname "$0")/.."
: "${CI_ENVS:?run this through .ci/run frameworks}"

# check NAME PROJECT REQUIREMENTS TEST...
check() {
  python="$CI_ENVS/$1/bin/python"
  uv venv -q --clear --python python3 "$CI_ENVS/$1"
  uv pip install -q --python "$python" --reinstall-package forensics-tui "$2" -r "$3" \
    'pytest>=8.3' pytest-asyncio hypothesis
  "$python" -m pytest -q "${@:4}"
}

# Runs the last environment's main scenario again, with the SDKs' clients instrumented as well.
instrumented() { "$python" -m pytest -q -p tests.frameworks.instrumented -k was_claimed "$@"; }

folder=tests/frameworks
check frameworks . $folder/requirements.txt $folder/test_langchain.py $folder/test_openai_agents.py \
  $folder/test_sdk_shapes.py $folder/test_cases.py
instrumented $folder/test_langchain.py $folder/test_openai_agents.py
check crewai . $folder/requirements-crewai.txt $folder/test_crewai.py
instrumented $folder/test_crewai.py
export FORENSICS_NODE_PACKAGES="$CI_ENVS/otel-node"
mkdir -p "$FORENSICS_NODE_PACKAGES"
cp $folder/otel/package.json "$FORENSICS_NODE_PACKAGES"
npm install --silent --ignore-scripts --no-audit --prefix "$FORENSICS_NODE_PACKAGES"
check otel '.[otlp]' $folder/otel/requirements.txt $folder/otel
check clients . $folder/clients/requirements.txt $folder/clients $folder/test_servers.py
check previous-clients . $folder/clients/requirements-previous.txt $folder/clients/test_{calls,replay,steps}.py
check producers . $folder/requirements-producers.txt $folder/test_producers.py
