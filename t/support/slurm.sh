# shellcheck shell=bash
# Starts a one-node Slurm cluster for one test, with its own key, sockets and ports.

node_is_idle() {
    test "$(sinfo --noheader --format=%t)" = idle
}

queue_is_empty() {
    test -z "$(squeue --noheader)"
}

start_slurm() {
    local home=$STOKER_SCRATCH/slurm host
    PATH=$PATH:/usr/sbin
    needs 'Slurm and munge' hash slurmctld slurmd munged
    needs 'root, for slurmd' test "$(id -u)" = 0
    host=$(hostname -s)
    mkdir -p "$home"/{state,spool}
    mungekey --create --keyfile "$home/key"
    munged --force --key-file="$home/key" --socket="$home/munge" --pid-file="$home/munged.pid" \
        --log-file="$home/munged.log" --seed-file="$home/seed"
    export SLURM_CONF=$home/slurm.conf
    cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=$(free_port)
SlurmdPort=$(free_port)
SlurmUser=root
AuthInfo=socket=$home/munge
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MailProg=/bin/true
NodeName=$host NodeAddr=127.0.0.1 CPUs=4
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
PartitionName=all Nodes=ALL Default=YES
PartitionName=urgent Nodes=ALL PriorityTier=2
END
    slurmctld -D &
    slurmd -D &
    eventually node_is_idle
}
