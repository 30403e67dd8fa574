#!/usr/bin/env bash
# Running text, from the command line. t/data/language.c checks its windows.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

TINY=(--set model.width=32 --set model.layers=1 --set data.max_tokens=16)

write_book() {
    seq 200 | sed 's/.*/  Verse &:  the ﬁrst thé, the second./' >book.txt
}

it_takes_a_text_file_as_prose_unless_it_has_a_target() {
    write_book
    stoker inspect book.txt --json >report
    holds report '.task == "language modelling" and .tokens == '"$(wc -m <book.txt)"' and (.example.ids | length) == 129'
    cp table.csv table.txt
    stoker inspect table.txt --target label --json >report
    holds report '.task == "classification"'
    refuses 2 'takes characters or sentencepiece' stoker inspect book.txt --set data.tokenizer=words
    refuses 2 'data.vocab_size' stoker inspect book.txt --set data.vocab_size=99
    printf a >short.txt
    refuses 2 'short.txt is too short' stoker inspect short.txt
}

it_learns_pieces_that_give_the_text_back() {
    needs SentencePiece test -f "$SHARNESS_BUILD_DIRECTORY/stoker-sentencepiece.so"
    write_book
    stoker inspect book.txt --set data.tokenizer=sentencepiece --set data.vocab_size=60 --set data.valid_share=0 \
        --set data.max_tokens=9000 --json >report
    holds report '.notes[0] == "a new tokenizer of 316 tokens (sentencepiece)" and .tokens < 4000'
    jq -j '.example.parts[].text' report | same - book.txt
    refuses 2 'characters alone take' stoker inspect book.txt --set data.tokenizer=sentencepiece --set data.vocab_size=9
}

it_reads_a_column_with_an_end_after_each_row() {
    printf 'id,story\n1,"Once, twice"\n2,\n3,The end\n' >stories.csv
    stoker inspect stories.csv --text story --set data.kind=prose --set data.valid_share=0 --json >report
    holds report '[.example.parts[].text] == ["O", "nce, twice</s>The end</s>"] and .dropped[0].lines == [3]'
}

it_resumes_to_the_same_bytes_and_scores_another_file() {
    write_book
    local train=(stoker train book.txt "${TINY[@]}" --set train.epochs=2 --set train.batch_size=100)
    "${train[@]}" --run-dir whole >/dev/null
    "${train[@]}" --run-dir halves --set "$(script 7 stop)" >/dev/null
    stoker resume halves >/dev/null
    cmp whole/model.safetensors halves/model.safetensors
    stoker rows whole >rows.csv
    grep -q '^line,.*,text$' rows.csv
    tail -n 20 book.txt >end.txt
    stoker eval whole end.txt --json >scores
    holds scores '.rows == '"$((($(wc -m <end.txt) + 14) / 16))"
    stoker inspect end.txt --pretrained whole --json >report
    holds report '(.example.ids | length) == 17'
}

run_tests
