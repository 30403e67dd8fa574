#!/usr/bin/env bash
# `stoker run` on commands that need no PyTorch.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"

# Prints a loss for each step until the file `enough` appears.
write_job() {
    cat >job.sh <<'END'
trap "exit 130" INT
step=0
until [ -e enough ]; do
    echo "step $((step += 1)): loss 0.$((1000 - step % 900))"
    sleep 0.01
done
touch ended
exit "${1:-0}"
END
}

goes_on_printing() {
    local lines
    lines=$(wc -l <run/output.log)
    eventually grep "^step $((lines + 10)):" run/output.log
}

goes_on() {
    goes_on_printing
    touch enough
    eventually test -e ended
}

it_makes_curves_of_what_is_printed_and_passes_everything_on() {
    cat >job.sh <<'END'
read -r word
for epoch in 1 2 3; do echo "Epoch $epoch/3 - loss: 0.$((9 - epoch)) - val_acc=9$epoch.5%"; done
printf '%s\377|%s\n' "$word" "$1" >&2
END
    echo typed | watched run bash job.sh '--a b'
    echo typed | bash job.sh '--a b' >alone.out 2>alone.err
    cmp alone.out run.out
    cmp alone.err run.err
    test "$(curve run script/loss | xargs)" = '1,0.8 2,0.7 3,0.6'
    status_is run '.state == "finished" and .steps == 3 and .metrics.acc == 93.5 and .script.exit_status == 0'
    stoker runs | grep -F finished
    stoker run --json true | holds - '.state == "finished"'
    refuses 2 'script' stoker predict run table.csv
    refuses 2 'no PyTorch optimizer has reported' stoker fork run
}

it_gives_the_script_the_descriptors_that_it_was_given() {
    # shellcheck disable=SC2016  # for the script
    watched run bash -c 'cat "$0" >&3; echo four >&4' <(echo substituted) 3>three 4>four
    test "$(cat three four | xargs)" = 'substituted four'
}

it_passes_on_how_a_script_has_failed() {
    exits 7 watched run bash -c 'echo "Error: no data" >&2; exit 7'
    test "$(cat run.err)" = 'Error: no data'
    status_is run '.state == "failed" and .script.exit_status == 7 and (.trouble | test("status 7: Error: no data"))'
    exits 139 watched killed bash -c 'kill -SEGV $$'
    open_terminal
    enter stoker run bash -c 'printf "Traceback\n\033[31mKeyError\033]0;title\a: lr\n"; exit 3'
    shows FAILED
    shows '│ KeyError: lr'
    press q
    back_at_shell 3
    shows '^Traceback'
    not pane_is '#{pane_title}' title
}

it_refuses_what_it_cannot_run_and_leaves_no_run() {
    refuses 127 'pyton: command not found' stoker run pyton train.py
    touch train.py
    refuses 127 'stoker run python train.py' stoker run train.py
    refuses 126 'Permission denied' stoker run --detach ./train.py
    refuses 2 optimizer.lr stoker run --set optimizer.lr=1 true
    test -z "$(ls runs)"
}

it_shows_a_prompt_and_takes_its_answer() {
    open_terminal
    # shellcheck disable=SC2016  # for the script
    enter stoker run --run-dir run bash -c 'read -rp "Overwrite? [y/n] " answer; echo "got $answer"'
    shows 'wait for input'
    shows 'Overwrite\? \[y/n\]'
    press i 'y es' Enter
    shows 'got y es'
    shows FINISHED
}

it_scrolls_and_filters_the_output() {
    open_terminal
    printf '%s\n' 'seq -f "line %g" 200; printf "10%%\r55%%\r100%%\n"; read -r' >job.sh
    enter stoker run bash job.sh
    shows RUNNING
    press 6
    shows '│ 100% '
    not on_screen '55%'
    press Home
    shows '│ line 1 '
    press / 'line 17' Enter
    shows '│ line 179 '
    not on_screen 'line 18'
    press L
    shows 'nothing to steer'
    press f
    shows 'no PyTorch optimizer has reported'
}

it_survives_a_flood_and_bounds_the_log() {
    slow --sanitize
    stoker run --run-dir run --detach bash -c 'yes "a line that says nothing at all" | head -c 100000000; echo "val loss 0.25"'
    await_state run finished
    status_is run '.metrics.loss == 0.25'
    test "$(du -sm run | cut -f1)" -le 66
}

it_pauses_and_stops_any_program() {
    write_job
    stoker run --run-dir run --detach --set train.max_steps=100000 bash job.sh
    eventually status_is run '.step > 3 and .steps == 100000'
    stoker ctl run pause
    eventually pgrep -r T -f '^bash job.sh'
    refuses 1 'nothing to steer' stoker ctl run lr up
    stoker ctl run continue
    stoker ctl run stop
    status_is run '.state == "stopped"'
    refuses 2 'no PyTorch optimizer has reported' stoker resume run
}

it_goes_on_after_a_hang_up() {
    write_job
    open_terminal
    enter stoker run --run-dir run bash job.sh
    shows script/loss
    tmux kill-server
    goes_on
    await_state run finished
}

it_goes_on_when_the_dashboard_is_killed() {
    write_job
    open_terminal
    enter stoker run --run-dir run bash job.sh
    shows script/loss
    pkill -KILL -P "$(tmux display -p '#{pane_pid}')"
    goes_on
    await_state run finished
}

it_is_taken_over_when_its_host_is_killed_and_ends_as_the_script_does() {
    write_job
    stoker run --run-dir run --detach bash job.sh 3
    eventually status_is run '.step > 3'
    stoker ctl run pause
    kill_host run
    kill_host run
    status_is run '.state == "running"'
    refuses 2 'stop it first' stoker rm run
    refuses 2 'already running' stoker resume run
    stoker run --run-dir next --detach --queue true
    eventually status_is next '.phase == "waiting for run"'
    goes_on
    exits 3 stoker ctl run wait
    status_is run '.state == "failed" and .script.exit_status == 3'
    same <(curve run script/loss | cut -d, -f1) <(seq "$(wc -l <run/output.log)")
    await_state next finished
}

it_takes_a_command_right_after_its_host_has_died() {
    write_job
    stoker run --run-dir run --detach bash job.sh
    eventually status_is run '.step > 3'
    local host
    host=$(status_of run .pid)
    kill -KILL "$host"
    eventually not test -e "/proc/$host/fd/0"
    stoker ctl run stop
    status_is run '.state == "stopped" and .script.exit_status == 130'
    refuses 1 'is stopped, not live' stoker ctl run pause
    not grep resume "$STOKER_SCRATCH/err"
}

it_records_an_end_that_the_host_did_not_live_to_see() {
    write_job
    stoker run --run-dir run --detach bash job.sh
    eventually status_is run '.step > 3'
    local host
    host=$(status_of run .pid)
    kill -STOP "$host"
    goes_on
    kill -KILL "$host"
    await_state run finished
    status_is run ".step == $(wc -l <run/output.log)"
    test "$(stat -c %a run/output.log)" = 600
}

# signalled SIGNAL COMMAND...: starts it as the run SIGNAL, and sends Stoker that signal. $! is Stoker.
signalled() {
    stoker run --run-dir "$1" "${@:2}" >"$1.out" &
    eventually grep up "$1.out"
    kill "-$1" $!
}

it_passes_signals_on_and_ends_with_the_status_of_the_script() {
    needs python3 python3 -c pass
    cat >handlers.py <<'END'
import os, signal, sys
def handle(number, _):
    print(signal.Signals(number).name, "in", role, flush=True)
    sys.exit(number + 40)
for number in signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2:
    signal.signal(number, handle)
role = "main" if os.fork() else "worker"
if role == "main":
    print("up", flush=True)
signal.pause()
END
    local signal
    for signal in TERM USR1 USR2; do
        signalled "$signal" python3 handlers.py
        exits $(($(kill -l "$signal") + 40)) wait $!
        test "$(xargs <"$signal.out")" = "up SIG$signal in main"
    done
    status_is TERM '.state == "stopped" and .script.exit_status == 55'
    rm -r USR1 USR1.out TERM TERM.out
    # Through a shell, which must not go on to its next command after SIGTERM.
    signalled USR1 sh -c 'python3 handlers.py; exit $?'
    exits 50 wait $!
    signalled TERM sh -c 'python3 handlers.py; touch published'
    exits 143 wait $!
    eventually grep 'SIGTERM in main' TERM.out
    not test -e published
}

it_sends_no_second_signal_after_its_host_has_died() {
    cat >job.sh <<'END'
trap 'echo INT' INT
trap 'echo TERM' TERM
echo up
until [ -e enough ]; do read -rt 0.01 <> <(:); done
exit 5
END
    signalled TERM bash job.sh
    eventually grep TERM TERM.out
    eventually holds TERM/script.json '.stop.sent > 0'
    kill_host TERM
    eventually logged TERM 'taken the script over'
    touch enough
    await_state TERM stopped
    test "$(xargs <TERM.out)" = 'up TERM'
}

it_does_not_kill_a_script_that_has_no_handler_for_sigusr1() {
    signalled USR1 sh -c 'echo up; exec sleep 1000'
    kill -USR2 $!
    exits 140 wait $!
}

is_in_foreground() {
    [[ $(ps -o stat= -p "$1") = *+* ]]
}

it_lets_a_plain_script_use_the_terminal() {
    needs python3 python3 -c pass
    open_terminal
    enter stoker run --plain --run-dir run python3 -c \
        'import getpass, signal; print(len(getpass.getpass("Secret: ")), input("Name: "), open("/dev/tty").isatty()); signal.pause()'
    shows '^Secret:'
    press hunter2 Enter
    shows '^Name:'
    press Ada Enter
    shows '^7 Ada True'
    not on_screen hunter2
    # Stoker has the terminal back, so it is Stoker that Ctrl-C stops.
    eventually is_in_foreground "$(status_of run .pid)"
    press C-c
    back_at_shell 130
    status_is run '.state == "stopped"'
}

it_outlives_a_hang_up_of_the_terminal_that_it_shares() {
    write_job
    open_terminal
    enter stoker run --plain --run-dir run bash job.sh
    shows 'step 3:'
    press C-z
    shows Stopped
    eventually pgrep -r T -f '^bash job.sh'
    enter fg
    goes_on_printing
    tmux kill-server
    goes_on
    await_state run finished
}

it_chains_to_the_sitecustomize_of_the_user_and_leaves_no_trace() {
    needs python3 python3 -c pass
    mkdir own
    echo 'print("own")' >own/sitecustomize.py
    local probe='import os, sys; print(sys.path, sys.modules["sitecustomize"].__file__,
        [fd for fd in map("/proc/self/fd/{}".format, os.listdir("/proc/self/fd"))
         if os.path.exists(fd) and not os.path.realpath(fd).endswith("/resume/stacks")])'
    export PYTHONPATH=$PWD/own
    watched run python3 -c "$probe"
    python3 -c "$probe" | same - run.out
    watched isolated python3 -I -c pass
    logged isolated "warning: -I shuts Stoker's agent out"
    SECRET=hunter2 watched environment env
    same <(SECRET=hunter2 env | grep -vE '^(_|PYTHONPATH)=' | sort) <(grep -vE '^(_|PYTHONPATH|PYTHONHASHSEED|STOKER_(AGENT|RESUME.*|CHECK|RERUN|RUN_UP|LAST_ALIVE))=' environment.out | sort)
    not grep -r hunter2 environment --exclude output.log
}

run_tests
