#!/usr/bin/env bash
# `stoker run` on plain PyTorch loops.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"

LOOP=(python "$SCRIPTS/loop.py")

# printed FILE FIELD: the steps with the script's own losses (1) or gradient norms (2).
printed() {
    sed -nE "s/^step ([0-9]+): loss ([^,]+)(, norm=(.*))?/\\1,\\$(($2 * 2))/p" "$1"
}

# unchanged OPTION...: the same output and weights with and without Stoker, and the script's losses.
unchanged() {
    "${LOOP[@]}" "$@" --out alone.pt >alone.out 2>alone.err
    watched run "${LOOP[@]}" "$@"
    cmp alone.out run.out
    cmp alone.err run.err
    cmp alone.pt model.pt
    not logged run 'warning|finding'
    printed run.out 1 | agrees run train/loss 1e-6
}

# doubled OPTION...: doubling the rate gives the losses and weights of a script started so.
doubled() {
    "${LOOP[@]}" "$@" --lr 0.03125 --out alone.pt >alone.out
    at_rate run 0.03125 "${LOOP[@]}" "$@" --lr 0.015625
    same <(grep ^step alone.out) <(grep ^step run/output.log)
    cmp alone.pt model.pt
    printed alone.out 1 | agrees run train/loss 1e-6
}

it_changes_nothing_with_accumulation_and_workers() {
    needs_python torch
    unchanged --accumulate 2 --workers 2 --schedule cosine
    printed run.out 2 | agrees run train/grad_norm 1e-5
    status_is run '.state == "finished" and .step == 30 and .steps == 30 and .model == "Net" and .parameters == 739'
    test "$(stoker metrics run | grep -o '^update_ratio/[^,]*' | sort -u | cut -d/ -f2 | xargs)" = 'embed h.0 h.1 head'
    sed -nE 's/^Epoch (.).*acc=(.*)%/\10,\2/p' run.out | agrees run valid/acc 1e-6
}

it_sees_through_a_scaler_whose_overflows_are_no_alarm() {
    slow
    needs_torch
    unchanged --scaler --clip
    grep -E 'norm=(inf|nan)' run.out
    printed run.out 2 | grep -vE 'inf|nan' | agrees run train/grad_norm 1e-5
    rm -r run
    unchanged --scaler --optimizer fused
    printed run.out 2 | grep -vE 'inf|nan' | agrees run train/grad_norm 1e-5
}

it_doubles_the_rate_with_no_scheduler_and_a_tensor_for_it() {
    slow
    needs_torch
    doubled --optimizer tensor-lr
    test "$(value_at run train/lr 60)" = 0.03125
}

it_doubles_the_rate_under_a_scheduler_of_torch() {
    slow
    needs_torch
    doubled --schedule cosine
}

it_doubles_a_rate_set_by_hand_once_for_a_wrapped_optimizer() {
    slow
    needs_torch
    doubled --schedule by-hand --optimizer wrapped
}

it_follows_closures() {
    slow
    needs_torch
    doubled --optimizer lbfgs --epochs 1
}

it_adds_no_graph_and_no_break_to_compiled_code() {
    slow
    needs_python torch
    doubled --compile --optimizer tensor-lr --epochs 1
    local graphs breaks
    read -r _ graphs _ breaks < <(grep '^graphs [1-9]' alone.out)
    grep -E "^graphs $graphs breaks [0-$breaks]\$" run/output.log
}

it_gives_each_optimizer_a_group_and_reads_loggers_and_bars() {
    slow
    needs_torch tensorboard tqdm wandb
    python "$SCRIPTS/gan.py" 0.004 >alone.out
    stoker run --run-dir run --detach --set "$(script 2 pause)" python "$SCRIPTS/gan.py" 0.004 --wandb
    await_state run paused
    status_is run '[.groups[].name] == ["critic", "generator"]'
    finish run
    same alone.out <(grep -aoE '[0-9]+;[0-9.]+;[0-9.]+' run/output.log)
    cut -d';' -f1,2 alone.out | tr ';' , | agrees run train/loss/critic 1e-6
    cut -d';' -f1,3 alone.out | tr ';' , | agrees run train/loss/generator 1e-6
    same <(curve run test/Distance | cut -d, -f2) <(curve "$(find tensorboard -type f | sort | tail -1)" Distance/test | cut -d, -f2)
    test "$(curve run valid/mean | wc -l)" = 40
    test "$(curve run script/spread | wc -l)" -ge 35
}

it_saves_rolls_back_and_stops() {
    slow
    needs_torch safetensors
    stoker run --run-dir run --detach --set "$(script 20 checkpoint 30 pause)" "${LOOP[@]}" --epochs 1000000
    await_state run paused
    refuses 1 'only Trainer and Lightning' stoker ctl run eval
    stoker ctl run rollback 20 | grep 'rolled back to step 20'
    stoker ctl run stop
    status_is run '.state == "stopped" and .saved_step == 20'
    grep KeyboardInterrupt run/output.log
    not grep -E 'stoker_agent|socket' run/output.log
    "${LOOP[@]}" --epochs 1
    python -c 'if 1:
        import torch
        from safetensors.torch import load_file
        saved = load_file("run/checkpoints/step-20.safetensors")
        assert all(torch.equal(saved[name], value) for name, value in torch.load("model.pt").items())
        assert saved["optimizer.model.head.bias.step"] == 20'
}

it_follows_the_policy_for_a_gradient_that_is_not_finite() {
    slow
    needs_torch
    watched warned "${LOOP[@]}" --nan-at 10
    logged warned 'non-finite loss in update 10'
    grep 'step 60: loss nan' warned.out
    watched skipped --set train.on_nonfinite=skip "${LOOP[@]}" --nan-at 10
    grep 'step 60: loss 0' skipped.out
    watched back --set train.on_nonfinite=rollback --set checkpoint.every=8 "${LOOP[@]}" --nan-at 10
    logged back 'back at step 8'
    test "$(value_at back train/lr 60)" = 0.005
    test "$(saved_steps back)" = '48 56 60'
}

it_skips_a_nonfinite_update_on_an_emulated_device_by_default() {
    slow --sanitize
    needs_torch
    cat >device.py <<'END'
import runpy, sys
from stoker_agent.core import fetch
fetch.is_deferred = lambda tensor: True
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
END
    watched run python device.py "$SCRIPTS/loop.py" --nan-at 30
    logged run 'non-finite loss in update 30'
    not logged run 'reached the weights'
    grep 'step 60: loss 0' run.out
    status_is run '.state == "finished"'
}

it_is_steered_by_key_and_outlives_its_host() {
    slow
    needs_torch
    open_terminal 120 36
    enter stoker run --run-dir run "${LOOP[@]}" --epochs 1000000
    shows 'h\.1 '
    shows 'epoch +[0-9]+/1000000'
    not on_screen ' e eval'
    press e
    shows 'only Trainer and Lightning'
    press Space
    shows PAUSED
    press +
    shows '1\.25e-02'
    press c
    shows 'saved .*safetensors'
    local step
    step=$(status_of run .step)
    kill_host run
    eventually grep "^step $((step + 500)):" run/output.log
    kill_host run
    stoker ctl run pause
    status_is run '.groups[0].manual == 1.25'
    printed run/output.log 1 | first "$((step + 500))" >expected
    curve run train/loss | first "$((step + 500))" | near - expected 1e-5
    same <(curve run train/loss | cut -d, -f1) <(seq "$(status_of run .step)")
    not grep -i 'error' run/output.log
}

it_is_still_one_training_when_the_host_dies_before_the_first_update() {
    slow
    needs_torch
    stoker run --run-dir run --detach --paused "${LOOP[@]}" --epochs 1000000
    eventually status_is run '.state == "paused" and .step == 0 and (.script.can | index("lr"))'
    kill_host run
    stoker ctl run lr down
    eventually status_is run '.step > 3'
    stoker ctl run pause
    status_is run '.script.can | index("resume")'
    not logged run 'trains again'
}

it_keeps_two_ranks_identical_through_a_pause_a_rate_and_a_rollback() {
    slow
    needs_python torch
    stoker run --run-dir run --detach torchrun --standalone --nproc-per-node 2 "$SCRIPTS/ranks.py" 0
    eventually status_is run '.step > 20 and .ranks == 2'
    stoker ctl run checkpoint
    stoker ctl run pause
    cmp rank0.txt rank1.txt
    stoker ctl run continue
    for _ in 1 2 3 4 5; do stoker ctl run lr up; done
    stoker ctl run rollback
    touch enough
    finish run
    cmp rank0.txt rank1.txt
    same <(curve run train/loss | cut -d, -f1) <(cut -d' ' -f1 rank0.txt)
    not logged run warning
}

# Rank 1 runs ahead of rank 0, as it can on GPUs. This is an emulation of that with Gloo.
it_meets_ranks_whose_collectives_do_not_block() {
    slow
    needs_torch
    stoker run --run-dir run --detach torchrun --standalone --nproc-per-node 2 "$SCRIPTS/queued_ranks.py"
    eventually status_is run '.step > 20 and .ranks == 2'
    for _ in 1 2 3 4 5 6; do stoker ctl run lr up; done
    stoker ctl run pause
    cmp rank0.txt rank1.txt
    stoker ctl run continue
    kill_host run
    stoker ctl run lr down
    stoker ctl run pause
    cmp rank0.txt rank1.txt
    test "$(wc -l <rank0.txt)" -ge "$(($(status_of run .step) - 1))"
    not logged run warning
}

it_counts_the_updates_of_short_trainings_in_a_row_and_names_their_mistake() {
    slow
    needs_torch
    cat >trials.py <<'END'
import torch
kept = []
for width, updates in (4, 30), (4, 3), (8, 3), (2, 3):
    net = torch.nn.Sequential(*(torch.nn.Linear(3, 3) for _ in range(width)))
    optimizer = torch.optim.SGD(net.parameters(), 0.01)
    kept.append(optimizer)
    for _ in range(updates):
        net(torch.ones(3)).sum().backward()
        optimizer.step()
END
    watched run python trials.py
    status_is run '.step == 39 and (.groups | length) == 1'
    same <(curve run train/loss | cut -d, -f1) <(seq 39)
    test "$(logged run 'trains again' | wc -l)" = 3
    # The script never calls zero_grad.
    stoker why run --json | holds - '.[0] | .cause == "no-zero-grad" and .file == "trials.py" and .line == 9'
    stoker why run | grep -F '9 |         optimizer.step()'
}

it_hides_from_tracebacks_and_restores_the_rate_after_an_exception() {
    slow
    needs_python torch
    cat >crash.py <<'END'
import torch
weight = torch.nn.Parameter(torch.ones(1))
optimizer = torch.optim.SGD([weight], lr=0.25)
def closure():
    raise ValueError("no batch")
for _ in range(3):
    try:
        optimizer.step(closure)
    except ValueError:
        print(optimizer.param_groups[0]["lr"])
    weight.sum().backward()
    optimizer.step()
torch.ones(2, requires_grad=True).backward()
END
    exits 1 python crash.py >alone.out 2>alone.err
    exits 1 watched run --set "$(script 1 'lr 0.5')" python crash.py
    cmp alone.out run.out
    cmp alone.err run.err
    status_is run '.state == "failed" and .step == 3 and .groups[0].manual == 2 and (.trouble | test("RuntimeError"))'
}

it_cools_a_script_and_finishes_it() {
    slow
    needs_torch
    stoker run --run-dir run --detach --set "$(script 10 pause)" "${LOOP[@]}" --lr 0.125
    await_state run paused
    stoker ctl run finish 4
    stoker ctl run wait
    status_is run '.state == "finished" and .step == 14 and .saved_step == 14'
    test "$(curve run train/lr | tail -n 5 | cut -d, -f2 | xargs)" = '0.125 0.125 0.09375 0.0625 0.03125'
}

run_tests
