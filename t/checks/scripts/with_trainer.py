"""Transformers' Trainer on a tiny GPT-2, with instructions."""

import torch
from data import BOS, EOS, PAD, WORDS, padded, sentences
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments


def collate(replies):
    ids = padded([[BOS, 3, 4] + reply + [EOS] for reply in replies])
    labels = ids.masked_fill(ids == PAD, -100)
    return {"input_ids": ids, "attention_mask": (ids != PAD).long(), "labels": labels}


torch.manual_seed(0)
config = GPT2Config(
    vocab_size=WORDS, n_positions=32, n_embd=16, n_layer=1, n_head=2, bos_token_id=BOS, eos_token_id=EOS
)
model = GPT2LMHeadModel(config)
model.load_state_dict(GPT2LMHeadModel(config).state_dict(), strict=False)
arguments = TrainingArguments(
    "out",
    eval_strategy="epoch",
    save_strategy="no",
    report_to=[],
    disable_tqdm=True,
    learning_rate=2e-5,
    num_train_epochs=2,
)
train_rows = sentences(160)
val_rows = sentences(48, seed=1)
Trainer(model, arguments, collate, train_rows, val_rows).train()
