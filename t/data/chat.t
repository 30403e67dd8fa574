#!/usr/bin/env bash
# Conversations in each of their forms, from the command line. t/data/language.c checks their tokens.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

NEW=(--set data.kind=chat --set model.width=32 --set model.layers=1)

# write_model CASE: the config and tokenizer of one of the oracle's models, in model/.
write_model() {
    mkdir -p model
    jq --arg name "$1" '.tokenizers[.[$name].tokenizer]' "$TESTS/oracle/chat.json" >model/tokenizer.json
    jq --arg name "$1" '.[$name].settings' "$TESTS/oracle/chat.json" >model/tokenizer_config.json
    jq --arg name "$1" '{model_type: "llama", vocab_size: 96, num_hidden_layers: 1, hidden_size: 8, intermediate_size: 8,
        num_attention_heads: 1, max_position_embeddings: 100, eos_token_id: .[$name].end}' "$TESTS/oracle/chat.json" >model/config.json
}

set_template() {
    printf %s "$1" >model/chat_template.jinja
}

write_sums() {
    jq -nc 'range(40) | {prompt: "\(.) and one", completion: "\(. + 1)"}' >sums.jsonl
}

example_of() {
    stoker inspect "$@" --pretrained ./model --json | jq -c '.example | del(.line)'
}

it_reads_every_form_alike() {
    write_model 'padding is the end'
    local question='Say\n\nyes' file
    local said='{"role": "user", "content": "'$question'"}' reply='{"role": "assistant", "content": "yes"}'
    echo '{"messages": ['"$said, $reply"']}' >messages.jsonl
    echo '[{"conversations": [{"from": "human", "value": "'"$question"'"}, {"from": "gpt", "value": "yes"}]}]' >shared.json
    echo '[{"instruction": "Say", "input": "yes", "output": "yes"}]' >alpaca.json
    echo '{"prompt": "'"$question"'", "completion": "yes"}' >pair.jsonl
    echo '{"prompt": ['"$said"'], "completion": ['"$reply"']}' >lists.jsonl
    echo '{"messages": ['"$said"', {"role": "assistant", "tool_calls": null, "content": [{"type": "text", "text": "yes"}]}]}' >parts.jsonl
    printf 'instruction,input,output\nSay,yes,yes\n' >alpaca.csv
    printf 'id;ask;more;tell\n1;Say;yes;yes\n' >faq.csv
    example_of messages.jsonl >wanted
    holds wanted '.parts == [{text: "<|turn|>user\nSay\n\nyes<|end|>\n<|turn|>assistant\n", learnt: false}, {text: "yes<|end|>", learnt: true}]'
    for file in shared.json alpaca.json pair.jsonl lists.jsonl parts.jsonl alpaca.csv; do
        example_of "$file" | diff wanted -
    done
    example_of faq.csv --text ask,more --target tell | diff wanted -
    stoker inspect faq.csv --text ask --target tell --pretrained ./model >out
    grep -qxF '  [[yes<|end|>]]' out
    grep -qF 'no part of the conversations: id, more' out
    grep -qF 'the model has 100 positions' out
}

it_learns_no_reply_of_weight_zero_and_shows_no_control_code() {
    jq -nc '{system: "\u001b[2J", messages: [{role: "user", content: "a"}, {role: "assistant", content: "b", weight: 0},
        {role: "user", content: "c"}, {role: "assistant", content: "d"}]}' >one.jsonl
    stoker inspect one.jsonl "${NEW[@]}" >out
    grep -qxF '  \x1b[2J' out
    grep -qxF '  b</s>' out
    grep -qxF '  [[d</s>]]' out
}

it_refuses_bad_rows_and_templates_by_line() {
    write_model 'padding is the end'
    local good='{"messages": [{"role": "user", "content": "yes"}, {"role": "assistant", "content": "no"}]}'
    local inspect=(stoker inspect rows.jsonl --pretrained ./model)
    printf '%s\n' "$good" '{"messages": [{"role": "wizard", "content": "a"}]}' >rows.jsonl
    refuses 2 'rows.jsonl:2: message 1 is from "wizard"' "${inspect[@]}"
    printf '%s\n' "$good" '{"messages": [{"role": "user", "content": [{"type": "image"}]}]}' >rows.jsonl
    refuses 2 'rows.jsonl:2: the content of message 1 is not text' "${inspect[@]}"
    printf '%s\n' "$good" '{"messages": "hello"}' >rows.jsonl
    refuses 2 'rows.jsonl:2: a conversation must be a JSON list' "${inspect[@]}"
    refuses 2 'name the columns with --text QUESTION --target ANSWER' stoker inspect table.csv --pretrained ./model
    refuses 2 'there is no' stoker inspect rows.jsonl --pretrained ./absent
    printf '%s\n' "$good" "${good/yes/never}" >rows.jsonl
    refuses 2 'has a prompt that fills data.max_tokens' "${inspect[@]}" --set data.max_tokens=5
    refuses 2 'the tokenizer is that of model.pretrained' "${inspect[@]}" --set data.tokenizer=characters
    printf '%s\n' "$good" "${good/yes/}" >empty.jsonl
    stoker inspect empty.jsonl --pretrained ./model 2>&1 | grep -qF '1 row in which the user starts by saying nothing, first at line 2'
    set_template "{% include '/etc/passwd' %}"
    refuses 2 'the chat template: line 1: the tag "include"' "${inspect[@]}"
    set_template "{% for m in messages %}{{ raise_exception('Not that') if m.content == 'never' }}{{ m.content + eos_token }}{% endfor %}"
    "${inspect[@]}" 2>err
    grep -qF 'rows.jsonl:2: the chat template: line 1: Not that' err
    grep -qF 'leaving out 1 row (the chat template refuses it): line 2' err
}

it_holds_out_the_end_and_goes_on_with_other_files() {
    write_sums
    stoker train sums.jsonl "${NEW[@]}" --set train.max_steps=10 --run-dir run >/dev/null
    grep -q 'clip_norm = 1' run/recipe.cfg
    grep -q 'warmup = 0.05' run/recipe.cfg
    stoker rows run --top 99 | tail -n +2 >trained
    test "$(cut -d, -f1 trained | sort -n | xargs)" = "$(seq 36 | xargs)"
    grep -q '^8,.*,7 and one,8$' trained
    tail -n 4 sums.jsonl | jq -c '{conversations: [{from: "human", value: .prompt}, {from: "gpt", value: .completion}]}' >end.jsonl
    test "$(stoker eval run end.jsonl --json | jq .metrics.loss)" = "$(stoker eval run --json | jq .metrics.loss)"
    printf '1 and one\n2 and one, or two\n' >asked.txt
    stoker predict run asked.txt 2>err >/dev/null
    grep -qF 'read as <unk>' err
    tac sums.jsonl >other.jsonl
    stoker fork run --run-dir again --set data.train=other.jsonl --set train.max_steps=12 2>err >/dev/null
    grep -qF 'holding out 4 rows for validation (those held out before)' err
}

it_teaches_a_model_to_answer_and_stop() {
    jq -nc 'range(20) | {prompt: "a", completion: "yes"}, {prompt: "b", completion: "no"}' >two.jsonl
    stoker train two.jsonl "${NEW[@]}" --set train.max_steps=300 --set optimizer.lr=5e-3 --run-dir run >/dev/null
    printf 'a\nb\n' >asked.txt
    test "$(stoker predict run asked.txt | xargs)" = 'prediction yes no'
}

it_has_the_ids_of_transformers_after_an_export() {
    needs STOKER_TEST_TORCH "${STOKER_TEST_TORCH:-false}" -c 'import importlib.util as u; assert u.find_spec("transformers")'
    write_sums
    local kind
    for kind in characters sentencepiece; do
        stoker inspect sums.jsonl "${NEW[@]}" --set data.tokenizer=$kind --json >$kind.json
        stoker train sums.jsonl "${NEW[@]}" --set data.tokenizer=$kind --set train.max_steps=1 --run-dir run-$kind >/dev/null
        stoker export run-$kind $kind
    done
    "$STOKER_TEST_TORCH" -B - <<'END'
import json
from transformers import AutoTokenizer

messages = [{"role": "user", "content": "0 and one"}, {"role": "assistant", "content": "1"}]
for kind in ("characters", "sentencepiece"):
    tokenizer = AutoTokenizer.from_pretrained(kind)
    ours = json.load(open(f"{kind}.json"))["example"]["ids"]
    theirs = tokenizer.apply_chat_template(messages, return_dict=True)["input_ids"]
    assert theirs[: len(ours)] == ours, (theirs, ours)
    assert tokenizer.decode(ours) == "User:\n0 and one\n\nAssistant:\n1</s>"
    assert json.load(open(f"{kind}/generation_config.json"))["eos_token_id"] == [ours[-1]]
END
}

run_tests
