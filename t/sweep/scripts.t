#!/usr/bin/env bash
# Sweeps of other people's scripts.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

write_bowl() {
    cat >bowl.sh <<'END'
#!/bin/bash
# The loss is least at x = 3. With a second argument, a poor x hangs halfway.
for step in 1 2 3 4 5 6 7 8 9; do
    echo "step $step/9 loss=$((($1 - 3) ** 2 + 10 - step)).5 accuracy=0.$1"
    if [ -n "$2" ] && (($1 > 5 && step == 4)); then sleep 1000; fi
done
END
    chmod +x bowl.sh
}

it_finds_the_best_of_what_a_script_prints() {
    write_bowl
    stoker sweep --vary x=1,2,3,4 --run-dir sweep --json -- ./bowl.sh '{x}' >sweep.json
    holds sweep.json '.best.settings == {x: 3} and .best.score == 1.5 and [.trials[].score] == [5.5, 2.5, 1.5, 2.5]'
    stoker sweep --vary x=1,4,3 --set eval.monitor=accuracy --json -- ./bowl.sh '{x}' >sweep.json
    holds sweep.json '.best.settings == {x: 4}'
    not stoker sweep --vary x=1,2 --set eval.monitor=auc -- ./bowl.sh '{x}' 2>log
    grep 'no trial has given .*auc' log
}

it_matches_the_monitor_whatever_its_case() {
    stoker sweep --vary x=1,3,2 --set eval.monitor=val_mAP --set eval.mode=max --run-dir sweep --json -- \
        echo 'epoch 1 loss=1.5 val_MAP=0.{x}' >sweep.json
    holds sweep.json '.best.settings == {x: 3} and .best.score - 0.3 < 1e-6'
    holds sweep/trial-1/command.json '.set == ["eval.monitor=val_mAP", "eval.mode=max"]'
}

it_names_the_metrics_that_it_has_seen_when_the_monitor_is_not_among_them() {
    not stoker sweep --vary x=1,2,3,4 --set eval.monitor=val_auc --jobs 1 --run-dir sweep -- \
        echo 'epoch 1 loss={x}.5 val_acc=0.5' 2>log
    grep 'trial-1 has finished, and no trial has given "valid/auc"; the script gives loss, valid/acc' log
    test ! -e sweep/trial-3
    tail -n 1 log | grep "stoker resume $PWD/sweep"
    not stoker resume sweep
    status_is sweep/trial-4 '.state == "finished"'
}

# shellcheck disable=SC2016  # for the script's shell
it_leaves_out_an_argument_whose_value_is_empty() {
    stoker sweep --vary flag=--augment, --vary size=,3 -- \
        bash -c 'echo "$#:$*" >"seen-$0"; echo loss=1.5' '{trial}' '{flag}' '--size={size}' 'out{size}' ''
    same <(cat seen-{1,2,3,4}) <(printf '%s\n' '3:--augment out ' '4:--augment --size=3 out3 ' '2:out ' '3:--size=3 out3 ')
    refuses 2 'value is empty' stoker sweep --vary flag= -- echo '{flag}'
    refuses 2 'empty value is there twice' stoker sweep --vary flag=,a, -- echo '{flag}'
}

# shellcheck disable=SC2016  # for the script's shell
it_shows_no_token_and_keeps_the_files_that_hold_one_to_their_owner() {
    echo 'echo loss=1.5; [ $4 = open-sesame-1 ] || { echo "unknown arguments: $*"; exit 2; }' >train.sh
    stoker sweep --vary word=open-sesame-1,open-sesame-2 --run-dir sweep -- \
        bash train.sh --hf_token open-sesame-0 --password '{word}' >shown 2>&1
    stoker resume sweep --json >>shown 2>&1
    grep 'unknown arguments: --hf_token \*\*\*' shown
    not grep open-sesame shown sweep/run.log sweep/trials.json sweep/events.*
    test "$(stat -c %a sweep/sweep.json)" = 600
}

it_stops_a_script_that_is_behind() {
    write_bowl
    stoker sweep --vary x=3,2,4,7,8,9 --jobs 1 --json -- ./bowl.sh '{x}' hang >sweep.json
    holds sweep.json '.best.settings == {x: 3} and all(.trials[3:][]; .pruned)'
}

# shellcheck disable=SC2016  # no shell is to expand these
it_gives_each_value_as_one_argument() {
    stoker sweep --vary 'word=two words,$(touch ran); *' -- \
        bash -c 'printf "%s\n" "$@" >"seen-$0"; echo loss=1.5' '{trial}' '--word={word}' '{{word}}'
    same seen-1 <(printf '%s\n' '--word=two words' '{word}')
    same seen-2 <(printf '%s\n' '--word=$(touch ran); *' '{word}')
    test ! -e ran
}

# shellcheck disable=SC2016  # for the script's shell
it_lets_a_script_that_fails_or_diverges_fail_alone() {
    stoker sweep --vary x=1,2,3 --json -- \
        bash -c 'echo "step 1 loss=$0.5"; case $0 in 1) exit 3 ;; 2) echo "step 2 loss=nan" ;; esac' '{x}' >sweep.json
    holds sweep.json '.best.settings == {x: 3} and [.trials[].state] == ["failed", "failed", "finished"]'
    not stoker sweep --vary lr=1,2 -- no-such-program '{lr}' 2>log
    tail -n 1 log | grep 'no-such-program: command not found'
}

it_refuses_names_that_do_not_match() {
    refuses 2 'nothing fills {rate}' stoker sweep --vary lr=1,2 -- echo '{lr}' '{rate}'
    refuses 2 'has no {lr}' stoker sweep --vary lr=1,2 -- echo lr
    not compgen -G 'runs/*'
}

it_asks_before_it_runs_the_command_of_a_copied_sweep() {
    stoker sweep --vary x=1,2 --run-dir sweep -- echo 'loss={x}.5'
    refuses 2 '--trust' env XDG_STATE_HOME="$PWD/other" stoker resume sweep
}

run_tests
