#!/usr/bin/env bash
# `stoker rows`. t/bench/rows.py measures it on real data.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

# hits FILE N: how many of the first N rows are on a line that is a multiple of 20.
hits() {
    awk -F, -v n="$2" 'NR > 1 && NR <= n + 1 { hits += $1 % 20 == 0 } END { print hits }' "$1"
}

it_finds_flipped_labels_in_a_table_even_once_memorised() {
    slow
    awk -F, -v OFS=, 'NR > 1 { $2 += $2 > 0 ? 0.3 : -0.3; $6 = ($2 > 0) != (NR % 20 == 0) ? "yes" : "no" } 1' table.csv >noisy.csv
    stoker train noisy.csv --target label --valid noisy.csv --set train.epochs=150 --set model.dropout=0 --set optimizer.lr=0.01 \
        --set model.hidden=64,64,64 --set train.batch_size=32 --run-dir run --json >report
    holds report '.metrics.accuracy > 0.97'
    stoker rows run --top 25 >listed
    test "$(head -n 1 listed)" = line,label,predicted,score,id,x,y,colour,price,label.2
    test "$(hits listed 25)" -ge 22
    tail -n +2 listed | sort -c -s -t, -grk4
    awk -F, 'NR > 1 && ($1 != $5 + 1 || $2 != $10 || ($4 > 0) != ($2 != $3)) { bad = 1 } END { exit bad || NR != 26 }' listed
}

it_gives_the_lines_of_a_file_with_titles_breaks_and_skipped_rows() {
    write_texts
    awk -F, -v OFS=, 'NR == 1 { print "Reviews\n" } NR % 20 == 0 { $4 = $4 == "sad" ? "happy" : "sad" }
        NR % 7 == 0 { sub(/ /, "\n", $2) } NR % 30 == 1 && NR > 1 { print "0,no label,,1\n" } 1' reviews.csv >noisy.csv
    stoker train noisy.csv --text review --target mood --valid reviews.csv --set data.vocab=vocab.txt --set model.layers=1 \
        --set model.width=16 --set optimizer.lr=5e-3 --set train.epochs=10 --run-dir run
    stoker rows run --top 10 --json >listed
    holds listed 'length == 10 and all(.[]; (.id | tonumber) % 20 == 19)'
    local line id
    stoker rows run --top 999 --json | jq -r '.[range(0; 200; 9)] | "\(.line) \(.id)"' >sample
    test "$(wc -l <sample)" = 23
    while read -r line id; do
        sed -n "${line}p" noisy.csv | grep "^$id,"
    done <sample
}

it_lists_an_updates_rows_by_their_losses() {
    train run --set train.epochs=2 --set model.dropout=0 --set "$(script 24 checkpoint)"
    stoker rows run --step 25 >listed 2>notes
    not grep . notes
    awk -F, -v loss="$(value_at run train/loss 25)" 'NR > 1 { sum += $4 } END { exit NR != 21 || (sum / 20 - loss) ^ 2 > 1e-10 }' listed
    stoker rows run --step 5 2>&1 >/dev/null | grep 'under the weights of step 20'
    refuses 2 'the run has made 40 updates' stoker rows run --step 99
}

it_ranks_numbers_clicks_and_sentences() {
    write_broken 100
    stoker train broken.csv --target price --valid table.csv --set train.epochs=3 --run-dir prices
    stoker rows prices --top 1 --json >listed
    holds listed '.[0] | .line == 100 and (.label | tonumber) > 10 * (.predicted | tonumber)'
    write_log
    sed -i '500s/^0/x/; 500s/^1/0/; 500s/^x/1/' log.csv
    learn clicks log.cfg data.valid=log.csv train.epochs=10
    stoker rows clicks --top 5 | grep '^500,.*,u[0-9]*,i[0-9]*,'
    write_pairs
    sed -i '77s/.*/aime voit aime voit rouge ./' train.fr
    learn pairs pairs.cfg train.epochs=5
    stoker rows pairs --top 1 | grep '^77,,,.*,aime voit'
}

it_says_why_it_has_none() {
    stoker demo --run-dir demo --set train.max_steps=1
    refuses 2 'no rows to list' stoker rows demo
    train run --set train.epochs=1 --set checkpoint.discard=true
    refuses 2 'stoker replay' stoker rows run
    printf '501,0,0,=1+1\033[31m,1,no\n' >>table.csv
    train odd --set train.epochs=1 --valid table.csv
    stoker rows odd --top 999 | grep -F "'=1+1\\x1b"
}

run_tests
