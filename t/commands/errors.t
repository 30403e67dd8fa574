#!/usr/bin/env bash
# Bad input gets one clear line and exit status 2, and damages nothing.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

rejects() {
    refuses 2 "$1" stoker "${@:2}"
    not compgen -G 'runs/*'
}

it_rejects_bad_usage() {
    rejects 'did you mean train?' trian
    rejects 'did you mean --target?' train table.csv --tagret label
    rejects 'usage: stoker export RUN PATH' export last
    rejects '--threads 0' train "${SMALL[@]}" --threads 0
    rejects '--device tpu' train "${SMALL[@]}" --device tpu
    rejects '--target needs COLUMN' train table.csv --target
    rejects 'with --target COLUMN' train table.csv
    rejects 'no run is called nothing' resume nothing
    rejects 'no run is live' attach
}

it_rejects_bad_settings() {
    printf 'data = { train = "table.csv"; target = "label"; };\noptimizer = { lrr = 1e-3; };\n' >r.cfg
    rejects 'r.cfg:2: unknown setting optimizer.lrr; did you mean optimizer.lr?' train r.cfg
    rejects 'train.epochs must be a whole number' train "${SMALL[@]}" --set train.epochs=ten
    rejects 'KEY=VALUE' train "${SMALL[@]}" --set train.epochs
    rejects '"r2" is not a metric for classification' train "${SMALL[@]}" --set eval.metrics=r2
    rejects 'eval.monitor: "acc" is not a metric' train "${SMALL[@]}" --set eval.monitor=acc
    rejects 'no layer is called "layer 9"' train "${SMALL[@]}" --set 'optimizer.groups.top.layers=layer 9'
    rejects 'did you mean pause?' train "${SMALL[@]}" --set "$(script 1 puase)"
    rejects 'cannot roll back' train "${SMALL[@]}" --set "$(script 1 rollback)"
    rejects 'has no epochs' demo --set train.epochs=2
}

it_rejects_bad_data() {
    : >empty.csv
    sed '7s/,[a-z]*$//' table.csv >ragged.csv
    head -c 999 <(gzip <table.csv) >cut.csv.gz
    rejects 'absent.csv' train absent.csv --target label
    rejects 'absent.csv' train "${SMALL[@]}" --valid absent.csv
    rejects 'empty.csv' train empty.csv --target label
    rejects 'ragged.csv:7' train ragged.csv --target label
    rejects 'ragged.csv:7' train ragged.csv --target label --detach
    rejects 'cut.csv.gz' train cut.csv.gz --target label
    rejects 'did you mean "label"?' train table.csv --target lable
}

it_never_overwrites_a_folder() {
    train run --set train.epochs=1
    mkdir other empty
    echo precious >other/file
    cp -a run before
    rejects 'already holds a run' train "${SMALL[@]}" --run-dir run
    rejects 'not an empty folder' train "${SMALL[@]}" --run-dir other
    rejects 'lable' train table.csv --target lable --run-dir empty
    rejects 'cannot change once a run has begun' resume run --set model.hidden=4
    train unmonitored --set train.epochs=1 --set eval.monitor=
    rejects 'began without one' resume unmonitored --set eval.patience=2
    rejects 'at step 20 already' resume run --set train.max_steps=3
    rejects 'no checkpoint of step 7; it has 20' fork run --from 7
    diff -r before run
    rmdir empty
    test "$(ls -A other)" = file
}

it_refuses_a_run_of_a_newer_format() {
    train run --set train.epochs=1
    sed -i 's/"format": 1/"format": 99/' run/status.json
    rejects 'newer Stoker' resume run
}

it_fails_when_its_output_cannot_be_written() {
    train run --set train.epochs=1
    refuses 1 'cannot write the output' bash -c 'stoker predict run table.csv >/dev/full'
    not stoker train "${SMALL[@]}" --set train.epochs=1 --json >/dev/full 2>log
    grep 'stoker: cannot write .*No space' log
}

it_says_that_a_run_is_suspended() {
    start_paused run 5
    local pid
    pid=$(status_of run .pid)
    kill -STOP "$pid"
    eventually grep 'State:.*stopped' "/proc/$pid/status"
    refuses 1 "kill -CONT $pid" stoker ctl run continue
}

it_names_a_folder_given_as_data_and_its_limits() {
    mkdir folder
    refuses 2 'is a folder' stoker train folder --target label
    seq 30000 | sed 's/.*/key& = 1;/' >long.cfg
    refuses 2 'at most 2000 settings' stoker train long.cfg
    { echo x,label; seq 100001 | sed 's/.*/1,c&/'; } >many.csv
    refuses 2 'the limit is 100000' stoker train many.csv --target label --set data.task=classification
}

run_tests
