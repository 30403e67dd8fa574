#!/bin/sh
# The Python agent, in one process and with a stand-in for the host. $ONLY picks tests, as pytest's -k does.
if ! "${STOKER_TEST_TORCH:-false}" -c 'import importlib.util as u, sys; sys.exit(not (u.find_spec("torch") and u.find_spec("pytest")))'; then
    echo '1..0 # SKIP needs STOKER_TEST_TORCH with torch and pytest'
    exit
fi
if [ "${STOKER_TESTS:-}" = sanitize ]; then
    echo '1..0 # SKIP it runs no C'
    exit
fi
OMP_NUM_THREADS=1 exec "$STOKER_TEST_TORCH" "$(dirname "$0")/tap.py" -k "${ONLY:-}"
