#!/usr/bin/env bash
# Telling the user: --notify, --notify-command, the bell and the title.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"

start_server() {
    needs python3 python3 -c pass
    needs libcurl grep 'define HAVE_CURL_CURL_H' "$SHARNESS_BUILD_DIRECTORY/config.h"
    python3 "$TESTS/support/webhook.py" >port 2>server.log &
    eventually test -s port
    SERVER=http://127.0.0.1:$(cat port)
    export no_proxy=127.0.0.1
}

it_posts_one_message_that_each_service_shows() {
    local service
    start_server
    for service in slack discord ntfy; do
        exits 3 stoker run --run-dir "$service" --notify "$SERVER/$service/secretpath" sh -c 'echo "ValueError: <!here> *a* & b" >&2; exit 3'
    done
    jq -s . shown | holds - 'length == 3 and all(.text | test("failed at step 0.*ValueError: <!here> \\*a\\* & b$"))'
    not grep -r secretpath slack discord ntfy
    test "$(find "$XDG_STATE_HOME/stoker/notify" -type f | wc -l)" = 0
}

it_tells_a_command_that_a_run_has_paused_itself_and_has_ended() {
    stoker train "${SMALL[@]}" --run-dir run --detach --epochs 2 --set train.on_nonfinite=pause --set "$(script 10 'lr 1e30')" \
        --notify-command 'jq -c . >>told'
    eventually grep '"event":"paused"' told
    not grep -a 'jq -c' "/proc/$(status_of run .pid)/cmdline"
    stoker ctl run stop
    eventually grep '"event":"stopped"' told
    jq -s . told | holds - 'length == 2 and (.[0].message | contains("non-finite")) and .[1].state == "stopped"'
}

it_takes_its_places_from_the_users_file_and_sends_nothing_without() {
    start_server
    train quiet --epochs 1
    test ! -e shown
    mkdir -p "$HOME/.config/stoker"
    printf 'notify = "%s/slack";\nnotify_command = "cat >told";\n' "$SERVER" >"$HOME/.config/stoker/stoker.cfg"
    train run --epochs 1
    holds shown '.text | test("^run on .* finished at step 20/20, loss 0\\.[0-9]+")'
    holds told '.event == "finished" and .metrics.accuracy > 0'
    echo 'notfy = "x";' >>"$HOME/.config/stoker/stoker.cfg"
    refuses 2 'stoker.cfg:3: notfy is not a setting' stoker run true
    rm "$HOME/.config/stoker/stoker.cfg"
    refuses 2 '--notify: give an address' stoker run --notify hooks.example.org true
}

it_loses_nothing_to_a_server_that_is_down_or_refuses() {
    start_server
    train down --epochs 1 --notify "http://127.0.0.1:$(free_port)/secretpath" --notify-command 'exit 4'
    holds down.json '.state == "finished"'
    logged down 'warning: --notify: the server cannot be reached'
    logged down 'warning: --notify-command failed, with status 4'
    not grep -r secretpath down down.log
    train gone --epochs 1 --notify "$SERVER/slack/gone"
    logged gone 'HTTP status 404'
}

it_does_not_wait_for_a_slow_server_or_command() {
    slow --sanitize
    start_server
    train run --epochs 1 --notify "$SERVER/slow" --notify-command 'sleep 1000'
    holds run.json '.state == "finished"'
    logged run 'did not answer in time'
}

it_still_tells_when_a_new_host_has_taken_the_script_over() {
    mkfifo gate
    stoker run --run-dir run --detach --notify-command 'cat >told' sh -c 'cat gate'
    kill_host run
    echo >gate
    eventually holds told '.event == "finished"'
}

it_rings_and_notifies_the_terminal_and_keeps_its_title() {
    start_paused run 10 --epochs 2
    open_terminal
    tmux pipe-pane "cat >'$PWD/sent'"
    enter stoker attach run
    eventually pane_is '#{pane_title}' '25% paused run'
    not grep -a ']9;' sent
    press Space
    eventually pane_is '#{pane_title}' 'finished run'
    eventually grep -aP '\ePtmux;\e\e\]9;Stoker: run finished at step 40/40, loss [^\a]+\a\e\\\a' sent
}

run_tests
