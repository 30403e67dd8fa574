#!/usr/bin/env bash
# Mixed precision, from end to end. t/backend/operations.c checks each operation.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

RECIPES=(mlp.cfg 'log.cfg model.kind=dcn model.hidden=16,16' bert.cfg corpus.cfg 'pairs.cfg train.batch_size=4 data.valid= data.valid_share=0.005'
    prose.cfg 'prose.cfg train.recompute=true optimizer.kind=sam')

needs_bf16() {
    unset DNNL_MAX_CPU_ISA
    train probe --set precision=bf16 --set train.max_steps=1
    needs 'a processor with bf16' not grep 'computes in fp32' probe.log
}

it_says_so_on_a_processor_without_it() {
    export STOKER_KERNELS=portable
    train wide --set train.epochs=1
    train narrow --set train.epochs=1 --set precision=bf16
    grep 'warning: precision bf16 needs .*AVX512-BF16 or AMX; the CPU computes in fp32' narrow.log
    same_runs wide narrow
}

it_follows_32_bits_and_resumes_exactly_in_each_family() {
    needs_bf16
    local recipe words
    for recipe in "${RECIPES[@]}"; do
        read -ra words <<<"$recipe train.max_steps=12"
        rm -rf wide narrow run
        learn wide "${words[@]}"
        learn narrow "${words[@]}" precision=bf16
        losses_agree wide narrow 2e-2
        not cmp -s wide/model.safetensors narrow/model.safetensors
        learn run "${words[@]}" precision=bf16 "$(script 5 stop)"
        stoker resume run
        same_runs narrow run
    done
}

it_follows_32_bits_on_an_emulated_gpu() {
    slow --sanitize
    emulate 9
    local recipe words
    for recipe in "${RECIPES[@]:2:4}"; do
        read -ra words <<<"$recipe train.max_steps=10 train.batch_size=3 data.valid_share=0.01"
        rm -rf cpu gpu
        STOKER_DEVICE=cpu learn cpu "${words[@]}"
        learn gpu "${words[@]}" precision=bf16
        grep 'on cuda:0' gpu.log
        losses_agree cpu gpu 2e-2
    done
}

it_forgets_its_working_copy_at_a_rollback() {
    needs_bf16
    local settings=(--set precision=bf16 --set train.epochs=2 --set checkpoint.every=10 --set checkpoint.keep=9)
    train whole "${settings[@]}"
    start_paused run 25 "${settings[@]}"
    stoker ctl run rollback 20
    stoker ctl run continue
    eventually status_is run '.state == "paused" and .step == 25 or .state == "finished"'
    status_is run '.state == "finished"' || finish run
    same_runs whole run
}

run_tests
