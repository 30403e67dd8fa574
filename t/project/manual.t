#!/usr/bin/env bash
# The manual and the examples keep up with the program.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

it_documents_every_command_and_flag() {
    local command flag
    stoker help --commands | cut -d: -f1 >commands
    stoker --help >overview
    test "$(wc -l <overview)" -le 23
    test "$(wc -L <overview)" -le 80
    test "$(wc -l <commands)" -ge 14
    sed 's/\\-/-/g' "$TESTS/../man/stoker.1" >page
    while read -r command; do
        grep -w "$command" overview
        grep -E "^\.BI? \"?$command\b" page
        while read -r flag; do
            grep -E -- "^\.BI? \"?$flag\b" page
        done < <(stoker "$command" --help | awk '/^  --/ { print $1 }')
    done <commands
}

it_documents_every_finding_and_no_other() {
    {
        grep -oP '^    \{"\K[a-z0-9-]+(?=", (rule_|NULL))' "$TESTS/../engine/diagnose/findings.c"
        grep -hoP '\.id = "\K[^"]+' "$TESTS"/../engine/script/watch/*.c
        grep -hoP '^@check\("\K[^"]+' "$TESTS"/../engine/script/agent/stoker_agent/checks/*.py
    } | sort -u >known
    test "$(wc -l <known)" -ge 45
    sed -n 's/\\-/-/g; /^\.SH FINDINGS/,/^\.SH SCRIPTS/p' "$TESTS/../man/stoker.1" | grep -oP '^[a-z0-9-]+(?=( \*)?\tT\{)' | sort -u | same known -
}

it_has_pages_that_format_without_warnings() {
    needs groff command -v groff
    groff -man -t -ww -z -Tutf8 "$TESTS"/../man/*.[0-9] 2>warnings
    not grep . warnings
}

it_has_example_recipes_that_run() {
    local recipe settings word
    write_log
    write_texts
    write_pairs
    printf '\0\0\10\1\0\0\0\2\0\1' >labels
    printf '\0\0\10\2\0\0\0\2\0\0\0\1ab' >images
    local text='data.train=reviews.csv data.valid= data.text=review data.target=mood'
    local -A given=(
        [clicks]='data.train=log.csv data.target=click'
        [fashion]='data.train=images data.train_labels=labels data.valid=images data.valid_labels=labels'
        [instructions]='data.train=reviews.csv data.text=review data.target=mood model.pretrained=shakespeare'
        [shakespeare]=data.train=documents.txt
        [mrpc]="$text model.pretrained=pretrain"
        [multi30k]='data.train=valid.en,valid.fr data.valid= data.test= data.tokenizer=words'
        [pretrain]='data.train=documents.txt data.vocab=vocab.txt'
        [sst2]="$text data.vocab=vocab.txt"
        [table]=data.train=table.csv
        [translate]='data.train=valid.en,valid.fr data.valid=')
    for recipe in "$TESTS"/../etc/{pretrain,shakespeare,*}.cfg; do
        word=$(basename "$recipe" .cfg)
        read -ra settings <<<"${given[$word]}"
        [ -d "$word" ] || learn "$word" "$recipe" "${settings[@]}" train.max_steps=1
        holds "$word.json" '.state == "finished"'
    done
}

run_tests
