#!/usr/bin/env bash
# Small files that would unpack to gigabytes are refused, with the limit named.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

SAMPLES=$TESTS/data/samples

# A JSON object of 6 MB, which would take 600 MB once parsed.
write_crowded_json() {
    awk 'BEGIN { printf "{\"a\":["; for (i = 0; i < 2000000; i++) printf "{},"; print "{}]}" }' >"$1"
}

it_refuses_parquet_that_unpacks_to_too_much() {
    slow
    needs "DuckDB's library, which ./quickstart installs" test -f "$SHARNESS_BUILD_DIRECTORY/duckdb/lib/libduckdb.so"
    refuses 2 'its footer says 400000000 rows; the limit for' stoker inspect "$SAMPLES/footer.parquet"
    needs 'a build without a sanitizer, whose allocator aborts at the limit on memory' not sanitized
    refuses 2 'the limit' stoker inspect "$SAMPLES/repeated.parquet"
    refuses 2 'the limit' stoker inspect "$SAMPLES/repeated-lists.parquet"
}

it_refuses_json_of_too_many_values() {
    write_texts
    write_crowded_json rows.jsonl
    refuses 2 'rows.jsonl:1: its JSON has too many values' stoker inspect rows.jsonl
    mkdir model
    cp rows.jsonl model/tokenizer.json
    refuses 2 'too many values' stoker inspect reviews.csv --text review --target mood --set data.vocab=model/tokenizer.json
    cp vocab.txt model
    mv model/tokenizer.json model/config.json
    refuses 2 'config.json: its JSON has too many values' stoker inspect reviews.csv --text review --target mood --pretrained model
}

run_tests
