#!/usr/bin/env bash
# However a run is interrupted, it ends with the bytes and curves of an unbroken one.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

RECIPE=(--set train.epochs=6 --set model.norm=batch --set train.batch_size=7 --set train.accumulate=3 --set eval.every=7
    --set eval.monitor=auc-logloss --set checkpoint.every=9)

# Kills the run at its pause in the middle of the third epoch.
killed_run() {
    train unbroken "${RECIPE[@]}"
    start_paused run 50 "${RECIPE[@]}"
    kill_run run
}

resume_past_pause() {
    stoker resume "$1" --detach "${@:2}"
    await_state "$1" paused
    finish "$1"
}

it_resumes_after_sigkill() {
    killed_run
    resume_past_pause run
    same_runs unbroken run
    status_is run ".metrics == $(jq .metrics unbroken.json) and .examples == 2400"
}

it_resumes_after_a_stop_between_validations() {
    train unbroken "${RECIPE[@]}"
    train run "${RECIPE[@]}" --set "$(script 0 stop 33 stop)"
    holds run.json '.state == "stopped" and .step == 0'
    stoker resume run
    status_is run '.state == "stopped" and .step == 33'
    stoker predict run table.csv >predicted
    stoker resume run
    same_runs unbroken run
}

it_resumes_a_moved_folder_with_moved_data() {
    killed_run
    mkdir away
    mv run away/moved
    mv table.csv away/data.csv
    refuses 2 'table.csv' stoker resume away/moved
    resume_past_pause away/moved --set data.train=away/data.csv
    same_runs unbroken away/moved
}

it_skips_damaged_checkpoints_with_a_warning() {
    killed_run
    local newest
    mapfile -t newest < <(find run/checkpoints -type f | sort -Vr)
    truncate -s -100 "${newest[0]}"
    printf '\x55' | dd of="${newest[1]}" bs=1 seek=$(($(stat -c %s "${newest[1]}") - 2)) conv=notrunc
    resume_past_pause run
    test "$(grep -c 'warning: .* is damaged' run/run.log)" = 2
    same_runs unbroken run
}

it_starts_again_when_there_is_no_checkpoint() {
    killed_run
    rm run/checkpoints/*
    : >run/status.json
    resume_past_pause run
    same_runs unbroken run
}

it_repeats_commands_given_after_the_newest_checkpoint() {
    for run in unbroken run; do
        start_paused "$run" 50 "${RECIPE[@]}"
        stoker ctl "$run" lr 0.01
        stoker ctl "$run" epochs 7
    done
    finish unbroken
    kill_run run
    resume_past_pause run
    same_runs unbroken run
}

it_refuses_changed_data_and_a_second_process() {
    start_paused run 50 "${RECIPE[@]}"
    refuses 2 'already paused' stoker resume run
    stoker ctl run stop
    sed -i '2s/red/blue/; 3s/,.*,\(.*,.*,.*,.*\)/,0.5,\1/' table.csv
    refuses 2 'has changed since the run began' stoker resume run
    status_is run '.state == "stopped"'
}

it_reuses_the_thread_count_or_says_that_digits_may_differ() {
    train run "${RECIPE[@]}" --threads 2 --set "$(script 5 stop 9 stop)"
    stoker resume run --json >report
    holds report '.threads == 2'
    stoker resume run --threads 1 2>&1 | grep 'last digits may differ'
}

it_lengthens_a_finished_run_from_its_last_weights() {
    local constant=("${RECIPE[@]}" --set schedule.kind=constant --set schedule.warmup=0)
    train unbroken "${constant[@]}"
    train run "${constant[@]}" --set train.epochs=2
    stoker resume run 2>&1 | grep 'nothing is left to do'
    stoker resume run --set train.epochs=6 2>&1 | grep 'planned anew for 120 steps'
    same_runs unbroken run
}

it_saves_on_sigusr1_and_stops_on_sigterm() {
    stoker train "${SMALL[@]}" "${FOREVER[@]}" --run-dir run --json >report &
    eventually status_is run '.step > 0'
    kill -HUP $!
    kill -USR1 $!
    eventually status_is run '.saved_step > 0 and .state == "running"'
    kill -TERM $!
    wait $!
    holds report '.state == "stopped" and .saved_step == .step'
}

it_keeps_a_large_models_best_weights_on_disk_and_ends_on_them() {
    slow
    local large=(--set 'model.hidden=3000,3000' --set train.max_steps=6 --set eval.every=2 --set eval.monitor=loss --set eval.mode=max --lr 1e-4)
    train whole "${large[@]}"
    holds whole.json '.best_step == 2'
    stoker train "${SMALL[@]}" "${large[@]}" --run-dir run --detach --set "$(script 4 pause)"
    await_state run paused
    find "/proc/$(status_of run .pid)/fd" -lname "$PWD/run/#*" | grep .
    stoker ctl run stop
    stoker resume run
    cmp whole/model.safetensors run/model.safetensors
    test "$(tensor run/model.safetensors output.weight)" = "$(tensor run/checkpoints/step-2.safetensors output.weight)"
}

run_tests
