#!/usr/bin/env bash
# Parquet, workbooks, JSON and pipes each give the result of the same table as CSV.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"

SAMPLES=$TESTS/data/samples
BRIEFLY=(--set train.max_steps=4 --set train.batch_size=8)
BERT=(--set data.vocab=vocab.txt --set model.layers=1 --set model.width=8 --set model.heads=1)

with_duckdb() {
    needs "DuckDB's library, which ./quickstart installs" test -f "$SHARNESS_BUILD_DIRECTORY/duckdb/lib/libduckdb.so"
}

# same_as CSV OTHER FLAG...: checks that both files train the same model, and get the same predictions from it.
# $RECIPE may name a recipe.
same_as() {
    rm -rf csv other
    stoker train "${RECIPE:-$1}" --set "data.train=$1" --run-dir csv "${BRIEFLY[@]}" "${@:3}"
    stoker train "${RECIPE:-$2}" --set "data.train=$2" --run-dir other "${BRIEFLY[@]}" "${@:3}"
    same_runs csv other
    stoker predict csv "$1" >wanted
    stoker predict csv "$2" | same - wanted
}

it_reads_the_parquet_of_pandas_polars_and_spark() {
    with_duckdb
    TZ=Asia/Tokyo same_as "$SAMPLES/pandas.csv" "$SAMPLES/pandas.parquet" --target flag
    same_as "$SAMPLES/polars.csv" "$SAMPLES/polars.parquet" --target x
    same_as "$SAMPLES/spark.csv" "$SAMPLES/spark" --target city
    stoker eval other "$SAMPLES/spark" | same - <(stoker eval other "$SAMPLES/spark.csv")
    refuses 2 'column "sum" has decimals of over 38 digits' stoker inspect "$SAMPLES/decimal.parquet"
}

it_reads_nested_columns_for_every_source() {
    with_duckdb
    write_texts
    local file
    same_as "$SAMPLES/hub.csv" "$SAMPLES/hub.parquet" --target tags --set data.task=classification
    same_as "$SAMPLES/hub.csv" "$SAMPLES/hub.parquet" --target label --text text "${BERT[@]}"
    cat >pairs.cfg <<END
data = { kind = "parallel"; text = ["translation.en", "translation.de"]; };
model = { layers = 1; width = 8; heads = 1; feed_forward = 8; };
END
    for file in hub.parquet hub.jsonl; do
        RECIPE=pairs.cfg same_as "$SAMPLES/hub.csv" "$SAMPLES/$file"
    done
    stoker predict csv <"$SAMPLES/hub.parquet" | same - wanted

    jq -r '.text + "\n"' "$SAMPLES/hub.jsonl" >hub.txt
    echo 'data = { kind = "corpus"; };' >corpus.cfg
    stoker train corpus.cfg --set data.train=hub.txt --run-dir lines "${BERT[@]}" "${BRIEFLY[@]}"
    stoker train corpus.cfg --set "data.train=$SAMPLES/hub.parquet" --run-dir rows "${BERT[@]}" "${BRIEFLY[@]}"
    same_runs lines rows
}

it_reads_a_click_log_of_several_pieces() {
    with_duckdb
    awk 'BEGIN { print "click,user,item"; for (i = 0; i < 150000; i++) print (i % 4 + i % 5) % 2 "," i % 4 "," i % 5 }' >long.csv
    same_as long.csv "$SAMPLES/long.parquet" --target click --set data.kind=fields --set model.hidden=4 --set data.valid_share=0.001
    stoker inspect "$SAMPLES/long.parquet" --target click --set data.kind=fields | grep '150000 rows.*Parquet; from the cache'
}

it_takes_a_parquet_path_for_nothing_but_a_path() {
    with_duckdb
    mkdir -p "it's [a]=1" s3:/bucket
    cp "$SAMPLES/polars.parquet" "it's [a]=1/*"
    cp "$SAMPLES/hub.parquet" "it's [a]=1/other"
    stoker inspect "it's [a]=1/*" | grep '60 rows of 6 columns; Parquet$'
    gzip <"$SAMPLES/polars.parquet" >s3:/bucket/a.csv
    stoker inspect s3://bucket/a.csv | grep '60 rows of 6 columns; Parquet$'
}

it_reads_a_folder_only_if_it_is_one_table() {
    with_duckdb
    mkdir parts
    cp "$SAMPLES/polars.parquet" parts/train-2.parquet
    cp "$SAMPLES/polars.parquet" parts/train-10.parquet
    echo notes >parts/README.md
    stoker inspect parts | grep '120 rows of 6 columns; Parquet in 2 parts, 1 other file not read'
    cp "$SAMPLES/hub.parquet" parts/train-10.parquet
    refuses 2 'train-10.parquet as Parquet: it has a column "translation.de", which the first part lacks' stoker inspect parts
    head -c 2000 "$SAMPLES/polars.parquet" >parts/train-10.parquet
    refuses 2 'train-10.parquet as Parquet' stoker inspect parts
    mv parts/train-10.parquet parts/test-1.parquet
    refuses 2 'holds parts of both "test" and "train"' stoker inspect parts
    mkdir parts/_delta_log
    refuses 2 'is a Delta table' stoker inspect parts
}

it_reads_parquet_with_pips_duckdb_or_says_how_to_install_it() {
    slow
    needs 'a system without DuckDB' not grep libduckdb <(/sbin/ldconfig -p)
    needs 'no sanitizer' not sanitized
    needs_python duckdb
    cp "$SHARNESS_BUILD_DIRECTORY"/{stoker,parquet-reader,parquet-reader.so,parquet_reader.py} .
    ./stoker inspect "$SAMPLES/polars.parquet" --json | same - <(stoker inspect "$SAMPLES/polars.parquet" --json)
    python -m venv --without-pip bare
    refuses 2 "python3 -m pip install 'duckdb" env PATH="$PWD/bare/bin" ./stoker inspect "$SAMPLES/polars.parquet"
}

it_reads_workbooks_and_says_which_sheet() {
    same_as "$SAMPLES/table.csv" "$SAMPLES/openpyxl.xlsx" --target flag
    stoker predict csv --set data.sheet=Data < <(cat "$SAMPLES/report.xlsx") | same - wanted
    refuses 2 '"Data", "Few"; choose one, as with --set data.sheet=Data' stoker predict csv "$SAMPLES/report.xlsx"
    stoker inspect "$SAMPLES/report.xlsx" 2>&1 | grep 'only Excel sheet "Data" of 4 is read'
    stoker predict csv "$SAMPLES/report.xlsx" --set data.sheet=few | same - <(head -n 21 wanted)
    same_as "$SAMPLES/table.csv" "$SAMPLES/report.xlsx" --target label --set data.sheet=Data --set data.kind=fields --set data.numeric=x
    refuses 2 'its sheets are "Empty", "Hidden" (hidden), "Data", "Few"' stoker inspect "$SAMPLES/report.xlsx" --set data.sheet=No
}

it_takes_the_encoding_that_its_error_advises() {
    local command
    sed -i 's/red/rosé/' table.csv
    train run --set train.max_steps=4
    iconv -f utf8 -t cp1252 table.csv >excel.csv
    for command in inspect 'predict run' 'eval run'; do
        # shellcheck disable=SC2086
        refuses 2 'add --set data.encoding=windows-1252' stoker $command excel.csv
    done
    stoker inspect excel.csv --set data.encoding=windows-1252 | grep '500 rows'
    stoker predict run excel.csv --set data.encoding=windows-1252 | same - <(stoker predict run table.csv)
    stoker eval run excel.csv --set data.encoding=windows-1252 | same - <(stoker eval run table.csv)
}

it_predicts_empty_rows_and_totals_but_learns_from_neither() {
    awk 'BEGIN { print "day,kind,miles"; for (i = 1; i <= 28; i++) printf "2024-03-%02d,k%d,%d\n", i, i % 2, i % 9 }' >clean.csv
    { sed '5i ,,' clean.csv; echo 'Totals,,109'; } >trips.csv
    stoker train clean.csv --target miles --run-dir clean "${BRIEFLY[@]}"
    stoker train trips.csv --target miles --run-dir trips "${BRIEFLY[@]}" 2>&1 | grep 'totals of the rows above): line 31'
    same_runs clean trips
    stoker eval trips trips.csv | same - <(stoker eval trips clean.csv)
    stoker predict trips trips.csv --keep day | sed 's/.*,//' | same - <(cut -d, -f1 trips.csv)
    stoker predict trips trips.csv | sed '5d; $d' | same - <(stoker predict trips clean.csv)

    learn clicks log.cfg train.max_steps=4
    test "$(sed '5i ,,,,' log.csv | stoker predict clicks | wc -l)" = 1002
}

# The release guessed that this run's file is Windows-1252, read its lone CR as a space, let two
# stray quotes swallow rows, and trained on its totals.
it_keeps_a_stored_run_whose_file_was_guessed() {
    cp -R "$TESTS"/format-1/awkward/guessed/* .
    chmod -R u+w .
    stoker predict run guessed.csv | near - predicted
    tr '\r' ' ' <guessed.csv | iconv -f cp1252 -t utf8 | stoker predict run | near - predicted
    stoker resume run --set data.train=guessed.csv
    curve run train/loss | near - losses
    stoker eval run
}

it_reads_a_click_log_from_json() {
    write_log
    jq -Rn '(input | split(",")) as $names | [inputs | split(",") | map(tonumber? // .) | [$names, .] | transpose
        | map({(.[0]): .[1]} | select(.[] != "")) | add]' log.csv | jq '.[0] |= {click, user, item, views, price}' >log.json
    learn csv log.cfg
    learn array log.cfg data.train=log.json
    same_runs csv array
    jq -c '.[]' log.json | stoker predict csv | same - <(stoker predict csv log.csv)
}

it_keeps_piped_data_so_that_the_run_resumes() {
    local rows rest=("${SMALL[@]:1}" --set train.epochs=2)
    rows=$(<table.csv)
    train file --set train.epochs=2 --valid table.csv
    gzip <table.csv | stoker train - "${rest[@]}" --valid <(echo "$rows") --run-dir piped --detach --set "$(script 10 pause)"
    await_state piped paused
    stoker ctl piped stop
    await_state piped stopped
    stoker resume piped
    same_runs file piped
    stoker eval piped - <table.csv | same - <(stoker eval file)
    mkfifo named
    cat table.csv >named &
    stoker inspect named | grep '500 rows'
    stoker inspect - < <(cat table.csv) | grep 'stdin: 500 rows'
    refuses 2 'has no column "none"' stoker train - --target none --run-dir gone <table.csv
    test ! -e gone
}

it_takes_keys_from_the_terminal_while_data_is_piped() {
    open_terminal
    enter stoker train - --target label
    shows 'standard input is the terminal'
    press -l "cat table.csv | stoker train - ${SMALL[*]:1} ${FOREVER[*]} --run-dir run"
    press Enter
    shows RUNNING
    press Space
    shows PAUSED
}

run_tests
