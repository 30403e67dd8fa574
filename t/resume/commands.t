#!/usr/bin/env bash
# What follows from resuming a plain script: crashes, signals, rollback, fork, replay, try-lr, retries and export.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/resuming.sh
. "$TESTS/support/resuming.sh"

run_in_work() {
    inside work stoker run --run-dir ../run --plain "$@" >run.out 2>run.err
}

it_loses_no_update_to_a_crash_in_the_validation_that_the_user_then_mends() {
    needs_torch
    reference python epochs.py
    plant work/epochs.py 'scheduler.step()' 'assert epoch < 3, "a bug"'
    exits 1 run_in_work python epochs.py
    status_is run '.state == "failed" and .step == 30 and .saved_step == 30 and (.trouble | test("a bug"))'
    status_is run '.steps == 60 and .epoch == 3 and .epochs == 6 and .epoch_steps == 10'
    cp plain/epochs.py work/
    go_on
    status_is run '.state == "finished" and .resume.from == 30 and .resume.exact == null'
    grep 'epochs.py changed since the checkpoint' run.err
    same_files
    has_each_step_once run
    same <(curve run valid/loss | cut -d, -f1) <(seq 10 10 60)
}

it_gives_an_edited_setting_its_new_value() {
    slow
    needs_torch
    project work
    plant work/epochs.py 'loss.backward()' 'assert (epoch, batch_idx) != (2, 4)'
    exits 1 run_in_work python epochs.py
    status_is run '.saved_step == 14'
    sed 's/default=6/default=8/; s/Dropout(0.25)/Dropout(0.5)/' "$TESTS/resume/scripts/epochs.py" >work/epochs.py
    go_on
    grep -E 'keep their new values: .*args.epochs.*model.4.p' run.err
    status_is run '.state == "finished" and .step == 80 and .resume.from == 14'
}

it_saves_at_a_stop_or_a_sigterm_and_proves_the_resume() {
    slow --sanitize
    needs_torch
    reference python epochs.py
    start_until 13 python epochs.py
    stoker ctl run stop
    not grep stoker_agent run/output.log
    stoker resume run --detach --set "$(script 27 pause)"
    await_state run paused
    status_is run '.resume.from == 13 and .resume.exact and .resume.compared == 1'
    pkill -TERM --ns $$ -f -P "$(pgrep -f "script-relay.*$STOKER_SCRATCH")" epochs.py
    await_state run stopped
    status_is run '.saved_step == 27 and .script.exit_status == 143'
    go_on
    status_is run '.resume.from == 27 and .resume.exact'
    same_files
}

it_says_when_a_resume_is_not_exact() {
    slow --sanitize
    needs_torch
    project work
    plant work/epochs.py 'loss.backward()' 'loss = loss + __import__("secrets").randbelow(1 << 20) / 1e6'
    start_until 15 --set checkpoint.every=12 python epochs.py
    power_cut run
    go_on
    status_is run '.resume.exact == false and (.resume.detail | test("update 13 has the loss"))'
    grep 'warning: .*resumed from step 12, not exact' run.err
}

it_takes_everything_back_at_a_rollback() {
    slow --sanitize
    needs_torch
    reference python epochs.py
    start_until 34 --set checkpoint.every=8 --set checkpoint.keep=9 --set "$(script 20 'lr 0.5' 34 pause)" python epochs.py
    stoker ctl run rollback 16 | grep 'rolled back to step 16, and the rate is back at'
    status_is run '.state == "paused" and .step == 16 and .groups[0].manual == 1'
    has_each_step_once run
    same work/log.txt <(head -n "$(wc -l <work/log.txt)" plain/log.txt)
    stoker ctl run stop
    go_on
    same_files
}

it_stays_where_it_was_after_a_rollback_to_a_damaged_checkpoint() {
    slow --sanitize
    needs_torch
    reference python epochs.py
    start_until 34 --set checkpoint.every=8 --set checkpoint.keep=9 python epochs.py
    truncate -s -9 run/checkpoints/step-16/state-0.safetensors
    refuses 1 'the run is still at step 34' stoker ctl run rollback 16
    status_is run '.state == "paused" and .step == 34 and .saved_step == 34 and .steps == 60'
    stoker ctl run continue
    await_state run finished
    has_each_step_once run
    same_files
}

it_repeats_a_change_of_rate_in_a_resume_and_a_replay_but_not_in_a_fork() {
    slow --sanitize
    needs_torch
    reference python epochs.py
    start_until 23 --set checkpoint.every=21 --set checkpoint.keep=9 --set "$(script 23 pause 29 pause)" python epochs.py
    stoker ctl run lr 0.02
    stoker ctl run continue
    eventually status_is run '.state == "paused" and .step == 29'
    power_cut run
    go_on
    status_is run '.resume.from == 21 and .resume.exact and .resume.compared == 8'
    test "$(value_at run train/lr 24)" = 0.02
    cp -r work finished
    stoker replay run --run-dir again --plain
    status_is again '.state == "finished" and .resume.exact and .resume.compared == 60'
    cmp again/files/final.pt work/final.pt
    cmp again/files/log.txt work/log.txt
    stoker fork run --from 21 --run-dir forked --plain
    cmp forked/files/final.pt plain/final.pt
    cmp forked/files/log.txt plain/log.txt
    has_each_step_once forked
    diff -r finished work
    refuses 2 'has no checkpoint of step 22' stoker fork run --from 22
    stoker rm forked
    test ! -e forked
}

it_tries_rates_and_then_goes_on_as_if_it_had_not() {
    slow --sanitize
    needs_torch
    reference python epochs.py
    inside work stoker run --run-dir ../unsteered --plain python epochs.py
    rm -r work
    project work
    start_until 17 python epochs.py
    stoker ctl run try-lr 6 >tried.csv
    test "$(cut -d, -f1 tried.csv | xargs)" = 'lr 0.001 0.003 0.01 0.03 0.1 0.3 1 3 10'
    near <(grep '^0.1,' tried.csv | cut -d, -f2) <(curve unsteered train/loss | awk -F, '$1 > 20 && $1 < 24 { sum += $2 } END { print sum / 3 }') 1e-5
    status_is run '.state == "paused" and .step == 17'
    finish run
    same_files
    same <(results run) <(results unsteered)
}

it_has_its_rate_back_for_the_command_that_follows_the_trials() {
    slow --full
    needs_torch
    project work
    start_until 16 --set checkpoint.every=16 python epochs.py
    stoker ctl run lr 0.02
    stoker ctl run try-lr 2
    status_is run '.state == "paused" and (.groups[0].lr - 0.02 | fabs) < 1e-9'
}

it_resumes_by_itself_until_it_fails_twice_at_one_step() {
    slow --sanitize
    needs_torch
    reference python epochs.py
    plant work/epochs.py 'loss.backward()' 'if (epoch, batch_idx) == (3, 4) and not os.system("mkdir ../once"): os.kill(os.getpid(), 9)'
    plant work/epochs.py 'import argparse' 'import os'
    run_in_work --retries 5 --set checkpoint.every=7 python epochs.py
    cp plain/epochs.py work/
    status_is run '.state == "finished" and .resume.exact'
    grep 'resuming, try 1 of 5' run.err
    same_files
    rm -r run
    plant work/epochs.py 'scheduler.step()' 'assert epoch < 2'
    exits 1 run_in_work --retries 5 python epochs.py
    grep 'failed twice at this step' run.err
    test "$(grep -c AssertionError run/output.log)" = 2
}

# The third trial is behind when it passes its rung, and is among the best third once the fourth has.
it_resumes_a_pruned_trial_that_is_promoted() {
    slow
    needs_torch
    cat >trial.py <<'END'
import os, sys, time, torch
offset = int(sys.argv[1])
torch.manual_seed(0)
model = torch.nn.Linear(4, 1)
optimizer = torch.optim.Adam(model.parameters())
for step in range(1, 91):
    optimizer.zero_grad()
    model(torch.randn(8, 4)).square().mean().backward()
    optimizer.step()
    print(f"step {step} val_loss {offset + 1 / step:.4f}")
    time.sleep(0.5 * (offset == 2 and step > 30 and not os.path.exists(sys.argv[2])))
torch.save(model.state_dict(), "final.pt")
END
    stoker sweep --vary x=1,3,2,7,8,9 --jobs 1 --run-dir sweep --json -- python trial.py '{x}' "$PWD/sweep/trial-4/output.log" >sweep.json
    holds sweep.json '.trials[2] | .state == "finished" and (.pruned | not) and .resume.exact and .resume.from >= 30'
    cmp sweep/trial-{1,3}/files/final.pt
}

it_exports_weights_that_a_strict_load_takes() {
    slow --sanitize
    needs_torch safetensors
    project work
    cat >work/tied.py <<'END'
import copy, sys, torch
from safetensors.torch import load_file
model = torch.nn.Sequential(torch.nn.Embedding(9, 4), torch.nn.BatchNorm1d(4), torch.nn.Linear(4, 9))
model[2].weight = model[0].weight
ema = copy.deepcopy(model)
if sys.argv[1:]:
    for name, saved in zip(sys.argv[1:], torch.load("both.pt")):
        model.load_state_dict(load_file(name))
        torch.testing.assert_close(model.state_dict(), saved, rtol=0, atol=0)
    sys.exit()
optimizer = torch.optim.Adam(model.parameters())
for _ in range(5):
    optimizer.zero_grad()
    model(torch.arange(9)).square().mean().backward()
    optimizer.step()
torch.save([model.state_dict(), ema.state_dict()], "both.pt")
END
    run_in_work python tied.py
    stoker export run work/model.safetensors | grep 'weights of step 5'
    inside work python tied.py model.safetensors
    refuses 2 'in the way' stoker export run work/model.safetensors
    refuses 2 'give FILE.safetensors' stoker export run model.onnx
    refuses 2 'no checkpoint of step 3' stoker export run other.safetensors --from 3
    rm -r run
    run_in_work python gan.py
    stoker export run both.safetensors 2>&1 | grep 'several models'
    stoker export run one.safetensors --model "$(status_of run '.groups[0].name')"
    test "$(stat -c %s one.safetensors)" -lt "$(stat -c %s both.safetensors)"
}

run_tests
