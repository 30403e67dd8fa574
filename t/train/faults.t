#!/usr/bin/env bash
# Kills at random moments, a full disk, and too little memory.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"

COMMON=(--set train.epochs=12 --set checkpoint.every=2 --set data.test=table.csv --set log.formats=csv)
RECIPES=(
    'model.norm=batch model.dropout=0.2 train.batch_size=7 train.accumulate=3 schedule.kind=plateau schedule.factor=0.5 eval.every=9 optimizer.lr=0.03 eval.patience=12'
    'model.norm=batch optimizer.kind=sam optimizer.base=nadam schedule.kind=one_cycle loss.balanced=true eval.monitor=auc-logloss'
    'model.norm=layer optimizer.kind=rmsprop optimizer.momentum=0.5 optimizer.groups.output.lr=0.02 schedule.kind=plateau eval.patience=3 train.accumulate=2'
)

# Kills a run again and again, each time within a third of the unbroken run's duration after it has
# started, until it has finished. That time grows, so that a machine that has slowed down gets there.
# Adds to $kills, and to $in_saves when a checkpoint was half-written.
survive_kills() {
    local settings=() word started milliseconds command
    for word in $1; do settings+=(--set "$word"); done
    settings+=(--set "seed=$RANDOM" --set "$(script 31 'lr up')")
    rm -rf unbroken run
    started=${EPOCHREALTIME/./}
    train unbroken "${COMMON[@]}" "${settings[@]}"
    milliseconds=$(((${EPOCHREALTIME/./} - started) / 1000))
    command=(train "${SMALL[@]}" "${COMMON[@]}" "${settings[@]}" --run-dir run)
    until test -f run/status.json && status_is run '.state == "finished"' 2>/dev/null; do
        stoker "${command[@]}" 2>/dev/null &
        until grep -qs "\"pid\": $!," run/status.json; do kill -0 $!; done
        sleep "$((RANDOM % (milliseconds / 3 + 20)))e-3"
        kill -KILL $! 2>/dev/null || true
        wait $! || {
            test $? = 137
            kills=$((kills + 1))
        }
        if compgen -G 'run/checkpoints/*.tmp'; then in_saves=$((in_saves + 1)); fi
        command=(resume run)
        milliseconds=$((milliseconds + milliseconds / 20 + 10))
    done
    same_runs unbroken run
    status_is run "[.step, .best_step, .examples, .metrics, .test] == $(jq '[.step, .best_step, .examples, .metrics, .test]' unbroken.json)"
}

# $KILLS asks for more, and $SEED for others.
it_ends_on_the_unbroken_bytes_after_kills_at_random_moments() {
    slow
    local kills=0 in_saves=0 runs=0
    RANDOM=${SEED:-1}
    while ((kills < ${KILLS:-9} || runs < ${#RECIPES[@]})); do
        survive_kills "${RECIPES[runs++ % ${#RECIPES[@]}]}"
    done
    note "$kills kills over $runs runs, $in_saves of them with a checkpoint half-written"
}

# A limit on the size of files stands in for the disk, since it needs no privilege.
fill_disk() {
    prlimit --pid "$(status_of run .pid)" "--fsize=$1:"
}

it_pauses_a_watched_run_on_a_full_disk_until_there_is_room() {
    watch_new_run --set "$(script 30 checkpoint 30 pause)"
    shows PAUSED
    fill_disk 20000
    press Space
    shows 'cannot write .* room|File too large'
    eventually status_is run '.state == "paused" and .step > 30'
    local step
    step=$(status_of run .step)
    stoker ctl run checkpoint
    fill_disk 2000
    refuses 1 'no checkpoint was saved' stoker ctl run checkpoint
    fill_disk unlimited
    shows RUNNING
    stoker ctl run stop
    test -f "run/checkpoints/step-$step.safetensors"
    same <(curve run train/loss | cut -d, -f1) <(seq "$(status_of run .step)")
}

it_trains_on_through_a_full_disk_when_no_one_watches() {
    local recipe=(--set train.epochs=3 --set checkpoint.every=10 --set model.hidden=200)
    train unbroken "${recipe[@]}"
    stoker train "${SMALL[@]}" "${recipe[@]}" --run-dir run --detach --set "$(script 15 pause 45 pause)"
    await_state run paused
    fill_disk 15000
    stoker ctl run continue
    eventually status_is run '.step == 45 and .state == "paused" and .saved_step == 10'
    grep 'warning: step 20: no checkpoint was saved' run/run.log
    fill_disk unlimited
    finish run
    same_runs unbroken run
}

it_says_so_on_a_disk_that_is_really_small_and_then_full() {
    mkdir disk
    needs 'mounting a tmpfs' mount -t tmpfs -o size=900k none disk
    trap 'umount -l disk' EXIT
    open_terminal
    enter stoker train "${SMALL[@]}" "${FOREVER[@]}" --set model.hidden=256,160 --run-dir disk/run --set "$(script 5 pause)"
    shows 'the disk has .* free'
    shows PAUSED
    not dd if=/dev/zero of=disk/filler bs=4k
    press Space
    shows 'No space left on device'
    mount -o remount,size=50m disk
    shows RUNNING
    stoker ctl disk/run stop
}

it_refuses_a_model_too_large_for_memory() {
    refuses 2 'a model of 1.0T parameters needs about 20.0 TB of memory' stoker train "${SMALL[@]}" --set model.hidden=1000000,1000000
    not compgen -G 'runs/*'
}

it_saves_its_last_checkpoint_when_only_the_events_cannot_grow() {
    (ulimit -f 20; not stoker train "${SMALL[@]}" --set train.max_steps=1000 --set eval.monitor= --run-dir run 2>log)
    grep 'File too large' log
    stoker eval run --from 1000
}

it_refuses_more_threads_than_can_start() {
    slow
    needs 'no sanitizer' not sanitized
    (ulimit -v 3000000 -s 8192; refuses 2 'of 1000 threads could start' stoker train "${SMALL[@]}" --threads 1000)
    not compgen -G 'runs/*'
}

it_gives_the_same_bytes_beside_a_busy_process() {
    slow
    local wide=(--threads 2 --set 'model.hidden=256,128' --set train.max_steps=1500 --set train.batch_size=64)
    needs 'no sanitizer' not sanitized
    train calm "${wide[@]}"
    taskset -p -c "$(taskset -p -c $BASHPID | grep -oE '[0-9]+$')" $BASHPID
    yes >/dev/null &
    train crowded "${wide[@]}"
    same_runs calm crowded
}

run_tests
