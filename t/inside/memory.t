#!/usr/bin/env bash
# Scripts whose memory grows or runs out.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"

HUNGRY=$TESTS/inside/scripts/hungry.py

# Makes a cgroup below the test's own, with that many bytes of memory, and names it in $CGROUP.
limit_memory() {
    local own
    own=$(awk -F: '$2 == "memory" { print "/sys/fs/cgroup/memory" $3; exit } !$2 { print "/sys/fs/cgroup" $3 }' /proc/self/cgroup)
    CGROUP=$own/stoker-test-$BASHPID
    needs 'a memory cgroup of its own' mkdir "$CGROUP"
    trap 'rmdir "$CGROUP"' EXIT
    needs 'a memory cgroup of its own' sh -c "echo $1 >$CGROUP/memory.max || echo $1 >$CGROUP/memory.limit_in_bytes"
    needs 'a machine without swap' test "$(wc -l </proc/swaps)" = 1
}

it_explains_a_kill_by_the_kernel() {
    slow --sanitize
    needs_torch
    limit_memory 1000000000
    exits 137 watched run sh -c "echo \$\$ >$CGROUP/cgroup.procs; exec python $HUNGRY killed"
    status_is run '.trouble_id == "out-of-memory" and (.trouble | startswith("the kernel"))'
    found run ".[1] | .cause == \"out-of-memory\" and .line == $(planted "$HUNGRY" killed)"
    found run '.[1].evidence | test("^Of (99.|1.0) .B, the weights take 24.* kB, .* The batch was 20000 x 4, where the usual one is 8 x 4")'
    found run '.[1].fix | contains("up to 8 x 4")'
}

it_explains_an_allocation_that_fails() {
    slow
    needs_torch
    exits 1 watched run sh -c "ulimit -v 16000000; exec python $HUNGRY refused"
    found run ".[1] | .cause == \"out-of-memory\" and .line == $(planted "$HUNGRY" refused) and (.evidence | contains(\"asked for 80\"))"
}

it_does_not_blame_the_memory_for_another_kill() {
    exits 137 watched run sh -c 'kill -KILL $$'
    found run 'map(.cause) == ["failed"]'
}

it_names_the_list_that_grows() {
    slow --sanitize
    needs_torch
    stoker run --run-dir run --detach python "$HUNGRY" leak
    eventually found run 'any(.cause == "memory-growing")'
    found run "map(select(.cause == \"memory-growing\"))[0] | .line == $(planted "$HUNGRY" leak) and (.evidence | contains(\"history\"))"
}

run_tests
