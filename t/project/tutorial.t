#!/usr/bin/env bash
# The commands of docs/tutorial.md do what it says.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"

# Prints the page's commands. A person's typing is slow, so this waits for the script before it is steered.
# Only this test's own script may be killed.
commands() {
    awk '/^```/ { inside = !inside; next } inside' "$TESTS/../docs/tutorial.md" |
        sed -e "s/^stoker ctl last checkpoint/eventually status_is last '.step > 0'\n&/" \
            -e '0,/^stoker check/s//exits 1 &/' -e 's/^stoker ctl last wait/exits 137 &/'
}

pkill() {
    pgrep "${@:2}" | grep -Fxf <(processes_of "$STOKER_SCRATCH") | xargs kill "$1"
}

it_goes_as_the_page_says() {
    slow
    needs_torch
    sed 's/default=400/default=40/' "$TESTS/../etc/tutorial.py" >train.py
    commands >commands.sh
    # shellcheck source=/dev/null
    . ./commands.sh >out
    grep -E '^train.py:[0-9]+ .*(zero|cleared)' out
    status_is train-1 '.state == "finished" and .resume.from > 0 and .best_headline > 0.9'
    grep -E 'train-2 +finished .*a rate thirty times as high' out
    grep -E '^  lr +0.001 +0.03$' out
    grep -c '"run":"runs/train-2"' report.html
}

run_tests
