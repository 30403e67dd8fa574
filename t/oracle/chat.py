"""Writes chat.json: the ids that Transformers gives conversations, and which of them are replies, under small
tokenizers and templates with the habits of real ones.

The replies are found by each template's twin, which has generation tags where the template has [[ and ]].

usage: python t/oracle/chat.py > t/oracle/chat.json
"""

import json
from typing import Any

from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import PreTrainedTokenizerFast

SPECIALS = ["<unk>", "<s>", "</s>", "<|turn|>", "<|end|>"]
START, TEXT_END, TURN_END = 1, 2, 4


def turns(*contents: str) -> list[dict[str, Any]]:
    return [{"role": ("user", "assistant")[i % 2], "content": content} for i, content in enumerate(contents)]


CALL = {"type": "function", "function": {"name": "add", "arguments": {"a": 1}}}
CONVERSATIONS = [
    turns("Say yes ", "yes"),
    turns("assistant", "assistant", "yes", " yes, yes\n"),
    [{"role": "system", "content": "Be brief."}, *turns("Né où?", "Ici: 书", "yes", "no")],
    turns("Why?", "<think>\nhm\n</think>\n\nyes", "Sure?", "<think>\nno doubt\n</think>\n\nyes"),
    turns("Go", "\n\nyes", "And then?"),
]
CALLING = [*turns("Add"), {"role": "assistant", "content": "", "tool_calls": [CALL]}]
CALLING += [{"role": "tool", "content": "1"}, {"role": "assistant", "content": "one"}]

TURNS = (
    "{% for m in messages %}<|turn|>{{ m.role + '\\n' }}{% if m.role == 'assistant' %}[[REPLY<|end|>]]"
    "{% else %}{{ m.content }}<|end|>{% endif %}{{ '\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<|turn|>assistant{{ '\\n' }}{% endif %}"
)
PLAIN_TURNS = TURNS.replace("REPLY", "{{ m.content }}{% for c in m.tool_calls %}{{ c.function | tojson }}{% endfor %}")
# Only the last reply keeps its thought, and gains an empty one if it has none.
THINKING = TURNS.replace(
    "REPLY",
    "{% set parts = m.content.split('</think>') %}{% if loop.last %}{{ '<think>\\n' }}"
    "{{ parts[0].split('<think>')[-1].strip() if parts | length > 1 }}{{ '\\n</think>\\n\\n' }}{% endif %}"
    "{{ parts[-1].lstrip('\\n') }}",
)
# This one has no generation prompt, and moves the system message into the user's last message.
BRACKETS = (
    "{{ bos_token }}{% set system = messages | selectattr('role', 'eq', 'system') | join(attribute='content') %}"
    "{% set last = messages | selectattr('role', 'eq', 'user') | list | last %}"
    "{% for m in messages if m.role != 'system' %}{% if m.role == 'user' %}"
    "(ask) {{ system if m == last }}{{ m.content }} (/ask){% else %}[[ {{ m.content | trim + eos_token }}]]"
    "{% endif %}{% endfor %}"
)
SPACED = (
    "{% for m in messages %}{{ m.role }}: {% if m.role == 'assistant' %}[[{{ m.content + eos_token }}]]"
    "{% else %}{{ m.content + '\\n' }}{% endif %}{% endfor %}{{ 'assistant: ' if add_generation_prompt }}"
)


def learn(of_bytes: bool) -> Tokenizer:
    """A byte-level tokenizer like GPT-2's, or one like Llama's, with a mark for spaces and a start token."""
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
    if of_bytes:
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
    else:
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
        tokenizer.decoder = decoders.Metaspace(prepend_scheme="first")
        tokenizer.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", START)])
    texts = [json.dumps(CALL), "UA: (ask) (/ask) user", *[" yes no assistant\n\n"] * 9]
    texts += [message["content"] for messages in [*CONVERSATIONS, CALLING] for message in messages]
    tokenizer.train_from_iterator(
        texts, trainers.BpeTrainer(vocab_size=80, special_tokens=SPECIALS, show_progress=False)
    )
    return tokenizer


TOKENIZERS = {"bytes": learn(True), "pieces": learn(False)}


def case(name: str, template: str, eos: int, tagged: bool = False, used: str | None = None) -> dict[str, Any]:
    """`used` is the template that should take the place of the model's own."""
    roles = {"bos_token": "<s>", "eos_token": SPECIALS[eos], "pad_token": SPECIALS[eos]}
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=TOKENIZERS[name], **roles)
    twin = (used or template).replace("[[", "{% generation %}").replace("]]", "{% endgeneration %}")
    conversations = [*CONVERSATIONS, *([CALLING] if "tool_calls" in template else [])]
    examples = []
    for messages in conversations:
        whole = tokenizer.apply_chat_template(
            messages, chat_template=twin, return_dict=True, return_assistant_tokens_mask=True
        )
        last = max(i for i, message in enumerate(messages) if message["role"] == "user")
        prompt = tokenizer.apply_chat_template(
            messages[: last + 1], chat_template=twin, return_dict=True, add_generation_prompt=True
        )
        learnt = "".join(map(str, whole["assistant_masks"])).rstrip("0")
        examples.append({"ids": whole["input_ids"][: len(learnt)], "learnt": learnt, "prompt": prompt["input_ids"]})
    own = twin if tagged else template.replace("[[", "").replace("]]", "")
    return {
        "tokenizer": name,
        "settings": {**roles, "tokenizer_class": "PreTrainedTokenizerFast", "chat_template": own},
        "end": eos,
        "rows": [{"messages": messages} for messages in conversations],
        "examples": examples,
    }


def main() -> None:
    plain = (
        "{{ bos_token }}{% for m in messages %}{{ m.role.title() + ':\\n' }}{% if m.role == 'assistant' %}"
        "[[{{ m.content + eos_token }}]]{% else %}{{ m.content }}{% endif %}{{ '\\n\\n' }}{% endfor %}"
        "{{ 'Assistant:\\n' if add_generation_prompt }}"
    )
    cases = {
        "padding is the end": case("bytes", PLAIN_TURNS, TURN_END),
        "generation tags": case("bytes", PLAIN_TURNS, TURN_END, tagged=True),
        "two start tokens": case("pieces", BRACKETS, TEXT_END),
        "no template": case("pieces", "", TEXT_END, used=plain),
        "a space before the reply": case("bytes", SPACED, TEXT_END),
        "rewritten turns": case("bytes", THINKING, TURN_END),
        "an untrained end": case("bytes", PLAIN_TURNS, TEXT_END, used=PLAIN_TURNS.replace("<|end|>", "</s>")),
        "no end": case("bytes", SPACED.replace(" + eos_token", ""), TEXT_END, used=SPACED),
    }
    tokenizers = {name: json.loads(tokenizer.to_str()) for name, tokenizer in TOKENIZERS.items()}
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(one)}" for name, one in cases.items())
    print(f'{{"tokenizers": {json.dumps(tokenizers)},\n{lines}\n}}')


if __name__ == "__main__":
    main()
