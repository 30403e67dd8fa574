#!/usr/bin/env bash
# try-lr, finish, drop, set, wait, skipped spikes, and forks onto other data.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

SHORT=(--set train.epochs=6 --set checkpoint.every=10 --set checkpoint.keep=99)
PRICES=(broken.csv --target price --valid table.csv --set model.hidden=16 --set train.batch_size=10)

best_rate() {
    tail -n +2 "$1" | grep -v inf | sort -t, -gk2 | awk -F, 'NR == 1 { print $1 }'
}

tries_without_trace() {
    rm -rf whole run
    train whole "${SHORT[@]}" "$@"
    start_paused run 33 "${SHORT[@]}" "$@"
    stoker ctl run try-lr 12 >trials
    test "$(head -n 1 trials) $(wc -l <trials)" = 'lr,loss 10'
    stoker ctl run try-lr 12 | same - trials
    finish run
    same_runs whole run
}

it_tries_rates_and_leaves_no_trace() {
    tries_without_trace --set model.norm=batch --set schedule.kind=constant --set optimizer.groups.output.frozen=true
    # The trial at the present rate is the run's own next twelve updates.
    curve run train/loss | sed -n 40,45p | awk -F, -v got="$(sed -n 6p trials | cut -d, -f2)" '{ sum += $2 } END { exit (sum / 6 - got) ^ 2 > 1e-10 }'
    tries_without_trace --set optimizer.kind=sam
}

it_finds_a_good_rate_from_a_hundred_times_off() {
    local off
    for off in 1e-4 1; do
        start_paused "$off" 0 --set optimizer.lr="$off" --set train.epochs=10
        for _ in 1 2; do
            stoker ctl "$off" try-lr >trials
            stoker ctl "$off" lr "$(best_rate trials)"
        done
        finish "$off"
        status_is "$off" '.metrics.loss < 0.2'
    done
}

it_loses_nothing_to_a_kill_or_a_stop_during_the_trials() {
    slow --sanitize
    train whole --set train.epochs=3
    start_paused run 33 --set train.epochs=3
    not stoker ctl run try-lr 100000000 &
    eventually status_is run '.phase | startswith("trying")'
    kill_run run
    status_is run '.saved_step == 33'
    stoker resume run
    same_runs whole run
    start_paused other 33 --set train.epochs=3
    stoker ctl other try-lr 100000000 2>answer &
    eventually status_is other '.phase | startswith("trying")'
    stoker ctl other stop
    eventually grep 'broken off' answer
    stoker resume other
    same_runs whole other
}

it_cools_to_zero_and_finishes() {
    start_paused run 50 --set train.epochs=100 --set optimizer.lr=0.01 --set schedule.kind=constant --set schedule.warmup=0
    stoker ctl run finish | grep 'over 10 updates, to finish at step 60'
    stoker ctl run wait | grep 'finished at step 60 of 60'
    curve run train/lr | awk -F, '{ want = $1 <= 50 ? 0.01 : 0.001 * (61 - $1) } ($2 - want) ^ 2 > 1e-16 { bad = 1 } END { exit bad || NR != 60 }'
    test -n "$(value_at run valid/loss 60)"
    stoker resume run --set train.epochs=4
    test "$(value_at run train/lr 80)" = 0.01
    train twice --set train.epochs=100 --set "$(script 50 'finish 10' 55 'finish 20')"
    curve twice train/lr | awk -F, '$1 > 51 && $2 >= last { bad = 1 } { last = $2 } END { exit bad || NR != 75 }'
}

it_waits_and_passes_on_the_exit_status() {
    start_paused run 5 --set optimizer.lr=1e30 --set optimizer.clip_norm=0 --set train.on_nonfinite=skip
    kill_run run
    refuses 1 'process is gone' stoker ctl run wait
    stoker run --detach --run-dir script sh -c 'read -r x; exit 7'
    refuses 7 'status 7' stoker ctl script wait &
    stoker ctl script input go
    wait $!
}

it_sets_at_step_0_what_a_recipe_would() {
    local settings=(loss.label_smoothing=0.2 loss.balanced=true train.batch_size=300 model.dropout=0.3 optimizer.weight_decay=0.1)
    train given "${SHORT[@]}" "${settings[@]/#/--set=}"
    start_paused run 0 "${SHORT[@]}"
    stoker ctl run set "${settings[@]}"
    finish run
    same_runs given run
}

it_sees_each_row_once_in_an_epoch_whose_batch_size_changes() {
    train run --set train.epochs=2 --set "$(script 3 'set train.batch_size=64' 5 'set train.batch_size=45 train.accumulate=2')"
    # 60 rows, 4 and 64 more, 52 and then 90, 90 and 40; and a whole epoch of five.
    holds run.json '.step == 14 and .examples == 800 and .epoch == 2'
    test "$(curve run valid/loss | cut -d, -f1 | xargs)" = '9 14'
    test "$(for step in $(seq 9); do lines_of run "$step"; done | sort -u | wc -l)" = 400
    # The cosine goes by the share of the data, which is half at step 10.
    jq -en "$(value_at run train/lr 10) - 0.001 | fabs < 1e-9"
}

it_refuses_a_setting_with_the_reason_and_the_command() {
    start_paused run 5 --set train.epochs=1
    refuses 1 "because it decides the model's layers; start a new run" stoker ctl run set model.hidden=4
    sh -c "$(cut -d'`' -f2 "$STOKER_SCRATCH/err") --set script= --json" >report
    holds report '.model | endswith("-4-1")'
    refuses 1 '`stoker fork' stoker ctl run set data.train=other.csv
    refuses 1 'did you mean model.dropout' stoker ctl run set model.dropuot=0
    refuses 1 'needs 2 numbers' stoker ctl run set train.batch_size=7 loss.class_weights=1,2,3
    refuses 1 'line 1 does not start a training row' stoker ctl run drop 1
    finish run
    train whole --set train.epochs=1
    same_runs whole run
}

it_drops_rows_and_leaves_the_others_their_batches() {
    train whole --set train.epochs=2
    local lines
    mapfile -t lines < <(lines_of whole 30 | first 3; lines_of whole 31)
    train run --set train.epochs=2 --set "$(script 20 "drop ${lines[*]}")"
    same <(lines_of run 30 | sort) <(lines_of whole 30 | tail -n +4 | sort)
    same <(lines_of run 32 | sort) <(lines_of whole 32 | sort)
    holds run.json '.examples == 800 - 23 + 1'
    write_table table.csv 3000
    start_paused many 1 --valid table.csv
    seq 2 2001 | xargs stoker ctl many drop | grep '2000 in all'
}

it_skips_the_spikes_that_olmos_rule_would() {
    write_broken 100 300
    stoker train "${PRICES[@]}" --set train.epochs=8 --set train.skip_spikes=6 --run-dir run
    paste -d, <(curve run train/loss) <(curve run train/grad_norm) | awk -F, '
        function far(x, column,  i, n, sum, squares) {
            for (i = NR > 128 ? NR - 128 : 1; i < NR; i++) { n++; sum += seen[i, column]; squares += seen[i, column] ^ 2 }
            return n >= 64 && x - sum / n > 6 * sqrt((squares - sum ^ 2 / n) / (n - 1))
        }
        far($2, 2) || far($4, 4) { print $1 } { seen[NR, 2] = $2; seen[NR, 4] = $4 }' >wanted
    test -s wanted
    same wanted <(sed -nE 's/.*step ([0-9]+): skipped a spike.*/\1/p' run/run.log)
}

# Commands by hand, a kill before their checkpoint, and a replay, against the same as a script.
repeats() {
    local all=("${PRICES[@]}" --set train.epochs=30 --set checkpoint.every=120 --set train.skip_spikes=1 "$@")
    local commands=('drop 7 100' 'set train.batch_size=270 model.dropout=0.2' 'try-lr 3' 'finish 30') command
    write_broken 100 300
    stoker train "${all[@]}" --run-dir whole --set "$(script 135 "${commands[0]}" 135 "${commands[1]}" 135 "${commands[3]}")"
    grep 'skipped a spike' whole/run.log
    stoker train "${all[@]}" --run-dir run --detach --set "$(script 135 pause 145 pause 155 stop)"
    await_state run paused
    for command in "${commands[@]}"; do stoker ctl run "$command"; done
    eventually status_is run '.step == 145 and .state == "paused"'
    kill_run run
    stoker resume run --detach
    await_state run paused
    stoker ctl run continue
    stoker ctl run wait
    stoker resume run
    same_runs whole run
    stoker replay run --run-dir again
    same_runs whole again
    same <(stoker rows whole) <(stoker rows run)
}

it_resumes_and_replays_all_of_them() {
    repeats
}

it_does_so_on_two_ranks() {
    slow --sanitize
    with_mpi
    repeats --ranks 2
}

it_changes_the_batches_of_the_other_families() {
    learn clicks log.cfg optimizer.kind=helen "$(script 5 'set train.batch_size=400' 6 stop)"
    stoker resume clicks
    stoker replay clicks --run-dir clicks2
    same_runs clicks clicks2
    learn pairs pairs.cfg train.epochs=2 train.batch_tokens=100 "$(script 5 'set train.batch_tokens=700 loss.label_smoothing=0.1' 6 'drop 3' 7 stop)"
    stoker resume pairs
    status_is pairs '.examples == 799 or .examples == 798'
    stoker replay pairs --run-dir pairs2
    same_runs pairs pairs2
    stoker demo --run-dir demo --json --set train.max_steps=4 --set train.batch_size=10 --set "$(script 2 'set train.batch_size=300')" >report
    holds report '.examples == 620'
}

it_forks_onto_a_cleaned_file_and_holds_the_same_rows_out() {
    train run "${SHORT[@]}" --set "$(script 10 "drop 3 4 5 6 7")"
    stoker rows run --top 999 | tail -n +2 | cut -d, -f5 | sort >trained
    awk 'NR == 1 || NR % 7' table.csv | sed '9s/yes$/no/' >cleaned.csv
    stoker fork run --from 50 --set data.train=cleaned.csv --set train.batch_size=32 --set loss.label_smoothing=0.1 --run-dir fork --json >report 2>log
    grep 'those held out before' log
    holds report '.state == "finished" and .epoch == 6'
    stoker rows fork --top 999 | tail -n +2 | cut -d, -f5 | sort | comm -13 trained - >new
    test "$(awk '$1 > 6' new | wc -l)" = 0
    same <(jq -e .table run/assets/data.json) <(jq -e .table fork/assets/data.json)
    stoker replay fork --run-dir again
    same_runs fork again
    stoker predict fork table.csv | grep -c yes
    cut -d, -f1,2,4- table.csv >narrow.csv
    refuses 2 'has no column "y"' stoker fork run --set data.train=narrow.csv
    refuses 2 'takes other data' stoker resume run --set data.train=cleaned.csv
    cp cleaned.csv table.csv
    refuses 2 'put the original back' stoker fork run --set data.train=table.csv
}

it_forks_the_other_families_onto_other_data() {
    learn clicks log.cfg checkpoint.every=10
    head -n 300 log.csv >fewer.csv
    stoker fork clicks --from 30 --set data.train=fewer.csv --json | holds - '.state == "finished" and .step > 30'
    learn pairs pairs.cfg data.valid=
    stoker fork pairs --set data.train=valid.en,valid.fr --set train.epochs=2 --json | holds - '.epoch == 2'
    write_texts
    stoker train reviews.csv --text review --target mood --set data.vocab=vocab.txt --set model.width=16 --run-dir bert
    sed 5,50d reviews.csv >fewer.csv
    stoker fork bert --set data.train=fewer.csv --set train.epochs=4 --json | holds - '.epoch == 4'
}

run_tests
