#!/usr/bin/env bash
# The batch as the model gets it. t/agent/test_batches.py has the details of what the agent makes of it.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"

PICTURES=$TESTS/inside/scripts/pictures.py

it_draws_the_images_of_a_built_in_run() {
    # Four images of 8 x 8. Those of class 1 are white in their left half.
    perl -e 'print pack("C4 N3", 0, 0, 8, 3, 4, 8, 8), (("\0" x 64) . (("\377" x 4) . ("\0" x 4)) x 8) x 2' >images
    perl -e 'print pack("C4 N C4", 0, 0, 8, 1, 4, 0, 1, 0, 1)' >labels
    stoker train "$TESTS/../etc/fashion.cfg" --run-dir run --detach --set "$(script 2 pause)" \
        --set data.train=images --set data.train_labels=labels --set data.valid=images --set data.valid_labels=labels
    await_state run paused
    stoker ctl run batch >shown
    grep '^the batch of update 2: 4 rows, loss' shown
    grep -E '(^| )@{8}( |$)' shown
    stoker ctl run batch --json >batch.json
    holds batch.json 'all(.rows[]; (.image.pixels | startswith("////")) == (.label == "1"))'
    near <(jq '[.rows[].loss] | add / length' batch.json) <(value_at run train/loss 2) 1e-5
    test "$(stat -c %a run/batches/latest.json)" = 600
    open_terminal 80 24
    enter env TERM=xterm-256color stoker attach run
    shows PAUSED
    press b
    shows 'the batch of update 2'
    tmux capture-pane -pe | grep -F '48;5;231m'
}

it_shows_the_text_that_a_built_in_model_gets() {
    write_texts
    stoker train "$TESTS/../etc/sst2.cfg" --run-dir run --detach --set "$(script 1 pause)" --set data.train=reviews.csv \
        --set data.valid= --set data.text=review --set data.target=mood --set data.vocab=vocab.txt --set model.layers=1
    await_state run paused
    stoker ctl run batch --json >batch.json
    holds batch.json 'all(.rows[]; .text | test("^\\[CLS\\] .* \\[SEP\\]$"))'
    sed -n "$(jq '.rows[0].line' batch.json)p" reviews.csv | grep -F "$(jq -r '.rows[0].label' batch.json)"
}

it_keeps_the_batch_that_a_built_in_run_diverged_on() {
    exits 1 train run --set optimizer.lr=1e30 --set optimizer.clip_norm=0 --set schedule.warmup=0
    stoker ctl run batch | grep "^the batch of update $(($(status_of run .step) + 1)), not finite"
    refuses 2 'has kept no batch of update 999' stoker ctl run batch 999
    stoker rm run
    not test -e run
}

it_keeps_a_scripts_batch_at_a_spike_and_names_the_origin_of_a_nan() {
    slow --sanitize
    needs_torch
    watched run python "$PICTURES" nan
    stoker ctl run batch 40 --json | holds - '.reason == "spike" and (.rows[0] | .row == 4 and .label == "green" and .prediction == "red")'
    stoker ctl run batch >shown
    grep '^the batch of update 60, not finite' shown
    grep -F 'bl\x1b[31mue' shown
    grep "non-finite loss in update 60, first in head (Head), at .*pictures.py:$(planted "$PICTURES" nan)" run.err
    found run ".[0] | .cause == \"non-finite\" and .line == $(planted "$PICTURES" nan) and (.evidence | contains(\"log() made NaN\"))"
}

run_tests
