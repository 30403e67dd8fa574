#!/usr/bin/env bash
# The tabular family, which a table with no recipe trains.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"

it_ends_when_it_has_stopped_gaining_and_goes_on_if_asked() {
    orders run fraud
    grep 'finished early' run.log
    stoker why run --json | holds - 'any(.cause != "waiting") | not' # which a busy machine causes
    holds run.json '(.model | test("^tabular")) and .step < .steps / 3 and .step - .best_step <= 21 * .epoch_steps'
    stoker resume run --json 2>&1 | grep 'nothing is left to do.*eval.patience'
    stoker resume run --epochs 99 --json >more.json
    test "$(jq .step more.json)" -gt "$(jq .step run.json)"
    orders whole fraud --epochs 60
    holds whole.json '.step == .steps'
}

it_is_told_of_a_rate_that_is_too_high() {
    orders run slow --lr 100 --epochs 20
    stoker why run --json | holds - '.[0].cause == "lr-too-high"'
}

it_counts_a_slight_gain_as_none() {
    train slight --set eval.patience=3 --set eval.min_gain=0.5 --lr 1e-4 --epochs 30
    holds slight.json '.step == 4 * .epoch_steps and .best_step == .step'
}

it_resumes_exactly_and_shares_among_ranks() {
    slow --sanitize
    orders whole fraud --set eval.patience=4
    orders parts fraud --set eval.patience=4 --set "$(script 70 stop)"
    stoker resume parts
    same_runs whole parts
    with_mpi
    orders alone fraud --epochs 3 --set model.activation=gelu
    orders shared fraud --epochs 3 --set model.activation=gelu --ranks 2
    losses_agree alone shared
    holds shared.json ".metrics.loss - $(jq .metrics.loss alone.json) | fabs < 1e-4"
}

it_predicts_with_the_running_average_of_its_weights() {
    needs 'STOKER_TEST_PYTHON with safetensors' "${STOKER_TEST_PYTHON:-false}" -c 'import safetensors.numpy'
    stoker train table.csv --target price --run-dir run --set train.max_steps=12 --set checkpoint.every=1 --set checkpoint.keep=20
    "$STOKER_TEST_PYTHON" - run/checkpoints/*.safetensors <<'END'
import sys, numpy, safetensors.numpy
steps = [safetensors.numpy.load_file(path) for path in sorted(sorted(sys.argv[1:]), key=len)]
assert len(steps) == 12
for name in ("scales", "member.7.scales", "hidden.0.linear.weight", "output.bias"):
    average = 0
    for count, step in enumerate(steps, 1):
        average = average + 9 / (count + 8) * (step[name] - average)
    numpy.testing.assert_allclose(steps[-1][name + ".average"], average, 1e-5, 1e-6)
    assert abs(average - steps[-1][name]).max() > 1e-5
END
}

it_chooses_a_threshold_for_a_rare_class() {
    write_orders all.csv 4000
    head -n 2001 all.csv >orders.csv
    sed 2,2001d all.csv >valid.csv
    orders run fraud --valid valid.csv --set data.test=orders.csv
    holds run.json '.metrics.threshold < 0.4 and .metrics.recall > 0.3 and .test.metrics.threshold == .metrics.threshold'
    stoker eval run orders.csv --json | holds - ".metrics == $(jq .test.metrics run.json)"
    test "$(stoker predict run valid.csv --set eval.threshold=0.999 | grep -c ^0)" = 2000
}

it_scores_a_rare_class_as_scikit_learn_does() {
    slow
    needs_python sklearn
    it_chooses_a_threshold_for_a_rare_class
    python "$TESTS/oracle/tabular.py" scores valid.csv run
}

it_shows_importance() {
    orders run cost
    stoker eval run --importance | grep -A2 '^column' | cut -d' ' -f1 | paste -s | grep -P '^column\twait\tzip$'
    grep -aq 'report/importance' run/events*
    learn clicks log.cfg
    stoker eval clicks --importance --json | holds - '[.importance[:2][].column] | sort == ["item", "user"]'
    learn pairs pairs.cfg train.max_steps=1
    refuses 2 'importance is for tables and click logs' stoker eval pairs --importance
}

it_matches_boosted_trees_on_real_tables() {
    slow
    needs_data adult/adult.data
    stoker train "$STOKER_TEST_DATA/adult/adult.data" --target 15 --json --set "data.test=$STOKER_TEST_DATA/adult/adult.test" \
        --set 'data.relabel=(("<=50K.", "<=50K"), (">50K.", ">50K"))' >adult.json
    holds adult.json '.test.metrics.auc > 0.922' # scikit-learn's HistGradientBoosting has 0.927
}

run_tests
