#!/usr/bin/env bash
# A Parquet file's own types: its nulls, its lists, and Hugging Face's classes.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

SAMPLES=$TESTS/data/samples
BRIEFLY=(--set train.max_steps=4 --set train.batch_size=8)

with_duckdb() {
    needs "DuckDB's library, which ./quickstart installs" test -f "$SHARNESS_BUILD_DIRECTORY/duckdb/lib/libduckdb.so"
}

# stores RUN FILTER JSON: checks that FILTER finds JSON in the run's description of its data.
stores() {
    test "$(jq -c "$2" "$1/assets/data.json")" = "$3"
}

it_takes_only_a_null_for_missing_among_words() {
    with_duckdb
    stoker train "$SAMPLES/words.parquet" --target region --run-dir run "${BRIEFLY[@]}"
    stores run .task.labels '["AS","EU","NA"]'
    stores run '.table.columns[1].categories | sort' '["","?","de","na","null"]'
    stores run '.table.columns[2] | [.type, .missing]' '["number",6]'
    awk 'BEGIN {
        split("NA,DE,?,N/A,null", codes, ","); split("NA EU AS", regions, " "); print "x,code,size,region"
        for (i = 0; i < 60; i++) print i % 7 / 2 "," codes[i % 5 + 1] "," (i % 10 ? i % 9 ".5" : "") "," (i < 2 ? "" : regions[i % 3 + 1])
    }' >words.csv
    stoker predict run words.csv | same - <(stoker predict run "$SAMPLES/words.parquet")
    stoker eval run words.csv | same - <(stoker eval run "$SAMPLES/words.parquet")

    stoker inspect "$SAMPLES/words.parquet" --target region --set data.missing=NA | grep 'into 2 classes'
    stoker train words.csv --target region --run-dir csv "${BRIEFLY[@]}"
    stores csv .task.labels '["AS","EU"]'
    stoker eval csv words.csv | same - <(stoker eval csv "$SAMPLES/words.parquet")
}

it_reads_a_list_of_numbers_as_that_many_inputs() {
    with_duckdb
    awk 'BEGIN {
        print "v[0],v[1],v[2],y" >"flat.csv"
        for (i = 0; i < 60; i++) {
            v = i % 7 / 2 ", " (0 - i % 5) / 4 ", " i % 3; y = i % 7 + i % 5 / 4
            print (i == 5 ? ",," : v) "," y >"flat.csv"
            print "{\"v\": " (i == 5 ? "null" : "[" v "]") ", \"y\": " y "}" >"lists.jsonl"
        }
    }'
    stoker train flat.csv --target y --run-dir flat "${BRIEFLY[@]}"
    stoker train "$SAMPLES/lists.parquet" --target y --run-dir run "${BRIEFLY[@]}"
    same_runs flat run
    stoker predict flat flat.csv >wanted
    local file
    for file in "$SAMPLES/lists.parquet" lists.jsonl flat.csv; do
        stoker predict run "$file" | same - wanted
    done
    stoker inspect lists.jsonl --target 2 | grep 'target "y"'

    sed '9s/\[/[7, /' lists.jsonl >odd.jsonl
    refuses 2 'odd.jsonl:9: column "v" needs a list of 3 numbers, but has one of 4' stoker inspect odd.jsonl --target y
    refuses 2 'odd.jsonl:9: column "v" needs a list of 3 numbers, but has one of 4' stoker predict run odd.jsonl
    sed '9s/\[.*\]/"lost"/' lists.jsonl >stray.jsonl
    refuses 2 'stray.jsonl:9: column "v" needs a list of 3 numbers, but has "lost"' stoker inspect stray.jsonl --target y
    sed '1~2s/\[/[7, /' lists.jsonl >ragged.jsonl
    stoker inspect ragged.jsonl 2>&1 | grep 'column "v" holds lists of 3 to 4 numbers'
    stoker inspect odd.jsonl --set data.ignore=v | grep 'listed in data.ignore'
}

it_takes_classes_and_their_order_from_the_metadata() {
    with_duckdb
    stoker train "$SAMPLES/classes.parquet" --target mood --set data.ignore=intent --run-dir run "${BRIEFLY[@]}"
    stores run .task.labels '["sad","NA","glad"]'
    stores run '.table.columns[1].categories | sort' '["blue","green","red"]'
    awk 'BEGIN {
        split("sad NA glad", moods, " "); split("red green blue", colours, " ")
        print "colour,mood" >"numbers.csv"; print "colour,mood" >"names.csv"
        for (i = 0; i < 60; i++) {
            print int(i / 2) % 3 "," (i ? i % 3 : -1) >"numbers.csv"
            print colours[int(i / 2) % 3 + 1] "," (i ? moods[i % 3 + 1] : "") >"names.csv"
        }
    }'
    local file
    stoker eval run "$SAMPLES/classes.parquet" >wanted
    for file in numbers.csv names.csv "$SAMPLES/reversed.parquet"; do
        stoker eval run "$file" | same - wanted
    done
    stoker train numbers.csv --target mood --set data.missing=-1 --run-dir csv "${BRIEFLY[@]}"
    stoker eval csv numbers.csv | same - <(stoker eval csv "$SAMPLES/classes.parquet")

    write_texts
    stoker inspect "$SAMPLES/classes.parquet" --text text --target intent --set data.vocab=vocab.txt |
        grep -F 'into 31 classes (crane, Crane (1), intent 2, '
    stoker inspect "$SAMPLES/classes.parquet" --target intent --set data.task=regression | grep '"intent": regression'
    stoker inspect "$SAMPLES/classes.parquet" --target mood --set 'data.relabel=(["NA", "glad"])' | grep -F '2 classes (sad, glad)'
    mkdir parts
    cp "$SAMPLES/classes.parquet" parts/1.parquet
    cp "$SAMPLES/classes.parquet" parts/2.parquet
    stoker inspect parts --target mood | grep -F '(sad, NA, glad)'
    cp "$SAMPLES/reversed.parquet" parts/2.parquet
    refuses 2 'column "mood" has other classes than in the first part' stoker inspect parts --target mood
}

# The stored run's file has "NA" among words, a list and a ClassLabel. Release 0.1.0 read all three as text.
it_keeps_the_meaning_of_a_released_run() {
    with_duckdb
    cp -R "$TESTS"/format-1/awkward/typed/* .
    chmod -R u+w .
    near <(stoker predict run typed.parquet) predicted
    stoker resume run --set data.train=typed.parquet
    near <(curve run train/loss) losses
}

run_tests
