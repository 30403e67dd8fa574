"""An Accelerate loop with prepare(), accumulate() and a prepared warm-up scheduler."""

import math

import torch
from accelerate import Accelerator
from accelerate.utils import set_seed
from common import blobs
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


def training_function(config):
    accelerator = Accelerator(cpu=True, gradient_accumulation_steps=config["accumulation"])
    set_seed(config["seed"])
    train_dataloader = DataLoader(TensorDataset(*blobs(168)), batch_size=8, shuffle=True)
    eval_dataloader = DataLoader(TensorDataset(*blobs(40, seed=1)), batch_size=16)
    model = nn.Sequential(nn.Linear(8, 24), nn.GELU(), nn.Dropout(0.1), nn.Linear(24, 3))
    optimizer = torch.optim.AdamW(model.parameters(), lr=config["lr"])
    total = config["num_epochs"] * math.ceil(len(train_dataloader) / config["accumulation"])
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda s: min((s + 1) / 5, 1 - s / total))
    model, optimizer, train_dataloader, eval_dataloader, scheduler = accelerator.prepare(
        model, optimizer, train_dataloader, eval_dataloader, scheduler
    )

    def report(line):
        if accelerator.is_main_process:
            with open("log.txt", "a") as f:
                print(line, file=f)

    completed_steps = 0
    for epoch in range(config["num_epochs"]):
        model.train()
        for inputs, labels in train_dataloader:
            with accelerator.accumulate(model):
                loss = nn.functional.cross_entropy(model(inputs), labels)
                accelerator.backward(loss)
                if accelerator.sync_gradients:
                    accelerator.clip_grad_norm_(model.parameters(), 1.0)
                optimizer.step()
                scheduler.step()
                optimizer.zero_grad()
            if accelerator.sync_gradients:
                completed_steps += 1
                report(f"step {completed_steps} loss {loss.item()!r} lr {scheduler.get_last_lr()[0]!r}")

        model.eval()
        hits = []
        for inputs, labels in eval_dataloader:
            with torch.no_grad():
                hits.append(accelerator.gather_for_metrics(model(inputs).argmax(-1) == labels))
        report(f"epoch {epoch} accuracy {torch.cat(hits).float().mean().item()!r}")

    accelerator.wait_for_everyone()
    if accelerator.is_main_process:
        torch.save(accelerator.unwrap_model(model).state_dict(), "final.pt")


if __name__ == "__main__":
    training_function({"lr": 1e-2, "num_epochs": 4, "accumulation": 2, "seed": 42})
