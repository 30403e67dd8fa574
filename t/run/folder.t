#!/usr/bin/env bash
# A live run whose folder is renamed, deleted or taken by another.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"

SHORT=(--set train.epochs=6 --set checkpoint.every=20 --set log.formats=csv)

# delete_live RUN [PATH...]: deletes a live run's folder, or those paths. The run is held meanwhile,
# because rm fails if a new file appears.
delete_live() {
    local pid paths=("${@:2}")
    pid=$(status_of "$1" .pid)
    kill -STOP "$pid"
    rm -r "${paths[@]:-$1}"
    kill -CONT "$pid"
}

it_never_writes_into_the_run_that_takes_its_name() {
    train whole "${SHORT[@]}"
    start_paused runs/a 50 "${SHORT[@]}"
    local pid
    pid=$(status_of runs/a .pid)
    kill -STOP "$pid"
    rm -r runs
    stoker train "${SMALL[@]}" --run-dir runs/a --set seed=7 --set train.epochs=2
    cp -R runs/a before
    kill -CONT "$pid"
    eventually status_is runs/a-rescued '.state == "paused" and .saved_step == 50'
    logged runs/a-rescued 'warning: .*/runs/a was deleted.*goes on in .*/runs/a-rescued$'
    finish runs/a-rescued
    diff -r before runs/a
    same_runs whole runs/a-rescued
    same <(cut -d, -f1,2 whole/metrics.csv | grep ^train/loss) <(cut -d, -f1,2 runs/a-rescued/metrics.csv | grep ^train/loss)
    stoker eval runs/a-rescued --from best
}

it_goes_on_under_a_new_name() {
    train whole "${SHORT[@]}"
    # shellcheck disable=SC2016  # the hook's shell expands it
    start_paused runs/a 50 "${SHORT[@]}" --set 'callbacks=({on = "after_fit"; command = "echo $STOKER_RUN >told";})'
    mkdir kept
    mv runs/a kept/b
    eventually status_is a '.run | endswith("kept/b")'
    stoker ctl b rollback 40
    stoker ctl b steps 120
    kill -TERM "$(status_of b .pid)"
    eventually status_is kept/b '.state == "stopped" and .saved_step == 40'
    eventually grep '/kept/b$' told
    test ! -e runs/a
    test "$(curve kept/b train/loss | wc -l)" = 40
}

it_stays_reachable_by_its_old_name_and_resumes_with_all_its_curves() {
    train whole "${SHORT[@]}"
    train run "${SHORT[@]}" --set "$(script 30 stop 70 pause)"
    stoker resume run 2>progress >summary &
    await_state run paused
    delete_live run
    eventually stoker ctl run stop
    wait $!
    grep 'goes on in .*/run-rescued' progress
    grep '/run-rescued stopped at step 70' summary
    stoker resume run-rescued
    same_runs whole run-rescued
}

it_is_followed_by_its_dashboard() {
    open_terminal
    enter stoker train "${SMALL[@]}" --run-dir runs/a "${FOREVER[@]}"
    shows RUNNING
    mv runs/a runs/b
    shows 'stoker +b +RUNNING'
    eventually rm -r runs
    shows 'stoker +b-rescued +RUNNING'
    press Space
    await_state runs/b-rescued paused
    test "$(curve runs/b-rescued train/loss | wc -l)" = "$(status_of runs/b-rescued .step)"
}

it_puts_back_a_lock_and_a_folder_of_checkpoints() {
    start_paused run 50 "${SHORT[@]}"
    rm run/.lock
    eventually logged run 'has been put back'
    eventually status_is run '.state == "paused" and .saved_step == 50'
    delete_live run run/checkpoints run/assets
    eventually stoker ctl run checkpoint
    stoker eval run --from 50
    test ! -e run-rescued
}

it_says_so_in_a_message_by_the_folders_real_name() {
    start_paused run 50 "${SHORT[@]}"
    refuses 1 'run has no checkpoint of step 7' stoker ctl run rollback 7
    mkdir run/checkpoints/step-50.safetensors.tmp
    refuses 1 "cannot write $(pwd -P)/run/checkpoints/step-50.safetensors" stoker ctl run checkpoint
}

it_moves_with_its_ranks() {
    slow
    needs 'MPI and no sanitizer' test -f "$SHARNESS_BUILD_DIRECTORY/stoker-mpi.so" -a "$(sanitized || echo plain)"
    stoker train "${SMALL[@]}" "${SHORT[@]}" --ranks 2 --run-dir run --json --set "$(script 50 pause)" >report &
    await_state run paused
    delete_live run
    eventually stoker ctl run continue
    wait $!
    holds report '.state == "finished" and (.run | endswith("/run-rescued"))'
}

it_keeps_the_output_and_curves_of_a_script() {
    printf '%s\n' 'echo loss 3; echo loss 2; read -r; echo loss 1' >job.sh
    stoker run --detach --run-dir run bash job.sh
    eventually grep 'loss 2' run/output.log
    delete_live run
    eventually test -f run-rescued/output.log
    stoker ctl run input yes
    await_state run-rescued finished
    test "$(grep loss run-rescued/output.log | xargs)" = 'loss 3 loss 2 loss 1'
    test "$(curve run-rescued script/loss | cut -d, -f2 | xargs)" = '3 2 1'
    test -f run-rescued/command.json
}

it_saves_a_pytorch_script_at_once() {
    slow
    needs_python torch
    stoker run --detach --run-dir run --set "$(script 10 pause)" python "$SCRIPTS/loop.py"
    await_state run paused
    delete_live run
    eventually test -f run-rescued/checkpoints/step-10.safetensors
    mv run-rescued kept
    stoker ctl kept rollback
    finish kept
}

run_tests
