#!/usr/bin/env bash
# Every kind of run publishes what it refuses, and `ctl`, its help and the menu follow that.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"

# Each command that the run's status refuses gets that very reason from the run.
refuses_as_published() {
    local command
    local -A arguments=([lr]=up [epochs]=1 [steps]=1 [input]=x [drop]=1 [set]=note=x [py]=1)
    for command in $(status_of "$1" '.cannot | del(.resume, .fork) | keys[]'); do
        refuses 1 "$(status_of "$1" ".cannot[\"$command\"]")" stoker ctl "$1" "$command" ${arguments[$command]:+"${arguments[$command]}"}
    done
}

it_publishes_what_a_built_in_run_refuses() {
    start_paused run 3
    status_is run '.cannot | keys == ["input", "profile", "py", "stack"]'
    refuses_as_published run
    stoker train "${SMALL[@]}" --run-dir queued --queue --detach
    status_is queued '.can - ["resume", "fork"] == ["stop"]'
    refuses_as_published queued
    finish run
    status_is run '.can == ["resume", "fork"]'
    eventually stoker rm run --checkpoints
    status_is run '.can == ["fork"] and (.cannot.resume | test("last checkpoint is gone"))'
}

it_publishes_what_a_script_refuses_under_both_keys() {
    stoker run --run-dir run --detach sleep 1000
    status_is run '.can == ["pause", "continue", "stop", "input", "stack", "profile"] and .script.can == .can and .script.cannot == .cannot'
    refuses_as_published run
    stoker ctl run --help >shown
    grep -E '^  pause ' shown
    grep -E '^    drop +a script reads its own data' shown
    not grep -E '^  drop ' shown
    stoker ctl run stop
}

it_publishes_what_a_sweep_refuses() {
    stoker sweep "${SMALL[@]}" --vary optimizer.lr=0.1,0.01 --set "$(script 3 pause)" --jobs 1 --run-dir sweep --detach
    status_is sweep '.can == ["pause", "continue", "checkpoint", "stop", "resume"]'
    status_is sweep ".cannot.lr == \"a sweep does not take \`lr\`; that is for one of its trials\""
    refuses_as_published sweep
    stoker ctl sweep stop
}

it_fills_in_what_a_stored_status_lacks() {
    cp -R "$TESTS/format-1/mlp" built-in
    status_is built-in '.can == ["resume", "fork"] and .trouble_id == ""'
    stoker run --run-dir script true
    jq 'del(.can, .cannot, .script.cannot.fork, .trouble_id) | .state = "failed" |
        .trouble = "non-finite loss in update 3, which has reached the weights"' script/status.json >stored
    mv stored script/status.json
    status_is script '.can == [] and (.cannot.fork | test("an earlier Stoker")) and .trouble_id == "non-finite-weights"'
}

it_gives_the_trouble_of_a_failed_script_an_id() {
    exits 2 stoker run --run-dir usage sh -c 'echo "usage: a.py [-h]"; echo "a.py: error: no --lr"; exit 2'
    status_is usage '.trouble_id == "usage"'
    exits 1 stoker run --run-dir memory sh -c 'echo "CUDA out of memory"; exit 1'
    status_is memory '.trouble_id == "out-of-memory"'
    exits 137 stoker run --run-dir killed sh -c 'kill -KILL $$'
    status_is killed '.trouble_id == "out-of-memory"'
    exits 1 stoker run --run-dir other sh -c 'echo "non-finite loss"; exit 1'
    status_is other '.trouble_id == ""'
}

it_says_that_a_fork_which_was_stopped_in_the_queue_never_began() {
    start_paused run 3
    stoker fork run --run-dir fork --queue --detach
    stoker ctl fork stop | grep 'stopped at step 0'
    status_is fork '.can == []'
    refuses 2 'the run never began' stoker resume fork
}

it_hints_in_the_menu_only_at_what_the_selected_run_takes() {
    mkdir runs
    train runs/ended --set "$(script 3 stop)"
    start_paused runs/live 3
    stoker run --run-dir runs/script true
    open_terminal
    enter stoker
    shows 'space select +/ filter'
    press Down
    shows 'space select +f fork +/ filter'
    press Down
    shows 'space select +r resume +f fork'
    press Tab
    shows 'space select +/ filter'
}

it_completes_the_commands_that_the_run_takes() {
    completions() {
        local COMP_WORDS=(stoker "$@") COMP_CWORD=$# COMPREPLY
        _stoker stoker
        echo "${COMPREPLY[*]}"
    }
    # shellcheck source=etc/stoker.bash
    . "$TESTS/../etc/stoker.bash"
    stoker run --run-dir run --detach sleep 1000
    test "$(completions ctl run '')" = 'status wait pause continue stop input stack profile'
    test "$(completions ctl absent e)" = 'eval epochs'
    test "$(completions ctl run lr '')" = 'up down undo'
    test "$(completions ctl run rollback '')" = best
    stoker ctl run stop
}

it_completes_commands_flags_and_runs_in_zsh() {
    needs zsh command -v zsh
    mkdir -p runs/mnist-1
    open_terminal
    enter zsh -f
    press "fpath=($TESTS/../etc \$fpath); autoload compinit; compinit -uD; PS1='zsh> '" Enter
    shows '^zsh>'
    press 'stoker repo' Tab
    shows 'zsh> stoker report'
    press 'mn' Tab
    shows 'stoker report mnist-1'
    press -l -- '--outp'
    press Tab
    shows 'stoker report mnist-1 --output'
}

run_tests
