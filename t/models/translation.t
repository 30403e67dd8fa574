#!/usr/bin/env bash
# Translation, from aligned files to translated lines. cases.c and decoding.c check its arithmetic.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"

LEARNT=(train.epochs=12)

it_learns_to_translate_files_and_standard_input() {
    learn run pairs.cfg "${LEARNT[@]}"
    holds run.json '.metrics.bleu > 90 and .metrics.perplexity < 1.5 and .monitor == "bleu"'
    rm train.en
    printf 'the red dog sees a cat .\n\na blue cat likes the zebra .' >new.en
    stoker predict run new.en >said
    test "$(head -n 2 said)" = 'le chien rouge voit un chat .'
    test "$(wc -l <said)" = 3
    stoker predict run --set eval.beam=4 <new.en | first 2 | same - <(head -n 2 said)
    stoker eval run valid.en,valid.fr --json >scored
    holds run.json ".metrics == $(jq .metrics scored)"
    refuses 2 'only the settings under eval' stoker predict run new.en --set model.width=3
    stoker export run model
    grep -x chien model/vocab.txt
}

it_learns_subwords_or_takes_them() {
    needs SentencePiece test -f "$SHARNESS_BUILD_DIRECTORY/stoker-sentencepiece.so"
    learn run pairs.cfg "${LEARNT[@]}" data.tokenizer=sentencepiece data.vocab_size=85
    grep 'a vocabulary of 85 subwords' run.log
    holds run.json '.metrics.bleu > 60'
    stoker export run model
    learn given pairs.cfg "${LEARNT[@]}" data.vocab=model/sentencepiece.model "$(script 9 stop)"
    echo nonsense >model/sentencepiece.model
    stoker resume given
    same_runs run given
    refuses 2 'sentencepiece.model is not a SentencePiece model' stoker train pairs.cfg --set data.vocab=model/sentencepiece.model
    refuses 2 'see data.vocab_size' stoker train pairs.cfg --set data.tokenizer=sentencepiece --set data.vocab_size=8
}

it_weighs_micro_batches_by_their_tokens() {
    learn whole pairs.cfg train.epochs=2
    learn parts pairs.cfg train.epochs=2 train.batch_size=4 train.accumulate=4
    losses_agree whole parts
    learn tokens pairs.cfg train.epochs=2 train.batch_tokens=120
    learn token_parts pairs.cfg train.epochs=2 train.batch_tokens=40 train.accumulate=3
    losses_agree tokens token_parts
    learn broken pairs.cfg train.epochs=2 train.batch_tokens=120 "$(script 31 stop)"
    stoker resume broken
    same_runs tokens broken
}

it_reads_two_columns_as_it_reads_two_files() {
    learn files pairs.cfg
    for part in train valid; do
        { echo 'id,fr,en'; paste -d, $part.fr $part.en | nl -w1 -s,; } >$part.csv
    done
    learn columns pairs.cfg data.train=train.csv data.valid=valid.csv data.text=en,fr
    same_runs files columns
    stoker predict columns valid.csv | same - <(stoker predict files valid.en)
    paste train.en train.fr >bare.tsv
    paste <(echo en; cat valid.en) <(echo fr; cat valid.fr) >named.tsv
    learn tabs pairs.cfg data.train=bare.tsv data.valid=named.tsv
    same_runs files tabs
    sed 's/ /, /' valid.en | tee commas.tsv >commas.txt
    stoker predict tabs commas.tsv | same - <(stoker predict tabs commas.txt)
    sed -i '2~2s/ /, /; 5s/ /, /g' train.en
    refuses 2 'train.en does not have two columns' stoker train pairs.cfg --set data.train=train.en
}

it_counts_what_it_drops_and_refuses_files_of_different_length() {
    write_pairs
    sed -i '3s/.*/ /; 5s/.*/& & &/' train.fr
    printf '\n\n' >>train.fr
    learn run pairs.cfg data.max_tokens=12 data.valid= data.hold_out=rows
    grep -F 'leaving out 1 row (an empty side): line 3' run.log
    grep -F 'leaving out 1 row (over data.max_tokens): line 5' run.log
    holds run.json '.examples == 378'
    sed -i 7d train.en
    refuses 2 "train.en has 399 lines, but $PWD/train.fr has 402" stoker train pairs.cfg
    refuses 2 'two are for data.kind "parallel"' stoker train table.csv --target label --set data.valid=a,b
}

it_makes_room_for_the_longest_sentence() {
    write_pairs
    local long
    long=$(printf 'the dog %.0s' {1..520})
    sed -i "5s/^/$long/" train.en
    learn run pairs.cfg train.max_steps=2 eval.metrics=perplexity
    not grep 'leaving out' run.log
    holds run/assets/data.json '.parallel.positions == 2048'
    learn broken pairs.cfg train.max_steps=2 eval.metrics=perplexity "$(script 1 stop)"
    stoker resume broken
    same_runs run broken
    printf '%s\n' 'the dog sees a cat .' "${long:0:800}" | stoker predict run >predicted 2>warnings
    test "$(wc -l <predicted)" = 2
    not grep cut warnings
}

it_shows_samples_and_steps_back_through_them() {
    learn run pairs.cfg "${LEARNT[@]}"
    open_terminal 100 26
    enter stoker view run
    shows "model +$(head -n 1 valid.fr)"
    press 4
    local kept
    kept=$(jq .best_step run.json)
    shows "samples at step $kept"
    shows "source +$(head -n 1 valid.en)"
    shows "reference +$(head -n 1 valid.fr)"
    press Up
    shows "samples at step $((kept - 25))"
}

it_reads_a_lone_carriage_return_as_a_space() {
    learn clean pairs.cfg
    sed -i '11s/ /\r/' train.en
    sed -i '390s/ /\r/' train.fr
    learn stray pairs.cfg
    grep 'warning: .*train.en:11: a carriage return' stray.log
    same_runs clean stray
    test "$(stoker predict stray train.en | wc -l)" = 400
}

run_tests
