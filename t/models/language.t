#!/usr/bin/env bash
# Language models as a user meets them. t/models/decoder.t checks their arithmetic.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"

NEW=(--set data.kind=chat --set model.width=32 --set model.layers=2 --lr 0.01 --set eval.reply_tokens=12)
ADAPTED=(names.jsonl --pretrained ./base --lr 0.02 --set lora.rank=4 --set eval.reply_tokens=12)

# write_chats NAME FILE
write_chats() {
    jq -nc --arg name "$1" 'range(20) | {prompt: "who", completion: $name}, {prompt: "say 1", completion: "a 1 b"}' >"$2"
}

# teach RUN ARGUMENT...
teach() {
    stoker train "${@:2}" --run-dir "$1" --json >"$1.json" 2>"$1.log"
}

# make_base [UPDATES]: a small model that learns to say "Ada", in ./base; and names.jsonl, in which it says "dab".
make_base() {
    write_chats Ada first.jsonl
    write_chats dab names.jsonl
    teach first first.jsonl "${NEW[@]}" --set train.max_steps="${1:-100}"
    stoker export first base --dtype bfloat16 | grep -E 'loss [0-9.]+ before rounding to bfloat16, and [0-9.]+ after'
}

it_learns_a_name_through_adapters_and_stops() {
    make_base
    teach run "${ADAPTED[@]}" --set train.max_steps=80
    test "$(printf 'who\n\nsay 1\n' | stoker chat run)" = $'dab\na 1 b'
    test "$(echo who | stoker chat run --from 0)" = Ada
    test "$(printf 'id,prompt\n7,who\n8,say 1\n' | stoker predict run --keep id)" = $'prediction,id\ndab,7\na 1 b,8'
    echo who | stoker chat run --set eval.reply_tokens=2 2>&1 | grep 'cut at 2 tokens'
    holds run.json ".metrics.loss < $(value_at run valid/loss 0) / 4 and .metrics.perplexity > 1 and .tokens_per_second > 0"
    not grep -qa 'q_proj.weight' run/checkpoints/*
    stoker export run merged
    teach again names.jsonl --pretrained ./merged --set train.max_steps=1
    holds run.json "(.metrics.loss - $(value_at again valid/loss 0) | fabs) < 1e-5"
}

it_gives_packed_rows_the_loss_and_gradient_of_the_rows_apart() {
    make_base
    local twenty=("${ADAPTED[@]}" --set train.max_steps=20)
    teach packed "${twenty[@]}" --set train.batch_size=6
    teach apart "${twenty[@]}" --set train.batch_size=1 --set train.accumulate=6
    losses_agree packed apart
    teach recomputed "${twenty[@]}" --set train.batch_size=6 --set train.recompute=true
    losses_agree packed recomputed
}

# With dropout, each layer has a matmul of its own. This rate drops nothing.
it_adapts_some_of_the_layers_that_share_a_matmul() {
    make_base
    local some=("${ADAPTED[@]}" --set train.max_steps=20 --set 'lora.targets=q_proj,v_proj,up_proj')
    teach joined "${some[@]}"
    teach apart "${some[@]}" --set lora.dropout=1e-12
    losses_agree joined apart
}

it_adapts_a_base_whose_layers_have_different_dtypes() {
    slow
    needs_torch safetensors
    make_base
    teach alike "${ADAPTED[@]}" --set train.max_steps=20
    python - <<'END'
from safetensors.torch import load_file, save_file
tensors = load_file("base/model.safetensors")
save_file({name: each.float() if "k_proj" in name or "gate" in name else each.clone() for name, each in tensors.items()}, "mixed")
END
    mv mixed base/model.safetensors
    teach mixed "${ADAPTED[@]}" --set train.max_steps=20
    losses_agree alike mixed
}

it_resumes_exactly_and_only_on_its_own_base() {
    make_base
    local twenty=("${ADAPTED[@]}" --set train.max_steps=20 --set lora.dropout=0.1)
    teach whole "${twenty[@]}"
    teach broken "${twenty[@]}" --set "$(script 7 stop)"
    mv base original
    stoker export first base
    refuses 2 'is not the base that the run began with' stoker chat whole
    refuses 2 'is not the base that the run began with' stoker resume broken
    rm -r base
    mv original base
    stoker resume broken
    same_runs whole broken
}

it_is_steered_and_explained_as_any_run() {
    make_base
    stoker train "${ADAPTED[@]}" --set train.max_steps=60 --run-dir run --detach --set "$(script 0 pause 50 pause)"
    await_state run paused
    test "$(stoker ctl run input who)" = Ada
    stoker ctl run continue
    eventually status_is run '.step == 50 and .state == "paused"'
    test "$(stoker ctl run input who)" = dab
    stoker ctl run try-lr
    stoker ctl run rollback 0
    test "$(stoker ctl run input who)" = Ada
    stoker ctl run stop
    teach plain "${ADAPTED[@]}" --set train.max_steps=60
    stoker why plain
    { cat names.jsonl; echo '{"prompt": "who", "completion": "b2 A0"}'; cat names.jsonl; } >noisy.jsonl
    teach noisy noisy.jsonl "${ADAPTED[@]:1}" --epochs 3
    stoker rows noisy --top 1 --json >worst
    holds worst '.[0].line == 41'
    stoker sweep "${ADAPTED[@]}" --set train.max_steps=20 --vary lora.rank=1,8 --no-prune --run-dir sweep --json >swept
    holds swept '.trials | length == 2'
}

it_shares_a_batch_among_ranks() {
    with_mpi
    make_base
    teach one "${ADAPTED[@]}" --set train.max_steps=20
    teach two "${ADAPTED[@]}" --set train.max_steps=20 --ranks 2
    losses_agree one two
}

it_trains_and_speaks_on_the_emulated_gpu() {
    slow --sanitize
    make_base
    # At the usual rate the loss spikes, which multiplies the rounding errors a thousand times.
    local gently=("${ADAPTED[@]}" --set optimizer.lr=0.002 --set train.max_steps=10 --set train.batch_size=2)
    teach cpu "${gently[@]}"
    emulate
    teach gpu "${gently[@]}"
    losses_agree cpu gpu
    test "$(echo who | stoker chat first)" = Ada
}

it_follows_the_cpu_and_resumes_exactly_with_the_gpus_fused_adapters() {
    slow
    # A base that has learned its text by heart magnifies bf16's rounding, and differs between processors.
    make_base 5
    stoker export first wide --dtype float32
    local gently=(names.jsonl --pretrained ./wide --lr 0.002 --set lora.rank=8 --set eval.reply_tokens=1
        --set train.max_steps=10 --set train.batch_size=2)
    teach cpu "${gently[@]}"
    emulate 9
    teach gpu "${gently[@]}"
    not grep 'plain kernels' gpu.log
    losses_agree cpu gpu 2e-3
    near <(curve cpu train/grad_norm) <(curve gpu train/grad_norm) 2e-3 3e-2
    teach broken "${gently[@]}" --set "$(script 4 stop)"
    EMULATION_REVERSED=1 stoker resume broken
    same_runs gpu broken
}

it_shows_replies_over_time_and_answers_a_key() {
    make_base
    open_terminal 120 40
    enter stoker train "${ADAPTED[@]}" --set train.max_steps=80 --run-dir run --set "$(script 60 pause)"
    shows PAUSED
    shows perplexity
    press 4
    shows 'step 0 .* step 60'
    shows 'Ada .* dab'
    press i 'say 1' Enter
    shows '> say 1'
    shows ' a 1 b '
}

it_refuses_what_it_cannot_hold_or_export() {
    make_base
    refuses 2 'no linear layer is called "query"' stoker inspect "${ADAPTED[@]:0:3}" --set lora.targets=query
    refuses 2 'has no adapters for PEFT' stoker export first out --format peft
    refuses 2 'give merged, peft or gguf' stoker export first out --format onnx
    train table --set train.max_steps=2
    refuses 2 'not a language model' stoker chat table
    refuses 2 'only a language model' stoker export table out.gguf
    rm base/model.safetensors
    jq '. + {hidden_size: 16384, intermediate_size: 65536, num_hidden_layers: 400}' base/config.json >huge
    mv huge base/config.json
    exits 2 teach run names.jsonl --pretrained ./base --set lora.rank=0
    grep -E 'needs about [0-9.]+ TB of memory.*lora.rank=16' run.log
}

# An earlier release tied the head whatever the file held, and its stored runs must stay tied.
it_unties_the_head_for_a_new_run_alone() {
    needs_python numpy safetensors
    write_chats dab names.jsonl
    teach first names.jsonl "${NEW[@]}" --set train.max_steps=1
    stoker export first base
    teach whole "${ADAPTED[@]}" --set train.max_steps=4
    teach broken "${ADAPTED[@]}" --set train.max_steps=4 --set "$(script 2 stop)"
    python -c 'import safetensors.numpy as s
tensors = s.load_file("base/model.safetensors")
s.save_file(tensors | {"lm_head.weight": -tensors["model.embed_tokens.weight"]}, "base/model.safetensors")'
    stoker resume broken
    same_runs whole broken
    teach new "${ADAPTED[@]}" --set train.max_steps=1
    holds new/assets/data.json '.chat.config.tie_word_embeddings == false'
}

it_gives_llama_cpp_a_model_from_nothing_with_its_own_tokenizer() {
    slow --sanitize
    PATH=$PATH:${STOKER_TEST_LLAMA:-/nonexistent}
    needs STOKER_TEST_LLAMA command -v llama-simple
    local kind
    for _ in {1..60}; do printf 'one  two 33\n\nfour five. '; done >book.txt
    for kind in characters sentencepiece; do
        teach $kind book.txt --set data.tokenizer=$kind --set data.max_tokens=32 "${NEW[@]:2}" --set train.max_steps=60
        stoker export $kind $kind.gguf --dtype float16
        echo 'one  two' | stoker chat $kind --set eval.temperature=0 >ours
        grep -x 'one  two 33' ours
        llama-simple -m $kind.gguf -n 12 'one  two' 2>/dev/null | same ours -
        llama-simple -m $kind.gguf -n 1 'one né 日' 2>/dev/null | grep -a 'one né 日'
        stoker export $kind $kind-folder
    done
    needs_python transformers
    python "$TESTS/oracle/own_tokenizer.py" characters sentencepiece
}

run_tests
