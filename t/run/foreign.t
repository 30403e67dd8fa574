#!/usr/bin/env bash
# Other tools' logs. t/script/frameworks.t has those that Trainer and Lightning themselves write.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"

SAMPLE=$TESTS/oracle/encodings.tfevents

rows() {
    test "$(stoker metrics "${@:2}" | tail -n +2 | wc -l)" = "$1"
}

it_prints_the_scalars_of_three_writers() {
    needs_data events
    local events=$STOKER_TEST_DATA/events
    rows 330 "$events/pytorch"
    rows 80 "$events/hf_trainer"
    rows 40 "$events/keras/train"
    stoker metrics "$events" | grep '^keras/validation/epoch_loss,0,'
    open_terminal
    enter stoker view "$events/keras"
    shows '• train +• validation'
    shows epoch_loss
    press 3
    shows 'over time'
    press 4
    shows '┌ train ─'
    press q
    back_at_shell 0
    enter stoker view "$events/hf_trainer"
    shows train/loss
    press 1
    shows 'eval/loss +[0-9]\.[0-9]+'
}

it_prints_nested_folders_and_single_files() {
    mkdir -p logs/a/version_0 logs/b
    cp "$SAMPLE" logs/a/version_0/events.out.tfevents.1
    cp "$SAMPLE" logs/b/events.out.tfevents.1
    cp "$SAMPLE" logs/b/events.out.tfevents.2
    stoker metrics logs | grep -x 'a/version_0/double_val,1,101.000000,1.3333333333333333'
    rows 12 logs --tag simple
    rows 8 logs --tag b/simple
    rows 4 logs/b/events.out.tfevents.2 --tag simple
    refuses 2 'has no curve simpel; it has' stoker metrics logs --tag simpel
    mkdir empty
    refuses 2 'no TensorBoard event files' stoker metrics empty
}

it_warns_of_damage_and_keeps_the_rest() {
    mkdir logs
    cp "$SAMPLE" logs/events.out.tfevents.1
    printf 'XX' | dd of=logs/events.out.tfevents.1 bs=1 seek=100 conv=notrunc
    rows 3 logs --tag simple 2>warnings
    grep 'warning: .*damaged record at byte' warnings
}

it_follows_logs_as_they_grow_and_writes_nothing() {
    mkdir -p logs/one
    head -c 600 "$SAMPLE" >logs/one/events.out.tfevents.1
    open_terminal
    enter stoker view logs
    shows 'simple +0\.5000'
    tail -c +601 "$SAMPLE" >>logs/one/events.out.tfevents.1
    shows 'simple +1\.500'
    shows 'bad\\x1b\]0;title'
    not on_screen damaged
    mkdir logs/two
    cp "$SAMPLE" logs/two/events.out.tfevents.1
    shows '• one +• two'
    press c
    shows 'read-only *$'
    press q
    back_at_shell 0
    test "$(find logs -type f | wc -l)" = 2
}

write_lightning() {
    mkdir -p "$1"
    printf '%s\r\n' epoch,step,train_loss,val_acc 0,0,0.5, 0,1,0.25, 0,1,,0.75 >"$1/metrics.csv"
    printf 'lr: %s\nwidths: !!python/tuple\n- 16\n- %s\nhead:\n  act: !!python/name:torch.nn.ReLU\n' "$2" "$3" >"$1/hparams.yaml"
}

it_reads_the_csv_and_settings_of_lightning() {
    write_lightning logs/version_0 0.001 8
    write_lightning logs/version_1 1.0e-03 32
    test "$(curve logs/version_0 train_loss | xargs)" = '0,0.5 1,0.25'
    test "$(curve logs/version_0/metrics.csv val_acc)" = 1,0.75
    open_terminal
    enter stoker view logs
    shows 'widths +\[16, 8\] +\[16, 32\]'
    not on_screen ' lr '
    press q
    back_at_shell 0
    enter stoker view logs/version_0
    shows 'train_loss +0\.25'
    echo 1,2,nan, >>logs/version_0/metrics.csv
    shows 'train_loss +NaN'
    press 5
    shows 'head\.act.*torch\.nn\.ReLU'
}

it_names_the_line_of_a_bad_cell_and_keeps_the_rest() {
    write_lightning logs 0.1 8
    printf '1,2,high,\n1,3,0.125,\n' >>logs/metrics.csv
    test "$(curve logs train_loss 2>warnings | xargs)" = '0,0.5 1,0.25 3,0.125'
    grep 'metrics.csv:5: train_loss is "high", which is not a number' warnings
}

it_reads_the_state_of_trainer_from_its_latest_checkpoint() {
    mkdir -p out/checkpoint-{9,10}
    echo '{"log_history": [{"step": 9, "loss": 2.5}]}' >out/checkpoint-9/trainer_state.json
    echo '{"log_history": [{"step": 9, "loss": 2.5}, {"step": 10, "loss": NaN}, {"step": 10, "eval_loss": 1.5}]}' \
        >out/checkpoint-10/trainer_state.json
    test "$(stoker metrics out | tail -n +2 | xargs)" = 'train/loss,9,,2.5 train/loss,10,,nan eval/loss,10,,1.5'
}

it_waits_for_a_folder_and_explains_steps_that_are_logged_again() {
    open_terminal
    enter stoker view logs
    shows 'waiting for a run or a log in .*logs'
    write_lightning logs 0.1 8
    shows 'train_loss +0\.25'
    printf '0,5,0.2,\n0,9,0.1,\n0,5,0.375,\n' >>logs/metrics.csv
    shows 'train_loss +0\.375'
    shows 'from step 9 to 5'
    rows 5 logs --tag train_loss
}

run_tests
