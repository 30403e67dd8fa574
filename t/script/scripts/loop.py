"""A plain training loop, with the options that such scripts have."""

import argparse
import math

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.01)
parser.add_argument("--epochs", type=int, default=3)
parser.add_argument("--schedule", choices=["none", "cosine", "by-hand"], default="none")
parser.add_argument("--optimizer", choices=["adam", "fused", "tensor-lr", "wrapped", "lbfgs"], default="adam")
parser.add_argument("--accumulate", type=int, default=1)
parser.add_argument("--scaler", action="store_true")
parser.add_argument("--clip", action="store_true")
parser.add_argument("--workers", type=int, default=0)
parser.add_argument("--compile", action="store_true")
parser.add_argument("--nan-at", type=int, default=-1)
parser.add_argument("--out", default="model.pt")
args = parser.parse_args()


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Linear(8, 16)
        self.h = nn.ModuleList(nn.Sequential(nn.Linear(16, 16), nn.GELU(), nn.Dropout(0.1)) for _ in range(2))
        self.head = nn.Linear(16, 3)

    def forward(self, x):
        x = self.embed(x)
        for block in self.h:
            x = x + block(x)
        return self.head(x)


class Wrapped(torch.optim.Optimizer):
    """As Lookahead and SAM are written: an optimizer that calls another's step."""

    def __init__(self, inner):
        super().__init__(inner.param_groups, inner.defaults)
        self.inner = inner

    def step(self):
        self.inner.step()


torch.manual_seed(0)
x = torch.randn(400, 8)
y = (x[:, 0] > 0).long() + (x[:, 1] > 0.5).long()
loader = DataLoader(TensorDataset(x[:320], y[:320]), batch_size=16, shuffle=True, num_workers=args.workers)
model = Net()
groups = [{"params": [*model.embed.parameters(), *model.h.parameters()]}, {"params": model.head.parameters()}]
if args.optimizer == "lbfgs":
    optimizer = torch.optim.LBFGS(model.parameters(), lr=args.lr, max_iter=3)
elif args.optimizer == "tensor-lr":
    optimizer = torch.optim.AdamW(groups, lr=torch.tensor(args.lr))
else:
    groups[1]["lr"] = args.lr / 4
    optimizer = torch.optim.AdamW(groups, lr=args.lr, fused=args.optimizer == "fused")
if args.optimizer == "wrapped":
    optimizer = Wrapped(optimizer)
total = args.epochs * len(loader) // args.accumulate
scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, total) if args.schedule == "cosine" else None
# So large that the first updates overflow.
scaler = torch.amp.GradScaler("cpu", init_scale=2.0**20, enabled=args.scaler)
forward, update = model, optimizer.step
if args.compile:
    forward, update = torch.compile(model, backend="aot_eager"), torch.compile(optimizer.step, backend="aot_eager")

step, total_loss = 0, 0.0
for shard in range(3):  # printed like a curve, before any update
    print(f"read: rows={shard * 100}")
for epoch in range(args.epochs):
    model.train()
    for i, (inputs, targets) in enumerate(loader):
        if args.schedule == "by-hand":
            for group in optimizer.param_groups:
                group["lr"] = args.lr * 0.5 * (1 + math.cos(math.pi * step / total))

        def closure(inputs=inputs, targets=targets, step=step):
            with torch.autocast("cpu", torch.float16, enabled=args.scaler):
                loss = nn.functional.cross_entropy(forward(inputs), targets) / args.accumulate
            if step + 1 == args.nan_at:
                loss = loss * math.nan
            scaler.scale(loss).backward()
            return loss

        if args.optimizer == "lbfgs":
            total_loss = optimizer.step(lambda closure=closure: optimizer.zero_grad() or closure()).item()
        else:
            total_loss += closure().item()
            if (i + 1) % args.accumulate:
                continue
            if args.clip:
                scaler.unscale_(optimizer)
                norm = nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            else:
                norm = nn.utils.get_total_norm([each.grad for each in model.parameters()]) / scaler.get_scale()
            if args.scaler:
                scaler.step(optimizer)
                scaler.update()
            else:
                update()
            optimizer.zero_grad()
            if scheduler:
                scheduler.step()
        step += 1
        print(f"step {step}: loss {total_loss!r}" + ("" if args.optimizer == "lbfgs" else f", norm={norm.item()!r}"))
        total_loss = 0.0
    model.eval()
    with torch.no_grad():
        logits = model(x[320:])
        accuracy = (logits.argmax(1) == y[320:]).float().mean()
        loss = nn.functional.cross_entropy(logits, y[320:])
    print(f"Epoch {epoch + 1}/{args.epochs}: val loss {loss:.4f}, val acc={100 * accuracy:.1f}%")

if args.compile:
    counters = torch._dynamo.utils.counters
    print("graphs", counters["stats"]["unique_graphs"], "breaks", sum(counters["graph_break"].values()))
with open(args.out, "wb") as file:
    torch.save(model.state_dict(), file)
