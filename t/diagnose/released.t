#!/usr/bin/env bash
# Runs of Stoker 0.1.0 have events with no marks, and keep the findings that they had. The runs in
# format-1/findings have only the files that `why` reads, and empty checkpoints. expected.json is
# what `why` said of them when it still matched their wording. Never make them again.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

# The sentences may be reworded, but not their numbers, nor a fix that is a command.
essentials() {
    jq -c '.[] | [.run, .cause, .step, (.fix | select(startswith("stoker"))),
        [.summary + .evidence | scan("[0-9]+(?:[.][0-9]+)?")]]'
}

it_gives_old_runs_the_same_findings() {
    cp -R "$TESTS/format-1/findings" old
    cd old || return
    local run
    for run in */; do
        stoker why "${run%/}" --json
    done >found
    same <(essentials <found) <(essentials <expected.json)
    stoker why killed | grep 'Try: if memory ran out'
    stoker why usage | grep "Try: correct the script's arguments"
}

run_tests
