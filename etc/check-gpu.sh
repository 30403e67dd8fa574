#!/bin/sh
# Run this from a bundle. It tests and measures Stoker on the first GPU; --help lists the stages.
# $PYTHON (default: python3) runs them, and with PyTorch in it, they also try `stoker run`.
set -eu
here=$(dirname "$(readlink -f "$0")") # lib/stoker
stoker=$here/../../bin/stoker

if ! python=$(command -v "${PYTHON:-python3}"); then
    echo "check-gpu: there is no ${PYTHON:-python3}, so only the operations are checked" >&2
    exec "$stoker" devices --check
fi
# Stoker looks for pip's cuBLAS in the environments on the path.
PATH=$(dirname "$python"):$PATH exec "$python" "$here/bench/gpu.py" --stoker "$stoker" "$@"
