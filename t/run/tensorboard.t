#!/usr/bin/env bash
# What TensorBoard's own server shows of a run, with its default loader.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"

serve() {
    python -m tensorboard.main --logdir "$1" --host 127.0.0.1 --port 0 --load_fast true --reload_interval 1 2>server &
    eventually grep -o 'http://127.0.0.1:[0-9]*' server >address
}

# shown PLUGIN/ROUTE TAG
shown() {
    python -c 'import sys, urllib.request as r; print(r.build_opener(r.ProxyHandler({})).open(sys.argv[1]).read().decode())' \
        "$(tail -n 1 address)/data/plugin/$1?run=.&tag=$2"
}

steps_are() {
    test "$(shown scalars/scalars "$1" | sed 's/NaN/null/g' | jq -r '.[] | select(.[2] | numbers)[1]' | xargs)" = "$2"
}

it_shows_every_note_and_nothing_that_was_undone() {
    slow
    needs_python tensorboard
    start_paused run 70 --set train.epochs=5 --set eval.every=10 --set checkpoint.keep=9 --set log.histograms_every=10
    stoker ctl run lr 0.01
    stoker ctl run rollback 20
    serve run
    eventually steps_are valid/loss '10 20'
    steps_are train/loss "$(seq 20 | xargs)"
    test "$(shown text/text event/lr | jq -r '.[].text')" = '<p>(undone)</p>'
    test "$(shown text/text event/checkpoint | jq '[.[].step] | max')" = 20
    test "$(shown text/text report/confusion | jq -c '[.[].step]')" = '[10,20]'
    local line
    sed -E '/ parameters, on /,$d; /warning/d; s/^.{21}//' run/run.log >notes
    test -s notes
    shown text/text event/note | jq -r '.[] | select(.step == 0).text' >first_notes
    while read -r line; do
        grep -F -- "${line%%[<>&\"\']*}" first_notes
    done <notes

    stoker ctl run stop
    stoker resume run --set train.max_steps=35
    eventually steps_are valid/loss '10 20 30 35'
    shown text/text event/note | jq -r '.[] | select(.step == 20).text' | xargs | grep 'stopped.*resumed'
    test "$(curve run valid/loss | cut -d, -f1 | xargs)" = '10 20 30 35'
}

it_shows_warnings_and_findings_as_plain_text() {
    slow
    needs_python tensorboard
    train run --valid table.csv --set train.max_steps=10
    serve run
    eventually steps_are valid/loss 10
    shown text/text event/warning | jq -r '.[].text' | grep -x '<p>100% of the validation rows are also in training, so [^{]*</p>'
    shown text/text event/finding | jq -r '.[].text' | grep -x '<p>100% of the validation rows are also in training. That [^{]*</p>'
}

run_tests
