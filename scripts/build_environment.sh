#!/usr/bin/env bash
# Build .venv/: from environment.yml with a conda-family tool if there is one, and with venv and pip otherwise.
# With --dev it also installs the tools for the tests and the lint.
set -euo pipefail
cd "$(dirname "$0")/.."
prefix="$PWD/.venv"
conda_tool=$(command -v micromamba || command -v mamba || command -v conda || true)

build_with_conda() {
  # The copy of environment.yml tells whether the packages are already those that it asks for.
  cmp -s environment.yml "$prefix/.environment.yml" && return
  local action=install packages capabilities
  if [ ! -d "$prefix/conda-meta" ]; then
    rm -rf "$prefix"
    action=create
  fi
  # `env create` and `env update` would read the file, but not every tool lets them take --yes and --override-channels.
  read -ra packages <<<"$(sed -n '/^dependencies:/,$ s/^ *- *\([^ #]*\).*/\1/p' environment.yml | tr '\n' ' ')"
  # The solver looks at the driver, but not at the card, and CUDA 13 runs on none below compute capability 7.5.
  capabilities=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null || true)
  if grep -Eq '^([0-6]\.|7\.[0-4])' <<<"$capabilities"; then
    packages+=("cuda-version=12")
  fi
  "$conda_tool" "$action" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    "${packages[@]}" </dev/null || {
    echo "${conda_tool##*/} could not install the packages. docs/install.md says which systems have them." >&2
    echo "To use pip instead, delete .venv and run: python3 scripts/build_with_pip.py" >&2
    exit 2
  }
  cp environment.yml "$prefix/.environment.yml"
}

if [ -n "$conda_tool" ] && [ ! -f "$prefix/pyvenv.cfg" ]; then
  build_with_conda
fi
if [ -d "$prefix/conda-meta" ]; then
  exec "$prefix/bin/python" scripts/build_with_pip.py "$@"
elif command -v "${PYTHON:-python3}" >/dev/null; then
  exec "${PYTHON:-python3}" scripts/build_with_pip.py "$@"
elif [ -z "${PYTHON:-}" ] && command -v uv >/dev/null; then
  exec uv run --no-project --isolated --python 3.12 scripts/build_with_pip.py "$@"
fi
echo "There is no ${PYTHON:-python3}. Install Python, uv or micromamba, and run this again." >&2
exit 2
