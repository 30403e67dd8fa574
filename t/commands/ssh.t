#!/usr/bin/env bash
# Through a real sshd on loopback, with a connection that drops.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"

start_server() {
    PORT=$(free_port)
    /usr/sbin/sshd -f /dev/null -h "$PWD/key" -p "$PORT" -o ListenAddress=127.0.0.1 -o "PidFile=$PWD/sshd.pid" \
        -o "AuthorizedKeysFile=$PWD/key.pub" -o StrictModes=no -o PasswordAuthentication=no -E "$PWD/sshd.log" -D &
    eventually test -s sshd.pid
}

# Logs in, in a new window, and runs stoker there.
log_in() {
    local command
    command=$(printf '%q ' env -C "$PWD" "STOKER_SCRATCH=$STOKER_SCRATCH" "XDG_STATE_HOME=$XDG_STATE_HOME" "ASAN_OPTIONS=$ASAN_OPTIONS" \
        OMP_NUM_THREADS=1 LC_ALL=C.UTF-8 "$(command -v stoker)" "$@")
    tmux new-window ssh -t -F /dev/null -i key -p "$PORT" -o BatchMode=yes -o StrictHostKeyChecking=no \
        -o UserKnownHostsFile=/dev/null 127.0.0.1 "$command"
}

it_survives_a_killed_client_and_is_steered_after_a_new_login() {
    slow
    needs sshd test -x /usr/sbin/sshd
    [ "$(id -u)" != 0 ] || mkdir -p /run/sshd
    ssh-keygen -q -t ed25519 -N '' -f key
    start_server
    trap 'kill $(cat sshd.pid)' EXIT
    open_terminal
    log_in train "${SMALL[@]}" "${FOREVER[@]}" --run-dir run
    shows RUNNING
    local pid
    pid=$(status_of run .pid)
    kill -KILL "$(tmux display -p '#{pane_pid}')"
    eventually bash -c "test \$(ps -o sid= -p $pid) = $pid"
    eventually status_is run ".state == \"running\" and .step > $(status_of run .step)"

    log_in attach
    shows RUNNING
    press Space L 1e-4 Enter
    shows 'lr 2.00e-03 -> 1.00e-04'
    press E "$(($(status_of run .epoch) + 2))" Enter Space
    shows FINISHED
    test "$(curve run train/lr | tail -1)" = "$(status_of run .step),0.0001"
}

# This machine plays both parts. The login node has a host name of its own, and its ssh leads to loopback.
it_attaches_and_steers_from_a_login_node() {
    slow --sanitize
    needs sshd test -x /usr/sbin/sshd
    needs 'root, for another host name' unshare --uts true
    mkdir -p /run/sshd bin
    ssh-keygen -q -t ed25519 -N '' -f key
    start_server
    trap 'kill $(cat sshd.pid)' EXIT
    printf '#!/bin/sh\nexec %s -F /dev/null -i "%s" -p %s -o HostName=127.0.0.1 -o LogLevel=error -o BatchMode=yes %s "$@"\n' "$(command -v ssh)" \
        "$PWD/key" "$PORT" '-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null' >bin/ssh
    # shellcheck disable=SC2016  # for the script that this writes
    printf '#!/bin/sh\nexec unshare --uts sh -c '"'"'hostname login && exec stoker "$@"'"'"' sh "$@"\n' >bin/at-login
    chmod +x bin/*
    PATH=$PWD/bin:$PATH
    start_paused "it's a run" 5 "${FOREVER[@]}"
    at-login ctl "it's a run" lr 1e-4 --json | holds - '.groups[0].lr == 1e-4'
    refuses 1 'has no Python' at-login ctl "it's a run" py 1
    open_terminal
    enter at-login attach "it's a run"
    shows PAUSED
    press Space
    await_state "it's a run" running
    at-login ctl "it's a run" stop
    await_state "it's a run" stopped
}

run_tests
