#!/usr/bin/env bash
# Scripts whose model or optimizer is sharded, on two ranks over Gloo.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/resuming.sh
. "$TESTS/support/resuming.sh"

TWO_RANKS=(torchrun --standalone --nproc-per-node 2 "$SCRIPTS/sharded.py")

# The same model, trained whole in one process without Stoker, is the reference. `stoker export` gives its weights, and
# TensorBoard's reader finds its middle layer's gradient in the histograms.
matches_one_process() {
    project single
    inside single python "$SCRIPTS/sharded.py" single
    cut -d, -f1,2 single/rank0.txt | agrees run train/grad_norm 1e-4
    stoker export run --from 48 exported.safetensors
    python - <<'END'
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

torch.testing.assert_close(load_file("exported.safetensors"), dict(torch.load("single/single.pt")), rtol=0, atol=1e-4)
norms = [float(line.split(",")[2]) for line in open("single/rank0.txt")]
events = EventAccumulator("run", {"histograms": 0}).Reload()
histograms = events.Histograms(next(tag for tag in events.Tags()["histograms"] if tag.endswith("/2")))
assert len(histograms) >= 4
for each in histograms:
    assert each.histogram_value.num == 15 * 9 + 9
    assert abs(each.histogram_value.sum_squares**0.5 / norms[each.step - 1] - 1) < 1e-3
END
}

resumes_and_measures() {
    needs_python torch tensorboard
    reference "${TWO_RANKS[@]}" "$1"
    start_until 31 --set checkpoint.every=12 --set log.histograms_every=10 "${TWO_RANKS[@]}" "$1"
    power_cut run
    go_on
    status_is run '.state == "finished" and .resume.exact and .resume.from == 24'
    same_files
    not logged run warning
    matches_one_process
}

it_measures_and_resumes_fsdp2() {
    slow
    resumes_and_measures fsdp2
}

it_measures_and_resumes_fsdp_with_flat_parameters() {
    slow --full
    resumes_and_measures flat
}

it_measures_and_resumes_a_sharded_optimizer() {
    slow --full
    resumes_and_measures zero
}

it_rolls_fsdp_back_and_loads_no_shard_that_is_damaged() {
    slow --full
    needs_python torch tensorboard
    project work
    start_until 30 --set checkpoint.every=12 --set log.histograms_every=10 "${TWO_RANKS[@]}" fsdp
    stoker ctl run rollback 12
    status_is run '.step == 12'
    power_cut run
    local shard=run/checkpoints/step-12.shards/__1_0.distcp
    cp "$shard" whole
    printf x | dd of="$shard" bs=1 seek=900 conv=notrunc
    not go_on
    grep 'a file in step-12.shards is missing, or its bytes have changed' run.err
    cp whole "$shard"
    go_on
    matches_one_process
}

it_reads_no_weight_that_fsdp_has_freed_and_logs_the_norm_before_clipping() {
    slow
    needs_python torch transformers
    watched run torchrun --standalone --nproc-per-node 2 "$SCRIPTS/sharded_llama.py"
    agrees run train/grad_norm 1e-6 <norms0.csv
    not logged run warning
}

run_tests
