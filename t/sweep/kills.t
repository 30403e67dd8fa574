#!/usr/bin/env bash
# What a sweep of a script does when one of its processes is killed, and how it keeps within memory.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

# Starts two trials that note their process in starts-N, and wait halfway for the file `go`.
start_waiting() {
    cat >waits.sh <<END
echo \$\$ >>$PWD/starts-\$1
echo "step 1 loss=9.5"
until [ -e $PWD/go ]; do sleep 0.03; done
echo "step 2 loss=\$1.5"
echo "\$1" >model
END
    stoker sweep --vary x=1,2 --jobs 2 --run-dir sweep --detach -- bash waits.sh '{x}'
    eventually status_is sweep/trial-1 '.step == 1'
    eventually status_is sweep/trial-2 '.step == 1'
}

has_started() {
    test "$(wc -l <"starts-$1")" = "$2"
}

is_gone() {
    not kill -0 "$1"
}

# ends_well STARTS: the first trial was started that often, and has won.
ends_well() {
    touch go
    await_state sweep finished
    eventually stoker resume sweep --json >sweep.json
    holds sweep.json '[.trials[] | [.state, .score]] == [["finished", 1.5], ["finished", 2.5]]'
    has_started 1 "$1"
    has_started 2 1
    test "$(cat model)" = 1
}

it_starts_a_killed_script_again() {
    start_waiting
    kill -KILL "$(cat starts-1)"
    eventually has_started 1 2
    kill -TERM "$(tail -n 1 starts-1)"
    eventually has_started 1 3
    ends_well 3
}

it_starts_a_trial_again_whose_worker_was_told_to_end() {
    start_waiting
    kill -TERM "$(status_of sweep/trial-1 .pid)"
    eventually has_started 1 2
    ends_well 2
}

it_lets_the_script_of_a_killed_worker_go_on() {
    local worker
    start_waiting
    worker=$(status_of sweep/trial-1 .pid)
    kill -KILL "$worker"
    eventually is_gone "$worker"
    ends_well 1
}

it_takes_in_a_script_that_has_outlived_the_sweep_and_its_worker() {
    local worker
    start_waiting
    worker=$(status_of sweep/trial-1 .pid)
    kill_run sweep
    kill -KILL "$worker"
    touch go
    eventually is_gone "$(cat starts-1)"
    stoker resume sweep
    ends_well 1
}

it_starts_a_script_again_that_was_killed_with_the_sweep() {
    start_waiting
    kill_run sweep
    kill -KILL "$(cat starts-1)"
    await_state sweep/trial-1 failed
    stoker resume sweep --detach
    ends_well 2
}

it_leaves_a_trial_that_someone_has_stopped_until_it_is_resumed() {
    start_waiting
    stoker ctl sweep/trial-1 stop
    touch go
    await_state sweep finished
    has_started 1 1
    test "$(cat model)" = 2
    stoker resume sweep
    ends_well 2
    not compgen -G 'model.~*'
}

# shellcheck disable=SC2016  # for the script's shell
it_gives_up_on_a_script_that_crashes_or_is_always_killed() {
    stoker sweep --vary signal=0,SEGV,KILL --json -- \
        bash -c 'ulimit -c 0; echo >>"$1/starts-$0"; echo loss=1.5; kill -$0 $$' '{signal}' "$PWD" >sweep.json
    holds sweep.json '[.trials[].state] == ["finished", "failed", "failed"] and (.trials[2].trouble | contains("again and again"))'
    has_started SEGV 1
    has_started KILL 8
}

# shellcheck disable=SC2016  # for the script's shell
it_starts_a_killed_script_with_its_files_and_if_that_fails_without() {
    stoker sweep --vary x=1,2 --json -- bash -c 'echo >>"$1/starts-$0"; [ $0 = 1 ] || mkdir out || exit 1
        echo $0 >>log; [ $(wc -l <"$1/starts-$0") != 1 ] || kill -KILL $$; echo loss=$0.5' '{x}' "$PWD" >sweep.json
    holds sweep.json 'all(.trials[]; .state == "finished")'
    same log <(printf '1\n1\n')
    test "$(cat runs/*/trial-2/files/log)" = 2
}

# Each trial holds 150 MB from before its first step, and notes how many others are running.
write_hog() {
    needs python3 hash python3
    cat >hog.py <<'END'
import glob, os, sys, time
folder, number, company = sys.argv[1], sys.argv[2], int(sys.argv[3])
os.system(f"touch {folder}/running-{number}")
held = b"x" * (150 << 20)
print("step 1 loss=1.5", flush=True)
while len(glob.glob(f"{folder}/running-*")) < company or not os.path.exists(f"{folder}/go"):
    time.sleep(0.02)
os.system(f"ls {folder}/running-* | wc -l >>{folder}/counts")
os.system(f"rm {folder}/running-{number}" if company == 1 else "true")
END
}

it_runs_a_trial_on_each_core_where_they_fit_in_memory() {
    needs 'two cores' test "$(OMP_NUM_THREADS='' nproc)" -ge 2
    write_hog
    touch go
    timeout "$PATIENCE" stoker sweep --vary x=1,2 -- python3 hog.py "$PWD" '{x}' 2
}

it_runs_no_more_trials_than_fit_in_its_cgroup() {
    slow
    local own group
    needs 'two cores' test "$(OMP_NUM_THREADS='' nproc)" -ge 2
    needs 'a build without a sanitizer' not sanitized
    write_hog
    own=/sys/fs/cgroup/memory$(sed -n 's/^[0-9]*:memory://p' /proc/self/cgroup)
    group=$own/stoker-test-$$
    needs 'a memory cgroup (version 1) of its own' mkdir "$group"
    # shellcheck disable=SC2064  # the variable is local
    trap "clean_up_group $group" EXIT
    echo $((260 << 20)) >"$group/memory.limit_in_bytes"
    (echo "$BASHPID" >"$group/cgroup.procs"
        exec stoker sweep --vary x=1,2,3 --run-dir sweep --detach -- python3 hog.py "$PWD" '{x}' 1)
    eventually grep 'so 1 runs at a time' sweep/run.log
    touch go
    await_state sweep finished
    same counts <(printf '1\n1\n1\n')
    not grep killed sweep/run.log
}

clean_up_group() {
    xargs -r kill -KILL <"$1/cgroup.procs" || true
    eventually rmdir "$1"
}

run_tests
