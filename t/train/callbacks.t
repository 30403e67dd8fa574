#!/usr/bin/env bash
# A recipe's commands and loggers.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

# hook EVENT COMMAND [MORE]: the setting for one command.
hook() {
    printf 'callbacks=({on = "%s"; command = %s; %s})' "$1" "$(jq -n --arg line "$2" '$line')" "${3:-}"
}

it_passes_values_in_the_environment_and_never_to_the_shell() {
    # shellcheck disable=SC2016  # these must reach stoker unexpanded
    local run='a $(touch pwned) `touch pwned`' line='env >values.tmp; stoker ctl "$STOKER_RUN" status >status; mv values.tmp values'
    STOKER_STEP=stale train "$run" --set train.epochs=2 --set "$(hook after_fit "$line")"
    eventually test -f values
    test "$(grep STOKER_STEP= values)" = STOKER_STEP=40
    grep -xF "STOKER_RUN=$PWD/$run" values
    grep -x STOKER_STATE=finished values
    holds status ".state == \"finished\" and (.metrics.auc - $(sed -n 's/STOKER_VALID_AUC=//p' values) | fabs) < 1e-6"
    not test -e pwned
}

it_tells_a_command_of_a_failed_run() {
    not train run --set optimizer.lr=1e30 --set "$(hook after_fit 'printenv STOKER_STATE STOKER_TROUBLE')"
    eventually grep '^non-finite' run/run.log
    grep -x failed run/run.log
}

it_runs_a_command_periodically() {
    train run --set train.epochs=3 --set "$(hook after_update 'printenv STOKER_STEP >>steps' 'every = 15; until = 45;')"
    all_came() { test "$(sort -n steps | xargs)" = '15 30 45'; }
    eventually all_came
}

it_is_not_held_up_by_a_slow_or_failing_command() {
    mkfifo never
    train slow --set train.epochs=2 --set "$(hook after_update 'cat never')"
    grep 'is not started while 8' slow.log
    start_paused failing 20 --set train.epochs=2 --set "$(hook after_epoch 'exit 3')"
    eventually grep 'warning: the command "exit 3" ended with status 3' failing/run.log
    finish failing
    same_runs slow failing
}

it_runs_nothing_from_someone_elses_run() {
    XDG_STATE_HOME=$PWD/theirs train run --set train.epochs=2 --set "$(hook before_fit 'touch ran')" --set "$(script 5 stop 10 stop 15 stop)"
    eventually rm ran
    stoker eval run
    stoker predict run table.csv >/dev/null
    stoker metrics run >/dev/null
    stoker inspect run/recipe.cfg
    for command in resume fork replay; do refuses 2 'add --trust' stoker "$command" run; done
    stoker fork run --set callbacks=
    not test -e ran
    stoker resume run --trust
    eventually rm ran
    stoker resume run
    eventually rm ran
}

it_rejects_a_callback_that_makes_no_sense() {
    refuses 2 '"at_end" is not an event' stoker train "${SMALL[@]}" --set "$(hook at_end true)"
    refuses 2 'either a library or a command' stoker train "${SMALL[@]}" --set 'callbacks=({on = "after_fit";})'
    refuses 2 'absent.so' stoker train "${SMALL[@]}" --set 'callbacks=({library = "absent.so";})'
    not compgen -G 'runs/*'
}

it_keeps_csv_and_json_lines_equal_to_the_surviving_curves() {
    same_as_events() {
        same <(stoker metrics run | cut -d, -f1,2,4 | sort) <(cut -d, -f1,2,4 run/metrics.csv | sort)
        same <(tail -n +2 run/metrics.csv | jq -Rc 'split(",") | [.[0], (.[1, 3] | tonumber)]' | sort) <(jq -c '[.tag, .step, .value]' run/metrics.jsonl | sort)
    }
    start_paused run 35 --set train.epochs=3 --set log.formats=csv,jsonl --set checkpoint.every=10
    same_as_events
    stoker ctl run rollback 20
    same_as_events
    stoker ctl run continue
    eventually status_is run '.step == 35'
    kill_run run
    stoker resume run --detach
    await_state run paused
    finish run
    same_as_events
    test "$(grep -c train/loss run/metrics.jsonl)" = 60
}

run_tests
