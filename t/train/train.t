#!/usr/bin/env bash
# Training from the command line, and what a run leaves behind.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

it_leaves_a_whole_run_directory() {
    train run --set train.epochs=3
    holds run.json '.run == "run" and .state == "finished" and .step == 60 and .epoch == 3 and .examples == 1200'
    holds run.json '.train_seconds > 0 and (.metrics | keys) == ["accuracy", "auc", "loss"]'
    test "$(wc -l <run.json)" = 1
    ls run/{recipe.cfg,status.json,run.log,model.safetensors,assets/data.json,checkpoints/step-60.safetensors}
    not grep -rF "$PWD/run" run
    same <(curve run train/loss | cut -d, -f1) <(seq 60)
    same <(curve run valid/auc | cut -d, -f1) <(seq 20 20 60)
    same <(curve run epoch/train_accuracy | cut -d, -f1) <(seq 20 20 60)
    stoker metrics run | first 1 | grep -x tag,step,time,value
    same <(stoker ctl run status) run.json
}

it_prints_plain_lines_without_a_terminal() {
    stoker train "${SMALL[@]}" --set train.epochs=2 >out 2>err
    grep -E '^step 40: epoch 2 +valid loss' err
    grep 'runs/table-1 finished at step 40' out
    not grep -P '\x1b' out err
}

it_numbers_runs_and_finds_them_by_name() {
    export STOKER_RUNS=elsewhere
    for _ in 1 2; do stoker train "${SMALL[@]}" --set train.max_steps=5 --set note=hello; done
    stoker runs --json >list
    holds list '[.[].run] == ["elsewhere/table-2", "elsewhere/table-1"]'
    status_is last '.run == "elsewhere/table-2"'
    status_is table-1 '.step == 5'
    stoker runs | grep -E 'table-1 +finished +5/5 .* hello'
}

it_stops_at_whichever_limit_comes_first() {
    train steps --set train.max_steps=27 --set train.epochs=5 --set eval.every=10
    same <(curve steps valid/loss | cut -d, -f1) <(printf '%s\n' 10 20 27)
    train epochs --set train.max_steps=99 --set train.epochs=1
    holds epochs.json '.step == 20'
}

it_validates_in_mid_epoch_without_changing_training() {
    local common=(--set train.epochs=2 --set eval.monitor= --set model.norm=batch)
    train often "${common[@]}" --set eval.every=3
    train seldom "${common[@]}"
    cmp often/model.safetensors seldom/model.safetensors
}

it_weights_an_epochs_loss_by_examples() {
    train run --set train.epochs=1 --set train.batch_size=300
    jq -en "($(value_at run train/loss 1) * 3 + $(value_at run train/loss 2)) / 4 - $(value_at run epoch/train_loss 2) | fabs < 1e-6"
}

it_ends_on_its_best_weights_when_patience_runs_out() {
    train run --set train.epochs=500 --set optimizer.lr=0.05 --set eval.patience=3 --set checkpoint.keep=1
    holds run.json '.state == "finished" and .step == .best_step + 60'
    stoker eval run --json >ending
    stoker eval run --from best --json >chosen
    stoker eval run --from "$(jq .step run.json)" --json >newest
    holds run.json ".metrics == $(jq .metrics ending) and .metrics == $(jq .metrics chosen) and .metrics.loss < $(jq .metrics.loss newest)"
    holds run.json ".metrics.loss - $(curve run valid/loss | cut -d, -f2 | sort -g | first 1) | fabs < 1e-6"
}

it_monitors_the_training_loss_when_nothing_is_held_out() {
    train run --set train.epochs=3 --set data.valid_share=0
    holds run.json '.best_step > 0 and .metrics.train_loss > 0'
}

it_scores_the_test_file_once_on_the_best_weights() {
    { head -1 table.csv; write_table more.csv 700; tail -200 more.csv; } >test.csv
    train run --set train.epochs=30 --set optimizer.lr=0.05 --set data.test=test.csv --set eval.metrics=f1,mcc
    stoker eval run test.csv --from best --json >scored
    holds run.json ".best_step < .step and .test.metrics == $(jq .metrics scored) and .test.metrics != .metrics"
    stoker resume run | grep 'test: loss'
    test "$(curve run test/mcc | cut -d, -f1)" = 600
}

it_balances_rare_classes() {
    awk -F, 'NR == 1 || $6 == "no" || $1 % 8 == 0' table.csv >rare.csv
    mv rare.csv table.csv
    local short=(--set train.epochs=4 --set optimizer.lr=0.01 --set eval.metrics=recall --set eval.monitor= --valid table.csv)
    train plain "${short[@]}"
    train balanced "${short[@]}" --set loss.balanced=true
    holds balanced.json ".metrics.recall > $(jq .metrics.recall plain.json) + 0.3"
    local no yes
    no=$(grep -c 'no$' table.csv) yes=$(grep -c 'yes$' table.csv)
    train given "${short[@]}" --set "loss.class_weights=$(jq -nc "[$no, $yes] | map(($no + $yes) / 2 / .)")"
    same_runs balanced given
    stoker eval balanced table.csv --json >scored
    holds scored ".metrics == $(jq .metrics balanced.json)"
    refuses 2 'needs 2 numbers' stoker train "${SMALL[@]}" --set loss.class_weights=1,2,3
}

it_prunes_checkpoints_but_not_those_saved_by_hand() {
    train run --set train.epochs=5 --set eval.monitor= --set checkpoint.every=10 --set checkpoint.keep=2 --set "$(script 15 checkpoint)"
    same <(ls run/checkpoints) <(printf 'step-%s.safetensors\n' 100 15 90)
}

it_keeps_every_core_when_openmp_binds_its_threads() {
    unset OMP_NUM_THREADS
    train free --set train.max_steps=1
    OMP_PROC_BIND=true train bound --set train.max_steps=1
    holds bound.json ".threads == $(jq .threads free.json)"
}

it_gives_the_same_bytes_on_two_threads_twice() {
    for run in a b; do train "$run" --threads 2 --set train.epochs=2 --set model.hidden=256,256 --set train.batch_size=200; done
    same_runs a b
    holds a.json '.threads == 2'
}

# One row has no variance, which must not spoil the statistics that batch norm predicts with.
it_trains_with_a_last_batch_of_one_row() {
    train run --set train.epochs=30 --set train.batch_size=399 --set model.norm=batch --lr 0.01 \
        --set "$(script 1 checkpoint 2 checkpoint 3 checkpoint)"
    holds run.json '.state == "finished" and .step == 60 and .examples == 12000'
    test "$(lines_of run 2 | wc -l)" = 1
    jq -en "($(value_at run train/loss 1) * 399 + $(value_at run train/loss 2)) / 400 - $(value_at run epoch/train_loss 2) | fabs < 1e-6"
    variance() { tensor "run/checkpoints/step-$1.safetensors" hidden.0.norm.running_var; }
    test "$(variance 2)" = "$(variance 1)"
    test "$(variance 3)" != "$(variance 2)"
    holds run.json '.metrics.auc > 0.95'
}

it_runs_the_demo_with_errors_in_physical_units() {
    stoker demo --json --set train.max_steps=500 --set eval.every=250 --set model.hidden=64,64 --set data.valid_examples=256 >report
    # Guessing the middle of the range would be off by 112 angstroms.
    holds report '.metrics.mae_thickness < 70 and .units.mae_thickness == "Å" and .epoch == 0'
}

it_reads_idx_files() {
    # Four images of 2 x 2, each with one pixel lit, and their labels.
    printf '\0\0\10\3\0\0\0\4\0\0\0\2\0\0\0\2\377\0\0\0\0\377\0\0\0\0\377\0\0\0\0\377' | gzip >images.gz
    printf '\0\0\10\1\0\0\0\4\2\0\1\2' >labels
    echo 'data = { kind = "idx"; train = "images.gz"; train_labels = "labels"; valid = "images.gz"; valid_labels = "labels"; };' >r.cfg
    stoker train r.cfg --set train.epochs=50 --json >report
    holds report '.metrics.accuracy == 1'
    same <(stoker predict last images.gz | cut -d, -f1) <(printf '%s\n' prediction 2 0 1 2)
}

it_is_read_by_tensorboard_and_safetensors() {
    local python=${STOKER_TEST_PYTHON:-python3}
    needs tensorboard "$python" -c 'import tensorboard, safetensors'
    start_paused run 30 --set train.epochs=2 --set checkpoint.every=20 --set log.histograms_every=10
    kill_run run
    stoker resume run --detach
    await_state run paused
    finish run
    "$python" "$TESTS/oracle/read_run.py" run >found
    holds found '[.scalars["train/loss"] | unique[][0]] == [range(1; 41)]'
    holds found ".scalars[\"valid/auc\"][-1][1] - $(value_at run valid/auc 40) | fabs < 1e-7"
    holds found '(.histograms["grad/output"] | unique) == [[10, 9], [20, 9], [30, 9], [40, 9]]'
    holds found '.shapes["hidden.1.linear.weight"] == [8, 16] and any(.texts[]; . == "report/confusion")'
}

run_tests
