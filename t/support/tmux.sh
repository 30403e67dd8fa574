# shellcheck shell=bash
# A real terminal for the tests, with a shell in it.

open_terminal() {
    needs tmux command -v tmux
    tmux -u -f /dev/null new-session -d -x "${1:-100}" -y "${2:-30}" "env PS1='ready> ' PATH='$PATH' bash --norc --noprofile"
    shows 'ready>'
}

press() {
    tmux send-keys "$@"
}

# Types a command, quoting each of its words.
enter() {
    press -l "$(printf '%q ' "$@")"
    press Enter
}

on_screen() {
    tmux capture-pane -p >"$STOKER_SCRATCH/screen" || return 2
    grep -qE -- "$1" "$STOKER_SCRATCH/screen" || { cat "$STOKER_SCRATCH/screen" >&2; return 1; }
}

shows() {
    eventually on_screen "$1"
}

pane_is() {
    test "$(tmux display -p "$1")" = "$2"
}

# back_at_shell STATUS: the program has exited with that status, and has restored the terminal.
back_at_shell() {
    eventually pane_is '#{pane_current_command} #{alternate_on} #{cursor_flag} #{mouse_any_flag}' 'bash 0 1 0'
    # shellcheck disable=SC2016  # for the shell in the terminal
    press 'echo "exit=$? $(stty -a | grep -cE -- "-echo |-icanon")"' Enter
    shows "^exit=$1 0"
}

# watch_new_run FLAG...: trains the small model endlessly in ./run, with the dashboard open.
watch_new_run() {
    open_terminal
    enter stoker train "${SMALL[@]}" "${FOREVER[@]}" --run-dir run "$@"
    shows 'RUNNING|PAUSED'
}
