#!/usr/bin/env bash
# The list of runs, tags, and removing runs.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"

three_runs() {
    stoker train "${SMALL[@]}" --epochs 3 --name good --lr 0.02 --tag keep
    stoker train "${SMALL[@]}" --epochs 3 --name slow --lr 1e-5 --tag keep --tag odd
    stoker train "${SMALL[@]}" --epochs 3 --name fair --lr 0.002 --batch-size 40
}

listed() {
    stoker runs --csv "$@" | tail -n +2 | cut -d, -f1 | sed 's,runs/,,; s/-1$//' | paste -sd' '
}

it_shows_the_settings_that_differ_and_the_kept_score() {
    three_runs
    stoker runs >list
    grep -E '^run .*score.* lr' list
    grep batch_size list
    not grep -E 'epochs|hidden' list
    grep -E "good-1 .*loss $(printf %.4f "$(status_of good-1 .score)")" list
    stoker runs --csv | head -n 1 | grep ',optimizer.lr'
}

it_sorts_and_filters() {
    three_runs
    test "$(listed --sort score)" = 'good fair slow'
    test "$(listed --sort optimizer.lr)" = 'slow fair good'
    test "$(listed --sort lr --where 'lr>1e-4')" = 'fair good'
    test "$(listed --where 'optimizer.lr<0.01' --where train.batch_size=20)" = slow
    test "$(listed --where lr=2e-2)" = good
    test "$(listed --sort score --tag keep)" = 'good slow'
    refuses 2 'nonsense' stoker runs --sort nonsense
    refuses 2 'nonsense' stoker runs --where nonsense=1
}

it_adds_and_removes_tags() {
    three_runs
    stoker tag fair-1 odd
    stoker tag slow-1 odd --remove
    test "$(listed --tag odd)" = fair
    not stoker tag fair-1 $'red\e[31m'
}

it_removes_only_runs_that_have_ended() {
    train ended --epochs 2
    start_paused live 5
    mkdir photos
    touch photos/cat
    refuses 2 'live' stoker rm ended live
    refuses 2 'photos' stoker rm ended photos
    refuses 2 '' stoker rm .
    test -f photos/cat -a -f ended/status.json -a -f live/status.json
    stoker rm ended --checkpoints
    not compgen -G 'ended/checkpoints/*'
    stoker predict ended table.csv
    stoker rm ended
    test ! -e ended
}

it_filters_the_menu_by_a_setting() {
    three_runs
    open_terminal 120 30
    enter stoker
    shows 'slow-1 .*1e-0?5'
    press / 'lr>0.01' Enter
    eventually not on_screen slow-1
    on_screen good-1
}

run_tests
