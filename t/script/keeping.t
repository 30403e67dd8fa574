#!/usr/bin/env bash
# Which weights `stoker run` keeps of a plain PyTorch loop, and what a skip or a rollback takes back.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"

DRIFTING=(python "$SCRIPTS/drifting.py")

# holds_states RUN SAVED:TRAINED...: each checkpoint has the script's own state after that update.
holds_states() {
    python - "$@" <<'END'
import sys, torch
from safetensors.torch import load_file
states = torch.load("states.pt")
for pair in sys.argv[2:]:
    saved, trained = pair.split(":")
    weights = load_file(f"{sys.argv[1]}/checkpoints/step-{saved}.safetensors")
    assert all(torch.equal(weights[name], value) for name, value in states[int(trained)].items()), pair
END
}

it_keeps_the_best_the_last_before_trouble_and_the_last() {
    slow
    needs_torch safetensors
    watched run --set checkpoint.every=8 --set checkpoint.keep=2 "${DRIFTING[@]}" --steps 90 --wreck 36 --by 1000
    test "$(saved_steps run)" = '20 32 88 90'
    holds_states run 20:20 32:32 90:90
    status_is run '.best_step == 20 and .best_headline == 1'
    # Python holds back what it prints to a pipe, yet each figure has the step that it was printed at.
    test "$(curve run valid/loss | cut -d, -f1 | xargs)" = "$(seq 5 5 90 | xargs)"
}

it_leaves_the_weights_of_a_script_that_crashes() {
    slow
    needs_torch safetensors
    exits 1 watched run --set eval.monitor=val_loss --set eval.mode=max "${DRIFTING[@]}" --crash 23
    test "$(saved_steps run)" = '5 23'
    holds_states run 5:5 23:23
    grep -aq 'optimizer\..*exp_avg' run/checkpoints/step-23.safetensors
}

it_rolls_the_weights_back_to_the_best_and_undoes_a_rate_set_since() {
    slow
    needs_torch safetensors
    stoker run --run-dir run --detach --set "$(script 33 'lr 5' 42 pause)" "${DRIFTING[@]}"
    await_state run paused
    # Stoker has saved before the rise.
    test "$(saved_steps run)" = '20 33'
    # With the script's state gone, only the weights can go back.
    rm -r run/checkpoints/step-20
    stoker ctl run rollback best | grep 'back at step 20, and the rate is back at 1.00e-02'
    test "$(saved_steps run)" = 20
    test -f run/checkpoints/abandoned-1/step-33.safetensors
    status_is run '.metrics.loss == 1 and .saved_step == 20'
    stoker ctl run stop
    holds_states run 42:20
    # The averages have gone back, and the script's snapshot of step 25 has not.
    python -c 'if 1:
        import torch
        from safetensors.torch import load_file
        states, saved = torch.load("states.pt"), load_file("run/checkpoints/step-42.safetensors")
        copies = [value for name, value in saved.items() if name.startswith("copy.") and value.shape == (8, 4)]
        assert sum(each.equal(states["average", 20]["0.weight"]) for each in copies) == 2
        assert sum(each.equal(states[25]["0.weight"]) for each in copies) == 1'
}

# One weight counts the updates, so each checkpoint shows which weights it has.
it_scores_a_checkpoint_only_by_a_validation_of_its_own_weights() {
    slow
    needs_torch safetensors
    cat >folds.py <<'END'
import torch
def train(model, start, losses):
    torch.nn.init.constant_(model.weight, start)
    optimizer = torch.optim.SGD(model.parameters(), 1)
    for loss in losses:
        optimizer.zero_grad()
        (-model.weight.sum()).backward()
        optimizer.step()
        print("val_loss", loss)
train(torch.nn.Linear(1, 1), 0, [0.9, 0.2])
model = torch.nn.Linear(1, 1)
train(model, 100, [0.8, 0.7, 0.1] if input() == "better" else [0.8, 0.7, 0.6])
model.load_state_dict({"weight": torch.full((1, 1), -1.0)}, strict=False)
print("done with val")
END
    echo worse | watched first python folds.py
    echo better | watched second python folds.py
    status_is first '.best_step == 2 and .best_headline == 0.2'
    status_is second '.best_step == 5 and .best_headline == 0.1'
    python -c 'if 1:
        from safetensors.torch import load_file
        assert load_file("first/checkpoints/step-2.safetensors")["weight"] == 2
        assert load_file("second/checkpoints/step-5.safetensors")["weight"] == 103'
}

it_leaves_the_weights_when_another_rank_crashes() {
    slow
    needs_python torch
    cat >ranks.py <<'END'
import signal, torch
torch.distributed.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
optimizer = torch.optim.SGD(model.parameters(), 0.1)
for _ in range(7):
    model(torch.ones(1)).sum().backward()
    optimizer.step()
torch.distributed.barrier()
assert torch.distributed.get_rank() == 0
signal.pause()
END
    exits 1 watched run torchrun --standalone --nproc-per-node 2 ranks.py
    test "$(saved_steps run)" = 7
}

it_takes_back_buffers_with_a_skip_and_averages_with_a_rollback() {
    slow
    needs_torch
    watched skipped --set train.on_nonfinite=skip "${DRIFTING[@]}" --bad-batch 12
    grep -x finite skipped.out
    watched back --set train.on_nonfinite=rollback --set checkpoint.every=10 "${DRIFTING[@]}" --wreck 30
    logged back 'back at step 20'
    grep -x finite back.out
}

# The library moves Stoker's clock on by an hour once the file `later` exists.
it_ends_a_script_whose_pause_for_a_divergence_gets_no_answer() {
    slow
    needs_torch safetensors
    cat >clock.c <<'END'
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    now->tv_sec += clock == CLOCK_MONOTONIC && access("later", F_OK) == 0 ? 3600 : 0;
    return result;
}
END
    cc -shared -fPIC clock.c -o clock.so
    LD_PRELOAD=$PWD/clock.so stoker run --run-dir run --detach --set train.on_nonfinite=pause \
        env -u LD_PRELOAD "${DRIFTING[@]}" --bad-batch 12
    await_state run paused
    touch later
    eventually status_is run '.state == "failed" and .step == 11 and (.trouble | test("non-finite.*nobody answered"))'
    holds_states run 11:11
}

run_tests
