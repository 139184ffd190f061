#!/usr/bin/env bash
# The real coding agents against a scripted model, in a network namespace that has only loopback.
# With AGENTS_NEWEST=1 it tries their newest versions in place of those in tests/agents/package.json.
set -euo pipefail
cd "$(dirname "$0")/.."
: "${CI_ENVS:?run this through .ci/run agents}"

programs="$CI_ENVS/agent-programs"
micromamba create -q -y -p "$programs" -c conda-forge nodejs=22
export PATH="$programs/bin:$PATH" AGENTS_PATH="$programs/bin:$programs/node_modules/.bin"
versions='s/^//'
[ -z "${AGENTS_NEWEST:-}" ] || versions='s/"[0-9.]*"/"latest"/'
sed "$versions" tests/agents/package.json > "$programs/package.json"
npm install --silent --no-audit --no-fund --prefix "$programs"
npm list --prefix "$programs"

uv venv -q --clear --python python3 "$CI_ENVS/agents"
uv pip install -q --python "$CI_ENVS/agents/bin/python" --reinstall-package forensics-tui '.[test]'

# The namespace of processes ends whatever the programs leave running.
unshare --map-root-user --net --pid --fork --kill-child --mount-proc \
  bash -c 'ip link set lo up && exec "$@"' - "$CI_ENVS/agents/bin/pytest" -q -n 2 tests/agents
