#!/usr/bin/env bash
# A run is never tied to a terminal.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"

goes_on() {
    eventually status_is run ".state == \"running\" and .step > $(status_of run .step) + 50"
}

it_detaches_holding_none_of_the_callers_pipes() {
    local said
    said=$(stoker train "${SMALL[@]}" "${FOREVER[@]}" --run-dir run --detach 2>&1 3>&1)
    grep -x '  stoker attach run' <<<"$said"
    status_is run '.state == "running"'
    goes_on
    stoker ctl run stop
    stoker resume run --detach --json >report
    holds report '.state == "running"'
}

it_steers_through_a_very_long_path_and_finds_it_from_elsewhere() {
    local deep
    deep=$PWD/$(printf 'a-long-name-%.0s' {1..15})/run-7
    start_paused "$deep" 5
    mkdir elsewhere
    cd elsewhere || return
    stoker ctl run-7 checkpoint
    stoker runs | grep 'run-7 *paused'
    stoker ctl run-7 stop
    stoker runs --json | grep -xF '[]'
}

it_obeys_its_owner_alone() {
    needs root test "$(id -u)" = 0
    start_paused run 5
    cp "$(command -v stoker)" .
    chmod a+x "$SHARNESS_TEST_DIRECTORY"
    local stranger=(setpriv --reuid 65534 --regid 65534 --clear-groups env ASAN_OPTIONS=detect_leaks=0 ./stoker)
    refuses 1 'only its owner' "${stranger[@]}" ctl run stop
    chmod a+w run/.control
    refuses 1 'only its owner' "${stranger[@]}" ctl run stop
    "${stranger[@]}" ctl run status | grep '"state": "paused"'
}

it_shows_a_run_on_another_host_by_its_fresh_status() {
    train run --set train.epochs=1
    jq '.state = "running" | .host = "node7" | .updated = now' run.json >run/status.json
    refuses 2 'running on node7' stoker resume run
    mkdir bin
    printf '#!/bin/sh\necho "$*" >>asked\nexit 255\n' >bin/ssh
    chmod +x bin/ssh
    PATH=$PWD/bin:$PATH
    refuses 1 'log in there' stoker ctl run pause
    grep -e '-- node7 ' asked
    for host in '-oProxyCommand=touch owned' 'a;touch owned'; do
        jq --arg host "$host" '.state = "running" | .host = $host | .updated = now' run.json >run/status.json
        refuses 1 'log in there' stoker ctl run pause
    done
    not grep owned asked
    jq '.state = "running" | .host = "node7" | .updated = now - 600' run.json >run/status.json
    status_is run '.state == "lost"'
}

it_detaches_on_d_and_attaches_with_its_history() {
    watch_new_run
    press c
    shows 'checkpoint \(kept\)'
    press d
    back_at_shell 0
    shows 'stoker attach run'
    goes_on
    enter stoker attach
    shows 'checkpoint \(kept\)'
    tmux new-window "'$(command -v stoker)' attach run"
    shows RUNNING
    press Space
    shows PAUSED
    tmux previous-window
    shows PAUSED
    press C-c
    back_at_shell 0
    status_is run '.state == "paused"'
}

it_detaches_on_ctrl_z() {
    watch_new_run
    press C-z
    back_at_shell 0
    goes_on
}

it_outlives_its_terminal() {
    watch_new_run
    local pid
    pid=$(status_of run .pid)
    tmux kill-server
    eventually bash -c "test \$(ps -o sid= -p $pid) = $pid"
    goes_on
    stoker ctl run stop
}

it_outlives_the_shells_process() {
    watch_new_run
    kill -KILL "$(ps -o ppid= -p "$(status_of run .pid)")"
    shows 'stoker attach run'
    goes_on
}

it_trains_on_behind_a_frozen_terminal() {
    watch_new_run
    press C-s C-l
    goes_on
    goes_on
    stoker ctl run pause
    press C-q
    shows PAUSED
}

it_trains_on_when_no_one_reads_its_lines() {
    mkfifo pipe
    exec 9<>pipe
    stoker train "${SMALL[@]}" --set train.max_steps=1500 --set eval.every=1 --set eval.monitor= --run-dir run 2>pipe &
    await_state run finished
    test "$(wc -c <run/run.log)" -gt 100000
}

it_leaves_other_codes_descriptors_open() {
    cat >own.c <<END
#include <fcntl.h>
#include <unistd.h>
#include "stoker.h"
static int own;
static void tell(void *context, StokerRun *run, StokerEvent event) { write(own, "step\n", 5); }
int stoker_plugin(StokerRun *run, const char *argument)
{
    own = open("own.log", O_WRONLY | O_CREAT, 0666);
    return stoker_on(run, STOKER_AFTER_UPDATE, 0, 0, tell, 0);
}
END
    cc -w -shared -fPIC -I"$TESTS/../engine" own.c -o own.so
    start_paused run 5 --set train.max_steps=30 --set 'callbacks=({library = "own.so";})'
    finish run
    test "$(wc -l <own.log)" = 30
}

run_tests
