#!/usr/bin/env bash
# Scripts that hang, and healthy ones that are only silent. t/bench/stalls.py has more, at the default patience.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"

SILENT=$TESTS/inside/scripts/silent.py
QUICK=(--detach --set train.stuck_seconds=2)

# A script without PyTorch, whose worker hangs on a line with a control code and a secret in it.
write_waiter() {
    needs python3 command -v python3
    printf '%s\n' 'import multiprocessing, threading' 'def wärk():' \
        $'    threading.Event().wait(), "\e[2J hf_abcdefghijklmnopqrstuvwxyzABCDEFGH"' \
        'worker = multiprocessing.get_context("fork").Process(target=wärk, daemon=True)' 'worker.start()' 'worker.join()' >wäit.py
}

# hangs CASE COMMAND...: the script is found stuck, at the case's line.
hangs() {
    stoker run --run-dir run "${QUICK[@]}" "${@:2}" "$SILENT" "$1"
    eventually status_is run '.trouble_id == "stuck" and .step == 30'
    found run ".[0] | .cause == \"stuck\" and .line == $(planted "$SILENT" "$1")"
}

it_prints_the_stack_of_each_process_as_text() {
    write_waiter
    stoker run --run-dir run --detach python3 wäit.py
    eventually sh -c 'stoker ctl run stack >stack; grep "in wärk" stack'
    grep -E '^the script \(process [0-9]+\): waiting for another process$' stack
    grep -F 'wäit.py:6 in <module>:  worker.join()' stack
    grep -F 'wäit.py:3 in wärk:  threading.Event().wait(), "\x1b[2J ***"' stack
    not grep 'worker.start' stack
    stoker ctl run stack --json | holds - '.answer | contains("a worker (process")'
}

it_shows_a_stuck_script_on_the_dashboard() {
    write_waiter
    open_terminal 80 24
    enter stoker run --run-dir run --glyphs ascii --set train.stuck_seconds=0.5 python3 wäit.py
    shows 'STUCK'
    shows 'it.py:3  A worker is stuck, waiting for a lock'
    press Space
    shows '^ the script is stuck at .*it.py:3 *$'
    press :stack Enter
    shows 'a worker \(process [0-9]+\): waiting for a lock'
}

it_withdraws_the_finding_when_the_script_goes_on() {
    needs python3 command -v python3
    printf '%s\n' 'input()' 'print("on")' 'input()  # stoker: ignore' >ask.py
    stoker run --run-dir run --detach --set train.stuck_seconds=0.4 python3 ask.py
    eventually found run '.[0] | .cause == "stuck" and .line == 1 and (.summary | contains("waiting for input"))'
    stoker ctl run input yes
    eventually logged run 'no longer stuck'
    eventually status_is run '.trouble_id == ""'
    found run 'length == 0'
}

it_refuses_to_look_into_a_built_in_run() {
    start_paused run 5
    refuses 1 'has no Python' stoker ctl run stack
    refuses 2 'whose answer is for a person' stoker train "${SMALL[@]}" --set "$(script 1 batch)"
}

it_names_a_dead_worker_and_says_what_a_stop_has_saved() {
    slow --sanitize
    needs_torch
    hangs dead-worker python
    found run '.[0].evidence | contains("A worker has ended by signal 9")'
    refuses 1 'the script is stuck at' stoker ctl run checkpoint
    stoker ctl run stop | grep -E '^stopped at step 30; .* step 30'
    test "$(saved_steps run | awk '{ print $NF }')" = 30
}

it_names_the_line_of_a_stuck_worker() {
    slow
    needs_torch
    hangs stuck-worker python
}

it_names_the_rank_in_another_collective_and_ends_it() {
    slow
    needs_python torch
    hangs collectives torchrun --standalone --nproc-per-node 2
    found run '.[0] | (.summary | contains("different collectives")) and (.evidence | test("Rank 1 .* all_reduce.*Rank 0 .* barrier"))'
    stoker ctl run stop | grep -E '^stopped at step 30; (nothing was saved|a resume goes on from the checkpoint of step [12]?[0-9])$'
    eventually not pgrep -f "$SILENT collectives"
}

it_leaves_a_long_validation_alone() {
    slow
    needs_torch
    watched run --set train.stuck_seconds=1 python "$SILENT" validation 4
    found run 'length == 0'
    not grep stuck run.err
}

run_tests
