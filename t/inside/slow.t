#!/usr/bin/env bash
# Where the time goes, and the line that makes a script slow. t/bench/stalls.py has more cases.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"

SLOW=$TESTS/inside/scripts/slow.py

# is_slow CASE COMMAND...: the script gets the finding `waiting`, at the case's line.
is_slow() {
    stoker run --run-dir run --detach "${@:2}" "$SLOW" "$1" 1000
    eventually found run 'any(.cause == "waiting")'
    found run "map(select(.cause == \"waiting\"))[0].line == $(planted "$SLOW" "$1")"
}

it_times_the_phases_of_a_built_in_run() {
    watch_new_run
    shows '^ time .*(forward|fwd) [0-9]+%'
    status_is run '.time | ([.[]] | add - 1 | fabs < 0.01) and .forward > 0 and .backward > 0 and .optimizer > 0 and .validation > 0'
    press 5
    shows 'forward [0-9]+% +backward [0-9]+%'
}

it_lists_the_lines_of_any_python_script_by_time() {
    needs python3 command -v python3
    printf '%s\n' 'import time' 'print("on", flush=True)' 'while True:' '    time.sleep(0.09)' $'    time.sleep(0.01), "\e[31m"' >naps.py
    stoker run --run-dir run --detach python3 naps.py
    eventually grep on run/output.log
    stoker ctl run profile 1 >lines
    sed -n 2p lines | grep -E '^ +[0-9]+%  other +naps.py:4  time.sleep\(0.09\)$'
    not grep -P '\x1b' lines
}

it_shows_the_machine_and_each_gpu_of_a_stand_in_for_nvml() {
    slow --sanitize
    cc -shared -fPIC "$TESTS/emulation/nvml.c" -o libnvidia-ml.so.1
    export LD_LIBRARY_PATH=$PWD
    open_terminal 80 24
    enter stoker run --run-dir run sleep 1000
    shows RUNNING
    press 5
    shows 'gpu 0 +87% +3.0k MB +61 C'
    shows 'gpu 1 +12% +3.0k MB +250 W +61 C'
    shows 'cpu +[0-9]+ %.*memory +[0-9]+ MB'
}

it_names_a_slow_transform_in_a_worker() {
    slow --sanitize
    needs_torch
    is_slow worker-transform python
    stoker ctl run profile 1 | grep -A1 '^the workers of the script' | grep "data .*slow.py:$(planted "$SLOW" worker-transform) "
}

it_names_a_validation_that_comes_too_often() {
    slow
    needs_torch
    is_slow validation python
    found run '.[-1].evidence | contains("every 5 updates")'
}

it_agrees_with_the_clock_of_a_script_that_makes_its_own_batches() {
    slow
    needs_torch
    is_slow by-hand python
    touch end
    await_state run finished
    # A busy machine holds either clock up at other moments, so the benchmark has the exact figure.
    status_is run "(.time.data - $(jq .data clock.json) | fabs) < 0.15"
    curve run time/data | grep .
}

it_names_a_straggling_rank() {
    slow
    needs_python torch
    is_slow straggler-data torchrun --standalone --nproc-per-node 2
    found run '.[-1].summary | startswith("Rank 1 is slow")'
    curve run time/rank_1/data | grep .
}

run_tests
