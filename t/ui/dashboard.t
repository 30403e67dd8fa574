#!/usr/bin/env bash
# The dashboard in a real terminal: its keys, and the ways out of it.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"

rate_is() {
    eventually status_is run "(.groups[${2:-0}].lr / ($1) - 1 | fabs) < 1e-9"
}

it_changes_the_rate_saves_and_pauses_by_key() {
    watch_new_run
    shows 'epoch +[0-9]+/1000000'
    shows 'layer 2 .*[▁▂▃▄▅▆▇█]'
    press 4
    shows 'step +loss +accuracy +auc'
    press 1 +
    rate_is 0.0025
    press - -
    rate_is 0.0016
    press L 3e-4 Enter
    shows 'lr 1.60e-03 -> 3.00e-04'
    press u
    rate_is 0.0016
    press Space
    shows PAUSED
    local step
    step=$(status_of run .step)
    press c
    shows "saved at $step,"
    test -f "run/checkpoints/step-$step.safetensors"
    press e
    shows "step $step: loss"
    shows "saved at $step, [1-9][0-9]* s ago"
    status_is run ".step == $step"
    test "$(curve run train/loss | wc -l)" = "$step"
    press Space
    eventually status_is run ".step > $step"
    test "$(value_at run train/lr $((step + 1)))" = 0.0016
}

it_steers_one_group_and_the_length() {
    watch_new_run --set optimizer.groups.top.layers=output --set "$(script 30 pause)"
    shows PAUSED
    press g Down Down Enter +
    rate_is 0.0025 1
    rate_is 0.002 0
    press E 2 Enter Space
    shows 'FINISHED'
    shows 'step 40/40'
}

it_leaves_a_checkpoint_and_a_summary_on_one_ctrl_c() {
    watch_new_run
    eventually status_is run '.step > 0'
    press C-c
    back_at_shell 0
    shows 'run stopped at step'
    test -f "run/checkpoints/step-$(status_of run .step).safetensors"
}

it_asks_before_quitting() {
    watch_new_run
    press '?'
    shows 'space +pause, continue'
    press Escape
    eventually not on_screen 'pause, continue'
    press q
    shows 'save and stop'
    press c
    eventually not on_screen 'save and stop'
    status_is run '.state == "running"'
    press q Enter
    back_at_shell 0
    status_is run '.state == "stopped" and .saved_step == .step'
}

it_stays_open_after_the_run_and_lets_go_of_it() {
    open_terminal 80 24
    enter stoker train "${SMALL[@]}" --set train.epochs=2 --run-dir run
    shows FINISHED
    stoker resume run --set train.epochs=3
    shows 'step 60/60'
    shows FINISHED
    press q
    back_at_shell 0
    shows 'run finished at step'
}

it_names_the_phase_while_data_loads_and_then_the_error() {
    mkfifo slow.csv
    open_terminal 160 30
    enter stoker train slow.csv --target lable
    shows 'STARTING +reading slow.csv'
    cat table.csv >slow.csv
    back_at_shell 2
    shows 'did you mean "label"'
    not compgen -G 'runs/*'
}

it_leaves_at_once_on_a_second_interrupt() {
    mkfifo slow.csv
    open_terminal
    enter stoker train slow.csv --target label
    shows STARTING
    interrupted() { press C-c; pane_is '#{pane_current_command}' bash; }
    eventually interrupted
    status_is last '.state == "lost"'
}

it_pauses_on_a_non_finite_loss_and_offers_a_rollback() {
    watch_new_run --set "$(script 20 checkpoint 30 pause)"
    shows PAUSED
    press L 1e30 Enter c Space
    shows 'non-finite .* first in .*r: rollback'
    press r
    shows 'step 20'
    press Enter
    eventually status_is run '.step == 30 and .state == "paused" and (.groups[0].manual - 1 | fabs) < 0.01'
}

it_restores_the_terminal_when_the_run_is_killed() {
    watch_new_run
    kill_run run
    back_at_shell 137
}

run_tests
