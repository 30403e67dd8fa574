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

it_stops_a_script_that_is_behind() {
    write_bowl
    stoker sweep --vary x=3,2,4,7,8,9 --jobs 1 --json -- ./bowl.sh '{x}' hang >sweep.json
    holds sweep.json '.best.settings == {x: 3} and all(.trials[3:][]; .pruned)'
}

# shellcheck disable=SC2016  # no shell is to expand these
it_gives_each_value_as_one_argument() {
    stoker sweep --vary 'word=two words,$(touch ran); *' -- \
        bash -c 'printf "%s\n" "$@" >"seen-$0"; echo loss=1.5' '{trial}' '--word={word}' '{{word}}'
    diff seen-1 <(printf '%s\n' '--word=two words' '{word}')
    diff seen-2 <(printf '%s\n' '--word=$(touch ran); *' '{word}')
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
