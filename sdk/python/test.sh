#!/usr/bin/env bash
# Builds the wheel, installs it outside the checkout, and tests it against the programs in BIN.
# The three suites run side by side, each on its own environment's Python. `make test-python` calls this.
# Usage: test.sh BIN TOOLS_ENV OPENAI_AGENTS_ENV LANGGRAPH_ENV
set -euo pipefail
CLAWRUN_TEST_BIN=$(realpath "$1") tools=$2
export CLAWRUN_TEST_BIN
unset PYTHONPATH
cd "$(dirname "$0")"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$tools/bin/python" -m flit_core.wheel --outdir "$scratch" >/dev/null

# suite NAME ENV ARG... runs pytest in a new venv, which has the wheel and sees the packages of ENV.
suite() {
	local venv=$scratch/$1 env=$2 packages='import sysconfig; print(sysconfig.get_path("purelib"))'
	shift 2
	"$env/bin/python" -m venv --without-pip "$venv"
	"$tools/bin/python" -m pip --python "$venv/bin/python" install -q --root-user-action ignore --no-index "$scratch"/*.whl
	site=$("$venv/bin/python" -c "$packages")
	test -e "$site/clawrun/py.typed"
	"$env/bin/python" -c "$packages" >"$site/tools.pth"
	"$venv/bin/python" -m pytest -q --tb=short -p no:cacheprovider "$@"
}

# adapter NAME ENV also checks the adapter's types, which needs its framework.
adapter() {
	suite "$1" "$2" "tests/adapters/test_$1.py"
	"$tools/bin/mypy" --python-executable "$2/bin/python" --cache-dir "$2/mypy-cache" \
		--python-version "$("$2/bin/python" -c 'import sysconfig; print(sysconfig.get_python_version())')" "src/clawrun/$1.py"
}

declare -A jobs
suite core "$tools" tests --ignore tests/adapters >"$scratch/core.log" 2>&1 &
jobs[core]=$!
adapter openai_agents "$3" >"$scratch/openai_agents.log" 2>&1 &
jobs[openai_agents]=$!
adapter langgraph "$4" >"$scratch/langgraph.log" 2>&1 &
jobs[langgraph]=$!

status=0
for name in "${!jobs[@]}"; do
	wait "${jobs[$name]}" || status=1
	echo "== $name"
	cat "$scratch/$name.log"
done
exit $status
