#!/bin/sh
# Trains under Slurm, with a rank for each task. Two minutes before its time is up, the job saves a
# checkpoint and requeues itself. Give the job's resources on the command line:
#
#     sbatch --nodes=2 --ntasks-per-node=4 --gpus-per-node=4 train.slurm runs/bert bert.cfg
#
#SBATCH --time=4:00:00 --signal=TERM@120 --requeue --open-mode=append
set -eu
run=${1:?give the folder of the run, then what stoker train takes}
shift
export SRUN_CPUS_PER_TASK="${SLURM_CPUS_PER_TASK:-1}" # srun does not inherit it
if [ -f "$run/status.json" ]; then
    srun --mpi=pmix stoker resume "$run" || failure=$?
else
    srun --mpi=pmix stoker train "$@" --run-dir "$run" || failure=$?
fi
if stoker ctl "$run" status | grep -q '"state": *"stopped"'; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "${failure:-0}"
