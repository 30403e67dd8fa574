"""A top-level `while True` language-model loop with a hand-set learning rate and a prefetched batch."""

import math

import torch
import torch.nn.functional as F
from torch import nn

max_iters = 64
warmup_iters = 8
eval_interval = 16
block_size = 6
peak_lr = 2e-2

torch.manual_seed(2024)
text = " ".join(f"{a} and {b} make {a + b}." for a in range(12) for b in range(12))
vocab = sorted(set(text))
tokens = torch.tensor([vocab.index(c) for c in text])
splits = {"train": tokens[:-300], "val": tokens[-300:]}


def get_batch(split):
    starts = torch.randint(len(splits[split]) - block_size, (16,))
    windows = splits[split][starts[:, None] + torch.arange(block_size + 1)]
    return windows[:, :-1], windows[:, -1]


@torch.no_grad()
def estimate_loss(split):
    model.eval()
    losses = [F.cross_entropy(model(x), y).item() for x, y in (get_batch(split) for _ in range(3))]
    model.train()
    return sum(losses) / len(losses)


model = nn.Sequential(
    nn.Embedding(len(vocab), 8), nn.Flatten(), nn.Dropout(0.1), nn.GELU(), nn.Linear(8 * block_size, len(vocab))
)
optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.95), weight_decay=0.1)
log = open("log.txt", "w")  # noqa: SIM115
iter_num = 0
best_val_loss = 1e9
X, Y = get_batch("train")
while True:
    lr = peak_lr * min((iter_num + 1) / warmup_iters, 0.55 + 0.45 * math.cos(math.pi * iter_num / max_iters))
    for group in optimizer.param_groups:
        group["lr"] = lr

    if iter_num % eval_interval == 0:
        val_loss = estimate_loss("val")
        print(f"step {iter_num}: train {estimate_loss('train')!r}, val {val_loss!r}", file=log, flush=True)
        if val_loss < best_val_loss:
            best_val_loss = val_loss
            torch.save({"model": model.state_dict(), "iter_num": iter_num}, "ckpt.pt")

    loss = F.cross_entropy(model(X), Y)
    X, Y = get_batch("train")
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad(set_to_none=True)
    print(f"iter {iter_num}: loss {loss.item()!r}, lr {lr!r}", file=log)
    iter_num += 1
    if iter_num >= max_iters:
        break

log.close()
torch.save(model.state_dict(), "final.pt")
