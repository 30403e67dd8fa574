"""torch.nn.functional, no DataLoader, accumulation under a GradScaler, and no functions."""

import torch
import torch.nn.functional as F
from data import blobs
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(8, 32), nn.Linear(32, 32)
        self.last = nn.Linear(32, 3)

    def forward(self, x):
        hidden = F.relu(self.first(x))
        hidden = F.relu(self.second(hidden))
        hidden = F.dropout(hidden, 0.3, training=self.training)
        return F.log_softmax(self.last(hidden), dim=1)


torch.manual_seed(0)
x_train, y_train = blobs(640)
x_val, y_val = blobs(120, seed=1)
model = Model()
earlier = Model().state_dict()
model.load_state_dict(earlier, strict=False)
optimizer = torch.optim.SGD(model.parameters(), lr=0.02)
epochs = 4
scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=epochs * 20)
scaler = torch.amp.GradScaler("cpu")
history, best_loss = [], 1e9
for epoch in range(epochs):
    model.train()
    order = torch.randperm(640)
    for number, rows in enumerate(order.split(16)):
        loss = F.nll_loss(model(x_train[rows]), y_train[rows])
        scaler.scale(loss / 2).backward()
        history.append(loss.item())
        if number % 2 == 1:
            scaler.unscale_(optimizer)
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
            scheduler.step()
    model.eval()
    with torch.no_grad():
        val_loss = F.nll_loss(model(x_val), y_val).item()
    if val_loss < best_loss:
        best_loss = val_loss
        best_weights = {name: each.clone() for name, each in model.state_dict().items()}
    print("epoch", epoch, "val loss", val_loss)
torch.save(best_weights, "best.pt")
