#!/usr/bin/env bash
# Scores on public data, with floors a little under those of PyTorch and scikit-learn.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

it_classifies_fashion_mnist() {
    slow --full
    needs dataset-fashion-mnist test -d /usr/share/datasets/fashion-mnist
    # Sanitizers disable vectorisation, and later epochs would exercise no new code.
    if sanitized; then
        stoker train "$TESTS/../etc/fashion.cfg" --set train.epochs=1 --json >report
        holds report '.step == 469 and .metrics.accuracy >= 0.8'
        return
    fi
    stoker train "$TESTS/../etc/fashion.cfg" --json >report
    holds report '.step == 4690 and .metrics.accuracy >= 0.89'
}

it_ranks_adult_as_published() {
    slow
    needs_data adult
    stoker train "$STOKER_TEST_DATA/adult/adult.data" --target 15 --valid "$STOKER_TEST_DATA/adult/adult.test" --json \
        --set 'data.relabel=(["<=50K.", "<=50K"], [">50K.", ">50K"])' --set train.epochs=4 >report
    holds report '.metrics.auc >= 0.905'
}

it_prices_houses_in_dollars() {
    slow --full
    needs_data housing
    stoker train "$STOKER_TEST_DATA/housing/housing.csv" --target median_house_value --json >report
    holds report '.metrics.r2 >= 0.82'
    stoker predict last "$STOKER_TEST_DATA/housing/housing.csv" |
        awk 'NR > 1 { sum += $1 } END { exit !(NR == 20641 && sum / 20640 > 195000 && sum / 20640 < 220000) }'
}

it_reads_semicolons_and_a_quoted_header() {
    needs_data wine
    stoker inspect "$STOKER_TEST_DATA/wine/winequality-red.csv" --target quality --json >report
    holds report '.rows == 1599 and .columns[0].name == "fixed acidity"'
}

run_tests
