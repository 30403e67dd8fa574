#!/usr/bin/env bash
# What a cell means: numbers as people write them, and the warnings where a guess is made.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

ONCE=(--set train.epochs=1)

# rewrite AWK_CODE: changes the rows of table.csv, whose columns are id,x,y,colour,price,label.
rewrite() {
    [ -f clean.csv ] || cp table.csv clean.csv
    awk -F, -v OFS=, "NR > 1 { $1 } 1" clean.csv >table.csv
}

# learns_as RUN AWK_CODE FLAG...: the rewritten table gives that run's bytes. The log is run.log.
learns_as() {
    rewrite "$2"
    rm -rf run
    train run "${ONCE[@]}" "${@:3}"
    same_runs "$1" run
}

# shellcheck disable=SC2016  # awk's fields
it_reads_currencies_groupings_and_units() {
    local lakhs='substr($5, 1, 1) "," substr($5, 2, 2) "," substr($5, 4)' sign
    train clean "${ONCE[@]}"
    for sign in ₹ ₩ ₽ 'R$' '$'; do
        learns_as clean '$5 = "\"'"$sign"'" '"$lakhs"' "\""'
    done
    learns_as clean '$2 = $2 " kg"; $5 = $5 "kW"'
    grep 'column "x" is in kg' run.log
    rewrite '$5 = "$" $5 / 1e5 " M"'
    stoker inspect table.csv --target price | grep 'target "price": regression'
    rewrite '$2 = $2 (NR == 9 ? " lb" : " kg")'
    refuses 2 'table.csv:9' stoker train "${SMALL[@]}"
}

# shellcheck disable=SC2016
it_takes_infinities_markers_and_strays_as_missing_and_says_so() {
    rewrite 'if (NR % 10 == 0) $2 = ""'
    train gaps "${ONCE[@]}"
    learns_as gaps 'if (NR % 10 == 0) $2 = NR % 20 ? "inf" : "-Infinity"'
    grep 'warning: table.csv:10: column "x" has 50 cells with an infinite number' run.log
    learns_as gaps 'if (NR % 10 == 0) $2 = NR % 20 ? "-999" : "-999.0"' --set data.missing=-999
    learns_as gaps 'if (NR % 10 == 0) $2 = NR % 20 ? "-999" : "-999.0"'
    grep 'column "x" has "-999.*" in 50 rows, far from all its other values, so that is taken as missing' run.log
    stoker predict run table.csv >marked.csv
    stoker inspect table.csv --target label --set data.numeric=x | grep -E '^x .* mean -(9|10)[0-9]\.'
    learns_as gaps '$2 = (NR % 10 ? $2 : NR % 20 ? "null" : "") " kg"'
    rewrite 'if (NR % 10 == 0) $2 = ""'
    stoker predict gaps table.csv | same - marked.csv
    learns_as gaps 'if (NR % 10 == 0) $2 = NR " - " 2 * NR' --set data.numeric=x
    grep 'has 50 cells with no number' run.log
    rewrite 'if (NR % 100 == 0) $2 = NR " - " 2 * NR'
    refuses 2 '(there are 5 such cells); or name the column in data.numeric' stoker train "${SMALL[@]}"
}

# shellcheck disable=SC2016
it_never_makes_categories_of_mostly_numbers_in_silence() {
    rewrite 'if (NR % 4 == 0) $2 = "about " NR " or so"'
    stoker inspect table.csv --target label >report 2>&1
    grep '"x".*data.numeric' report
}

it_reads_json_lines_as_python_writes_them() {
    awk -F, 'NR > 1 { printf "{\"x\": %s, \"y\": %s, \"label\": \"%s\"}\n", $2, ($3 != "?" ? $3 : NR % 100 > 50 ? "NaN" : "-Infinity"), $6 }' table.csv >rows.jsonl
    stoker inspect rows.jsonl --target label --json >report
    holds report '.rows == 500 and .columns[1].type == "number" and .columns[1].missing == 10'
    sed 's/"yes"/["ash", "elm"]/; s/"no"/["elm"]/' rows.jsonl >lists.jsonl
    refuses 2 'several labels a row are not supported' stoker inspect lists.jsonl --target label
    stoker inspect lists.jsonl --target label --set data.task=classification
}

it_reads_the_encoding_that_it_is_given() {
    sed -i 's/red/赤/' table.csv
    train clean "${ONCE[@]}"
    cp table.csv utf8.csv
    iconv -f utf8 -t cp932 utf8.csv >table.csv
    refuses 2 '--set data.encoding=' stoker train "${SMALL[@]}"
    train run "${ONCE[@]}" --set data.encoding=cp932
    same_runs clean run
    same <(stoker predict run table.csv) <(stoker predict run utf8.csv --set data.encoding=utf-8)
    refuses 2 'data.encoding' stoker train "${SMALL[@]}" --set data.encoding=nonsense
    sed 's/赤/red/; 52s/$/\xe9/' utf8.csv >table.csv
    refuses 2 'table.csv:52: this line is not text in UTF-8' stoker inspect table.csv
}

# shellcheck disable=SC2016
it_warns_of_repeated_rows_and_of_a_target_that_is_a_sum() {
    stoker inspect table.csv --target label 2>&1 | not grep warning
    { cat table.csv; for _ in 1 2 3; do tail -n +2 table.csv; done; } >copies.csv
    stoker inspect copies.csv --target label --valid table.csv 2>&1 | grep -E '(9.|100)% of the validation rows are also in training'
    rewrite '$3 = NR % 7; $5 = $2 + $3'
    stoker inspect table.csv --target price 2>&1 | grep 'columns "x", "y" together give the target away'
}

# shellcheck disable=SC2016
it_reads_a_stored_runs_data_as_it_did() {
    cp -R "$TESTS"/format-1/{mlp,data} .
    chmod -R u+w .
    cp data/table.csv table.csv
    rewrite '$2 = $2 " kg"'
    refuses 2 'table.csv:2' stoker predict mlp table.csv
}

# shellcheck disable=SC2016
it_moves_only_the_rows_of_a_large_table_that_a_batch_has() {
    rewrite '$4 = "c" NR % 60'
    local plain=(--set optimizer.kind=sgd --set optimizer.momentum=0 --set optimizer.weight_decay=0 "${ONCE[@]}")
    train sparse "${plain[@]}"
    train dense "${plain[@]}" --set optimizer.lazy=false --set optimizer.weight_decay=1e-12
    close_runs sparse dense 1e-5
    train lazy "${ONCE[@]}"
    grep 'lazy = true' lazy/recipe.cfg
}

# shellcheck disable=SC2016
it_leaves_out_rows_whose_target_is_a_marker() {
    rewrite 'if (NR == 7) $5 = -9999'
    stoker inspect table.csv --target price 2>&1 | grep 'column "price" has "-9999" in 1 row'
    stoker inspect table.csv --target price | grep 'training on 449'
}

# mean_day FILE: the mean of its first column, in days since 1970.
mean_day() {
    stoker inspect "$1" --json | jq -e '.columns[0].mean'
}

it_reads_two_digit_years_in_the_century_that_keeps_them_together() {
    local years year
    for years in '1952 2003' '1931 1964' '1995 2031' '2018 2052'; do
        # shellcheck disable=SC2086  # two numbers
        for year in $(seq $years); do echo "03/17/$year,$((year % 3))"; done | sed '1i born,grade' >long.csv
        sed -E 's|/[12][09]([0-9]{2}),|/\1,|' long.csv >short.csv
        test "$(mean_day short.csv)" = "$(mean_day long.csv)"
    done
    stoker train short.csv --target grade --run-dir run --set train.max_steps=2
    # A later file is read in the same hundred years.
    same <(stoker predict run <(sed -n '1p;$p' short.csv)) <(stoker predict run <(sed -n '1p;$p' long.csv))
}

# shellcheck disable=SC2016
it_refuses_mixed_currencies_but_not_two_spellings_of_one() {
    train clean "${ONCE[@]}"
    learns_as clean '$5 = NR % 2 ? "$" $5 : $5 " USD"'
    rewrite '$5 = (NR == 9 ? "€" : "$") $5'
    refuses 2 'table.csv:9: column "price" mixes currencies' stoker inspect table.csv --target label
    refuses 2 'table.csv:9: column "price" mixes currencies' stoker inspect table.csv --target price
    refuses 2 'table.csv:9: "€' stoker predict run table.csv
}

# shellcheck disable=SC2016
it_names_all_bad_columns_at_once() {
    train clean "${ONCE[@]}"
    rewrite 'if (NR == 5) $2 = "soon"; if (NR == 8) $3 = "n/k"; if (NR == 9) $5 = "ask"'
    local all='table.csv:5: "soon".*column "x".*2 more columns.*line 8: "n/k".*column "y"; line 9: "ask".*column "price"'
    exits 2 stoker inspect table.csv --target label 2>errors
    grep "$all" errors
    exits 2 stoker predict clean table.csv 2>errors
    grep "$all" errors
    refuses 2 '1 more column cannot be read: it has no column "y"' stoker predict clean <(cut -d, -f4,5 clean.csv)
}

it_points_to_a_text_model_for_a_table_of_nothing_but_text() {
    seq 40 | awk 'BEGIN { print "my review,stars" } { print "the plot is " $1 " times dull," $1 % 2 }' >reviews.csv
    refuses 2 "add --text 'my review' --pretrained" stoker inspect reviews.csv --target stars
}

# shellcheck disable=SC2016
it_reads_a_later_percentage_on_the_scale_of_the_training_column() {
    rewrite '$2 = NR % 100 / 100; $3 = NR % 97'
    train bare "${ONCE[@]}"
    stoker predict bare table.csv >expected
    rewrite '$2 = NR % 100 "%"; $3 = NR % 97 "%"'
    stoker predict bare table.csv | same - expected
}

it_gives_real_tables_no_warning() {
    needs_data adult
    stoker inspect "$STOKER_TEST_DATA/adult/adult.data" --target 15 2>&1 | not grep warning
    stoker inspect "$STOKER_TEST_DATA/housing/housing.csv" --target median_house_value 2>&1 | not grep warning
}

run_tests
