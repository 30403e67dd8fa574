#!/usr/bin/env bash
# `stoker why` on runs that have died or been steered into trouble. Every command that it or the end
# of a run advises is run. t/diagnose/rules.c has the rules, and failure.c the scripts' messages.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"

CONSTANT=(--set train.epochs=20 --set schedule.kind=constant --set schedule.warmup=0 --lr 0.01)

# causes RUN CAUSE...: those are its findings, in order.
causes() {
    stoker why "$1" --json >found
    test "$(jq -r 'map(.cause) | join(" ")' found)" = "${*:2}"
}

# fix_works PATTERN: the first finding's fix is such a command, and it succeeds.
fix_works() {
    jq -r '.[0].fix' found | grep -E "^stoker $1" >fix
    sh fix >fixed
}

paused_at() {
    eventually status_is run ".state == \"paused\" and .step == $1"
}

it_leads_with_how_a_script_died() {
    needs python3 command -v python3
    printf 'import atexit\natexit.register(print, "bye")\nopen("absent.csv")\n' >crash.py
    exits 1 watched crash python3 crash.py
    causes crash failed
    stoker why crash | grep -E "status 1: FileNotFoundError: .*'absent.csv' \(crash.py, line 3\)"
    exits 2 watched usage python3 -c 'import argparse; argparse.ArgumentParser().parse_args()' --nope
    stoker why usage | grep 'usage error: unrecognized arguments: --nope'
    exits 137 watched killed sh -c 'kill -KILL $$'
    causes killed failed
    holds found '.[0] | (.evidence | test("SIGKILL.*out-of-memory")) and (.fix | test("^stoker") | not)'
}

it_says_what_it_checked_and_what_it_could_not() {
    train run --set train.epochs=20
    stoker why run | grep '^Checked: how the run ended;.* overfitting'
    watched silent true
    stoker why silent >said
    grep 'Not checked: a rate .*, because there is no curve of the training loss' said
    not grep 'Nothing looks wrong' said
}

it_resumes_a_run_that_was_killed_and_forks_one_that_failed() {
    start_paused run 30 "${CONSTANT[@]}"
    kill_run run
    causes run lost
    holds found '.[0].evidence | test("last saved at step 20")'
    local killed
    killed=$(status_of run .pid)
    fix_works 'resume run$' &
    eventually status_is run ".pid != $killed" # until then, the status is the killed process's
    paused_at 30
    finish run
    wait $!
    not stoker train "${SMALL[@]}" --lr 1e30 --set optimizer.clip_norm=0 --run-dir 'a b' 2>log
    causes 'a b' failed lr-too-high
    holds found '.[0].fix == .[1].fix and (.[0].evidence | test("^Non-finite"))'
    grep -F "Try: $(jq -r '.[0].fix' found)" log
    fix_works "fork 'a b' --from 0 --set optimizer.lr=0.001$"
}

it_takes_back_a_rate_that_was_raised_by_hand_and_its_damage() {
    stoker train "${SMALL[@]}" "${CONSTANT[@]}" --run-dir run --detach --set eval.monitor= \
        --set checkpoint.every=10 --set checkpoint.keep=1 --set "$(script 105 pause 200 pause)"
    paused_at 105
    stoker ctl run lr 10
    stoker ctl run continue
    paused_at 200
    causes run lr-too-high
    fix_works 'ctl run rollback 100$'
    grep 'the rate is back at 1.00e-02' fixed
    causes run
    stoker ctl run continue
    paused_at 105
    stoker ctl run lr 10
    stoker ctl run checkpoint
    stoker ctl run continue
    paused_at 200
    causes run lr-too-high
    fix_works 'ctl run rollback 105 && stoker ctl run lr 0.01$'
    status_is run '.step == 105 and (.groups[0].lr - 0.01 | fabs) < 1e-9'
}

it_rolls_back_to_before_the_rise_from_a_non_finite_pause() {
    stoker train "${SMALL[@]}" "${CONSTANT[@]}" --run-dir run --detach --set eval.monitor= \
        --set train.on_nonfinite=pause --set checkpoint.every=10 --set "$(script 45 pause)"
    paused_at 45
    stoker ctl run lr 1e30
    stoker ctl run checkpoint
    stoker ctl run continue
    eventually status_is run '.trouble | test("non-finite")'
    stoker ctl run rollback
    status_is run '.step == 40 and .groups[0].manual == 1'
}

it_forks_an_ended_run_from_before_the_rise() {
    start_paused run 105 "${CONSTANT[@]}" --set eval.monitor= --set checkpoint.every=10
    stoker ctl run lr 10
    finish run
    causes run lr-too-high
    sh -c "$(jq -r '.[0].fix' found) --detach --run-dir forked"
    await_state forked paused
    finish forked
    status_is forked '.metrics.loss < 0.3 and .groups[0].manual == 1'
}

it_names_a_schedule_that_has_run_out() {
    train run "${CONSTANT[@]}" --set schedule.kind=step --set schedule.step_size=2 --set schedule.factor=0.5
    causes run lr-zero
}

it_lengthens_a_run_that_has_no_checkpoint_left_by_a_fork() {
    train run --set train.max_steps=15 --lr 0.01 --set checkpoint.discard=true
    causes run cut-short
    fix_works 'fork run --from 0'
}

it_advises_only_a_few_epochs_of_fine_tuning() {
    train base --set train.max_steps=2
    train run --set model.init=base --set train.epochs=1 --lr 0.01
    causes run cut-short
    fix_works 'resume run --set train.epochs=3$'
}

it_names_a_sweeps_failed_trials_before_it_judges_the_best() {
    # shellcheck disable=SC2016  # for the trial's shell
    stoker sweep --vary n=1,2 --no-prune --run-dir some -- sh -c 'test $0 = 1 || { echo no data; exit 3; }; echo val_loss 1' '{n}'
    causes some failed
    holds found '.[0] | .summary == "1 of 2 trials failed: trial-2." and (.evidence | test("status 3: no data"))'
    stoker why some | grep 'The best trial is trial-1'
    not stoker sweep --vary n=1,2 --run-dir none -- sh -c 'echo no data; exit 3' '{n}'
    stoker why none | first 2 | grep 'status 3: no data'
}

it_ends_a_run_with_a_command_that_is_taken() {
    start_paused run 30
    stoker train "${SMALL[@]}" --run-dir queued --queue --detach
    stoker ctl queued stop
    stoker fork run --run-dir fork --queue --detach
    stoker ctl fork stop
    exits 2 stoker resume fork
    stoker ctl fork wait | tail -n 1 | grep 'stoker view fork'
    stoker ctl run stop
    stoker ctl queued wait | tail -n 1 | grep 'stoker resume queued' | sh
    await_state queued finished
    stoker run --run-dir plain --detach sleep 1000
    stoker ctl plain stop
    stoker ctl plain wait | tail -n 1 | grep 'stoker view plain'
}

run_tests
