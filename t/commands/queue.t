#!/usr/bin/env bash
# Runs that wait for a free device.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"

enqueue() {
    stoker train "${SMALL[@]}" --epochs 2 --run-dir "$1" --queue --detach "${@:2}"
    await_state "$1" queued
}

it_starts_queued_runs_in_order() {
    start_paused busy 5 --epochs 1
    enqueue zebra --set "$(script 5 pause)"
    enqueue aardvark
    stoker sweep "${SMALL[@]}" --epochs 1 --vary seed=1,2 --run-dir sweep --queue --detach
    stoker run --run-dir script --queue --detach test -f sweep/trial-2/model.safetensors
    finish busy
    await_state zebra paused
    for run in aardvark sweep script; do status_is "$run" '.state == "queued"'; done
    finish zebra
    await_state script finished
    status_is sweep '.state == "finished"'
    train direct --epochs 2
    same_runs direct aardvark
}

it_keeps_its_place_through_a_log_out() {
    start_paused busy 5 --epochs 1
    open_terminal
    enter stoker train "${SMALL[@]}" --epochs 2 --run-dir run --queue
    shows QUEUED
    tmux kill-server
    status_is run '.state == "queued"'
    finish busy
    await_state run finished
}

it_goes_past_runs_that_are_cancelled_or_killed() {
    start_paused busy 5 --epochs 1
    enqueue cancelled
    enqueue killed
    enqueue last
    stoker ctl cancelled stop
    eventually status_is cancelled '.state == "stopped" and .step == 0'
    kill_run killed
    status_is last '.state == "queued"'
    kill_run busy
    await_state last finished
    stoker resume cancelled --queue
    same_runs cancelled last
}

run_tests
