#!/usr/bin/env bash
# The findings and warnings that a script's agent sends, from the socket to the screen.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"

NO_ZERO_GRAD='{"finding": {"id": "no-zero-grad", "step": 20, "summary": "The gradients are never cleared.",
    "evidence": "Seen in 20 of 20 updates.", "fix": "Call optimizer.zero_grad() before backward().",
    "file": "train.py", "line": 41, "source": "        optimizer.step(key=k)"}}'

# Stands in for the agent. Each argument is a file to wait for, or else messages to send on a new
# connection, with a space between them.
write_sender() {
    needs python3 command -v python3
    cat >send.py <<'EOF'
import os, socket, sys, time

for word in sys.argv[1:]:
    if word.startswith("{"):
        link = socket.socket(socket.AF_UNIX)
        link.connect("\0" + os.environ["STOKER_AGENT"])
        link.recv(1)
        link.sendall(word.replace("\n", "").replace("} {", "}\n{").encode() + b"\n")
        link.close()
    while not word.startswith("{") and not os.path.exists(word):
        time.sleep(0.02)
EOF
}

it_lists_a_finding_once_with_its_line() {
    write_sender
    watched run --plain python3 send.py "$NO_ZERO_GRAD" "$NO_ZERO_GRAD" "${NO_ZERO_GRAD/41/57}" \
        '{"finding": {"id": "same-order", "summary": "Every epoch has the same order."}}' \
        '{"finding": {"id": "Not an id", "summary": "Text."}}' '{"warning": "a check has retired", "id": "check-retired"}'
    same <(stoker why run) - <<'EOF'
train.py:41  The gradients are never cleared.
  41 |         optimizer.step(key=k)
  Seen in 20 of 20 updates. Call optimizer.zero_grad() before backward().

train.py:57  The gradients are never cleared.
  57 |         optimizer.step(key=k)
  Seen in 20 of 20 updates. Call optimizer.zero_grad() before backward().

Every epoch has the same order.
EOF
    found run '.[0] | .cause == "no-zero-grad" and .step == 20 and .file == "train.py" and .line == 41 and
        .evidence == "Seen in 20 of 20 updates." and (.fix | startswith("Call optimizer"))'
    found run '.[2] | .file == null and .line == null'
    test "$(grep -c 'train.py:41  The gradients are never cleared.* Call optimizer' run.err)" = 1
    grep '"Not an id", without a valid id' run.err
    grep 'warning: a check has retired' run.err
}

it_keeps_a_findings_text_as_text() {
    write_sender
    # shellcheck disable=SC2016  # the fix must stay as it is
    watched run --plain python3 send.py '{"finding": {"id": "odd", "summary": "\u001b[2Jone\ntwo %s", "file": "\u001b]0;a.py",
        "line": 1, "source": "login(\"hf_abcdefghijklmnopqrstuvwxyzABCDEFGH\")", "fix": "$(reboot)", "retrain_with": "seed=1"}}'
    stoker why run >text
    grep -F '\x1b]0;a.py:1  \x1b[2Jone two %s' text
    not grep -P '\x1b' text run.err run/run.log
    not grep -a hf_abc text run/events.*
    found run '.[0].fix | endswith("(reboot)") and (contains("stoker") | not)'
}

it_does_not_tell_a_finding_again_under_a_new_host() {
    write_sender
    stoker run --run-dir run --detach python3 send.py "$NO_ZERO_GRAD" again "$NO_ZERO_GRAD" '{"warning": "sent", "id": "sent"}' end
    eventually found run 'length == 1'
    kill_host run
    touch again
    eventually logged run 'warning: sent'
    touch end
    await_state run finished
    found run 'length == 1'
    test "$(grep -c 'warning: .*never cleared' run/run.log)" = 1
}

it_shows_a_finding_on_the_dashboard_while_the_run_is_live() {
    write_sender
    open_terminal
    enter stoker run --run-dir run python3 send.py "$(jq -c . <<<"$NO_ZERO_GRAD")" end
    shows '^ train.py:41  The gradients are never cleared. +w why'
    press w
    shows 'Call optimizer.zero_grad'
}

it_warns_of_a_spike_in_a_scripts_updates() {
    write_sender
    local step updates=''
    for step in {1..31}; do
        updates+=$(printf ' {"group": "SGD", "step": %d, "lr": 0.1, "loss": %d, "norm": %d}' "$step" $((step < 31 ? 1 : 50)) $((step < 31 ? 1 : 900)))
    done
    watched run --plain python3 send.py '{"hello": {"rank": 0, "ranks": 1, "local_ranks": 1}}'"$updates"
    grep 'step 31: loss spike: 50' run.err
    grep 'step 31: the gradient of the model has exploded' run.err
}

it_keeps_a_trainers_finding_over_a_rollback_and_judges_a_fork_afresh() {
    start_paused run 20 --valid table.csv --set "$(script 20 pause 30 pause)"
    stoker ctl run stop
    stoker resume run --detach
    await_state run paused
    stoker ctl run rollback 0
    found run 'map(.cause) == ["split-overlap"]'
    stoker ctl run stop
    train origin --valid table.csv --set train.max_steps=20
    stoker fork origin --run-dir same --set train.max_steps=21
    found same 'map(select(.cause == "split-overlap")) | length == 1'
    write_table large.csv 1000
    sed 2,501d large.csv >other.csv
    stoker fork origin --run-dir fixed --set data.train=other.csv --set train.max_steps=21
    found fixed 'any(.cause == "split-overlap") | not'
}

run_tests
