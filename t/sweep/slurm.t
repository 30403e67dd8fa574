#!/usr/bin/env bash
# Sweeps and ranks under a real Slurm.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/slurm.sh
. "$TESTS/support/slurm.sh"

it_hands_trials_to_slurm_with_the_same_results() {
    local space=("${SMALL[@]}" --epochs 9 --vary optimizer.lr=1e-4..1e-1 --trials 6 --threads 1 --json) trial
    start_slurm
    stoker sweep "${space[@]}" --run-dir here >here.json
    stoker sweep "${space[@]}" --run-dir there --launcher slurm >there.json
    holds there.json '[.trials[] | select(.state == "finished")] | length == 2'
    for trial in 1 2 3 4 5 6; do same_runs "here/trial-$trial" "there/trial-$trial"; done
    test "$(scontrol show jobs | grep -c JobName=stoker-sweep)" = 8
}

it_cancels_its_jobs_when_stopped_and_goes_on_when_resumed() {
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

it_passes_on_what_sbatch_refuses() {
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
