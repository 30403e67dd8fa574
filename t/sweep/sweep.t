#!/usr/bin/env bash
# Sweeps of recipes and tables.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"

RATES=(--epochs 9 --vary optimizer.lr=1e-4..1e-1 --trials 9)

# sweep FOLDER FLAG...: of the small model, with its report in FOLDER.json.
sweep() {
    stoker sweep "${SMALL[@]}" --run-dir "$1" --threads 1 --json "${@:2}" >"$1.json" 2>"$1.log"
}

it_gives_a_promoted_trial_the_bytes_of_train() {
    sweep sweep --epochs 9 --vary optimizer.lr=1e-4..1e-1 --vary model.dropout=0.1,0.3 --trials 18
    holds sweep.json '[.trials[].step] | group_by(.) | map([.[0], length]) == [[20, 12], [60, 4], [180, 2]]'
    holds sweep.json 'all(.trials[]; .pruned == (.state == "stopped")) and .best.score == ([.trials[].score] | min)'
    train alone --epochs 9 --threads 1 --lr "$(jq '.best.settings["optimizer.lr"]' sweep.json)" \
        --set "model.dropout=$(jq '.best.settings["model.dropout"]' sweep.json)"
    same_runs alone "$(jq -r .best.run sweep.json)"
    same <(stoker predict alone table.csv) <(stoker predict sweep table.csv)
}

it_lets_a_pruned_trial_be_resumed_to_the_unpruned_result() {
    sweep whole "${RATES[@]}" --no-prune
    holds whole.json 'all(.trials[]; .state == "finished")'
    sweep pruned "${RATES[@]}"
    local trial
    trial=$(jq -r 'first(.trials[] | select(.pruned)).run' pruned.json)
    test -z "$(find "$trial" -name '*.safetensors')"
    test -f "$(jq -r .best.run pruned.json)/model.safetensors"
    stoker resume "$trial"
    same_runs "$trial" "whole/${trial##*/}"
}

it_keeps_the_checkpoints_of_pruned_trials_while_they_can_be_promoted() {
    stoker sweep "${SMALL[@]}" "${RATES[@]}" --set "$(script 100 pause)" --jobs 1 --run-dir sweep --detach
    eventually grep -rq --include=status.json '"state": "paused"' sweep
    stoker ctl sweep stop
    await_state sweep stopped
    holds sweep/trials.json '[.[] | select(.pruned)] | length == 6'
    test "$(find sweep -name '*.safetensors' | cut -d/ -f2 | sort -u | wc -l)" = 9
}

it_sweeps_a_recipe_whose_trials_share_its_data() {
    write_log
    stoker sweep log.cfg --vary 'model.hidden=[16],[8,4]' --vary data.min_count=1,30 --jobs 1 --threads 1 --run-dir sweep
    learn third log.cfg model.hidden=8,4 data.min_count=1
    learn fourth log.cfg model.hidden=8,4 data.min_count=30
    same_runs third sweep/trial-3
    same_runs fourth sweep/trial-4
    not cmp third/model.safetensors fourth/model.safetensors
}

it_makes_a_grid_of_lists_and_spreads_a_wide_range_by_its_logarithm() {
    sweep grid --epochs 1 --vary model.dropout=0,0.5 --vary model.activation=relu,tanh,gelu
    holds grid.json '[.trials[].settings] | unique | length == 6'
    sweep range --set train.max_steps=1 --vary optimizer.lr=1e-5..1e-1 --vary train.batch_size=10..20 --trials 16
    holds range.json '[.trials[].settings["optimizer.lr"] | log10 | floor] | group_by(.) | length == 4 and all(length >= 3)'
    holds range.json 'all(.trials[].settings["train.batch_size"]; . == floor and 10 <= . and . <= 20)'
}

# shellcheck disable=SC2016  # for jq
it_gives_a_mean_and_spread_over_seeds() {
    sweep close --epochs 3 --vary optimizer.lr=0.01,0.0101 --vary seed=1,2,3
    holds close.json '[.trials[:3][].score] as $s | ($s | add / 3) as $m |
        (.trials[0].mean - $m | fabs) < 1e-6 and (.trials[0].spread - ($s | map(pow(. - $m; 2)) | add / 2 | sqrt) | fabs) < 1e-6'
    stoker sweep "${SMALL[@]}" --epochs 3 --vary optimizer.lr=0.01,0.0101 --vary seed=1,2,3 2>&1 | grep 'is within the spread'
    stoker sweep "${SMALL[@]}" --epochs 3 --vary optimizer.lr=0.02,1e-6 --vary seed=1,2,3 2>&1 | grep 'is beyond the spread'
}

it_never_lets_a_trial_that_diverges_or_fails_win() {
    local flags=(--epochs 2 --set optimizer.kind=sgd --set optimizer.clip_norm=0 --no-prune)
    stoker sweep "${SMALL[@]}" "${flags[@]}" --vary optimizer.lr=1e30,0.01 --vary data.train=table.csv,absent.csv --run-dir sweep >table 2>&1
    grep -E '^trial-1 +diverged' table
    grep -E '^trial-4 +failed' table
    grep 'trial-4 .*absent.csv' sweep/run.log
    stoker resume sweep --json >sweep.json
    holds sweep.json '(.best.run | endswith("trial-3")) and [.trials[].state] == ["failed", "failed", "finished", "failed"]'
    not sweep hopeless "${flags[@]}" --vary optimizer.lr=1e29,1e30
    grep 'no trial has a score' hopeless.log
}

it_refuses_a_bad_space_before_any_trial() {
    local command=(stoker sweep "${SMALL[@]}")
    refuses 2 '--vary: unknown setting optimiser.lr; did you mean optimizer.lr' "${command[@]}" --vary optimiser.lr=0.1,0.2
    refuses 2 'range is empty' "${command[@]}" --vary optimizer.lr=0.1..0.01
    refuses 2 'range is empty' "${command[@]}" --vary train.batch_size=4.2..4.8
    refuses 2 'value is empty' "${command[@]}" --vary optimizer.lr=
    refuses 2 'model.dropout' "${command[@]}" --vary model.dropout=0.1,7
    refuses 2 'varied already' "${command[@]}" --vary seed=1,2 --vary seed=3
    refuses 2 'at most 1000' "${command[@]}" --vary "seed=$(seq -s, 40)" --vary "train.epochs=$(seq -s, 30)"
    refuses 2 'give --vary' "${command[@]}"
    refuses 2 'lable' stoker sweep table.csv --target lable --vary seed=1,2
    not compgen -G 'runs/*'
}

workers_of() {
    pgrep -f "sweep-worker .*$PWD/$1\$"
}

# $KILLS asks for more, and $SEED for others.
it_has_every_trial_once_after_kills_at_random_moments() {
    slow
    local space=(--epochs 45 --vary optimizer.lr=1e-4..1e-1 --trials 18 --set checkpoint.every=50 --jobs 2) kills=0 trial command host
    RANDOM=${SEED:-1}
    sweep unbroken "${space[@]}" --no-prune
    command=(sweep "${SMALL[@]}" "${space[@]}" --threads 1 --run-dir run)
    for (( ; kills < ${KILLS:-9}; kills++)); do
        stoker "${command[@]}" >/dev/null 2>&1 &
        host=$!
        until grep -qs "\"pid\": $host," run/status.json; do kill -0 $host || break; done
        sleep "$((RANDOM % 120))e-3"
        if ((kills % 3 != 0)); then workers_of run | first $((kills % 3)) | xargs -r kill -KILL || true; fi
        if ((kills % 3 == 1)); then sleep "$((RANDOM % 60))e-3"; fi
        kill -KILL $host || true
        wait $host || true
        command=(resume run)
    done
    stoker resume run --json >run.json
    holds run.json '(.trials | length) == 18 and all(.trials[]; .state == "finished" or .pruned)'
    test "$(find run -maxdepth 1 -name 'trial-*' | wc -l)" = 18
    for trial in $(seq 18); do
        stoker resume "run/trial-$trial" || status_is "run/trial-$trial" '.state == "finished"'
        same_runs "unbroken/trial-$trial" "run/trial-$trial"
    done
}

it_takes_up_a_trial_that_was_killed_as_it_stopped_at_a_rung() {
    sweep sweep "${RATES[@]}"
    local trial
    trial=$(jq -r 'first(.trials[] | select(.pruned)).run' sweep.json)
    jq '.state = "running"' "$trial/status.json" >status
    mv status "$trial/status.json"
    rm sweep/trials.json
    stoker resume sweep --json >again.json
    same <(jq '.trials[] | [.state, .step, .score, .pruned]' sweep.json) <(jq '.trials[] | [.state, .step, .score, .pruned]' again.json)
}

it_starts_a_killed_trial_again_by_itself() {
    stoker sweep "${SMALL[@]}" --epochs 2 --vary seed=1,2 --set "$(script 10 checkpoint 10 pause)" --run-dir sweep --detach --jobs 2
    await_state sweep/trial-1 paused
    await_state sweep/trial-2 paused
    kill -KILL "$(status_of sweep/trial-1 .pid)"
    finish sweep/trial-2
    eventually status_is sweep/trial-1 '.state == "paused" or .state == "finished"'
    stoker ctl sweep continue || true
    await_state sweep finished
    status_is sweep/trial-1 '.state == "finished"'
}

it_is_paused_stopped_and_resumed_as_a_run_is() {
    stoker sweep "${SMALL[@]}" "${FOREVER[@]}" --vary seed=1,2,3 --jobs 2 --run-dir sweep --detach
    await_state sweep/trial-2 running
    stoker ctl sweep pause
    await_state sweep/trial-1 paused
    await_state sweep/trial-2 paused
    refuses 1 'for one of its trials' stoker ctl sweep lr 0.1
    stoker ctl sweep continue
    await_state sweep/trial-1 running
    stoker ctl sweep stop
    await_state sweep stopped
    status_is sweep/trial-1 '.state == "stopped" and .saved_step == .step'
    test ! -e sweep/trial-3
    stoker resume sweep --detach
    await_state sweep/trial-1 running
}

it_pauses_on_a_full_disk_until_there_is_room() {
    slow --sanitize
    sweep unbroken "${RATES[@]}" --no-prune
    mkdir disk
    needs 'mounting a tmpfs' mount -t tmpfs -o size=1100k none disk
    trap 'umount -l disk' EXIT
    stoker sweep "${SMALL[@]}" "${RATES[@]}" --no-prune --threads 1 --run-dir disk/sweep --detach
    eventually status_is disk/sweep '.state == "paused" and .trouble == "the disk is full"'
    mount -o remount,size=50m disk
    await_state disk/sweep finished
    for trial in $(seq 9); do same_runs "unbroken/trial-$trial" "disk/sweep/trial-$trial"; done
}

it_shows_the_trials_and_sorts_them_by_any_column() {
    sweep sweep "${RATES[@]}"
    open_terminal 120 40
    enter stoker view sweep
    shows 'trial-[0-9] +finished'
    shows 'loss by lr'
    press Tab Tab
    shows 'trials .* by lr '
    same <(grep -oE '^. trial-[0-9]' "$STOKER_SCRATCH/screen" | grep -o 'trial.*') \
        <(jq -r '.trials | sort_by(.settings[])[].run | sub(".*/"; "")' sweep.json)
    press Enter
    shows 'trial-[0-9] .*STOPPED'
}

it_shares_text_and_pairs_between_trials_with_the_same_bytes() {
    write_texts
    write_pairs
    cat >text.cfg <<END
data = { kind = "text"; train = "reviews.csv"; text = "review"; target = "mood"; vocab = "vocab.txt"; };
model = { layers = 1; width = 16; heads = 2; feed_forward = 16; };
train = { epochs = 1; batch_size = 16; };
END
    for recipe in text pairs; do
        stoker sweep $recipe.cfg --vary model.width=16,32 --jobs 1 --threads 1 --run-dir $recipe-sweep
        learn $recipe $recipe.cfg model.width=32
        same_runs $recipe $recipe-sweep/trial-2
    done
    same <(stoker predict pairs valid.en) <(stoker predict pairs-sweep/trial-2 valid.en)
}

run_tests
