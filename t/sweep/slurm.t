#!/usr/bin/env bash
# Sweeps and ranks under a real Slurm.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/slurm.sh
. "$TESTS/support/slurm.sh"

it_hands_trials_to_slurm_with_the_same_results() {
    slow --sanitize
    local space=("${SMALL[@]}" --epochs 9 --vary optimizer.lr=1e-4..1e-1 --trials 6 --threads 1 --json) trial
    start_slurm
    stoker sweep "${space[@]}" --run-dir here >here.json
    stoker sweep "${space[@]}" --run-dir there --launcher slurm >there.json
    holds there.json '[.trials[] | select(.state == "finished")] | length == 2'
    for trial in 1 2 3 4 5 6; do same <(results "here/trial-$trial") <(results "there/trial-$trial"); done
    same_runs "$(jq -r .best.run here.json)" "$(jq -r .best.run there.json)"
    test "$(submissions)" = 8
}

it_cancels_its_jobs_when_stopped_and_goes_on_when_resumed() {
    slow --sanitize
    start_slurm
    stoker sweep "${SMALL[@]}" --epochs 2 --vary seed=1,2 --set "$(script 10 pause)" --launcher slurm --run-dir sweep --detach
    await_state sweep/trial-1 paused
    await_state sweep/trial-2 paused
    stoker ctl sweep stop
    await_state sweep stopped
    eventually queue_is_empty
    status_is sweep/trial-1 '.state == "stopped" and .saved_step == 10'
    stoker resume sweep --json >sweep.json
    holds sweep.json 'all(.trials[]; .state == "finished")'
}

submissions() {
    scontrol show jobs | grep -c JobName=stoker-sweep
}

# With those variables, a plain squeue lists no job.
it_finds_and_cancels_its_jobs_whatever_slurm_variables_are_set() {
    slow
    start_slurm
    mkdir bin
    printf '#!/bin/sh\necho >>%s/looks\nexec %s "$@"\n' "$PWD" "$(command -v squeue)" >bin/squeue
    chmod +x bin/squeue
    PATH=$PWD/bin:$PATH SQUEUE_STATES=suspended SQUEUE_PARTITION=other SQUEUE_USERS=nobody SCANCEL_STATE=suspended \
        SBATCH_WAIT=1 SBATCH_ARRAY_INX=1-2 stoker sweep --vary x=1,2 --launcher slurm --run-dir sweep --detach -- \
        bash -c 'echo "step 1 loss={x}.5"; sleep 1000'
    eventually status_is sweep/trial-2 '.step == 1'
    eventually awk 'END { exit NR < 3 }' looks
    stoker ctl sweep stop
    eventually queue_is_empty
    test "$(submissions)" = 2
}

# --clusters needs Slurm's database, so small scripts stand for the commands of a second cluster.
it_asks_the_cluster_that_took_each_job() {
    slow --sanitize
    start_slurm
    mkdir bin
    cat >bin/sbatch <<END
#!/bin/bash
set -o pipefail
env -u SBATCH_CLUSTERS $(command -v sbatch) "\$@" | sed 's/\$/;far/'
END
    cat >bin/squeue <<END
#!/bin/bash
echo >>$PWD/looks
[ "\${!#}" = --clusters=far ] || exit 0
echo 'CLUSTER: far'
exec $(command -v squeue) "\${@:1:\$#-1}"
END
    cat >bin/scancel <<END
#!/bin/bash
[ "\$2" = --clusters=far ] && exec $(command -v scancel) "\$1"
END
    chmod +x bin/*
    PATH=$PWD/bin:$PATH SBATCH_CLUSTERS=near,far stoker sweep --vary x=1,2,3,4,5 --launcher slurm --run-dir sweep --detach -- \
        bash -c 'echo "step 1 loss={x}.5"; sleep 1000'
    eventually awk 'END { exit NR < 3 }' looks
    stoker ctl sweep stop
    eventually queue_is_empty
    test "$(submissions)" = 5
}

it_submits_a_killed_script_or_worker_again() {
    slow --sanitize
    start_slurm
    stoker sweep --vary x=1,2 --launcher slurm --run-dir sweep --detach -- bash -c \
        "echo \$\$ >>$PWD/starts-{x}; echo step 1 loss={x}.5; until [ -e $PWD/go ]; do sleep 0.05; done; echo {x} >model"
    eventually status_is sweep/trial-1 '.step == 1'
    eventually status_is sweep/trial-2 '.step == 1'
    kill -KILL "$(cat starts-1)"
    kill -TERM "$(status_of sweep/trial-2 .pid)"
    eventually awk 'END { exit NR < 4 }' starts-1 starts-2
    touch go
    await_state sweep finished
    status_is sweep/trial-2 '.state == "finished"'
    test "$(cat model)" = 1
    test "$(submissions)" = 4
}

it_passes_on_what_sbatch_refuses() {
    slow --sanitize
    start_slurm
    not env SBATCH_PARTITION=none stoker sweep "${SMALL[@]}" --vary seed=1,2 --launcher slurm 2>log
    grep -i 'sbatch failed: .*invalid partition' log
}

it_says_when_there_is_no_slurm() {
    refuses 2 'cannot run sbatch' env PATH=/nonexistent "$(command -v stoker)" sweep "${SMALL[@]}" --vary seed=1,2 --launcher slurm
    not compgen -G 'runs/*'
}

requeued() {
    scontrol show job "$1" | grep 'Restarts=1'
}

it_saves_requeues_and_resumes_with_the_script_in_etc() {
    slow
    local job recipe=("${SMALL[@]}" --epochs 3 --threads 1)
    with_mpi
    start_slurm
    needs "Slurm's PMIx plugin" grep pmix_v <(srun --mpi=list 2>&1)
    stoker train "${recipe[@]}" --ranks 2 --run-dir unbroken
    job=$(sbatch --parsable --ntasks=2 "$TESTS/../etc/train.slurm" run "${recipe[@]}" --set "$(script 25 pause)")
    eventually status_is run '.state == "paused" and .ranks == 2'
    scancel --signal=TERM "$job.0" # as --signal does before the time limit
    eventually requeued "$job"
    status_is run '.state == "stopped" and .saved_step == 25'
    # Slurm holds a requeued job back for two minutes, so a new one stands in for it.
    scancel "$job"
    sbatch --wait --ntasks=2 "$TESTS/../etc/train.slurm" run "${recipe[@]}"
    same_runs unbroken run
    eventually queue_is_empty
}

run_tests
