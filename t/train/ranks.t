#!/usr/bin/env bash
# Training on several ranks. The GPUs here are emulated, and so is NCCL.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"

# follow COUNTS RECIPE SETTING...: that many ranks give the curves of one, the validation's included.
follow() {
    local count settings=("${@:3}" train.max_steps=14 eval.every=7)
    rm -rf one
    STOKER_DEVICE=cpu learn one "$2" "${settings[@]}"
    for count in $1; do
        rm -rf many
        mpirun -n "$count" stoker train "$2" "${settings[@]/#/--set=}" --run-dir many --json >many.json 2>many.log
        holds many.json ".ranks == $count"
        close_runs one many 1e-4
    done
}

# pid_of RANK: among the processes of this test.
pid_of() {
    local pid
    for pid in $(processes_of "$STOKER_SCRATCH"); do
        if grep -qszx "OMPI_COMM_WORLD_RANK=$1" "/proc/$pid/environ"; then echo "$pid"; fi
    done
}

# An epoch of the table ends in a batch of one row, which leaves the other ranks with none.
it_follows_one_rank_with_batch_norm_and_sam() {
    with_mpi
    follow '2 3' mlp.cfg
    follow 3 mlp.cfg optimizer.kind=asam optimizer.base=sgd 'optimizer.groups={ a = { layers = "layer 2"; frozen = true; }; }'
}

it_follows_one_rank_with_helen_and_cross_layers() {
    slow --sanitize
    with_mpi
    follow '2 3' log.cfg optimizer.kind=helen model.kind=deepfm train.batch_size=133
    follow 2 log.cfg optimizer.kind=helen optimizer.perturb_net=true model.kind=dcn model.embed_reg=1e-3 model.embedding=100 model.hidden=900
}

it_follows_one_rank_with_bert() {
    with_mpi
    follow '2 3' bert.cfg
    follow 3 corpus.cfg
}

it_follows_one_rank_in_translation() {
    with_mpi
    follow '2 3' pairs.cfg train.batch_tokens=90 train.accumulate=2 train.epochs=3 eval.beam=2 data.test=valid.en,valid.fr
}

# These models have over a million weights, so each rank has a part of the optimizer.
it_follows_one_rank_with_a_sharded_optimizer() {
    slow
    with_mpi
    follow '2 3' mlp.cfg model.hidden=1030,1030 optimizer.kind=adamw optimizer.lr=1e-4 optimizer.eps=1e-4 optimizer.clip_norm=0.1 log.histograms_every=5
    follow 3 log.cfg model.hidden=1030,1030 optimizer.kind=bertadam optimizer.lr=1e-4 optimizer.eps=1e-4
    follow 2 log.cfg model.hidden=1030,1030 optimizer.lazy=true optimizer.lr=1e-4 optimizer.eps=1e-4
    follow 2 bert.cfg model.feed_forward=17000 optimizer.lr=1e-4 optimizer.eps=1e-4
}

it_resumes_a_sharded_optimizer_on_any_number_of_ranks() {
    slow --sanitize
    with_mpi
    write_log
    local count job=(log.cfg --set 'model.hidden=1030,1030' --set train.max_steps=14 --set eval.every=7 --lr 1e-4 --set optimizer.eps=1e-4 --ranks 2)
    stoker train "${job[@]}" --run-dir whole
    stoker train "${job[@]}" --run-dir stopped --set "$(script 5 stop)"
    for count in 1 2 3; do
        cp -a stopped "on$count"
        stoker resume "on$count" --ranks $count
        close_runs whole "on$count" 1e-4
    done
    same_runs whole on2
}

it_sums_by_nccl_on_emulated_gpus() {
    slow --sanitize
    with_mpi
    emulate
    follow 3 mlp.cfg
    grep '3 ranks of cuda:0' many.log
    follow 2 log.cfg optimizer.kind=helen train.batch_size=10 data.valid_share=0.02
}

it_steers_all_ranks_and_resumes_on_any_number() {
    with_mpi
    local settings=(--set train.epochs=3 --set model.norm=batch --set optimizer.kind=sgd --set checkpoint.every=10 --set checkpoint.keep=9)
    train whole "${settings[@]}" --ranks 2 --set "$(script 20 'lr 0.05')"
    start_paused run 25 "${settings[@]}" --ranks 2
    stoker ctl run rollback 20
    stoker ctl run lr 0.05
    stoker ctl run eval
    stoker ctl run stop
    cp -a run other
    stoker resume run --detach
    await_state run paused
    finish run
    same_runs whole run
    stoker resume other --ranks 1 --detach
    await_state other paused
    finish other
    close_runs whole other 1e-4
    grep 'was on 2 ranks of cpu x1' other/run.log
}

it_ends_when_a_rank_is_killed_and_resumes_exactly() {
    with_mpi
    local settings=(--set train.epochs=3 --set checkpoint.every=10 --ranks 2) status=0
    train whole "${settings[@]}"
    stoker train "${SMALL[@]}" "${settings[@]}" --set "$(script 25 pause)" --run-dir run --json >run.json 2>run.log &
    await_state run paused
    kill -KILL "$(pid_of 1)"
    wait $! || status=$?
    test $status != 0 || holds run.json '.state == "stopped"'
    grep -E 'stoker: .*rank 1' run.log
    grep 'rank 1' run/run.log
    stoker resume run --detach
    eventually status_is run '.state == "paused" or .state == "finished"'
    status_is run '.state == "finished"' || finish run
    same_runs whole run
}

it_gives_up_on_a_silent_rank_and_saves() {
    slow --sanitize
    with_mpi
    STOKER_RANK_TIMEOUT=3 mpirun -n 2 stoker train "${SMALL[@]}" "${FOREVER[@]}" --run-dir run 2>log &
    eventually status_is run '.step > 10'
    kill -STOP "$(pid_of 1)"
    not wait $!
    grep 'stoker: rank 1: no word from it for 3 s' log
    status_is run '.state == "failed" and .saved_step >= .step - 1'
}

it_saves_when_a_rank_is_silent_in_a_validation_and_resumes_with_that() {
    slow --sanitize
    with_mpi
    cat >freeze.c <<'END'
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <stoker.h>
static void freeze(void *context, StokerRun *run, StokerEvent event)
{
    char pid[32];
    FILE *file = fopen("silent", "r");
    if (file && fgets(pid, sizeof pid, file))
        kill(atoi(pid), SIGSTOP);
}
int stoker_plugin(StokerRun *run, const char *argument)
{
    return stoker_on(run, STOKER_BEFORE_VALIDATION, 0, 0, freeze, NULL);
}
END
    cc -shared -fPIC -I"$TESTS/../engine" freeze.c -o freeze.so
    local job=("${SMALL[@]}" --set train.epochs=2 --set 'callbacks=({library = "freeze.so";})')
    mpirun -n 2 stoker train "${job[@]}" --run-dir whole
    STOKER_RANK_TIMEOUT=3 mpirun -n 2 stoker train "${job[@]}" --set "$(script 6 pause)" --run-dir run &
    await_state run paused
    pid_of 1 >silent
    stoker ctl run continue
    not wait $!
    rm silent
    status_is run '.state == "failed" and .saved_step == 20'
    stoker resume run --ranks 2
    same_runs whole run
}

it_goes_back_to_a_checkpoint_when_a_shard_is_lost() {
    slow --sanitize
    with_mpi
    local job=("${SMALL[@]}" --set 'model.hidden=1030,1030' --set train.max_steps=12 --set checkpoint.every=4 --set optimizer.lr=1e-4)
    mpirun -n 2 stoker train "${job[@]}" --run-dir whole
    STOKER_RANK_TIMEOUT=3 mpirun -n 2 stoker train "${job[@]}" --set "$(script 6 pause)" --run-dir run 2>log &
    await_state run paused
    kill -STOP "$(pid_of 1)"
    not wait $!
    grep 'stoker: rank 1: no word from it for 3 s' log
    stoker resume run --ranks 2 --detach
    eventually status_is run '.state == "paused" or .state == "finished"'
    status_is run '.state == "finished"' || finish run
    same_runs whole run
}

it_names_the_rank_whose_data_differs() {
    with_mpi
    mkdir other
    sed 9d table.csv >other/table.csv
    ln -s /proc/self/cwd/table.csv own.csv
    not mpirun -n 1 stoker train own.csv --target label : -n 1 -wdir other stoker train own.csv --target label 2>log
    grep "stoker: rank 1: its copy of .*own.csv" log
    not compgen -G 'runs/*'
    refuses 2 'has no column "nope"' stoker train table.csv --target nope --ranks 2
    refuses 2 'to a file first' stoker train <(cat table.csv) --target label --ranks 2
}

it_is_alone_in_a_batch_script() {
    SLURM_NTASKS=4 SLURM_PROCID=0 train run --set train.epochs=1
    holds run.json '.ranks == 1'
    SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=2 train task --set train.epochs=1
    holds task.json '.ranks == 1'
}

# preload CODE: a library, first.so, in which that code stands in for the logarithm in the loss.
preload() {
    printf '#include <stdio.h>\n#include <unistd.h>\nfloat log1pf(float x) { %s; return 0; }\n' "$1" | cc -shared -fPIC -x c - -o first.so
}

it_logs_what_its_ranks_print() {
    with_mpi
    preload 'static int said; if (!said++) fputs("NCCL INFO hello\n", stderr)'
    LD_PRELOAD=$PWD/first.so train run --ranks 2 --set train.max_steps=1 --set optimizer.lr=0 --set train.on_nonfinite=skip
    test "$(grep -c 'NCCL INFO hello' run/run.log)" = 2
}

it_gives_up_on_an_all_reduce_that_hangs() {
    slow --sanitize
    with_mpi
    preload 'for (;;) pause()'
    local command=(stoker train "${SMALL[@]}" --run-dir run)
    STOKER_ALL_REDUCE_TIMEOUT=2 not mpirun -n 1 "${command[@]}" : -n 1 env LD_PRELOAD="$PWD/first.so" "${command[@]}" 2>log
    grep 'an all-reduce has not ended in 2 s' log
}

it_shows_each_rank_and_rests_while_paused() {
    with_mpi
    open_terminal 120 30
    enter stoker train "${SMALL[@]}" "${FOREVER[@]}" --ranks 2 --run-dir run
    shows '2 ranks, +[0-9]+% waiting'
    press 5
    shows 'rank 1 .* ex/s .* [0-9]+%'
    press Space
    await_state run paused
    eventually grep -q nanosleep "/proc/$(pid_of 1)/wchan"
    press d
    shows 'goes on in the background'
    stoker ctl run stop
    eventually not pid_of_exists
}

pid_of_exists() {
    test -n "$(pid_of 0)$(pid_of 1)"
}

run_tests
