"""The model divides its pixels by 255 itself, computes under autocast, and recomputes its activations."""

import torch
import torch.nn.functional as F
from data import pictures
from torch import nn
from torch.utils.checkpoint import checkpoint

torch.manual_seed(0)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.Dropout(), nn.Flatten(), nn.Linear(400, 4))

    def forward(self, images):
        return checkpoint(self.body, images / 255, use_reentrant=False)


pixels, labels = pictures(400)
model = Net()
optimizer = torch.optim.SGD(model.parameters(), 0.01)
for rows in torch.randint(400, (30, 16)):
    with torch.autocast("cpu", torch.bfloat16):
        loss = F.cross_entropy(model(pixels[rows].float()), labels[rows])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print(model.body[1].num_batches_tracked)
print("loss", loss.item())
