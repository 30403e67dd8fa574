"""One head is computed and ignored, one is never called, and only the adapters of a file are loaded."""

import torch
import torch.nn.functional as F
from data import mixed
from torch import nn

torch.manual_seed(0)
x, y = mixed(400)


class Tasks(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.kind, self.size, self.spare = (
            nn.Linear(8, 16),
            nn.Linear(16, 3),
            nn.Linear(16, 1),
            nn.Linear(16, 2),
        )

    def forward(self, rows):
        hidden = self.body(rows).relu()
        return self.kind(hidden), self.size(hidden)


model = Tasks()
model.load_state_dict({"spare.bias": torch.zeros(2)}, strict=False)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
for rows in torch.randint(400, (30, 16)):
    loss = F.cross_entropy(model(x[rows])[0], y[rows])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print("loss", loss.item())
