"""A script whose settings come from argparse, OmegaConf and a dataclass. It calls its held-out data the test set."""

import argparse
import dataclasses

import torch
from omegaconf import OmegaConf

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.1)
parser.add_argument("--batch-size", type=int, default=16)
parser.add_argument("--epochs", type=int, default=3)
parser.add_argument("--api-key", default="plainwords")
args = parser.parse_args()
layout = OmegaConf.create({"net": {"width": 8, "hidden": "${net.width}"}, "home": "${oc.env:HOME}"})


@dataclasses.dataclass
class Config:
    rows: int = 64


config = Config()
torch.manual_seed(0)
inputs = torch.randn(2 * config.rows, 4)
labels = (inputs[:, 0] > 0).long()
model = torch.nn.Sequential(torch.nn.Linear(4, layout.net.hidden), torch.nn.ReLU(), torch.nn.Linear(8, 2))
model[0].requires_grad_(False)
optimizer = torch.optim.SGD(model.parameters(), lr=args.lr, momentum=0.5)
for _ in range(args.epochs):
    model.train()
    for rows in torch.randperm(config.rows).split(args.batch_size):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(inputs[rows]), labels[rows]).backward()
        optimizer.step()
    model.eval()
    with torch.no_grad():
        logits, truth = model(inputs[config.rows :]), labels[config.rows :]
        loss, right = torch.nn.functional.cross_entropy(logits, truth), (logits.argmax(1) == truth).sum()
    print(f"Test set: Average loss: {loss:.4f}, Accuracy: {right}/{config.rows}")
