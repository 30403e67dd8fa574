#!/usr/bin/env bash
# The CUDA back end, in emulation. Nothing here runs on a GPU.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"

TWENTY=(--set train.max_steps=20 --set train.batch_size=13 --set train.accumulate=2 --set eval.every=10 --set log.histograms_every=5)

# plant FILE SED_SCRIPT: builds the emulation with a bug planted in FILE.
plant() {
    emulate 9
    needs 'no sanitizer' not sanitized
    needs 'make check' test -n "${STOKER_CXX:-}"
    local compiler
    read -ra compiler <<<"$STOKER_CXX"
    mkdir -p engine/backend/cuda
    sed "$2" "$TESTS/../engine/backend/cuda/$1" >"engine/backend/cuda/$1"
    not cmp -s "$TESTS/../engine/backend/cuda/$1" "engine/backend/cuda/$1"
    "${compiler[@]}" -O1 -g0 -w -I. -I"$TESTS/.." -I"$TESTS/emulation" "$TESTS"/emulation/*.cc -x c++ "$TESTS/../engine/backend/cuda/module.cu" -o planted.so
    export STOKER_CUDA_MODULE=$PWD/planted.so
}

it_uses_the_cpu_where_there_is_no_gpu() {
    needs 'a machine with no GPU' not bash -c 'stoker devices | grep ^cuda:'
    train run --device auto --set train.epochs=1
    holds run.json '.device == "cpu"'
    stoker devices | grep '^cuda  *none: .'
    refuses 2 '--device cuda: ' stoker train "${SMALL[@]}" --device cuda
    train tf32 --set train.epochs=1 --set precision=tf32
    grep 'warning: precision tf32 is for GPUs' tf32.log
}

it_loads_the_real_module_and_hears_from_its_runtime() {
    slow
    needs nvcc test -f "$SHARNESS_BUILD_DIRECTORY/stoker-cuda.so"
    STOKER_CUDA_MODULE=$SHARNESS_BUILD_DIRECTORY/stoker-cuda.so stoker devices | grep -E '^cuda(:0 | +none: cudaGetDeviceCount: )'
}

it_follows_the_cpu_for_twenty_updates() {
    emulate
    awk -F, -v OFS=, '{ $4 = NR > 1 ? "town" NR % 60 : $4 } 1' table.csv >many.csv
    mv many.csv table.csv
    local recipe word settings
    for recipe in 'model.norm=layer model.activation=gelu model.hidden=16,16 model.residual=true' \
        'model.norm=batch optimizer.kind=asam optimizer.base=sgd loss.kind=cross_entropy loss.balanced=true loss.label_smoothing=0.1' \
        'optimizer.kind=bertadam optimizer.groups.embed.lr=0.01'; do
        settings=("${TWENTY[@]}")
        for word in $recipe; do settings+=(--set "$word"); done
        rm -rf cpu gpu
        train cpu "${settings[@]}" --device cpu
        train gpu "${settings[@]}"
        grep 'on cuda:0 .*emulation' gpu.log
        close_runs cpu gpu 2e-5
    done
    refuses 2 'only 1 GPU' stoker train "${SMALL[@]}" --device cuda:1
}

it_takes_bf16_where_the_gpu_has_it_and_keeps_a_runs_precision() {
    slow --sanitize
    emulate
    local short=(--set train.max_steps=4 --set "$(script 2 stop)")
    train old "${short[@]}"
    not grep warning old.log
    train asked "${short[@]}" --set precision=bf16
    grep 'warning: emulation has no bf16, so it computes in fp32' asked.log
    holds asked.json '.device == "cuda:0"'
    same_runs old asked
    emulate 9
    train new "${short[@]}"
    grep -x 'precision = "bf16";' new/recipe.cfg
    stoker resume old
    grep -x 'precision = "fp32";' old/recipe.cfg
}

it_stays_near_32_bits_in_lower_precisions() {
    slow --full
    emulate 9
    for precision in fp32 tf32 bf16; do train "$precision" "${TWENTY[@]}" --set "precision=$precision" --set eval.metrics=logloss; done
    close_runs fp32 tf32 2e-3
    close_runs fp32 bf16 2e-2
    not close_runs fp32 tf32 1e-6
    not close_runs tf32 bf16 1e-6
}

it_resumes_exactly_whatever_the_order_of_threads_and_on_the_other_device() {
    slow --sanitize
    emulate
    train unbroken "${TWENTY[@]}"
    train run "${TWENTY[@]}" --set "$(script 7 stop)"
    cp -a run moved
    EMULATION_REVERSED=1 stoker resume run
    same_runs unbroken run
    train first "${TWENTY[@]}" --set "$(script 7 stop)" --device cpu
    stoker resume moved --device cpu 2>&1 | grep 'last digits may differ'
    stoker resume first --device cuda
    close_runs unbroken moved 2e-5
    close_runs unbroken first 2e-5
    stoker eval first --json >scored
    status_is first ".metrics == $(jq .metrics scored)"
}

it_replays_a_small_update_as_two_graphs_with_the_same_result() {
    slow --sanitize
    emulate
    local settings=(--set train.max_steps=20 --set model.dropout=0.2)
    EMULATION_NO_GRAPHS=1 train singly "${settings[@]}"
    EMULATION_LEDGER=ledger train replayed "${settings[@]}"
    grep 'warning: cuda:0 could not capture an update as a graph' singly.log
    same_runs singly replayed
    test "$(grep -c ^graph ledger)" -ge 30
}

# count_launches JOB STEPS: writes the ledger's two lines, for fixed and ragged texts, to `counts`.
count_launches() {
    emulate 9
    needs python3 command -v python3
    needs 'no sanitizer' not sanitized
    python3 "$TESTS/bench/ledger.py" "$1" --build "$SHARNESS_BUILD_DIRECTORY" --counts --steps "$2" >counts
    note "$(xargs <counts)"
}

it_updates_bert_base_in_400_launches_and_one_wait_and_replays_ragged_text() {
    slow
    count_launches bert 120
    test "$(awk '$4 > 12 * 12 && $4 <= 400 && $8 == 1 && $10 >= 0.8' counts | wc -l)" = 2
}

it_updates_qwens_adapters_in_under_700_launches_and_one_wait() {
    slow
    count_launches lora 10
    test "$(awk '$4 > 24 * 8 && $4 < 700 && $8 == 1' counts | wc -l)" = 2
}

it_rehearses_check_gpu_and_goes_on_after_a_failure() {
    slow --full
    emulate 9
    needs python3 command -v python3
    needs 'no sanitizer' not sanitized
    local check=(python3 "$TESTS/bench/gpu.py" --stoker "$(command -v stoker)" --rehearse)
    "${check[@]}" --out results families threads
    test "$(grep -c 'in bf16: the losses differ' results/summary.txt)" = 8
    grep '^threads 1: ' results/summary.txt
    exits 1 "${check[@]}" --out hurried --seconds 2 operations threads
    grep 'FAILED operations: it has not ended in 2 s' hurried/summary.txt
    grep '^== threads' hurried/summary.txt
}

it_compiles_to_wide_loads_and_tensor_cores_without_spills() {
    slow
    needs nvcc test -f "$SHARNESS_BUILD_DIRECTORY/stoker-cuda.so"
    needs 'nvcc on the PATH' command -v nvcc
    nvcc -std=c++17 -O3 -ftz=true -arch=sm_90 -cubin --keep -Xptxas=-v -include config.h \
        -I"$SHARNESS_BUILD_DIRECTORY" -I"$TESTS/.." "$TESTS/../engine/backend/cuda/module.cu" 2>log
    grep -q 'bytes spill' log
    not grep -v ' 0 bytes stack frame, 0 bytes spill stores' <(grep 'bytes spill' log)
    # A line for each kernel: its name, its 128-bit loads, and its tensor-core products.
    awk '/\.entry/ { name = $NF } /ld\.global.*\.(v4\.[bfu]32|v2\.[bu]64)/ { wide[name]++ } /wmma\.mma.*bf16/ { products[name]++ }
        /^}/ && name { print name, wide[name] + 0, products[name] + 0 }' module.ptx | sort -u >kernels
    test "$(grep -cE 'tensor_attention.* [1-9][0-9]* [1-9]' kernels)" = 6
    test "$(grep -cE 'tensor_adapters.* [1-9][0-9]* [1-9]' kernels)" = 2
    test "$(grep -cE 'ILi[48]E' kernels)" -gt 20
    not grep -E 'ILi[48]E.* 0 [0-9]+$' kernels
}

it_names_the_need_when_device_memory_is_short() {
    slow --sanitize
    emulate
    train first "${TWENTY[@]}"
    EMULATION_MEGABYTES=20 refuses 2 'cuda:0 has 19.9 MB free; lower train.batch_size and raise train.accumulate' \
        stoker train "${SMALL[@]}" --set model.hidden=9000 --set train.batch_size=400
    export EMULATION_MEGABYTES=2
    not train second "${TWENTY[@]}"
    grep 'out of memory on cuda:0: activations needed .* more; lower train.batch_size and raise train.accumulate' second.log
}

it_saves_nothing_from_a_device_that_has_failed() {
    slow --sanitize
    emulate
    train unbroken "${TWENTY[@]}" --set checkpoint.every=4
    EMULATION_FAILS_AT=255 not train run "${TWENTY[@]}" --set checkpoint.every=4
    grep 'stoker: cuda:0: cudaStreamSynchronize: a kernel failed' run.log
    holds run.json '.state == "failed" and .saved_step >= 4 and .saved_step < .step'
    stoker resume run
    same_runs unbroken run
}

it_shows_the_gauges_that_nvml_gives() {
    slow --sanitize
    emulate
    cc -shared -fPIC "$TESTS/emulation/nvml.c" -o libnvidia-ml.so.1
    export LD_LIBRARY_PATH=$PWD
    watch_new_run
    shows 'cuda:0 +87%'
    press 5
    shows 'gpu memory +3.0k MB'
    shows 'gpu heat +61 C'
    not on_screen 'gpu power'
}

it_catches_a_missing_barrier() {
    slow --full
    plant reduce.cuh '/of_thread\[threadIdx.x\] = own;/{n;d}'
    refuses 2 'cuda:0 disagrees with the CPU in activations' stoker train "${SMALL[@]}" --device cuda
    refuses 2 '--device cpu goes on without it' stoker train "${SMALL[@]}"
    train run --set train.epochs=1 --device cpu
}

it_gives_up_a_fast_kernel_that_is_wrong() {
    slow --full
    plant attention_forward.cuh '/lane_column()\]) = own;/{n;d}'
    write_texts
    local bert=(reviews.csv --text review --target mood --set data.vocab=vocab.txt --set model.layers=1 --set model.width=16
        --set model.heads=2 --set precision=bf16 --set train.max_steps=12 --set train.batch_size=4 --set data.valid_share=0.02)
    stoker train "${bert[@]}" --run-dir gpu 2>log
    grep 'warning: cuda:0 takes slower, plain kernels for attention: the fast ones disagree' log
    stoker train "${bert[@]}" --run-dir cpu --device cpu
    losses_agree cpu gpu 5e-3
}

it_catches_a_wrong_leading_dimension() {
    slow --full
    plant matmul.cuh 's/b_stride = p.transpose_b ? p.k : p.n/b_stride = p.k/'
    refuses 2 'cublasGemmEx: an invalid value' stoker train "${SMALL[@]}" --device cuda
    refuses 1 'cublasGemmEx: an invalid value' stoker devices --check
}

it_builds_for_the_cpu_when_nvcc_cannot_compile() {
    slow --full
    needs 'no sanitizer' not sanitized
    needs 'a source folder that is not configured' test ! -f "$TESTS/../config.status"
    printf '#!/bin/sh\necho "error: unsupported GNU version" >&2\nexit 1\n' >nvcc
    chmod +x nvcc
    "$TESTS/../configure" --quiet NVCC="$PWD/nvcc" 2>log
    grep 'for the CPU alone, because .* cannot compile: error: unsupported GNU version' log
    grep -x 'NVCC = ' Makefile
}

run_tests
