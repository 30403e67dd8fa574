#!/usr/bin/env bash
# Other tools' TensorBoard logs.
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
    stoker metrics "$events" | grep -m1 '^keras/validation/epoch_loss,0,'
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

run_tests
