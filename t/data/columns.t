#!/usr/bin/env bash
# What a column means, which rows are held out, and what `predict` says of a new file.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

# column NAME CONDITION: on that column in inspect.json.
column() {
    holds inspect.json ".columns[] | select(.name == \"$1\") | $2"
}

it_gives_each_column_a_meaning_a_reason_and_a_setting() {
    write_orders orders.csv
    stoker inspect orders.csv --json >inspect.json
    column order '.role == "left out" and (.reason | test("an id")) and .setting == "data.numeric"'
    column placed '.type == "date" and (.calendar | (.weekday | length) == 7 and .month == [1, 2] and (.hour | length) == 24)'
    column wait '.type == "number" and .unit == "seconds" and (.mean - 4500 | fabs) < 200'
    column age '.type == "number" and .unit == "days"'
    column zip '.type == "category" and (.reason | test("postal")) and .setting == "data.numeric"'
    holds inspect.json 'all(.columns[]; .reason and .setting)'
    stoker inspect orders.csv | grep 'zip .* a postal code, by its name (data.numeric)'
    stoker inspect orders.csv --set data.numeric=order,zip --json >inspect.json
    column order '.role == "input"'
    column zip '.type == "number"'
    # An mlp reads as it always has.
    stoker inspect orders.csv --target slow --set model.kind=mlp --json >inspect.json
    column order '.role == "input"'
    column zip '.type == "number"'
    column placed '.calendar == null'
}

it_takes_amounts_for_no_ids_and_padded_digits_for_codes() {
    awk 'BEGIN { print "people,price,county,income_by_zip,spent,at"
        for (i = 1; i <= 300; i++) printf "%d,$%d,%05d,%d,%s,%d:%02d\n", i + 1.05 ^ i * 100, i * 7919 % 100003, i % 9 * 3001,
            30000 + i % 50 * 100, (i % 2 ? i " days" : i " weeks"), i % 24, i % 60 }' >counts.csv
    stoker inspect counts.csv --json >inspect.json
    holds inspect.json '[.columns[] | .type] == ["number", "number", "category", "number", "number", "number"]'
    holds inspect.json 'all(.columns[]; .role == "input")'
    column spent '.most / .least == 2100'
    column at '.unit == "minutes" and .most < 1440'
}

it_learns_from_a_weekday_a_duration_and_a_postal_code() {
    slow
    orders weekend weekend
    holds weekend.json '.metrics.auc > 0.99'
    orders cost cost
    holds cost.json '.metrics.r2 > 0.98'
    stoker train orders.csv --target wait --run-dir wait --json --epochs 20 >wait.json
    holds wait.json '.metrics.r2 > 0.9 and .units.rmse == "seconds"'
}

it_says_which_columns_a_model_of_text_does_not_use() {
    write_texts
    stoker inspect reviews.csv --text review --target mood --set data.vocab=vocab.txt 2>&1 >/dev/null |
        grep 'does not use 2 other columns: id, stars'
}

# The lines of the file that a run trains on.
trained_lines() {
    lines_of "$1" 1 | sort -n
}

it_holds_out_the_latest_rows() {
    local whole=(--batch-size 1000 --epochs 1)
    orders run slow --set data.split_time=placed "${whole[@]}"
    grep 'holding out 100 rows for validation (the latest)' run.log
    same <(trained_lines run) <(awk -F, 'NR > 1 { print $2 "," NR }' orders.csv | sort | first 900 | cut -d, -f2 | sort -n)
    awk -F, -v OFS=, 'NR > 1 { $2 = NR % 100 ? int(NR / 300) - 2 : "" } 1' orders.csv >numbered.csv
    mv numbered.csv orders.csv
    orders ties slow --set data.split_time=placed "${whole[@]}"
    grep 'training on the 10 rows with no time' ties.log
    grep 'holding out 100 rows' ties.log
    refuses 2 'data.split_time: column "town" holds neither' stoker inspect orders.csv --target slow --set data.split_time=town
    refuses 2 'data.split_time' stoker inspect orders.csv --target slow --set data.split_time=placed --set data.split_by=shop
}

it_cross_validates_as_a_sweep() {
    slow --sanitize
    local fold
    orders folds fraud --folds 3 --batch-size 1000 --epochs 2 --set data.fold_use=valid
    # shellcheck disable=SC2016  # jq's variables
    holds folds.json '[.trials[].metrics.auc] as $a | ($a | length) == 3 and (.mean.auc - ($a | add) / 3 | fabs) < 1e-9
        and (.mean.auc as $m | (.spread.auc - ([$a[] | (. - $m) * (. - $m)] | add / 2 | sqrt) | fabs) < 1e-9)'
    # Each row is held out once, and the rare class is spread evenly.
    for fold in 1 2 3; do trained_lines "folds/trial-$fold"; done | sort -n | uniq -c | awk '$1 != 2 { bad = 1 } END { exit bad || NR != 1000 }'
    jq -s . folds/trial-*/assets/data.json | holds - '[.[].task.counts[1]] | length == 3 and max - min <= 1'
    orders groups fraud --folds 3 --batch-size 1000 --epochs 1 --set data.split_by=shop --set data.fold_use=valid
    for fold in 1 2 3; do
        trained_lines "groups/trial-$fold" | awk -F, 'NR == FNR { is[$1]; next } FNR > 1 && !(FNR in is) { print $7 }' - orders.csv | sort -u
    done | sort | uniq -c | awk '$1 != 1 { bad = 1 } END { exit bad || NR != 50 }'
    stoker sweep table.csv --target label --folds 2 --vary optimizer.lr=1e-5,1e-2 --epochs 2 | grep -E 'Over 2 folds: .* auc 0\.[0-9]+ \+- '
    refuses 2 '--folds' stoker train table.csv --target label --folds 1
    refuses 2 '--folds: data.folds' stoker train table.csv --target label --folds 2 --valid table.csv
}

it_warns_of_new_categories_and_far_values_and_keeps_ids() {
    orders run slow --epochs 1
    stoker predict run orders.csv --keep order,town >kept.csv 2>warnings
    test ! -s warnings
    same <(cut -d, -f4- kept.csv) <(cut -d, -f1,6 orders.csv)
    same <(cut -d, -f1-3 kept.csv) <(stoker predict run <orders.csv)
    awk -F, -v OFS=, 'NR == 5 || NR == 9 { $6 = "Paris" } NR > 990 { $8 = 5000 } 1' orders.csv >new.csv
    stoker predict run new.csv >/dev/null 2>warnings
    grep 'new.csv:5: in 2 of 1000 rows, column "town" has a category that training never saw, such as "Paris"' warnings
    grep 'new.csv:991: in 11 of 1000 rows, column "amount" has a value far outside the training range' warnings
    refuses 2 '--keep' stoker predict run orders.csv --keep ordre
    learn clicks log.cfg
    same <(stoker predict clicks --keep user,price <log.csv | cut -d, -f2-) <(cut -d, -f2,5 log.csv)
    sed '7s/,u[0-9]*,/,nobody,/' log.csv | stoker predict clicks 2>&1 >/dev/null | grep 'column "user"'
}

it_predicts_before_its_input_has_ended() {
    train run --epochs 1
    mkfifo input
    stoker predict run --keep id <input >out.csv &
    exec 5>input
    head -n 1 table.csv >&5
    awk 'BEGIN { for (i = 0; i < 120000; i++) printf "%d,0.5,1,red,%0200d,\n", i, 200000 }' >&5
    eventually test -s out.csv
    exec 5>&-
    wait $!
    test "$(tail -n 1 out.csv | cut -d, -f4)" = 119999
    test "$(tail -n +2 out.csv | cut -d, -f1 | uniq -c | awk '{ print $1 }')" = 120000
}

run_tests
