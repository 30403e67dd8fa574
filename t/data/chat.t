#!/usr/bin/env bash
# Conversations in each of their forms, from the command line. t/data/language.c checks their tokens.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"

NEW=(--set data.kind=chat --set model.width=32 --set model.layers=1)

# write_model CASE: writes the config and tokenizer of one of the oracle's models to model/.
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
    stoker inspect "$@" --pretrained ./model --json | jq -ce '.example | del(.line)'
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
        example_of "$file" | same wanted -
    done
    example_of faq.csv --text ask,more --target tell | same wanted -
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
    stoker inspect empty.jsonl --pretrained ./model 2>&1 | grep -F '1 row in which the user starts by saying nothing, first at line 2'
    set_template "{% include '/etc/passwd' %}"
    refuses 2 'the chat template: line 1: the tag "include"' "${inspect[@]}"
    set_template "{% for m in messages %}{{ raise_exception('Not that') if m.content == 'never' }}{{ m.content + eos_token }}{% endfor %}"
    "${inspect[@]}" 2>err
    grep -qF 'rows.jsonl:2: the chat template: line 1: Not that' err
    grep -qF 'leaving out 1 row (the chat template refuses it): line 2' err
}

it_holds_out_the_end_if_asked_and_goes_on_with_other_files() {
    write_sums
    stoker train sums.jsonl "${NEW[@]}" --set data.hold_out=last --set train.max_steps=10 --run-dir run >/dev/null
    grep -q 'clip_norm = 1' run/recipe.cfg
    grep -q 'warmup = 0.05' run/recipe.cfg
    stoker rows run --top 99 | tail -n +2 >trained
    test "$(cut -d, -f1 trained | sort -n | xargs)" = "$(seq 36 | xargs)"
    grep -q '^8,.*,7 and one,8$' trained
    tail -n 4 sums.jsonl | jq -c '{conversations: [{from: "human", value: .prompt}, {from: "gpt", value: .completion}]}' >end.jsonl
    test "$(stoker eval run end.jsonl --json | jq -e .metrics.loss)" = "$(stoker eval run --json | jq -e .metrics.loss)"
    printf '1 and one\n2 and one, or two\n' >asked.txt
    stoker predict run asked.txt 2>err >/dev/null
    not grep -qF 'read as <unk>' err
    tac sums.jsonl >other.jsonl
    stoker fork run --run-dir again --set data.train=other.jsonl --set train.max_steps=12 2>err >/dev/null
    grep -qF 'holding out 4 rows for validation (those held out before)' err
}

# reads_as WANTED ROW FLAG...: checks the row's example against WANTED, where [[ ]] marks what is learnt.
reads_as() {
    printf '%s\n' "$2" >row.jsonl
    stoker inspect row.jsonl --pretrained ./model --json "${@:3}" >report.json 2>err
    jq -j '.example.parts[] | if .learnt then "[[\(.text)]]" else .text end' report.json >got
    same <(printf %s "$1") got
}

write_short_model() {
    jq -nc '{prompt: ([range(32; 127)] | implode), completion: "a"}' >letters.jsonl
    stoker train letters.jsonl "${NEW[@]}" --set train.max_steps=1 --run-dir base >/dev/null 2>&1
    stoker export base model >/dev/null
    set_template "{% for m in messages %}{{ m.role[0] + ':' + m.content + eos_token }}{% endfor %}{{ 'a:' if add_generation_prompt }}"
}

it_learns_the_chosen_reply_of_every_form_of_pair() {
    write_short_model
    local ask='{"role": "user", "content": "Q"}' good='{"role": "assistant", "content": "G"}' bad='{"role": "assistant", "content": "B"}'
    local row one='u:Q</s>a:[[G</s>]]' before='{"role": "user", "content": "P"}, {"role": "assistant", "content": "R"}'
    for row in '"prompt": "Q", "chosen": "G", "rejected": "B"' \
        '"instruction": "Q", "input": "", "chosen": "G", "rejected": "B"' \
        '"system": "", "question": "Q", "chosen": "G", "rejected": "B"' \
        '"instruction": "Q", "chosen_response": "G", "rejected_response": "B"' \
        '"prompt": "Q", "chosen.from": "gpt", "chosen.value": "G"' \
        '"chosen": "Q G", "rejected": "Q B"' \
        "\"prompt\": \"Q\", \"chosen\": [$ask, $good], \"rejected\": [$ask, $bad], \"messages\": [$ask, $good]" \
        "\"input\": {\"messages\": [$ask]}, \"preferred_output\": [$good], \"non_preferred_output\": [$bad]"; do
        reads_as "$one" "{$row}"
    done
    for row in "\"prompt\": [$before, $ask], \"chosen\": [$good], \"rejected\": [$bad]" \
        "\"chosen\": [$before, $ask, $good], \"rejected\": [$before, $ask, $bad]" \
        "\"conversations\": [$before, $ask], \"chosen\": {\"from\": \"gpt\", \"value\": \"G\"}" \
        '"instruction": "Q", "history": [["P", "R"]], "chosen": "G", "rejected": "B"' \
        '"prompt": "\n\nHuman: P\n\nAssistant: R\n\nHuman: Q\n\nAssistant:", "chosen": "G", "rejected": "B"' \
        '"chosen": "\n\nHuman: P\n\nAssistant: R\n\nHuman: Q\n\nAssistant: G", "rejected": "B"'; do
        reads_as "u:P</s>a:R</s>$one" "{$row}"
    done
    stoker inspect row.jsonl --pretrained ./model | grep -F 'the chosen reply of each pair is learnt'
}

it_leaves_out_unwanted_replies_but_no_class() {
    write_short_model
    local good='u:Q</s>a:[[G</s>]]'
    reads_as "$good" '{"prompt": "Q", "completion": "B", "label": false}
{"prompt": "Q", "completion": "G", "label": true}'
    grep -qF 'leaving out 1 row (a reply labelled as unwanted): line 1' err
    reads_as "$good" "$(<row.jsonl)" --text prompt --target completion
    reads_as "$good" '{"instruction": "Q", "output": "B", "kto_tag": 0}
{"instruction": "Q", "output": "G", "kto_tag": 1}'
    reads_as "$good" '{"prompt": "Q", "completion": "G", "label": 0}
{"prompt": "R", "completion": "H", "label": 1}'
    reads_as "$good" '{"ask": "Q", "tell": "G", "label": false}' --text ask --target tell
    printf 'prompt,completion,label\nQ,B,False\nQ,B,Flase\nQ,G,True\n' >kto.csv
    holds <(stoker inspect kto.csv --pretrained ./model --json) '.example.line == 4'
}

it_reads_histories_lists_of_replies_and_parts() {
    write_short_model
    local good='u:Q</s>a:[[G</s>]]'
    reads_as "s:S</s>u:P</s>a:[[R</s>]]$good" '{"system": "S", "instruction": "Q", "output": "G", "history": [["P", "R"]]}'
    reads_as "$good" '{"instruction": "Q", "output": "G", "history": "smoker"}'
    echo '{"instruction": "Q", "output": "G", "history": [["P"]]}' >odd.jsonl
    refuses 2 'odd.jsonl:1: the history must be a JSON list of pairs' stoker inspect odd.jsonl --pretrained ./model
    reads_as "$good" '{"prompt": "Q", "completion": {"text": ["G", "G"], "answer_start": [1, 1]}}'
    reads_as "$good" '{"prompt": "Q", "completion": ["G", "H"]}
{"prompt": "R", "completion": "I"}' --set data.valid_share=0
    stoker inspect row.jsonl --pretrained ./model --set data.valid_share=0 | grep -F 'training on 3'
    reads_as 'u:Q</s>a:[[["G", "H"]</s>]]' '{"prompt": "Q", "completion": "[\"G\", \"H\"]"}'
    reads_as "$good" '{"messages": [{"role": "user", "content": [{"type": "text", "value": "Q"}]}, {"role": "assistant", "content": ["G"]}]}'
    echo '{"messages": [{"role": "user", "content": [{"type": "image", "value": "a.png"}]}]}' >odd.jsonl
    refuses 2 'the content of message 1 is not text' stoker inspect odd.jsonl --pretrained ./model
    reads_as 'u:Q</s>a:[[  G </s>]]' '{"messages": [{"role": "user", "content": "Q"}, {"role": "assistant", "content": "  G "}]}'
}

it_warns_of_what_the_template_does_not_use() {
    write_short_model
    local row='{"messages": [{"role": "user", "content": "Q"}, {"role": "assistant", "content": "G", "reasoning_content": "Hm"}]}'
    reads_as 'u:Q</s>a:[[G</s>]]' "$row"
    grep -qF '1 row with reasoning_content or other reasoning, which the chat template does not use' err
    set_template "{% for m in messages %}{{ m.role[0] + ':' + (m.reasoning_content or '') + m.content + eos_token }}{% endfor %}{{ 'a:' if add_generation_prompt }}"
    reads_as 'u:Q</s>a:[[HmG</s>]]' "$row"
    test ! -s err
}

write_tool_template() {
    mkdir model/additional_chat_templates
    printf %s "{{ tools[0].function.name }};{% for m in messages %}{{ m.role[0] + '=' + m.content }}{% for c in m.tool_calls or [] %}{{ c.function.name + c.function.arguments | tojson }}{% endfor %}{{ eos_token }}{% endfor %}{{ 'a=' if add_generation_prompt }}" \
        >model/additional_chat_templates/tool_use.jinja
}

it_follows_the_template_for_tools_in_training_and_in_an_export() {
    write_short_model
    local turns='"conversations": [{"from": "human", "value": "Q"}, {"from": "function_call", "value": "{\"name\": \"f\", \"arguments\": {\"x\": 1}}"}, {"from": "observation", "value": "O"}, {"from": "gpt", "value": "G"}]'
    local tools='"tools": [{"type": "function", "function": {"name": "f"}}]'
    local plain='u:Q</s>a:[[{"name": "f", "arguments": {"x": 1}}</s>]]t:O</s>a:[[G</s>]]' called='f;u=Q</s>a=[[f{"x": 1}</s>]]t=O</s>a=[[G</s>]]'
    reads_as "$plain" "{$turns, $tools}"
    grep -qF '1 row with tools, which the chat template does not use' err
    write_tool_template
    reads_as "$plain" "{$turns}"
    reads_as "$called" "{$turns, $tools}"
    stoker train row.jsonl --pretrained ./model --set train.max_steps=1 --run-dir run >/dev/null 2>&1
    stoker export run out >/dev/null
    rm -r model
    mv out model
    reads_as "$called" "{$turns, $tools}"
}

it_gives_tools_the_ids_of_transformers() {
    slow
    needs_python transformers
    it_follows_the_template_for_tools_in_training_and_in_an_export
    python - <<'END'
import json
from transformers import AutoTokenizer

call = {"type": "function", "function": {"name": "f", "arguments": {"x": 1}}}
messages = [
    {"role": "user", "content": "Q"},
    {"role": "assistant", "content": "", "tool_calls": [call]},
    {"role": "tool", "content": "O"},
    {"role": "assistant", "content": "G"},
]
tools = json.load(open("row.jsonl"))["tools"]
theirs = AutoTokenizer.from_pretrained("model").apply_chat_template(messages, tools=tools, return_dict=True)
assert theirs["input_ids"] == json.load(open("report.json"))["example"]["ids"]
END
}

it_holds_out_rows_from_all_over_a_sorted_file() {
    jq -nc 'range(200) | {prompt: "\(.) and one", completion: "\(. + 1)"}' >sums.jsonl
    stoker train sums.jsonl "${NEW[@]}" --set train.max_steps=23 --run-dir run >/dev/null 2>&1
    stoker rows run --top 999 | tail -n +2 | cut -d, -f1 >trained
    test "$(wc -l <trained)" = 180
    test "$(awk '$1 > 180' trained | wc -l)" -ge 10
}

it_cuts_no_example_that_the_model_can_read() {
    jq -nc 'range(10) | {prompt: ("\(.)" * (if . == 0 then 700 else 3 end)), completion: "a"}' >long.jsonl
    stoker train long.jsonl "${NEW[@]}" --set train.max_steps=1 --run-dir run >out 2>&1
    grep -qF 'the longest example has 721 tokens' out
    grep -qF 'training on 9' out
    holds run/assets/data.json '.chat | .config.max_position_embeddings == 1442 and .most_tokens == 1442'
    jq -nc '{prompt: ("1" * 1000), completion: "a"}' >longer.jsonl
    stoker eval run longer.jsonl >/dev/null 2>err
    stoker predict run longer.jsonl --set eval.reply_tokens=2 >/dev/null 2>>err
    not grep -E 'too long|cut to' err
    stoker resume run --set train.max_steps=2 2>&1 | grep -F 'step 2: finished'
    printf '%0500d\n' 1 2 3 | stoker chat run --set eval.reply_tokens=2 >/dev/null 2>err
    grep -qF 'so it was not given the earliest 2 messages' err
}

# The run was stored with labels, histories and lists unused, and with prompts cut to 48 tokens.
it_keeps_the_meaning_of_a_stored_run() {
    cp -R "$TESTS"/format-1/awkward/chat/* .
    chmod -R u+w .
    stoker predict run prompts.jsonl 2>err | same predicted -
    grep -qF 'cut to the last 48 tokens' err
    stoker resume run --set data.train=chats.jsonl
    near <(curve run train/loss) losses
}

it_teaches_a_model_to_answer_and_stop() {
    jq -nc 'range(20) | {prompt: "a", completion: "yes"}, {prompt: "b", completion: "no"}' >two.jsonl
    stoker train two.jsonl "${NEW[@]}" --set train.max_steps=300 --set optimizer.lr=5e-3 --run-dir run >/dev/null
    printf 'a\nb\n' >asked.txt
    test "$(stoker predict run asked.txt | xargs)" = 'prediction yes no'
}

it_has_the_ids_of_transformers_after_an_export() {
    slow
    needs_python transformers
    write_sums
    local kind
    for kind in characters sentencepiece; do
        stoker inspect sums.jsonl "${NEW[@]}" --set data.tokenizer=$kind --json >$kind.json
        stoker train sums.jsonl "${NEW[@]}" --set data.tokenizer=$kind --set train.max_steps=1 --run-dir run-$kind >/dev/null
        stoker export run-$kind $kind
    done
    python - <<'END'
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
