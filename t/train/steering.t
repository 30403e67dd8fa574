#!/usr/bin/env bash
# Commands: rates, lengths, rollback, fork, replay, and what trouble leads to.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

FIVE=(--set train.epochs=5 --set schedule.kind=linear --set schedule.warmup=10 --set optimizer.lr=0.01)
GROUPS_OF=(--set optimizer.groups.top.layers=output --set optimizer.groups.top.lr=0.02)
BLOWS_UP=(--set train.epochs=3 --set eval.monitor= --set checkpoint.every=10 --set schedule.kind=constant --set schedule.warmup=0)

# rate_is RUN TAG STEP EXPRESSION
rate_is() {
    jq -en "$(value_at "$1" "$2" "$3") / ($4) - 1 | fabs < 1e-6"
}

it_sets_the_next_rate_and_keeps_the_schedules_shape() {
    start_paused run 40 "${FIVE[@]}"
    stoker ctl run lr 0.003 | grep -F 'lr 6.67e-03 -> 3.00e-03'
    finish run
    rate_is run train/lr 40 '0.01 * 61 / 90'
    rate_is run train/lr 41 0.003
    rate_is run train/lr 71 0.0015
}

it_gives_every_schedule_its_warm_up_and_the_manual_factor() {
    local kind
    for kind in inverse_sqrt step cyclic one_cycle plateau; do
        train "$kind" "${FIVE[@]}" --set "schedule.kind=$kind" --set train.epochs=2
        train "steered-$kind" "${FIVE[@]}" --set "schedule.kind=$kind" --set train.epochs=2 --set "$(script 14 'lr down')"
        rate_is "$kind" train/lr 4 0.004
        rate_is "steered-$kind" train/lr 19 "$(value_at "$kind" train/lr 19) / 1.25"
    done
}

it_takes_a_rate_in_warm_up_as_the_one_to_rise_to() {
    train run "${FIVE[@]}" --set "$(script 4 'lr 0.001' 100 'lr 0.1')"
    rate_is run train/lr 5 0.0005
    rate_is run train/lr 10 0.001
    grep 'refused: the scheduled rate is 0' run.log
}

it_steers_groups_together_or_apart_with_undo() {
    start_paused run 10 "${FIVE[@]}" "${GROUPS_OF[@]}"
    stoker ctl run lr 0.001
    stoker ctl run lr 0.5 top
    stoker ctl run lr up
    status_is run '[.groups[] | .name] == ["net", "top"] and (.groups[1].lr - 0.625 | fabs) < 1e-9'
    stoker ctl run lr undo
    stoker ctl run lr undo
    refuses 1 'the run has net, top' stoker ctl run lr 1 bottom
    refuses 2 'lr takes a number above 0' stoker ctl run lr fast
    finish run
    rate_is run train/lr/net 11 0.001
    rate_is run train/lr/top 11 0.002
    refuses 1 'is finished' stoker ctl run pause
}

it_changes_no_result_by_pausing_saving_or_evaluating() {
    train unbroken "${FIVE[@]}" --set eval.patience=2
    start_paused run 33 "${FIVE[@]}" --set eval.patience=2
    for _ in 1 2 3; do stoker ctl run eval | grep 'step 33: loss'; done
    stoker ctl run checkpoint
    test -f run/checkpoints/step-33.safetensors
    finish run
    cmp unbroken/model.safetensors run/model.safetensors
    same <(curve unbroken valid/loss) <(curve run valid/loss | grep -v '^33,')
    test "$(curve run valid/loss | grep -c '^33,')" = 1
}

it_lengthens_a_live_run() {
    start_paused run 40 "${FIVE[@]}"
    refuses 1 'at step 40 already' stoker ctl run epochs 1
    stoker ctl run steps 150
    stoker ctl run epochs 10 | grep 'planned anew for 200 steps'
    finish run
    status_is run '.step == 200'
    rate_is run train/lr 41 '0.01 * 160 / 190'
}

it_rolls_back_on_disk_and_forgets_the_abandoned_stretch() {
    local saving=("${FIVE[@]}" --set checkpoint.every=25 --set checkpoint.keep=9)
    train unbroken "${saving[@]}"
    stoker train "${SMALL[@]}" "${saving[@]}" --run-dir run --detach --set "$(script 30 pause 80 pause)"
    await_state run paused
    stoker ctl run lr 0.5
    stoker ctl run epochs 9
    stoker ctl run continue
    eventually status_is run '.step == 80 and .state == "paused"'
    refuses 1 'no checkpoint of step 26' stoker ctl run rollback 26
    stoker ctl run rollback 25
    status_is run '.state == "paused" and .step == 25 and .steps == 100 and .groups[0].manual == 1'
    test -f run/checkpoints/abandoned-1/step-75.safetensors
    test "$(curve run train/loss | wc -l)" = 25
    kill_run run
    stoker resume run --detach
    for step in 30 80; do
        eventually status_is run ".step == $step and .state == \"paused\""
        stoker ctl run continue
    done
    await_state run finished
    same_runs unbroken run
}

it_replays_a_hand_steered_run_to_the_same_bytes() {
    stoker train "${SMALL[@]}" "${FIVE[@]}" "${GROUPS_OF[@]}" --run-dir run --detach --set "$(script 15 'lr up' 15 pause 45 pause 50 'lr down')"
    await_state run paused
    stoker ctl run lr 0.0123456789 top
    stoker ctl run checkpoint
    stoker ctl run lr 0.9
    stoker ctl run continue
    eventually status_is run '.step == 45 and .state == "paused"'
    stoker ctl run rollback 15
    stoker ctl run lr down
    stoker ctl run continue
    eventually status_is run '.step == 45 and .state == "paused"'
    stoker ctl run epochs 6
    stoker ctl run stop
    stoker replay run --run-dir early
    status_is early '.state == "stopped" and .step == 45'
    same_runs run early
    stoker resume run --set optimizer.weight_decay=0.3 --set model.dropout=0.3
    stoker replay run --run-dir again
    status_is again '.step == 120'
    same_runs run again
}

it_forks_with_the_origins_past() {
    train run "${FIVE[@]}" --set "$(script 30 checkpoint)"
    cp -a run before
    stoker fork run --from 30 --run-dir twin
    same_runs run twin
    stoker fork run --from 30 --run-dir other --set optimizer.lr=0.001
    same <(curve run train/loss | first 31) <(curve other train/loss | first 31)
    rate_is other train/lr 31 '0.001 * 70 / 90'
    stoker replay other --run-dir again
    same_runs other again
    stoker fork run --from best --set train.epochs=6 --json >report
    holds report '.run == "runs/table-1" and .step == 120'
    diff -r before run
}

it_fails_on_a_non_finite_loss_when_no_one_watches() {
    not train run "${BLOWS_UP[@]}" --set "$(script 25 'lr 1e30')"
    holds run.json '.state == "failed" and .step == 26'
    tail -1 run.log | grep -E '^stoker: non-finite (loss|gradient) in update 27, first in (layer|output)'
    ls run/checkpoints/step-{10,20,26}.safetensors
    stoker fork run --from 20 --set train.max_steps=24
}

it_pauses_on_a_non_finite_loss_and_rolls_back_past_it() {
    start_paused run 29 "${BLOWS_UP[@]}" --set train.on_nonfinite=pause
    stoker ctl run lr 1e30
    stoker ctl run continue
    eventually status_is run '.state == "paused" and .step == 30 and (.trouble | test("non-finite"))'
    stoker ctl run rollback | grep 'step 20'
    stoker ctl run continue
    eventually status_is run '.state == "paused" and .step == 29 and .trouble == ""'
    finish run
}

it_skips_or_rolls_back_by_itself_as_told() {
    not train skipping "${BLOWS_UP[@]}" --set train.epochs=9 --set train.on_nonfinite=skip --set "$(script 25 'lr 1e30')"
    holds skipping.json '.step == 126'
    not stoker resume skipping
    not train hopeless "${BLOWS_UP[@]}" --set train.on_nonfinite=rollback --set "$(script 25 'lr 1e30')"
    test "$(grep -c 'rolled back' hopeless.log)" = 3
    # Plain descent on a linear model diverges above a certain rate, and converges below it.
    stoker train table.csv --target price --run-dir saved --set model.hidden= --set optimizer.kind=sgd --set optimizer.lr=1.6 \
        --set optimizer.clip_norm=0 --set train.batch_size=400 --set schedule.kind=constant --set schedule.warmup=0 \
        --set eval.monitor= --set train.max_steps=600 --set train.on_nonfinite=rollback
    status_is saved '.groups[0].manual < 1 and .metrics.r2 > 0.9'
    stoker replay saved --run-dir again
    same_runs saved again
}

it_keeps_the_settings_of_a_resume_or_fork_through_a_rollback() {
    not stoker train table.csv --target price --run-dir run --set model.hidden= --set optimizer.kind=sgd --set optimizer.lr=1.6 \
        --set optimizer.clip_norm=0 --set train.batch_size=400 --set schedule.kind=constant --set schedule.warmup=0 \
        --set eval.monitor= --set train.max_steps=600 2>log
    grep -F 'stoker fork run --from 0 --set optimizer.lr=' log
    stoker resume run --set train.on_nonfinite=rollback --set train.max_steps=700
    status_is run '.step == 700 and .metrics.r2 > 0.9'
    stoker replay run --run-dir again
    same_runs run again

    train first --set train.epochs=1 --set "$(script 25 pause)"
    stoker fork first --run-dir fork --set train.epochs=3 --detach
    await_state fork paused
    stoker ctl fork epochs 4
    stoker ctl fork rollback 20
    status_is fork '.steps == 60'
    grep 'undone: set train.epochs=4' fork/run.log
}

it_clears_the_factors_of_only_the_group_whose_rate_is_given() {
    train run "${FIVE[@]}" "${GROUPS_OF[@]}" --set schedule.kind=constant --set "$(script 20 'lr down' 30 stop)"
    stoker resume run --set optimizer.groups.top.lr=0.5
    rate_is run train/lr/net 31 0.008
    rate_is run train/lr/top 31 0.5
}

it_keeps_a_plateau_above_its_floor_after_a_change_by_hand() {
    train run "${FIVE[@]}" --set schedule.kind=plateau --set schedule.min_lr=1e-9 --set eval.every=5 --set "$(script 10 'lr 1e-8')"
    rate_is run train/lr 100 1e-9
}

it_validates_a_run_that_is_cut_to_its_present_step() {
    local constant=(--set schedule.kind=constant --set schedule.warmup=0)
    train unbroken "${constant[@]}" --set train.max_steps=25
    start_paused run 25 "${constant[@]}"
    stoker ctl run eval
    stoker ctl run steps 25
    finish run
    same_runs unbroken run
}

it_finds_the_best_weights_after_their_checkpoint_is_gone() {
    start_paused run 99 "${FIVE[@]}" --set checkpoint.keep=1 --set "$(script 30 checkpoint 99 pause)"
    stoker ctl run rollback 30
    not test -e run/checkpoints/step-20.safetensors
    stoker eval run --from best --json >scored
    holds scored ".step == 20 and (.metrics.loss - $(value_at run valid/loss 20) | fabs) < 1e-6"
}

it_warns_of_a_spike_an_explosion_a_dead_layer_and_overfitting() {
    train spike --set train.epochs=5 --set "$(script 60 'lr 10')"
    grep 'warning: step 62: loss spike' spike.log
    grep -E 'warning: .* gradient of (layer|output).* has exploded' spike.log
    train dead --set train.epochs=9 --set model.activation=tanh --set model.hidden=4,4,4 --set optimizer.lr=100
    grep 'warning: .* gradient of layer 1 has vanished' dead.log
    write_table table.csv 60
    train overfit --set train.epochs=200 --set model.dropout=0 --set model.hidden=64 --set optimizer.lr=0.01 --set train.batch_size=64
    grep 'warning: .* overfitting' overfit.log
    write_table table.csv
    train healthy --set train.epochs=10
    not grep warning healthy.log
}

run_tests
