#!/usr/bin/env bash
# Plain scripts with many kinds of state are killed and resumed. Each must end as if it had not been.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/resuming.sh
. "$TESTS/support/resuming.sh"

it_resumes_accumulation_under_a_grad_scaler() {
    slow
    needs_torch
    survives python accumulation_scaler.py
}

it_resumes_a_moving_average() {
    slow --full
    needs_torch
    survives python ema.py
}

it_resumes_a_plateau_scheduler_and_early_stopping() {
    slow --full
    needs_torch
    survives python plateau.py
}

it_resumes_a_gan() {
    slow --full
    needs_torch
    survives python gan.py
}

it_resumes_q_learning_with_a_replay_buffer() {
    slow
    needs_torch gymnasium
    survives python dqn.py
}

it_resumes_policy_gradients_with_rollouts() {
    slow --full
    needs_torch gymnasium
    survives python ppo.py
}

it_resumes_accelerate() {
    slow --full
    needs_python torch accelerate
    survives python accelerated.py
}

it_resumes_a_compiled_model() {
    slow --full
    needs_python torch
    survives python compiled.py
}

it_resumes_closures() {
    slow --full
    needs_torch
    survives python closures.py
}

it_resumes_updates_that_are_made_by_hand() {
    slow
    needs_torch
    reference python by_hand.py
    start_until 17 python by_hand.py
    refuses 1 'moves its weights itself' stoker ctl run lr up
    stoker ctl run stop
    KILL_AT='os.rename state-0 2' exits 137 go_on --set checkpoint.every=11
    go_on
    status_is run '.step == 60 and .resume.exact and .resume.from == 22'
    same_files
}

it_resumes_folds() {
    slow --full
    needs_torch
    survives python folds.py
}

it_resumes_two_phases() {
    slow
    needs_torch
    survives python two_phases.py
}

it_resumes_a_script_with_resume_code_of_its_own() {
    slow --full
    needs_torch
    survives python own_resume.py
}

it_resumes_two_ranks_under_torchrun() {
    slow --full
    needs_python torch
    KILLED_STATUS=1 survives torchrun --nproc-per-node 2 --master-port "$(free_port)" ranks.py
}

# With no seed there is no run to compare with, except a replay, which gets the same seeds.
it_keeps_the_split_and_the_folder_of_a_script_with_no_seed() {
    slow
    needs_torch
    project work
    interrupted 1 python no_seed.py
    test "$(find work/runs -mindepth 1 -maxdepth 1 | wc -l)" = 1
    seq 0 199 | same - <(grep -oE '[0-9]+' work/runs/*/split.txt | sort -n)
    stoker replay run --run-dir again --plain
    diff -r work/runs/* "$(dirname again/files/runs/*/final.pt)"
}

run_tests
