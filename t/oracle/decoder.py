#!/usr/bin/env python3
"""Decoders against Transformers, PEFT and llama.cpp: logits, 20 updates, greedy text and exports.

usage: decoder.py LOGITS CASE...

LOGITS is the program of t/models/logits.c. A case is a small random model below, or a hub name.
Works in the current folder with the `stoker` on the path, and uses llama.cpp if that is there too.
"""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import peft
import safetensors.torch
import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

UPDATES, HELD_OUT, REPLY_TOKENS, IGNORED = 20, 2, 12, -100
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
PAIRS = [
    ("What is 12 and 345?", "That makes 357."),
    ("Name a river", "The Nile,\n\nor the Rhine"),
    ("Count", "1 2 3 4 5 6 7 8 9 10 11 12 13 14"),
    ("Say nothing much", "Well"),
    ("What is 20 and 26?", "That makes 46."),
    ("Name a tree", "The oak"),
]
SYSTEM = {"role": "system", "content": "Be brief and kind."}
TEXT = "In 1999,\n\n\nName a river 12345 and\n\nthe oak"
SHAPE = {
    "hidden_size": 32,
    "intermediate_size": 56,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
}
LLAMA3 = {"rope_type": "llama3", "rope_theta": 500.0, "factor": 8.0, "original_max_position_embeddings": 64}
LLAMA3 |= {"low_freq_factor": 1.0, "high_freq_factor": 4.0}


@dataclass
class Small:
    kind: str
    options: dict[str, object]
    dtype: torch.dtype = torch.float32
    shard: str = "1GB"
    old_rope: bool = False  # rope_theta at the top of the config
    says_tied: bool = False  # the config ties an lm_head that differs from the embeddings
    twice: bool = False  # the file has a tied matrix under both of its names


SMALL = {
    "llama3": Small(
        "llama", SHAPE | {"rope_parameters": LLAMA3, "tie_word_embeddings": True}, torch.bfloat16, twice=True
    ),
    "llama3-old": Small("llama", SHAPE | {"rope_parameters": LLAMA3, "attention_bias": True}, old_rope=True),
    "mistral": Small("mistral", SHAPE | {"sliding_window": 40}, torch.float16, "20KB"),
    "qwen2": Small(
        "qwen2",
        SHAPE | {"rope_parameters": {"rope_type": "default", "rope_theta": 300.0}},
        shard="40KB",
        says_tied=True,
    ),
    "qwen3": Small("qwen3", SHAPE | {"head_dim": 16, "tie_word_embeddings": True}, torch.bfloat16, "20KB"),
    "gpt2": Small("gpt2", {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": 512}),
}


def run(*words: object, given: str = "") -> bytes:
    done = subprocess.run([str(word) for word in words], input=given.encode(), capture_output=True)
    assert done.returncode == 0, (words, done.stderr.decode(errors="replace")[-2000:])
    return done.stdout


def make_tokenizer() -> hf.PreTrainedTokenizerBase:
    raw = Tokenizer(models.BPE())
    raw.pre_tokenizer, raw.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet, special = pre_tokenizers.ByteLevel.alphabet(), ["<|im_start|>", "<|im_end|>"]
    trainer = trainers.BpeTrainer(
        vocab_size=310, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    raw.train_from_iterator([TEXT, *(text for pair in PAIRS for text in pair)], trainer)
    return hf.PreTrainedTokenizerFast(tokenizer_object=raw, eos_token=special[1], chat_template=TEMPLATE)


def make_model(small: Small, folder: Path) -> None:
    tokenizer = make_tokenizer()
    ends = {"bos_token_id": None, "eos_token_id": tokenizer.eos_token_id}
    config = hf.AutoConfig.for_model(small.kind, vocab_size=320, initializer_range=0.15, **ends, **small.options)
    model = hf.AutoModelForCausalLM.from_config(config)
    for parameter in model.parameters():
        if parameter.dim() == 1:  # gains of 1 and biases of 0 would hide mistakes
            parameter.data += 0.2 * torch.randn_like(parameter)
    for token in range(320):  # so that greedy text can be printed
        if token != tokenizer.eos_token_id and not re.fullmatch(r"[\w .,?]+", tokenizer.decode([token]), re.ASCII):
            model.get_output_embeddings().weight.data[token] *= 0.05
    model.to(small.dtype).save_pretrained(folder, max_shard_size=small.shard)
    tokenizer.save_pretrained(folder)
    if small.twice:
        tensors = {name: tensor.clone() for name, tensor in model.state_dict().items()}
        safetensors.torch.save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    if small.says_tied:
        saved = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(saved | {"tie_word_embeddings": True}))
    if small.old_rope:
        saved = json.loads((folder / "config.json").read_text())
        saved["rope_scaling"] = saved.pop("rope_parameters")
        saved["rope_theta"] = saved["rope_scaling"].pop("rope_theta")
        (folder / "config.json").write_text(json.dumps(saved))


def load(name: object) -> hf.PreTrainedModel:
    """The model stays in evaluation mode, so it has no dropout."""
    return hf.AutoModelForCausalLM.from_pretrained(str(name), dtype=torch.float32)


def messages_of(question: str, reply: str) -> list[dict[str, str]]:
    return [SYSTEM, {"role": "user", "content": question}, {"role": "assistant", "content": reply}]


def prompt_of(tokenizer: hf.PreTrainedTokenizerBase, messages: list[dict[str, str]]) -> str:
    return str(tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True))


def batch_of(tokenizer: hf.PreTrainedTokenizerBase, pairs: list[tuple[str, str]]) -> dict[str, torch.Tensor]:
    ids, labels = [], []
    for question, reply in pairs:
        prompt = prompt_of(tokenizer, messages_of(question, reply)[:2])
        whole = str(tokenizer.apply_chat_template(messages_of(question, reply), tokenize=False))
        whole = whole[: whole.rindex(tokenizer.eos_token) + len(tokenizer.eos_token)]
        coded = tokenizer(whole, add_special_tokens=False, return_offsets_mapping=True)
        ids.append(torch.tensor(coded.input_ids))
        labels.append(ids[-1].masked_fill(torch.tensor(coded.offset_mapping)[:, 1] <= len(prompt), IGNORED))
    pad = torch.nn.utils.rnn.pad_sequence
    return {"input_ids": pad(ids, True), "labels": pad(labels, True, IGNORED)}


def follow(model: torch.nn.Module, batch: dict[str, torch.Tensor], lr: float) -> list[float]:
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer, losses = torch.optim.AdamW(trained, lr, eps=1e-6, weight_decay=0, fused=True), []
    for _ in range(UPDATES):
        loss = model(**batch).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    return losses


def train(name: str, folder: Path, rank: int, lr: float) -> list[float]:
    settings = {
        "data.valid_share": HELD_OUT / len(PAIRS),
        "model.dropout": 0,
        "lora.rank": rank,
        "optimizer.lr": lr,
        "optimizer.eps": 1e-6,
        "optimizer.weight_decay": 0,
        "optimizer.clip_norm": 1,
        "schedule.kind": "constant",
        "schedule.warmup": 0,
        "train.max_steps": UPDATES,
        "eval.reply_tokens": 1,
        "eval.monitor": "",
        "checkpoint.every": 1000,
    } | ({"lora.alpha": 4 * rank} if rank else {})
    flags = [f"--set={key}={value}" for key, value in settings.items()]
    run("stoker", "train", "chats.json", "--pretrained", name, "--run-dir", folder, *flags)
    lines = run("stoker", "metrics", folder, "--tag=train/loss").decode().splitlines()[1:]
    return [float(line.split(",")[3]) for line in lines]


def logit_error(model: torch.nn.Module, folder: Path, step: int, ids: torch.Tensor) -> float:
    wanted = model(ids[None]).logits[0]
    got = torch.frombuffer(bytearray(run(sys.argv[1], folder, step, *ids.tolist())), dtype=torch.float32)
    return float((got.view_as(wanted) - wanted).abs().max() / wanted.abs().max())


def check_exports(name: str, folder: Path, rank: int, ids: torch.Tensor) -> None:
    own = json.loads((folder / "status.json").read_text())["metrics"]["loss"]
    run("stoker", "export", folder, folder / "merged")
    merged, tokenizer = load(folder / "merged"), hf.AutoTokenizer.from_pretrained(folder / "merged")
    valid = batch_of(tokenizer, PAIRS[-HELD_OUT:])
    assert abs(merged(**valid).loss - own) < 1e-4 * own
    assert logit_error(merged, folder, UPDATES, ids) < 1e-4
    if rank:
        run("stoker", "export", folder, folder / "peft", "--format=peft")
        assert abs(peft.PeftModel.from_pretrained(load(name), folder / "peft")(**valid).loss - own) < 1e-4 * own
        said = run("stoker", "export", folder, folder / "rounded", "--dtype=bfloat16").decode()
        before, after = map(float, re.findall(r"\d+\.\d{6}", said))
        assert abs(before - own) < 1e-5 and abs(load(folder / "rounded")(**valid).loss - after) < 1e-4 * own

    question = PAIRS[-1][0]
    prompt = prompt_of(tokenizer, [{"role": "user", "content": question}])
    given = tokenizer(prompt, add_special_tokens=False, return_tensors="pt").input_ids
    made = merged.generate(given, max_new_tokens=REPLY_TOKENS, do_sample=False)[0, given.shape[1] :]
    wanted = tokenizer.decode(made).removesuffix(tokenizer.eos_token)
    got = run("stoker", "chat", folder, f"--set=eval.reply_tokens={REPLY_TOKENS}", given=question).decode()
    assert got == wanted + "\n", (got, wanted)
    if shutil.which("llama-completion"):
        check_gguf(folder, prompt, wanted, tokenizer(TEXT).input_ids)


def check_gguf(folder: Path, prompt: str, wanted: str, ids: list[int]) -> None:
    file, text = folder / "model.gguf", folder / "prompt.txt"
    run("stoker", "export", folder, file)
    text.write_text(TEXT)
    assert json.loads(run("llama-tokenize", "-m", file, "-f", text, "--ids", "--log-disable")) == ids
    text.write_text(prompt + "\n")  # llama.cpp takes the newline off again
    exact = ["-ctk", "f32", "-ctv", "f32", "-fa", "off", "--temp", 0, "-t", 1, "-c", 256, "--no-warmup"]
    plain = ["-no-cnv", "--no-display-prompt", "-n", REPLY_TOKENS]
    # On a busy machine it may exit before its printing thread has finished, and then flush a piece twice.
    unbuffered = ["stdbuf", "-o0", "llama-completion"]
    tries = (run(*unbuffered, "-m", file, "-f", text, *exact, *plain).decode() for _ in range(99))
    got = next(printed for printed in tries if printed.endswith("\n\n"))
    assert got.replace("[end of text]", "").strip() == wanted.strip(), (got, wanted)


def check(case: str) -> None:
    torch.manual_seed(1)
    name, place = f"./{case}" if case in SMALL else case, Path(case.replace("/", "-") + "-runs")
    if case in SMALL:
        make_model(SMALL[case], Path(name))
    ids = torch.randint(300, (400 if case in SMALL else 100,))
    for rank, lr in ((8, 2e-3), (0, 1e-3)) if case in SMALL else ((8, 1e-4), (0, 2e-5)):
        folder, model = place / f"rank-{rank}", load(name)
        ours = train(name, folder, rank, lr)
        with torch.no_grad():
            logits = logit_error(model, folder, 0, ids)
        run("stoker", "export", folder, folder / "start", "--from=0", f"--format={'peft' if rank else 'merged'}")
        if rank:
            model = peft.PeftModel.from_pretrained(model, folder / "start", is_trainable=True).eval()
        theirs = follow(model, batch_of(hf.AutoTokenizer.from_pretrained(folder / "start"), PAIRS[:-HELD_OUT]), lr)
        losses = max(abs(a - b) for a, b in zip(ours, theirs, strict=True)) / theirs[0]
        print(
            f"{case}, rank {rank}: logits {logits:.1e}, losses {losses:.1e} ({theirs[0]:.3f} to {theirs[-1]:.3f})",
            flush=True,
        )
        assert logits < 1e-4 and losses < 2e-4 and theirs[-1] < 0.9 * theirs[0]
        with torch.no_grad():
            check_exports(name, folder, rank, ids)
        shutil.rmtree(folder)


def main() -> None:
    hf.logging.set_verbosity_error()
    hf.logging.disable_progress_bar()
    Path("chats.json").write_text(json.dumps([{"messages": messages_of(*pair)} for pair in PAIRS]))
    for case in sys.argv[2:] or SMALL:
        check(case)


if __name__ == "__main__":
    main()
