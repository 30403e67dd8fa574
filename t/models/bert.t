#!/usr/bin/env bash
# BERT, from labelled text to an exported model. t/models/cases.c checks its arithmetic.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"

TINY=(--set data.vocab=vocab.txt --set model.layers=2 --set model.width=16 --set model.heads=2 --set optimizer.lr=5e-3)
REVIEWS=(reviews.csv --text review --target mood)
# The file has only 24 distinct reviews, so a tiny model is scored on the ones that it has learnt.
SEEN=(--set data.hold_out=rows)

# bert RUN ARGUMENT...: trains the run, and writes RUN.json and RUN.log.
bert() {
    [ -f vocab.txt ] || write_texts
    stoker train "${@:2}" --run-dir "$1" --json >"$1.json" 2>"$1.log"
}

it_learns_labels_and_predicts_from_a_table_json_or_plain_lines() {
    bert run "${REVIEWS[@]}" "${TINY[@]}" --set train.epochs=8
    holds run.json '.metrics.accuracy == 1 and .tokens_per_second > .examples_per_second'
    rm vocab.txt
    printf '%s\n' 'A great book, a great film.' 'Dull' 'the film was very bad, very' >lines.txt
    stoker predict run lines.txt >from_lines
    test "$(cut -d, -f1 from_lines | xargs)" = 'prediction happy sad sad'
    grep -x 'prediction,p_happy,p_sad' from_lines
    jq -Rc '{other: 1, review: .}' lines.txt | stoker predict run /dev/stdin | same - from_lines
    { echo n,Review; jq -Rr '[1, .] | @csv' lines.txt; } | stoker predict run /dev/stdin | same - from_lines
    printf 'n,text\n1,good\n' >other.csv
    refuses 2 'other.csv has no column "review"' stoker predict run other.csv
    stoker eval run --json >scored
    holds run.json ".metrics == $(jq .metrics scored)"
}

it_accumulates_and_resumes_with_the_same_dropout() {
    local twenty=(r.cfg "${TINY[@]}" --set train.max_steps=20)
    echo 'data = { kind = "corpus"; train = "documents.txt"; };' >r.cfg
    bert whole "${twenty[@]}" --set train.batch_size=12
    bert parts "${twenty[@]}" --set train.batch_size=4 --set train.accumulate=3
    losses_agree whole parts
    bert broken "${twenty[@]}" --set train.batch_size=12 --set "$(script 7 stop)"
    rm vocab.txt
    stoker resume broken
    same_runs whole broken
}

# The activations of the whole batch take over a megabyte each, and those of its parts do not.
it_gets_the_same_gradients_from_activations_that_it_makes_again() {
    slow
    local wide=(r.cfg "${TINY[@]}" --set model.width=128 --set model.layers=2 --set train.max_steps=3)
    echo 'data = { kind = "corpus"; train = "documents.txt"; };' >r.cfg
    bert whole "${wide[@]}" --set train.batch_size=160
    bert parts "${wide[@]}" --set train.batch_size=16 --set train.accumulate=10
    near <(curve whole train/grad_norm) <(curve parts train/grad_norm) 0 1e-4
}

it_pre_trains_and_then_fine_tunes() {
    echo 'data = { kind = "corpus"; train = "documents.txt"; }; train = { epochs = 40; batch_size = 16; };' >r.cfg
    bert first r.cfg "${TINY[@]}" --set "$(script 0 eval)"
    grep '200 documents, between blank lines' first.log
    holds first.json ".metrics.mlm_loss < $(value_at first valid/mlm_loss 0) / 2"
    test -n "$(value_at first train/nsp_loss 1)"
    refuses 2 'fine-tune it with --pretrained' stoker predict first documents.txt
    bert second "${REVIEWS[@]}" --pretrained first --set optimizer.lr=5e-3 --set train.epochs=6
    grep 'left new classifier.weight, classifier.bias$' second.log
    holds second.json '.metrics.accuracy == 1'
    rm -r first
    stoker replay second --run-dir again
    same_runs second again
}

it_exports_a_regression_in_the_targets_own_units() {
    bert run reviews.csv --text review --target stars "${TINY[@]}" --set train.epochs=10
    stoker export run model
    holds model/config.json '.architectures == ["BertForSequenceClassification"] and .problem_type == "regression"'
    refuses 2 'model is in the way' stoker export run model
    head -n 99 reviews.csv >fewer.csv
    bert again fewer.csv --text review --target stars --pretrained model --set optimizer.lr=0 --set train.max_steps=1
    paste <(stoker predict run reviews.csv) <(stoker predict again reviews.csv) |
        awk 'NR > 1 && !(($1 - $2) ^ 2 <= 1e-6 && $1 >= 40) { bad = 1 } END { exit bad || NR != 201 }'
    bert classes "${REVIEWS[@]}" --pretrained model/model.safetensors --set train.max_steps=1 --set data.max_tokens=8
    grep 'its classifier is of another size' classes.log
    grep -E 'warning: reviews.csv: [0-9]+ of 200 rows were cut to 8 tokens' classes.log
}

it_exports_an_mlp_too() {
    train run --set train.epochs=1
    stoker export run model
    cmp run/model.safetensors model/model.safetensors
    holds model/data.json '.task.labels == ["no", "yes"]'
}

it_says_what_a_checkpoint_lacks() {
    bert run "${REVIEWS[@]}" "${TINY[@]}" --set train.max_steps=1
    stoker export run model
    local from=(stoker train "${REVIEWS[@]}" --pretrained model)
    cp model/config.json config
    jq '.num_hidden_layers = 3' config >model/config.json
    refuses 2 'has no tensor bert.encoder.layer.2.attention.self.query.weight' "${from[@]}"
    jq '.intermediate_size = 8' config >model/config.json
    refuses 2 'is not 8 by 16, as the config says' "${from[@]}"
    jq '.model_type = "deberta"' config >model/config.json
    refuses 2 'the architecture is deberta' "${from[@]}"
    rm model/config.json
    refuses 2 'has no config.json' "${from[@]}"
    cp config model/config.json
    truncate -s -100 model/model.safetensors
    refuses 2 'model.safetensors is damaged' "${from[@]}"
    refuses 2 'the size is that of model.pretrained' "${from[@]}" --set model.layers=2
    refuses 2 'name a model with --pretrained' stoker train "${REVIEWS[@]}"
    refuses 2 'name the column of text' stoker train reviews.csv --target mood --pretrained model
    HF_HUB_OFFLINE=1 HF_HOME=$PWD/cache refuses 2 'HF_HUB_OFFLINE' stoker train "${REVIEWS[@]}" --pretrained some/name
    not compgen -G 'runs/*'
}

it_loads_published_checkpoints_of_each_format() {
    needs_data bert
    write_texts
    for format in safetensors:37 pytorch:23 tensorflow:39; do
        bert "${format%:*}" "${REVIEWS[@]}" --pretrained "$STOKER_TEST_DATA/bert/tiny-${format%:*}" --set train.max_steps=2
        grep "loaded ${format#*:} tensors" "${format%:*}.log"
    done
    grep 'left new bert.pooler.dense.weight' safetensors.log
}

it_shows_each_layer_and_the_worst_sentences() {
    write_texts
    open_terminal 120 30
    enter stoker train "${REVIEWS[@]}" "${TINY[@]}" --set train.epochs=100000
    shows ' tok/s'
    for layer in embeddings 'layer 2' pooler classifier; do shows " $layer "; done
    press 4
    shows '(happy|sad) +The (film|book), was'
}

it_keeps_the_best_weights_with_no_recipe() {
    bert first "${REVIEWS[@]}" "${TINY[@]}" --set train.max_steps=1
    bert run "${REVIEWS[@]}" --pretrained first
    stoker eval run --from best --json >scored
    holds run.json ".best_step == $(jq .step scored)"
}

# relabelled NAME HAPPY SAD: writes NAME.csv, which has the reviews under other labels.
relabelled() {
    sed "s/,happy,/,$2,/; s/,sad,/,$3,/" reviews.csv >"$1.csv"
}

# head_of RUN: prints the first weights of the run's classifier, in hexadecimal.
head_of() {
    python3 -c 'import json, sys
data = open(sys.argv[1], "rb").read()
end = 8 + int.from_bytes(data[:8], "little")
print(data[end:][slice(*json.loads(data[8:end])["classifier.weight"]["data_offsets"])].hex())' "$1/checkpoints/step-0.safetensors"
}

it_keeps_a_classifier_only_if_it_has_the_datas_labels() {
    needs python3 command -v python3
    bert run "${REVIEWS[@]}" "${TINY[@]}" --set train.epochs=8
    stoker export run model
    cp -R model unnamed
    jq '.id2label = {"0": "LABEL_0", "1": "LABEL_1"}' model/config.json >unnamed/config.json
    local unmoved=(--text review --target mood --set optimizer.lr=0 --set train.max_steps=1) from
    cp -R model turned
    jq '.id2label = {"0": "ÜBERGLÜCKLICH", "1": "Sad"}' model/config.json >turned/config.json
    relabelled german überglücklich sad
    relabelled cased HAPPY Sad
    relabelled numbered 0 1
    relabelled other zesty sad
    for from in turned:german run:cased model:numbered unnamed:numbered; do
        bert "${from/:/-}" "${from#*:}.csv" "${unmoved[@]}" --pretrained "${from%:*}"
        holds "${from/:/-}.json" '.metrics.accuracy == 1'
    done
    # A new head is the one that a model with no classifier gets.
    bert fresh documents.txt --pretrained model --set train.max_steps=1
    bert headless other.csv "${unmoved[@]}" --pretrained fresh
    for from in model:other run:other unnamed:reviews run:numbered; do
        bert "${from/:/-}" "${from#*:}.csv" "${unmoved[@]}" --pretrained "${from%:*}"
        grep 'left new classifier.weight, classifier.bias$' "${from/:/-}.log"
        test "$(head_of "${from/:/-}")" = "$(head_of headless)"
    done
    bert begun cased.csv "${TINY[@]}" "${unmoved[@]}" --set model.init=run
    holds begun.json '.metrics.accuracy == 1'
    bert anew other.csv "${TINY[@]}" "${unmoved[@]}" --set model.init=run
    test "$(head_of anew)" = "$(head_of headless)"
}

it_matches_labels_for_a_tables_model_too() {
    local loss unmoved=(--set optimizer.lr=0 --set train.epochs=1)
    for loss in binary_cross_entropy cross_entropy; do
        train $loss --set train.epochs=5 --set loss.kind=$loss
        stoker predict $loss table.csv >before
        jq '.task.labels = ["Yes", "No"]' $loss/assets/data.json >turned.json
        mv turned.json $loss/assets/data.json
        train $loss-turned "${unmoved[@]}" --set model.init=$loss --set loss.kind=$loss
        stoker predict $loss-turned table.csv | paste -d, before - |
            awk -F, 'NR > 1 && ($1 == $4 || ($3 - $5) ^ 2 > 1e-10) { bad = 1 } END { exit bad || NR < 500 }'
    done
    train other "${unmoved[@]}" --set model.init=cross_entropy/checkpoints/step-100.safetensors \
        --set 'data.relabel=(["yes", "maybe"])'
    grep 'left new 2 tensors: output.weight, output.bias' other.log
}

# repeated COUNT WORD: prints the word that many times.
repeated() {
    awk -v count="$1" -v word="$2" 'BEGIN { while (count--) printf "%s ", word }'
}

it_cuts_no_text_that_the_model_has_positions_for() {
    write_texts
    echo "201,$(repeated 600 good),happy,90" >>reviews.csv
    local long=("${REVIEWS[@]}" --set train.max_steps=4 --set optimizer.lr=5e-3) from
    bert run "${TINY[@]}" "${long[@]}"
    holds run/assets/data.json '.text.config.max_position_embeddings == 1024'
    bert broken "${TINY[@]}" "${long[@]}" --set "$(script 2 stop)"
    stoker resume broken
    same_runs run broken
    stoker export run model
    bert tuned "${long[@]}" --pretrained model
    head -n 99 reviews.csv >short.csv
    bert begun short.csv "${long[@]:1}" "${TINY[@]}" --set model.init=run
    for from in run tuned begun; do
        grep 'no row is cut' $from.log
        printf '%s\n' "$(repeated 700 very)"{"$(repeated 322 good)","$(repeated 322 bad)"} "$(repeated 1022 very)"{good,bad} |
            stoker predict $from >predicted 2>warnings
        test "$(sed -n 2p predicted)" != "$(sed -n 3p predicted)"
        test "$(sed -n 4p predicted)" = "$(sed -n 5p predicted)"
        grep '2 of 4 rows were cut to 1024 tokens, since the model has no more positions' warnings
    done
}

it_takes_a_batch_of_long_texts_in_several_passes() {
    write_texts
    sed "s/was /was $(repeated 260 very) /" reviews.csv | first 26 >long.csv
    bert parts long.csv "${REVIEWS[@]:1}" "${TINY[@]}" --set train.max_steps=10
    grep 'batch_size = 8;' parts/recipe.cfg
    bert whole long.csv "${REVIEWS[@]:1}" "${TINY[@]}" --set train.max_steps=10 --batch-size 16
    losses_agree whole parts
}

it_honours_or_refuses_each_key_that_changes_the_computation() {
    bert run "${REVIEWS[@]}" "${TINY[@]}" --set train.epochs=8
    stoker export run model
    local from=(stoker train "${REVIEWS[@]}" --pretrained model) key
    cp model/config.json config
    for key in 'add_cross_attention = true' 'pruned_heads = {"0": [1]}' 'quantization_config = {bits: 8}' 'auto_map = {AutoModel: "a.B"}'; do
        jq ".$key" config >model/config.json
        refuses 2 "${key%% *}" "${from[@]}"
    done
    jq '.tie_word_embeddings = false' config >model/config.json
    refuses 2 tie_word_embeddings stoker train documents.txt --pretrained model
    mv model/tokenizer_config.json tokenizer
    jq '.tokenizer_class = "BertJapaneseTokenizer"' config >model/config.json
    refuses 2 'config.json names the tokenizer BertJapanese' "${from[@]}"
    cp config model/config.json
    jq '.truncation_side = "left"' tokenizer >model/tokenizer_config.json
    bert left "${REVIEWS[@]}" --pretrained model --set data.max_tokens=8 --set train.max_steps=1
    same <(echo 'a good book was the film was very very bad' | stoker predict left) <(echo 'the film was very very bad' | stoker predict left)
}

it_refuses_to_pre_train_a_decoder_that_is_not_the_embeddings() {
    needs_python numpy safetensors
    bert run "${REVIEWS[@]}" "${TINY[@]}" --set train.max_steps=1
    stoker export run model
    local add='import sys, safetensors.numpy as s
tensors = s.load_file("model/model.safetensors")
tensors["cls.predictions.decoder.weight"] = tensors["bert.embeddings.word_embeddings.weight"] * int(sys.argv[1])
s.save_file(tensors, "model/model.safetensors")'
    python -c "$add" 1
    bert tied documents.txt --pretrained model --set train.max_steps=1
    python -c "$add" 2
    refuses 2 'decoder.weight differs from the embeddings' stoker train documents.txt --pretrained model
}

it_loads_a_torch_file_saved_without_checksums() {
    slow
    needs_python torch
    bert run "${REVIEWS[@]}" "${TINY[@]}" --set train.max_steps=1
    stoker export run model
    python -c 'import torch, safetensors.torch as s
torch.serialization.set_crc32_options(False)
torch.save(s.load_file("model/model.safetensors"), "model/pytorch_model.bin")'
    rm model/model.safetensors
    bert again "${REVIEWS[@]}" --pretrained model --set train.max_steps=1 --set optimizer.lr=0
    same <(stoker predict run reviews.csv) <(stoker predict again reviews.csv)
}

# Unpacks the config and tokenizer of a reference case, and its first weights under their own names.
roberta_from_case() {
    mkdir "$1"
    python3 -c 'import json, sys
data = open(sys.argv[1], "rb").read()
end = 8 + int.from_bytes(data[:8], "little")
header, kept, body = json.loads(data[8:end]), {}, b""
for name, text in header.pop("__metadata__").items():
    open(f"{sys.argv[2]}/{name}", "w").write(text)
for name, tensor in header.items():
    if name.startswith("start.roberta"):
        part = data[end:][slice(*tensor["data_offsets"])]
        kept[name[6:]] = tensor | {"data_offsets": [len(body), len(body + part)]}
        body += part
text = json.dumps(kept).encode()
open(f"{sys.argv[2]}/model.safetensors", "wb").write(len(text).to_bytes(8, "little") + text + body)' \
        "$TESTS/oracle/cases/$1.safetensors" "$1"
}

it_fine_tunes_resumes_and_exports_roberta_and_xlm_r() {
    slow --sanitize
    needs python3 command -v python3
    local name class
    for name in roberta-pairs:Roberta xlm-roberta:XLMRoberta; do
        class=${name#*:} name=${name%:*}
        roberta_from_case "$name"
        local tuned=("${REVIEWS[@]}" --pretrained "$name" --set optimizer.lr=3e-3 --set model.dropout=0.01 --set train.max_steps=400 "${SEEN[@]}")
        bert run "${tuned[@]}"
        grep 'left new classifier.dense.weight' run.log
        holds run.json '.metrics.accuracy >= 0.9'
        bert broken "${tuned[@]}" --set "$(script 7 stop)"
        refuses 2 "cannot pre-train ${name%-pairs}" stoker train documents.txt --pretrained "$name"
        rm "$name/tokenizer.json"
        refuses 2 'has no tokenizer.json' stoker train "${tuned[@]}"
        stoker resume broken
        same_runs run broken
        stoker export run model
        holds model/config.json ".architectures == [\"${class}ForSequenceClassification\"]"
        holds model/tokenizer_config.json ".tokenizer_class == \"${class}Tokenizer\" and .model_max_length == 40"
        for from in run model; do
            bert "from-$from" "${REVIEWS[@]}" --pretrained "$from" --set optimizer.lr=0 --set train.max_steps=1
            same <(stoker predict run reviews.csv) <(stoker predict "from-$from" reviews.csv)
        done
        rm -r run broken model from-*
    done
}

# Makes a model in ./base that has learnt the two moods the wrong way round.
make_contrary_base() {
    write_texts
    sed 's/happy/SAD/; s/,sad/,happy/; s/SAD/sad/' reviews.csv >contrary.csv
    bert first contrary.csv "${REVIEWS[@]:1}" "${TINY[@]}" --set train.epochs=6 "${SEEN[@]}"
    stoker export first base
}

it_adapts_an_encoder_as_peft_does() {
    slow
    needs_python transformers peft
    make_contrary_base
    head -n 21 reviews.csv >few.csv
    bert run few.csv "${REVIEWS[@]:1}" --pretrained ./base --epochs 20 --batch-size 20 --lr 0.002 \
        --set={lora.rank=4,data.valid_share=0,model.dropout=0,schedule.kind=constant,schedule.warmup=0} \
        --set=optimizer.{eps=1e-6,weight_decay=0,clip_norm=1}
    note "$(python "$TESTS/oracle/adapted_encoder.py" run few.csv)"
}

it_adapts_a_frozen_encoder_and_exports_it_whole() {
    make_contrary_base
    local adapted=("${REVIEWS[@]}" --pretrained ./base --set lora.rank=4 --set optimizer.lr=5e-3 --set train.epochs=12 "${SEEN[@]}")
    bert run "${adapted[@]}"
    holds run.json '.metrics.accuracy == 1'
    not grep -qa 'query.weight' run/model.safetensors
    bert broken "${adapted[@]}" --set "$(script 7 stop)"
    stoker resume broken
    same_runs run broken
    stoker export run merged
    bert again "${REVIEWS[@]}" --pretrained ./merged --set "$(script 0 eval 0 stop)"
    holds run.json "(.metrics.loss - $(value_at again valid/loss 0) | fabs) < 1e-5"
}

run_tests
