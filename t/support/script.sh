# shellcheck shell=bash
# Helpers for the tests of `stoker run`, and for other tests that need Python.

# shellcheck disable=SC2034  # for the test files
SCRIPTS=$TESTS/script/scripts

# needs_python PACKAGE...: puts STOKER_TEST_TORCH, a Python that has them, on the path as `python`.
needs_python() {
    needs "STOKER_TEST_TORCH with $*" "${STOKER_TEST_TORCH:-false}" -c \
        'import importlib.util, sys; sys.exit(not all(map(importlib.util.find_spec, sys.argv[1:])))' "$@"
    PATH=$(dirname "$STOKER_TEST_TORCH"):$PATH
    export PYTHONPATH=$TESTS/support/python
    PATIENCE=${STOKER_TEST_PATIENCE:-120}
}

# needs_torch PACKAGE...: the same, with a stand-in for torch's compiler, which halves the time of each start.
needs_torch() {
    needs_python torch "$@"
    export WITHOUT_COMPILER=1
}

# watched RUN FLAG... COMMAND...: runs the command under Stoker, with its output in RUN.out and RUN.err.
watched() {
    stoker run --run-dir "$1" "${@:2}" >"$1.out" 2>"$1.err"
}

# at_rate RUN RATE COMMAND...: starts the command paused, sets its learning rate, and lets it finish.
at_rate() {
    stoker run --run-dir "$1" --detach --paused "${@:3}"
    eventually status_is "$1" '.state == "paused" and .step == 0 and (.script.can | index("lr"))'
    stoker ctl "$1" lr "$2"
    finish "$1"
}

# agrees RUN TAG SHARE: the curve has the lines of STEP,VALUE on standard input, give or take that
# share of each value.
agrees() {
    near <(curve "$1" "$2") - 0 "$3"
}

logged() {
    grep -E -- "$2" "$1/run.log"
}

# kill_host RUN: kills Stoker's process, and waits until a new one has taken the script over.
kill_host() {
    local host
    host=$(status_of "$1" .pid)
    kill -KILL "$host"
    eventually status_is "$1" ".pid != $host"
}

# saved_steps RUN: prints the steps of the run's checkpoints.
saved_steps() {
    find "$1/checkpoints" -maxdepth 1 -name 'step-*.safetensors' -printf '%f\n' | tr -dc '0-9\n' | sort -n | xargs
}

# found RUN CONDITION: the run's findings meet a jq condition.
found() {
    stoker why "$1" --json | holds - "$2"
}

# planted FILE CASE: prints the number of the line that ends in `# <- CASE`.
planted() {
    grep -nE -- "# <-.* $2( |$)" "$1" | cut -d: -f1
}
