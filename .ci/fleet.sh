#!/usr/bin/env bash
# Shipping and archives against the real engines. The tests start each server on loopback, and stop it.
set -euo pipefail
cd "$(dirname "$0")/.."
: "${CI_ENVS:?run this through .ci/run fleet}"

export FORENSICS_SERVICES="$CI_ENVS/fleet-services"
micromamba create -q -y -p "$FORENSICS_SERVICES" --override-channels -c conda-forge --always-copy \
  'opensearch>=3' seaweedfs
chmod -R a+rX "$FORENSICS_SERVICES" # OpenSearch runs as another user

uv venv -q --clear --python python3 "$CI_ENVS/fleet"
uv pip install -q --python "$CI_ENVS/fleet/bin/python" '.[test,clickhouse,s3]' 'clickhouse-connect[chdb]'
"$CI_ENVS/fleet/bin/pytest" tests/fleet
