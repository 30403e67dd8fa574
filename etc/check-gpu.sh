#!/bin/sh
# Run this from a bundle. It compares each GPU with the CPU, and then benchmarks the first GPU. If
# $PYTHON (default: python3) has PyTorch, it benchmarks that too. Arguments go to the benchmark.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
python=${PYTHON:-python3}

# A machine with PyTorch and no toolkit has its only cuBLAS among Python's packages.
if [ -z "${STOKER_CUBLAS:-}" ] && packages=$("$python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))' 2>/dev/null); then
    STOKER_CUBLAS=$(find "$packages/nvidia" -name 'libcublas.so.1[23]' 2>/dev/null | head -n 1)
    export STOKER_CUBLAS
fi

"$here/bin/stoker" devices --check
if ! "$here/bin/stoker" devices | grep -q '^cuda:.* free$'; then
    echo 'check-gpu: no GPU works here' >&2
    exit 1
fi
if ! command -v "$python" >/dev/null; then
    echo "check-gpu: there is no $python, so the benchmark is left out" >&2
    exit
fi
exec "$python" "$here/bench/gpu.py" --stoker "$here/bin/stoker" "$@"
