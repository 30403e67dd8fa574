#!/usr/bin/env bash
# Which rows are held out: copies, rows that agree by chance, the file's end, and folds.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

TINY=(--set model.kind=mlp --set model.hidden=4)
ONE_BATCH=(--batch-size 5000 --set train.max_steps=1)

# write_noise FILE ROWS COPIES: three numbers and a label that has nothing to do with them, a quarter
# of them "yes". Each row is there COPIES times, under another id each time.
write_noise() {
    awk -v rows="$2" -v copies="$3" 'function draw(n) { seed = seed * 16807 % 2147483647; return seed % n }
    BEGIN {
        seed = 11; print "id,x,y,z,label"
        for (i = 0; i < rows; i++) row[i] = draw(9999) / 100 "," draw(9999) / 100 "," draw(9999) / 100 "," (i % 4 ? "no" : "yes")
        for (i = 0; i < rows * copies; i++) print i + 1 "," row[i % rows]
    }' >"$1"
}

# train_once RUN FILE FLAG...: writes the rows that the run trains on to RUN.trained, and the others to RUN.held.
train_once() {
    stoker train "$2" "${ONE_BATCH[@]}" "${@:3}" --run-dir "$1" >/dev/null 2>"$1.log"
    sort_rows "$1" "$2"
}

sort_rows() {
    lines_of "$1" 1 | awk -v run="$1" 'NR == FNR { is[$1]; next } FNR > 1 { print >(run (FNR in is ? ".trained" : ".held")) }' - "$2"
}

# shared RUN FIELDS: how many values of those fields are on both sides.
shared() {
    test -s "$1.trained" -a -s "$1.held"
    comm -12 <(cut -d, -f"$2" "$1.trained" | sort -u) <(cut -d, -f"$2" "$1.held" | sort -u) | wc -l
}

it_keeps_copies_on_one_side_and_each_class_in_proportion() {
    write_noise few.csv 120 4
    stoker inspect few.csv --target label | grep 'validation has 40 distinct rows'
    write_noise copies.csv 300 2
    train_once run copies.csv --target label "${TINY[@]}"
    test "$(shared run 2-4) $(wc -l <run.held) $(grep -c yes run.held)" = '0 120 30'
    grep '300 rows repeat an earlier one.* 60 distinct rows' run.log
    not grep 'also in training' run.log
    train_once rows copies.csv --target label "${TINY[@]}" --set data.hold_out=rows
    test "$(shared rows 2-4)" -gt 50
}

it_keeps_copies_in_one_fold() {
    local fold
    write_noise copies.csv 200 3
    for fold in 1 2; do
        train_once "fold$fold" copies.csv --target label "${TINY[@]}" --set data.folds=2 --set data.fold=$fold --set data.fold_use=valid
        test "$(shared "fold$fold" 2-4) $(wc -l <"fold$fold.held") $(grep -c yes "fold$fold.held")" = '0 300 75'
    done
    cmp fold1.held fold2.trained
}

it_keeps_equal_texts_on_one_side() {
    write_bert
    stoker train bert.cfg "${ONE_BATCH[@]}" --run-dir run 2>run.log
    sort_rows run reviews.csv
    test "$(shared run 2-3)" = 0
    test "$(wc -l <run.held)" -ge 40 -a "$(wc -l <run.held)" -le 70
}

it_splits_a_file_without_copies_row_by_row() {
    train_once distinct table.csv --target label "${TINY[@]}"
    train_once rows table.csv --target label "${TINY[@]}" --set data.hold_out=rows
    cmp distinct.held rows.held
}

it_splits_rows_that_agree_by_chance_row_by_row() {
    local columns
    awk 'function draw(n) { seed = seed * 16807 % 2147483647; return seed % n }
    BEGIN {
        seed = 3; print "town,country,size,label"
        for (i = 0; i < 1000; i++) { town = draw(30); print "t" town ",c" town % 10 ",s" draw(7) "," (draw(3) ? "no" : "yes") }
    }' >all.csv
    for columns in 1,4 1,2,4 1,3,4; do
        cut -d, -f"$columns" all.csv >few.csv
        train_once "distinct$columns" few.csv --target label "${TINY[@]}"
        train_once "rows$columns" few.csv --target label "${TINY[@]}" --set data.hold_out=rows
        cmp "distinct$columns.held" "rows$columns.held"
    done
}

it_does_not_blame_the_split_for_people_who_look_alike() {
    awk 'function draw(n) { seed = seed * 16807 % 2147483647; return seed % n }
    BEGIN {
        seed = 3; print "name,age,fare,label"
        for (i = 0; i < 600; i++) print "person " i "," (i % 5 ? draw(80) "," draw(9000) / 100 : 20 + i % 40 "," 7 + i % 40 / 8) "," draw(2)
    }' >people.csv
    stoker inspect people.csv --target label --set data.hold_out=rows 2>&1 | grep 'also in training'
    stoker inspect people.csv --target label 2>&1 | not grep warning
}

it_holds_out_the_end_of_the_file() {
    train_once run table.csv --target label "${TINY[@]}" --set data.hold_out=last
    same run.held <(tail -n 100 table.csv)
}

it_scores_a_fold_on_rows_that_chose_nothing() {
    local choosy=(--target label "${TINY[@]}" --folds 10 --epochs 40 --batch-size 300 --set optimizer.lr=0.5 --set eval.monitor=auc)
    write_noise noise.csv 300 1
    stoker train noise.csv "${choosy[@]}" --run-dir apart --json >apart.json 2>log
    stoker train noise.csv "${choosy[@]}" --set data.fold_use=valid --json >chosen.json 2>log
    holds chosen.json '.mean.auc > 0.6'
    holds apart.json '(.mean.auc - 0.5 | fabs) < 0.08 and all(.trials[]; .score == .metrics.auc)'
    status_is apart ".metrics.auc == $(jq .mean.auc apart.json)"
    stoker eval apart/trial-1 --json >eval.json
    holds eval.json ".rows == 30 and (.metrics.auc - $(jq .trials[0].metrics.auc apart.json) | fabs) < 1e-6"
}

it_sets_a_fold_aside_for_groups_texts_and_click_logs() {
    local fold=(--set data.folds=4 --set data.fold=2 --set train.max_steps=2)
    orders groups slow "${fold[@]}" --set data.split_by=shop --batch-size 1000
    sort_rows groups orders.csv
    test "$(shared groups 7)" = 0
    write_bert
    write_log
    stoker train bert.cfg "${fold[@]}" --run-dir texts 2>texts.log
    stoker train log.cfg "${fold[@]}" --run-dir clicks 2>clicks.log
    grep 'keeping fold 2 of 4, with 250 rows' clicks.log
    grep 'holding out 150 rows for validation (stratified), training on 600' clicks.log
    for run in groups texts clicks; do
        status_is "$run" "(.metrics.loss - $(value_at "$run" fold/loss 2) | fabs) < 1e-6"
        test "$(value_at "$run" fold/loss 2)" != "$(value_at "$run" valid/loss 2)"
    done
}

it_resumes_a_released_run_with_the_split_that_it_had() {
    local run
    cp -R "$TESTS"/format-1/awkward/splits/* .
    chmod -R u+w .
    for run in share fold; do
        stoker resume "$run" --set data.train=copies.csv --json >"$run.json" 2>log
        holds "$run.json" "(.metrics.loss - $(jq .loss "$run.metrics") | fabs) < 1e-5"
    done
}

run_tests
