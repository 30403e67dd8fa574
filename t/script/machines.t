#!/usr/bin/env bash
# A script on several machines. Two launchers on this machine stand in for them, and share no socket.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/resuming.sh
. "$TESTS/support/resuming.sh"

prepare() {
    needs_python torch
    PORT=$(python -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
    STATIC=(torchrun --nnodes 2 --master-addr 127.0.0.1 --master-port "$PORT" --node-rank)
}

it_is_steered_as_one_run_and_stopped_from_the_second_machine() {
    slow --sanitize
    prepare
    local command=(torchrun --nnodes 2 --rdzv-backend c10d --rdzv-endpoint "127.0.0.1:$PORT" "$SCRIPTS/ranks.py" 0)
    stoker run --run-dir run --detach "${command[@]}"
    stoker run --run-dir other "${command[@]}" 2>second.err &
    local second=$!
    eventually status_is run '.step > 20 and .ranks == 2'
    stoker ctl run checkpoint
    stoker ctl run pause
    cmp rank0.txt rank1.txt
    stoker ctl run continue
    for _ in 1 2 3; do stoker ctl run lr up; done
    stoker ctl run rollback
    kill_host run
    stoker ctl run lr down
    stoker ctl run pause
    cmp rank0.txt rank1.txt
    stoker ctl run continue
    kill -TERM "$second"
    wait "$second"
    status_is run '.state == "stopped" and .saved_step == .step'
    grep 'this machine has joined the run .*/run' second.err
    test ! -e other
}

it_resumes_exactly_on_both_machines() {
    slow
    prepare
    reference torchrun --standalone --nproc-per-node 2 ranks.py
    export OMP_NUM_THREADS=1
    inside work stoker run --detach "${STATIC[@]}" 1 ranks.py
    start_until 27 --set checkpoint.every=10 "${STATIC[@]}" 0 ranks.py
    power_cut run
    stoker resume run --detach --set 'script=()' 2>first.err
    grep 'runs on several machines, and each needs this' first.err
    stoker resume run
    status_is run '.state == "finished" and .resume.exact and .resume.from == 20'
    same_files
    has_each_step_once run
}

it_checks_both_machines_and_leaves_no_file() {
    slow --full
    prepare
    project work
    sed -i '/zero_grad/d' work/ranks.py
    cp -r work before
    inside work stoker check "${STATIC[@]}" 1 ranks.py 2>second.err &
    exits 1 inside work stoker check --json "${STATIC[@]}" 0 ranks.py >found
    wait $!
    grep 'zero_grad' found
    grep "the check's findings are printed on" second.err
    diff -r -x __pycache__ before work
}

run_tests
