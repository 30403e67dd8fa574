#!/usr/bin/env bash
# Any terminal: locales, colours, sizes and job control.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"

# view_with SETTING...: a finished run, under those environment settings.
view_with() {
    test -d run || train run --set train.epochs=3
    tmux has-session 2>/dev/null || open_terminal
    enter env "$@" stoker view run
    shows 'update/weight'
    tmux capture-pane -pe >coloured
    tmux capture-pane -p >drawn
}

leave() {
    press q
    back_at_shell 0
    press clear Enter
}

it_chooses_glyphs_by_the_locale_or_as_told() {
    view_with TERM=xterm-256color
    grep -P '[\x{2801}-\x{28ff}]' drawn
    leave
    view_with STOKER_GLYPHS=block
    not grep -P '[\x{2801}-\x{28ff}]' drawn
    grep '▀' drawn
    leave
    view_with LC_ALL=C
    not grep -P '[^\x00-\x7f]' drawn
    grep -F '+----' drawn
}

it_uses_the_colours_that_there_are_and_no_background() {
    view_with TERM=xterm-256color
    grep -F '[38;5;' coloured
    not grep -E '\[(48;|4[0-7]m)' coloured
    leave
    view_with TERM=xterm
    not grep -F '[38;5;' coloured
    grep -F '[36m' coloured
    for setting in NO_COLOR=1 TERM=vt100; do
        leave
        view_with "$setting"
        not grep -E '\[3[0-8]' coloured
    done
}

it_draws_on_an_unknown_terminal_and_prints_on_a_dumb_one() {
    view_with TERM=no-such-terminal
    leave
    enter env TERM=dumb stoker train "${SMALL[@]}" --set train.epochs=1
    shows 'step 20: epoch 1'
}

it_keeps_the_point_in_a_decimal_comma_locale() {
    slow
    mkdir locales
    needs locales localedef -i de_DE -f UTF-8 locales/de_DE.UTF-8
    train plain --set train.epochs=1
    LOCPATH=$PWD/locales LC_ALL=de_DE.UTF-8 train german --set train.epochs=1
    same_runs plain german
    view_with "LOCPATH=$PWD/locales" LC_ALL=de_DE.UTF-8
    grep -E 'train 0\.[0-9]+' drawn
}

it_follows_a_resize_a_suspension_and_a_repaint() {
    view_with
    for size in 1x1 300x80 20x5 60x20; do tmux resize-window -x "${size%x*}" -y "${size#*x}"; done
    eventually not on_screen validation
    shows '^└─+┘$'
    tmux resize-window -x 100 -y 30
    shows validation
    press C-z
    shows Stopped
    pane_is '#{alternate_on}' 0
    press fg Enter
    shows 'update/weight'
    printf '\033[10;10Hscribble' >"$(tmux display -p '#{pane_tty}')"
    shows scribble
    press C-l
    eventually not on_screen scribble
}

it_takes_a_click() {
    view_with TERM=xterm-256color
    press -l $'\033[<0;38;29M\033[<0;38;29m'
    shows confusion
}

it_shows_wide_characters_and_escape_sequences_as_text() {
    sed -i 's/,yes$/,はい/; s/,no$/,\x1b[41mno/' table.csv
    train $'名前\e[41m' --set train.epochs=1
    open_terminal
    press 'stoker view ./*m' Enter
    shows '名前\\x1b\[41m +FINISHED'
    press 4
    shows '^│ はい +[0-9]+ +[0-9]+ +││'
    shows '\\x1b\[41mno'
    tmux capture-pane -pe >coloured
    not grep -P '\x1b\[41m' coloured
}

it_keeps_a_librarys_output_off_the_screen() {
    open_terminal
    enter env DNNL_VERBOSE=1 OMP_DISPLAY_AFFINITY=true stoker train "${SMALL[@]}" --set train.epochs=1 --threads 2 --run-dir run
    shows FINISHED
    needs 'a talkative OpenMP' grep -i affinity run/run.log
    not on_screen ffinity
}

run_tests
