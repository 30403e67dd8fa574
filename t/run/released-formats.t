#!/usr/bin/env bash
# Every version must open, resume and predict from the runs in format-1/. Never make them again.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

# goes_on RUN TRAINING_DATA NEW_DATA FLAG...: each run was steered at step 2 and stopped at 4, of 8.
goes_on() {
    cp -R "$TESTS"/format-1/* .
    chmod -R u+w .
    status_is "$1" '.state == "stopped" and .step == 4'
    near <(stoker predict "$1" "data/$3" "${@:4}") "expected/$1.predicted"
    stoker replay "$1" --run-dir again --set "data.train=$2" "${@:4}"
    near <(curve again train/loss) <(curve "$1" train/loss)
    stoker resume "$1" --set "data.train=$2" "${@:4}"
    near <(curve "$1" train/loss) "expected/$1.losses"
}

it_keeps_an_mlp() {
    goes_on mlp data/table.csv table.csv
}

it_keeps_a_click_model() {
    goes_on clicks data/log.csv log.csv
}

it_keeps_a_bert() {
    goes_on bert data/reviews.csv reviews.csv
}

it_keeps_a_translator() {
    goes_on translator data/valid.en,data/valid.fr valid.en
}

it_keeps_a_tabular_model() {
    goes_on tabular data/table.csv table.csv
}

it_keeps_a_decoder() {
    goes_on decoder data/chats.jsonl prompts.csv
}

it_keeps_adapters_whose_base_has_moved() {
    goes_on lora data/chats.jsonl prompts.csv --set model.pretrained=./data/base
}

# It was trained on a marker, "null bhp", two-digit years, two currencies and 1,234, as they were read then.
it_keeps_the_meaning_of_columns_that_are_now_read_otherwise() {
    cp -R "$TESTS"/format-1/awkward/columns/* .
    chmod -R u+w .
    near <(stoker predict run columns.csv) predicted
    stoker resume run --set data.train=columns.csv
    near <(curve run train/loss) losses
    stoker replay run --run-dir again
    near <(curve again train/loss) losses
}

run_tests
