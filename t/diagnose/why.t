#!/usr/bin/env bash
# `stoker why`: each cause, its fix, and baselines. t/bench/why.py measures how often it is right.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"

LONG=(--set train.epochs=20)

# says RUN CAUSE
says() {
    stoker why "$1" --json >found
    holds found "(.[0].cause // \"\") == \"$2\" and (. == [] or all(has(\"step\", \"evidence\", \"fix\")))"
}

# Runs the first finding's fix. The run that comes of it is in fixed.json.
follow_fix() {
    sh -c "$(jq -r '.[0].fix' found) --json" >fixed.json
}

it_finds_nothing_in_a_healthy_run_and_scores_the_baseline() {
    train run "${LONG[@]}"
    test "$(stoker why run --json)" = '[]'
    stoker why run | grep 'Nothing looks wrong'
    train all --set train.epochs=1 --valid table.csv
    local share
    share=$(grep -c yes table.csv)/500
    holds all.json "($share) as \$p | .baseline.metrics | .auc == 0.5 and .accuracy == ([\$p, 1 - \$p] | max) and
        (.loss + \$p * (\$p | log) + (1 - \$p) * (1 - \$p | log) | fabs) < 1e-6"
    stoker train table.csv --target price --valid table.csv --set train.epochs=1 --json >report
    holds report ".baseline.metrics.rmse - $(awk -F, 'NR > 1 { s += $5; q += $5 ^ 2 } END { printf "%.2f", sqrt(q / 500 - (s / 500) ^ 2) }' table.csv) | fabs < 0.1"
}

it_names_a_rate_that_is_too_high_or_too_low() {
    local case
    for case in 3:high 1e-5:low; do
        stoker train "${SMALL[@]}" "${LONG[@]}" --set optimizer.lr="${case%:*}" --run-dir "${case#*:}" 2>log
        grep "The learning rate is too ${case#*:}" log
        says "${case#*:}" "lr-too-${case#*:}"
        follow_fix
        holds fixed.json '.metrics.loss < 0.25'
    done
    not train broken --set optimizer.lr=1e30 --set optimizer.clip_norm=0
    says broken failed
    holds found '.[1].cause == "lr-too-high"'
}

it_offers_a_live_run_trials_and_forgets_a_rate_that_was_fixed() {
    start_paused run 200 "${LONG[@]}" --set optimizer.lr=3
    says run lr-too-high
    sh -c "$(jq -r '.[0].fix' found)" | grep -x lr,loss
    status_is run '.step == 0'
    start_paused slow 200 "${LONG[@]}" --set optimizer.lr=1e-5
    says slow lr-too-low
    stoker ctl slow lr 0.01
    says slow ''
}

it_tells_no_signal_overfitting_and_a_short_run_apart() {
    train short --set train.max_steps=15 --set optimizer.lr=0.01
    says short cut-short
    follow_fix
    holds fixed.json ".metrics.loss < $(jq .metrics.loss short.json) / 2"
    cp table.csv whole.csv
    head -n 40 whole.csv >table.csv
    sed -i 2,40d whole.csv
    train long --valid whole.csv --set train.epochs=500 --set optimizer.lr=0.02 --set model.dropout=0 --set eval.monitor=
    says long overfitting
    follow_fix
    holds fixed.json ".metrics.loss < $(jq .metrics.loss long.json)"
    write_table whole.csv 3000
    paste -d, <(cut -d, -f1-5 whole.csv) <(echo label; tail -n +2 whole.csv | cut -d, -f6 | tac) >table.csv
    train noise --set train.epochs=3
    says noise no-signal
}

it_finds_broken_rows_a_leak_and_copies() {
    write_broken 100 300
    stoker train broken.csv --target price --valid table.csv --set train.epochs=20 --run-dir rows --json >rows.json
    says rows bad-rows
    holds found '.[0].fix | test("data.drop=(100,300|300,100)$")'
    follow_fix
    holds fixed.json ".metrics.rmse < $(jq .metrics.rmse rows.json)"

    write_log
    awk -F, -v OFS=, '{ print $0, NR == 1 ? "paid" : NR % 50 ? $1 : 1 - $1 }' log.csv >leaky.csv
    learn leak log.cfg data.train=leaky.csv data.ignore=price data.numeric=
    says leak label-leak
    holds found '.[0].fix | endswith("data.ignore=paid,price")'

    tail -n +2 table.csv | sed 's/^/1000/' >copies
    cat copies >>table.csv
    train twice "${LONG[@]}" --set data.hold_out=rows
    says twice split-overlap
    follow_fix
    says "$(jq -r .run fixed.json)" ''
    train given --set train.epochs=1 --valid table.csv
    says given split-overlap
    holds found '.[0].fix | startswith("remove those rows from the training data")'
}

# fares RUN EXPRESSION: trains on fares that the awk expression gives, from a row's number i, its
# `usual` fare and a `normal` draw. The causes that `why` finds are in `found`.
fares() {
    awk 'function draw() { seed = seed * 16807 % 2147483647; return seed / 2147483647 }
    BEGIN {
        seed = 5; print "cabin,hours,bags,fare"
        for (i = 2; i <= 1500; i++) {
            hours = i == 777 ? 400 : 1 + int(9 * draw()); usual = 40 + 10 * hours + 20 * draw()
            normal = sqrt(-2 * log(draw())) * cos(6.2832 * draw())
            printf "%s,%d,%d,%.1f\n", i % 250 ? i % 2 ? "flex" : "standard" : "business", hours, 4 * draw(), '"$2"'
        }
    }' >"$1.csv"
    stoker train "$1.csv" --target fare --set model.kind=mlp --set model.hidden=8 --set train.max_steps=150 --run-dir "$1" 2>log
    stoker why "$1" --json >found
}

it_tells_a_long_tail_from_broken_rows() {
    fares explained 'i % 250 ? usual : 4000 + usual'
    holds found 'any(.cause == "long-tail") and all(.cause != "bad-rows" and .cause != "label-leak")'
    fares skewed 'exp(1.5 * normal)'
    holds found 'any(.cause == "long-tail") and all(.cause != "bad-rows")'
    fares claims '(i % 8 ? 0 : exp(6 + 1.3 * normal))'
    holds found 'any(.cause == "bad-rows") | not'
    fares mistyped '(i == 901 ? 9000 : i % 250 ? usual : 4000 + usual)'
    holds found '.[] | select(.cause == "bad-rows") | .fix | endswith("data.drop=901")'
}

it_names_every_column_that_leaks() {
    awk -F, -v OFS=, '{ print $0, NR == 1 ? "quoted,billed" : $5 + NR * 37 % 4000 "," int($5 / 5000) }' table.csv | cut -d, -f3- >two.csv
    stoker train two.csv --target price --set train.max_steps=5 --run-dir two 2>log
    says two label-leak
    holds found '.[0].fix | test("data.ignore=(quoted,billed|billed,quoted)$")'
    awk -F, -v OFS=, '{ print $0, NR == 1 ? "cents" : 100 * $3 }' two.csv >three.csv
    test "$(stoker inspect three.csv --target price 2>&1 | grep -c 'gives the target away')" = 3
}

it_holds_out_whole_groups() {
    train run --set data.split_by=colour --set train.epochs=1
    test "$(stoker rows run --top 999 | tail -n +2 | cut -d, -f8 | sort -u | wc -l)" = 2
    refuses 2 'data.split_by' stoker train "${SMALL[@]}" --set data.split_by=nothing
}

it_says_where_the_time_goes() {
    slow --sanitize
    write_table large.csv 20000
    stoker train "${SMALL[@]}" "${FOREVER[@]}" --valid large.csv --set eval.every=1 --run-dir run --detach
    is_waiting() { stoker why run --json | tee found | holds - 'any(.cause == "waiting")'; }
    eventually is_waiting
    sh -c "$(jq -r '.[] | select(.cause == "waiting").fix' found)" | grep 'set eval.every='
}

# log AWK_CODE: Lightning's metrics.csv, for steps 1 to 500; the code sets `train` and `valid`.
log() {
    mkdir -p logs/version_0
    awk "BEGIN { print \"step,train_loss,val_loss\"; for (t = 1; t <= 500; t++) { $1; print t \",\" train \",\" (t % 25 ? \"\" : valid) } }" >logs/version_0/metrics.csv
}

it_reads_other_tools_logs_and_what_a_script_prints() {
    log 'train = valid = 0.5 + exp(-t / 40)'
    says logs ''
    log 'train = 0.1 + exp(-t / 200); valid = train + t / 500'
    says logs overfitting
    log 'train = valid = 1 + t / 50'
    says logs lr-too-high
    log 'train = valid = 2 - t / 5000'
    says logs lr-too-low
    log 'train = valid = 2 - t / 400'
    says logs cut-short
    watched run awk 'BEGIN { for (t = 1; t <= 100; t++) print "step", t, "loss", 1.1 ^ t }'
    says run lr-too-high
    refuses 2 'no run is called nothing' stoker why nothing
}

run_tests
