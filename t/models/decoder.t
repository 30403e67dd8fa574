#!/usr/bin/env bash
# Decoders against Transformers, PEFT and llama.cpp, through t/oracle/decoder.py.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"

compare() {
    needs_python transformers peft
    PATH=$PATH:${STOKER_TEST_LLAMA:-/nonexistent}
    command -v llama-completion || note 'GGUF is not compared: STOKER_TEST_LLAMA names no folder of llama.cpp programs'
    python "$TESTS/oracle/decoder.py" "$SHARNESS_BUILD_DIRECTORY/t/models/logits" "$@"
}

# Among them: both places of rope_theta, tied embeddings, a scale of 4, and fewer key heads in GGUF.
it_follows_transformers_on_every_architecture_and_exports_to_each_library() {
    slow
    compare
}

it_follows_transformers_on_real_models() {
    slow
    needs 'hub names in STOKER_TEST_MODELS' test -n "${STOKER_TEST_MODELS:-}"
    local models
    read -ra models <<<"$STOKER_TEST_MODELS"
    compare "${models[@]}"
}

run_tests
