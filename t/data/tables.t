#!/usr/bin/env bash
# Tables with no recipe: what is decided, and predictions on other files.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

it_decides_and_says_so() {
    stoker inspect table.csv --target label --json >report
    holds report '.rows == 500 and .task == "classification" and .valid_rows == 50 and .labels == ["no", "yes"]'
    holds report '[.columns[] | .name + ":" + .type][1:4] == ["x:number", "y:number", "colour:category"]'
    holds report '.columns[0].role != "input" and .columns[2].missing == 10'
    stoker inspect table.csv --target price | grep 'target "price": regression'
    stoker inspect table.csv | grep 'leaving out "id"'
}

it_predicts_a_number_in_its_own_units() {
    stoker train table.csv --target price --set train.epochs=30 --set model.hidden=32 --json >report
    holds report '(.metrics | keys) == ["loss", "mae", "r2", "rmse"] and .metrics.r2 > 0.9'
    stoker predict last table.csv >predicted
    stoker eval last table.csv --json >scored
    holds scored ".metrics.mae - $(paste -d, predicted table.csv | awk -F, 'NR > 1 { d = $1 - $6; sum += d < 0 ? -d : d } END { printf "%.3f", sum / 500 }') | fabs < 0.1"
}

it_matches_other_files_by_column_name() {
    train run --set train.epochs=10
    stoker predict run table.csv >wanted
    head -1 wanted | grep -x prediction,p_no,p_yes
    test "$(paste -d, wanted table.csv | grep -cE '^(yes,.*,yes|no,.*,no)$')" -gt 430
    awk -F, -v OFS='\t' '{ print $5, $4, "extra", $3, $2 }' table.csv | gzip >shuffled.tsv.gz
    stoker predict run shuffled.tsv.gz | same - wanted
    rm table.csv
    printf 'x,y,colour,price\n2,,mauve,260000\n' >new.csv
    stoker predict run new.csv | grep '^yes,'
    printf 'x,y\n1,2\n' >lacking.csv
    refuses 2 'lacking.csv has no column "colour"' stoker predict run lacking.csv
}

it_learns_the_same_from_every_dialect() {
    train plain --set train.epochs=1
    mv table.csv original
    { printf 'sep=;\nA title\n\n'; sed 's/,/ ; /g; s/$/\r/' original; } >table.csv
    train spaced --set train.epochs=1
    same_runs plain spaced
    sed 's/[^,]*/"&"/g; s/"?"//' original | gzip >table.csv
    train quoted --set train.epochs=1
    same_runs plain quoted
}

it_relabels_a_validation_file() {
    sed '2,$s/$/./' table.csv >valid.csv
    refuses 2 'valid.csv:2' stoker train "${SMALL[@]}" --valid valid.csv
    train run --valid valid.csv --set train.epochs=5 --set 'data.relabel=(["yes.", "yes"], ["no.", "no"])'
    holds run.json '.examples == 2500 and .metrics.accuracy > 0.8'
}

# with_column NAME AWK_EXPRESSION: table.csv with one more column.
with_column() {
    awk -F, -v OFS=, "{ print \$0, NR == 1 ? \"$1\" : $2 }" table.csv
}

it_reads_dates_and_asks_when_their_order_is_open() {
    with_column day 'sprintf("2024-%02d-%02d", NR % 12 + 1, NR % 28 + 1)' >iso.csv
    with_column day 'sprintf("%d/%d/24", NR % 28 + 1, NR % 12 + 1)' >british.csv
    with_column day 'sprintf("%d/%d/2024", NR % 7 + 1, NR % 12 + 1)' >open.csv
    train iso --set data.train=iso.csv --set train.epochs=1
    train british --set data.train=british.csv --set train.epochs=1
    same_runs iso british
    grep '1 date input: day' iso.log
    stoker predict british open.csv >/dev/null
    refuses 2 'open.csv:7: in "1/8/2024", either the day or the month could be first; set data.dates' stoker predict iso open.csv
    stoker inspect open.csv --set data.dates=month_first | grep -E '^day +date'
    sed -i '9s/2024-/2024-1/' iso.csv
    refuses 2 'iso.csv:9: "2024-110-10" is not a date' stoker inspect iso.csv
}

it_takes_case_and_decimal_marks_as_they_come() {
    train plain --set train.epochs=1
    awk -F, -v OFS=';' 'NR > 1 { sub(/\./, ",", $2) } NR % 7 == 0 { $4 = toupper($4); $6 = toupper($6) } { $1 = $1 } 1' table.csv >mixed.csv
    train mixed --set data.train=mixed.csv --set train.epochs=1
    same_runs plain mixed
    printf 'a\tb\n1,234\t1\n2,500\t2\n' >doubt.tsv
    refuses 2 'doubt.tsv:2: in column "a", the mark in "1,234" could be for thousands or for decimals' stoker inspect doubt.tsv
    stoker inspect doubt.tsv --set data.decimal=point | grep 'mean 1867'
    stoker inspect doubt.tsv --set data.decimal=comma | grep 'mean 1.867'
    stoker inspect doubt.tsv --set data.ignore=a
    printf 'b;a\n1;1,234\n2;2,500\n3;950\n' >settled.csv
    stoker inspect settled.csv | grep 'mean 1561'
    tr , . <settled.csv | stoker inspect - | grep 'mean 1561'
    refuses 2 'the mark in "1.234"' stoker inspect <(head -3 settled.csv | tr , .)
}

it_names_each_dropped_row() {
    sed -i '5s/[a-z]*$//; 9s/[a-z]*$/NA/; 12s/[^,]//g; 20s/.*/# checked/; 1h; 30g' table.csv
    train run --set train.epochs=1
    grep -F 'leaving out 2 rows (no target): lines 5, 9' run/run.log
    stoker inspect table.csv --target label --json >report
    holds report '[.dropped[] | [.reason, .lines]] == [["empty cells", [12]], ["a comment", [20]], ["the header again", [30]], ["no target", [5, 9]]]'
}

it_warns_of_what_would_waste_a_run() {
    warns() { stoker inspect other.csv "${@:2}" 2>&1 >/dev/null | grep -F -- "$1"; }
    stoker inspect table.csv --target label 2>&1 >/dev/null | not grep .
    with_column cents "\$5 * 100" >other.csv
    warns 'column "cents" gives the target away' --target price
    with_column code "\$6 == \"yes\" ? NR + 1000.5 : NR" >other.csv
    warns 'column "code" gives the target away' --target label
    with_column word "\$6 NR % 3" >other.csv
    warns 'column "word" gives the target away' --target label
    sed -E '10s/,([a-z]+,)/,"\1/; 40s/(,[a-z]+),/\1",/' table.csv >other.csv
    refuses 2 'other.csv:10: a stray quote' stoker inspect other.csv
    with_column same 7 >other.csv
    warns 'the target "same" is constant' --target same
    with_column size 'NR % 9 ? NR % 20 : "big"' >other.csv
    warns 'other.csv:9: column "size" is mostly numbers'
    sed '1~9s/,red,/,red.,/' table.csv >other.csv
    warns 'which count as different'
    sed '7s/[a-z]*$/maybe/' table.csv >valid.csv
    warns 'valid.csv:7: training never saw the label "maybe"' --target label --valid valid.csv
}

it_keeps_a_spreadsheet_from_running_labels() {
    awk -F, -v OFS=, 'BEGIN { split("=A1 @x -1 +1 -x", labels, " ") } NR > 1 { $6 = labels[int($2 + 3) + ($3 > 1.5)] } 1' table.csv >signs.csv
    train run --set data.train=signs.csv --set train.epochs=60
    test "$(stoker predict run signs.csv | tail -n +2 | cut -d, -f1 | sort -u | grep -cxE "'=A1|'@x|-1|\+1")" = 4
}

it_recognises_what_is_no_text() {
    printf '\320\317\21\340' >a.xls
    refuses 2 'save it as .xlsx or CSV' stoker inspect a.xls
    echo 'version https://git-lfs.github.com/spec/v1' >a.csv
    refuses 2 'git lfs pull' stoker inspect a.csv
}

it_refuses_what_is_past_its_limits_quickly() {
    slow
    needs 'a build with no sanitizer' not sanitized
    capped() { prlimit --as=1024000000 --cpu=20 stoker inspect "$@"; }
    head -c 20000000 /dev/zero | tr '\0' , >line.csv
    refuses 2 'line.csv:1: a line is longer than the limit' capped line.csv
    refuses 2 'a line is longer than the limit' capped line.csv --set data.kind=fields
    { seq -s, 100001; seq -s, 100001; } >wide.csv
    refuses 2 'the limit is 100000' capped wide.csv
    seq 300000 | awk '{ print $1 % 7 ",c" int($1 / 2) }' >classes.csv
    refuses 2 'too many distinct values' capped classes.csv --target 2
    head -c 10000000 <(yes 1,2) | gzip >part.gz
    for _ in {1..900}; do cat part.gz; done >bomb.csv.gz
    refuses 2 'unpacks to over 200 times its size' capped bomb.csv.gz
    refuses 2 'a third of the free memory' capped <(yes 1,2)
    refuses 2 'is not text' capped /dev/zero
    { printf '{"a": '; head -c 1000000 /dev/zero | tr '\0' '['; } >deep.jsonl
    refuses 2 'deep.jsonl:1' capped deep.jsonl
    { printf 'note = '; head -c 900000 /dev/zero | tr '\0' '('; } >deep.cfg
    refuses 2 'deep.cfg:1' capped deep.cfg
}

it_never_prints_a_files_control_codes() {
    sed -i '1s/colour/col\x1b[2Jour/; s/,yes$/,\x1b]0;x\x07/' table.csv
    {
        stoker inspect table.csv --target label
        stoker inspect table.csv --target label --json
        stoker train "${SMALL[@]}" --set train.epochs=1 --set $'note=\e[1m'
        stoker predict last table.csv
        stoker runs
    } >out 2>&1
    grep -F 'col\x1b[2Jour' out
    not grep -P '[\x07\x1b]' out runs/table-1/{run.log,recipe.cfg}
}

run_tests
