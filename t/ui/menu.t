#!/usr/bin/env bash
# The menu in a real terminal.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"

it_opens_a_past_run() {
    stoker train "${SMALL[@]}" --set train.epochs=2 --set note=first
    stoker train "${SMALL[@]}" --set train.epochs=3
    open_terminal
    enter stoker
    shows 'table-1 +finished +40 .* loss 0\.[0-9]+ +2 +[▁▂▃▄▅▆▇█]+ +first'
    press Down Enter
    shows 'table-1 +FINISHED'
    shows 'step 40/40'
    press m Up Space Space Enter
    shows 'train.epochs +3 +2'
    press q
    back_at_shell 0
}

it_resumes_a_lost_run_and_forks_it() {
    stoker train "${SMALL[@]}" "${FOREVER[@]}" --set "$(script 30 checkpoint 40 pause)" --detach
    await_state table-1 paused
    open_terminal
    enter stoker
    shows 'table-1 +paused'
    press x y
    shows 'stop it first'
    kill_run table-1
    shows 'table-1 +lost'
    press r
    shows 'table-1 +PAUSED'
    press f Enter optimizer.lr=0.5 Enter
    shows 'table-2 +PAUSED'
    test "$(value_at table-2 train/lr 31)" = 0.5
    press q s
    back_at_shell 0
    await_state table-2 stopped
    status_is table-1 '.state == "paused"'
}

it_hints_rename_and_delete_only_where_they_work() {
    stoker train "${SMALL[@]}" --epochs 1
    start_paused runs/live-1 5
    open_terminal 140
    enter stoker
    shows 'live-1 +paused'
    press Home
    shows 's sort  tab recipes'
    press Down
    shows 's sort  n rename  x delete  tab recipes'
    press Tab
    shows 's sort  tab recipes'
    # Deleting acts on the marked runs, and renaming on the one under the cursor.
    press Tab Up Space
    shows 's sort  n rename  tab recipes'
    press Up Space Space Up
    shows 's sort  x delete  tab recipes'
}

it_sets_other_projects_apart_and_deletes_only_its_own_files() {
    stoker train "${SMALL[@]}" --epochs 1
    touch runs/table-1/notes.txt
    STOKER_RUNS=theirs start_paused theirs/live-1 5
    open_terminal
    enter stoker attach
    shows '1 run here, 1 elsewhere'
    shows 'elsewhere: live-1 +paused'
    press x y
    shows 'did not write: notes.txt'
    test "$(ls -A runs/table-1)" = notes.txt
}

it_starts_a_recipe_or_says_why_not() {
    echo 'data = { train = "table.csv"; target = "label"; }; train = { epochs = 2; };' >good.cfg
    echo 'data = { train = "table.csv"; target = "lable"; };' >bad.cfg
    open_terminal
    enter stoker
    shows 'no runs yet'
    press Down Enter
    shows 'did not start'
    shows 'lable'
    press Enter Down Enter
    shows 'good-1 +FINISHED'
}

run_tests
