#!/usr/bin/env bash
# Click logs and their models. t/models/cases.c checks the arithmetic, Helen's included.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

it_learns_an_interaction_with_each_model() {
    for kind in dnn widedeep deepfm pnn dcn dcnv2 dlrm; do
        learn $kind log.cfg model.kind=$kind train.epochs=25
        holds $kind.json '.metrics.auc > 0.95'
    done
}

it_predicts_chances_for_values_that_it_never_saw() {
    learn run log.cfg train.epochs=25
    printf '%s\n' price,item,user,views 3,i0,u1,7 3,i1,u1,7 1e6,new,stranger, >new.csv
    stoker predict run new.csv >chances
    awk 'NR == 1 && $0 != "prediction" || NR == 2 && $1 < 0.8 || NR == 3 && $1 > 0.2 || NR == 4 && !($1 >= 0 && $1 <= 1) { bad = 1 }
        END { exit bad || NR != 4 }' chances
    cut -d, -f1,2 new.csv >narrow.csv
    refuses 2 'narrow.csv has no column "user"' stoker predict run narrow.csv
}

it_logs_the_regularisers_apart_and_validates_without_them() {
    learn run log.cfg model.embed_reg=0.01 model.net_reg=0.001 eval.metrics=logloss
    echo "$(value_at run train/loss 40) $(value_at run train/logloss 40) $(value_at run train/embed_reg 40) $(value_at run train/net_reg 40)" |
        awk '{ exit !($3 > 0 && $4 > 0 && ($1 - $2 - $3 - $4) ^ 2 < 1e-12) }'
    holds run.json '.metrics.loss - .metrics.logloss | fabs < 1e-5'
}

it_moves_only_a_batchs_rows_when_lazy() {
    learn dense log.cfg optimizer.kind=sgd optimizer.lr=0.5
    learn lazy log.cfg optimizer.kind=sgd optimizer.lr=0.5 optimizer.lazy=true
    losses_agree dense lazy
    learn adam log.cfg
    learn lazy_adam log.cfg optimizer.lazy=true
    test "$(value_at adam train/loss 2)" = "$(value_at lazy_adam train/loss 2)"
    not losses_agree adam lazy_adam
}

it_gives_helen_one_result_however_the_work_is_cut() {
    local helen=(optimizer.kind=helen optimizer.perturb_net=true optimizer.rho=0.2)
    learn rows log.cfg "${helen[@]}"
    learn tables log.cfg "${helen[@]}" model.embed_reg=1e-30
    losses_agree rows tables
    learn parts log.cfg "${helen[@]}" train.batch_size=10 train.accumulate=5
    losses_agree rows parts
    learn adam log.cfg
    not losses_agree rows adam
}

it_resumes_and_replays_a_steered_run() {
    local settings number=0
    for settings in optimizer.kind=helen 'optimizer.kind=helen optimizer.lazy=true model.norm=batch' optimizer.kind=asam; do
        read -ra settings <<<"$settings"
        learn whole$((++number)) log.cfg "${settings[@]}" "$(script 5 'lr 0.1 embed')"
        learn broken$number log.cfg "${settings[@]}" "$(script 5 'lr 0.1 embed' 21 stop)"
        stoker resume broken$number
        same_runs whole$number broken$number
    done
    test "$(value_at whole1 train/lr/embed 6) $(value_at whole1 train/lr/net 6)" = '0.1 0.02'
}

it_stops_early_scores_a_test_split_and_discards_its_checkpoints() {
    write_log
    head -n 200 log.csv >test.csv
    learn run log.cfg train.epochs=500 'eval.monitor=auc - logloss' eval.patience=2 eval.every=10 schedule.kind=plateau \
        schedule.warmup=5 data.test=test.csv checkpoint.discard=true
    holds run.json '.state == "finished" and .step < .steps and .best_step < .step'
    not compgen -G 'run/checkpoints/*.safetensors'
    stoker eval run test.csv --json >scored
    holds run.json ".test.metrics == $(jq .metrics scored)"
    refuses 2 'its last checkpoint is gone' stoker resume run --set train.epochs=600
}

it_keeps_its_cache_until_the_file_or_a_setting_changes() {
    learn first log.cfg
    not grep 'from the cache' first.log
    learn second log.cfg
    grep 'from the cache' second.log
    same_runs first second
    local cache=("$HOME"/.cache/stoker/*.fields)
    printf X | dd of="${cache[0]}" bs=1 seek=100 conv=notrunc
    learn mended log.cfg
    same_runs first mended
    learn hashed log.cfg data.hash=item data.hash_size=3
    sed -i 2d log.csv
    learn shorter log.cfg data.hash=item data.hash_size=3
    not grep 'from the cache' mended.log hashed.log shorter.log
    grep '999 rows' shorter.log
    test "$(find "$HOME/.cache" -name '*.fields' | wc -l)" = 1
    not env STOKER_CACHE=log.csv/cache stoker train log.cfg 2>said
    grep 'STOKER_CACHE names another folder' said
}

it_buckets_hashes_and_ignores_columns() {
    write_log
    stoker inspect log.cfg --json --set data.hash=item --set data.hash_size=3 --set data.ignore=user --set data.min_count=1 \
        --set data.valid=log.csv >report
    holds report '.rows == 1000 and [.columns[].type] == ["label", "category", "hash", "bucket", "number"]'
    holds report '.columns[1].role == "left out" and .columns[2].categories == 3'
    holds report ".columns[3].categories == $(awk -F, 'NR > 1 && $4 != "" { print ($4 > 2 ? int(log($4) ^ 2) : $4) }' log.csv | sort -u | wc -l)"
}

it_reads_libsvm_tabs_gzip_and_a_pipe_alike() {
    write_log
    sed -i 's/bucket.*"price"\]/ignore = ["views", "price"]/' log.cfg
    learn plain log.cfg
    tr , '\t' <log.csv | gzip >log.tsv.gz
    learn tabs log.cfg data.train=log.tsv.gz
    same_runs plain tabs
    learn piped log.cfg data.train=/dev/stdin < <(cat log.csv)
    same_runs plain piped
    awk -F, 'NR > 1 { printf "%s %d:1 %d:1\n", $1 ? "+1" : "-1", substr($2, 2), 100 + substr($3, 2) }' log.csv >log.svm
    learn svm log.cfg data.train=log.svm data.target= data.ignore=
    same_runs plain svm
}

it_names_the_line_of_a_bad_row() {
    write_log
    cp log.csv good.csv
    sed '700s/,[^,]*$//' good.csv >log.csv
    refuses 2 'log.csv:700: this line has 4 cells' stoker train log.cfg
    sed '700s/^./2/' good.csv >log.csv
    refuses 2 'log.csv:700: the label "2" is a third' stoker train log.cfg
    sed '700s/$/x/' good.csv >log.csv
    refuses 2 'log.csv:700: column "price"' stoker train log.cfg
}

it_names_the_lines_that_are_no_rows_from_its_cache_too() {
    write_log
    sed -i '400s/[^,]//g; 1h; 500g; 600s/,/,"/; 610s/,/",/2' log.csv
    exits 2 learn refused log.cfg
    grep -F 'log.csv:600: ' refused.log
    for run in fresh cached; do
        learn $run log.cfg data.conventions=
        grep -F '(empty cells): line 400' $run.log
        grep -F '(the header again): line 500' $run.log
        grep -F 'log.csv:600: a quoted cell runs over' $run.log
    done
    stoker predict cached log.csv 2>&1 >/dev/null | grep -F 'line 500'
}

it_trains_on_criteo_and_avazu_as_published() {
    needs_data criteo
    stoker train "$TESTS/../etc/clicks.cfg" --json --set "data.train=$STOKER_TEST_DATA/criteo/train.csv" --target 1 \
        --set "data.bucket=$(seq -s, 2 14)" --set data.min_count=10 --set train.batch_size=256 --set train.epochs=2 \
        --set optimizer.kind=helen --set model.hidden=32 >report
    holds report '.examples == 2 * 6480 and .metrics.auc > 0.65'
    stoker train "$TESTS/../etc/clicks.cfg" --json --set "data.train=$(echo "$STOKER_TEST_DATA"/avazu/*)" --target click \
        --set train.batch_size=256 --set train.epochs=2 --set model.hidden=32 >report 2>log
    grep 'leaving out "id"' log
    holds report '.metrics.auc > 0.62'
}

run_tests
