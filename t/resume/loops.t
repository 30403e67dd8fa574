#!/usr/bin/env bash
# Plain scripts with many kinds of loop and data are killed and resumed. Each must end as if it had not been.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/resuming.sh
. "$TESTS/support/resuming.sh"

it_resumes_an_epoch_loop_with_a_train_function() {
    needs_python torch
    survives python epochs.py
}

it_resumes_a_while_loop_that_draws_its_batches() {
    slow --full
    needs_torch
    survives python while_loop.py
}

it_resumes_a_trainer_class_in_another_module() {
    slow --full
    needs_torch
    survives python trainer_class.py
}

it_resumes_tqdm_and_enumerate() {
    slow
    needs_torch tqdm
    survives python tqdm_enumerate.py
}

it_resumes_a_generator_of_the_scripts_own() {
    slow
    needs_torch
    survives python generator.py
}

it_resumes_a_shuffled_list_of_batches() {
    slow --full
    needs_torch
    survives python batch_list.py
}

it_resumes_a_split_permutation() {
    slow --full
    needs_torch
    survives python split_permutation.py
}

it_resumes_an_iterable_dataset() {
    slow --full
    needs_torch
    survives python iterable_dataset.py
}

it_resumes_workers_that_augment() {
    slow --full
    needs_torch
    survives python workers.py
}

it_resumes_persistent_workers() {
    slow
    needs_torch
    survives python persistent_workers.py
}

it_resumes_a_package_that_is_run_with_m() {
    slow --full
    needs_torch
    survives python -m package
}

run_tests
