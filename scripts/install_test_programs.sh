#!/usr/bin/env bash
# Install what the slow tests drive: SeaweedFS (an S3 server) from conda-forge, and Debian's Chromium.
set -euo pipefail
programs="$HOME/.cache/melbook-test-programs"
conda_tool=$(command -v micromamba || command -v mamba || command -v conda)
[ -x "$programs/bin/weed" ] ||
  "$conda_tool" create --yes --quiet --prefix "$programs" --override-channels --channel conda-forge seaweedfs
if ! command -v chromium >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium >/dev/null
fi
