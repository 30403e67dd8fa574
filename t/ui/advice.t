#!/usr/bin/env bash
# Findings, trials of rates, suspect rows and the command line, in a real terminal.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"

it_fixes_a_rate_with_two_keys() {
    watch_new_run --set optimizer.lr=3 --set "$(script 200 pause)"
    shows 'learning rate is too high \(3\).* a roll back and try rates +w why'
    press w
    shows 'Try: stoker ctl run rollback 0'
    press Escape
    eventually not on_screen 'Try:'
    press a
    shows 'loss at lr 3.00e-02'
    shows '3.00e\+00 .* now'
    press Enter
    eventually status_is run '.groups[0].lr < 0.031 and .step == 200 and .metrics.loss < 0.3'
    eventually not on_screen 'too high'
}

it_opens_a_spikes_rows_and_drops_one() {
    write_broken 100
    open_terminal
    enter stoker train broken.csv --target price --valid table.csv --set model.hidden=16 --run-dir run --set "$(script 60 pause)"
    shows '1 row of the training data looks broken'
    local step
    step=$(stoker why run --json | jq '.[0].step')
    press Home
    shows 'enter rows'
    until on_screen "step ($step|$((step + 1))) "; do press Right; sleep 0.02; done
    press Enter
    shows "the rows of update $step, by loss"
    shows '^. +100 '
    press x
    shows 'dropped 1 row'
    eventually not on_screen 'looks broken'
    press Escape o
    shows 'most likely mislabelled'
    not on_screen '^. +100 '
}

it_completes_and_sends_commands() {
    watch_new_run --set "$(script 30 pause)"
    shows ': command'
    press :
    shows 'try-lr +finish +drop +set'
    press s e Tab m o d e l . d Tab 0 . 3 Enter
    shows '5 log +set model.dropout=0.3' # the answer, which would replace a later message
    press : f i n s h Enter
    shows 'did you mean finish'
    press F 5 Enter
    shows FINISHED
    status_is run '.step == 35'
}

it_zooms_with_the_wheel() {
    train run --set train.epochs=9
    open_terminal
    enter env TERM=xterm-256color stoker view run
    shows FINISHED
    press -l $'\033[<64;30;8M'
    shows 'zoom x2'
    press -l $'\033[<65;30;8M'
    eventually not on_screen 'zoom x2'
}

it_describes_the_weights_that_a_finished_run_kept() {
    head -n 40 table.csv >few.csv
    stoker train few.csv --target label --valid table.csv --set model.kind=mlp --set train.epochs=200 \
        --run-dir run --json >report
    local best loss
    best=$(jq .best_step report) loss=$(printf '%.4f' "$(jq .metrics.loss report)")
    test "$best" -lt 100
    open_terminal 120 40
    enter stoker view run
    shows "at $best: +train .* valid $loss"
    shows " $best +$loss .* best"
    shows 'baseline +0.[67]'
    shows 'warnings? explained by w'
    press 4
    shows "worst examples at step $best"
}

run_tests
