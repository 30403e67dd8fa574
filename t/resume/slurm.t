#!/usr/bin/env bash
# A script in a real Slurm job comes back by itself after a time limit or a pre-emption.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/resuming.sh
. "$TESTS/support/resuming.sh"
# shellcheck source=t/support/slurm.sh
. "$TESTS/support/slurm.sh"

has_been_requeued() {
    scontrol show job "$1" | grep -E "JobState=PENDING"
}

# slurm_job FLAG...: submits a job whose script trains slowly while the file `slowly` exists.
slurm_job() {
    start_slurm
    reference python epochs.py
    touch slowly
    plant work/epochs.py 'loss.backward()' '__import__("time").sleep(2 * __import__("os").path.exists("../slowly"))'
    printf '#!/bin/sh\nstoker run --plain python epochs.py\n' >job.sh
    STOKER_RUNS=$PWD/runs sbatch --parsable --chdir=work --output=../job.out --open-mode=append "$@" job.sh >job.id
    eventually status_is runs/epochs-1 '.step > 1'
}

comes_back() {
    eventually has_been_requeued "$(cat job.id)"
    eventually status_is runs/epochs-1 '.state == "stopped" and .saved_step == .step'
    rm slowly
    # Slurm would wait for two minutes, and refuses a start in the second in which the job has ended.
    scontrol update JobId="$(cat job.id)" StartTime=now+2
    await_state runs/epochs-1 finished
    status_is runs/epochs-1 '.resume.exact and .resume.from > 1'
    test "$(ls runs)" = epochs-1
    cp plain/epochs.py work/
    same_files
}

it_stops_before_slurms_time_limit_and_comes_back() {
    slow
    needs_torch
    slurm_job --time=1
    comes_back
    logged runs/epochs-1 'time is nearly up'
}

it_comes_back_when_slurm_ends_it_for_its_time() {
    slow
    needs_torch
    slurm_job --time=10
    scontrol update JobId="$(cat job.id)" EndTime=now
    comes_back
}

it_is_steered_from_a_login_node_through_srun() {
    slow
    needs 'root, for another host name' unshare --uts true
    start_slurm
    sbatch --output=/dev/null --wrap='stoker run --run-dir run sleep 1000'
    await_state run running
    unshare --uts sh -c 'hostname login && exec stoker ctl run pause'
    await_state run paused
    stoker ctl run stop
}

it_comes_back_after_a_more_urgent_job_has_taken_its_node() {
    slow
    needs_torch
    slurm_job
    sbatch --partition=urgent --exclusive --output=/dev/null --wrap=true
    comes_back
}

it_stays_cancelled_under_slurm() {
    slow
    needs_torch
    slurm_job
    scancel "$(cat job.id)"
    eventually queue_is_empty
    eventually is_gone runs/epochs-1
    scontrol show job "$(cat job.id)" | grep JobState=CANCELLED
}

it_starts_a_requeued_program_anew_if_it_cannot_be_resumed() {
    export SLURM_JOB_ID=7
    exits 3 stoker run sh -c 'test -e again || exit 3'
    touch again
    SLURM_RESTART_COUNT=1 stoker run sh -c 'test -e again || exit 3' 2>&1 | grep 'starts a new run'
    status_is last '.state == "finished"'
    SLURM_RESTART_COUNT=2 stoker run sh -c 'test -e again || exit 3' 2>&1 | grep 'has finished already'
}

# Two tasks of one node stand in for two machines.
it_makes_one_run_of_the_launchers_under_srun_and_comes_back() {
    slow --full
    needs_python torch
    start_slurm
    reference torchrun --standalone --nproc-per-node 2 ranks.py
    touch slowly
    plant work/ranks.py 'loss.backward()' '__import__("time").sleep(__import__("os").path.exists("../slowly"))'
    cat >job.sh <<END
#!/bin/sh
OMP_NUM_THREADS=1 srun stoker run --plain torchrun --nnodes 2 --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:$(free_port) ranks.py
END
    STOKER_RUNS=$PWD/runs sbatch --parsable --ntasks=2 --chdir=work --output=../job.out --open-mode=append job.sh >job.id
    eventually status_is runs/ranks-1 '.step > 2 and .ranks == 2'
    stoker ctl runs/ranks-1 checkpoint
    scontrol requeue "$(cat job.id)"
    eventually has_been_requeued "$(cat job.id)"
    rm slowly
    scontrol update JobId="$(cat job.id)" StartTime=now+2
    await_state runs/ranks-1 finished
    status_is runs/ranks-1 '.resume.from > 2'
    test "$(ls runs)" = ranks-1
    eventually queue_is_empty
    cp plain/ranks.py work/
    same_files
}

run_tests
