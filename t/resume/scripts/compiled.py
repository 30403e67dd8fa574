"""A flat loop over steps, with no epochs, on a model wrapped by torch.compile."""

import torch
import torch.nn.functional as F
from common import waves
from torch import nn

STEPS = 50
BATCH = 16


class GatedMLP(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.up = nn.Linear(4, 2 * width)
        self.norm = nn.BatchNorm1d(width)
        self.down = nn.Linear(width, 1)

    def forward(self, x):
        gate, value = self.up(x).chunk(2, dim=-1)
        return self.down(F.dropout(self.norm(F.silu(gate) * value), 0.1, self.training))


torch.manual_seed(31)
inputs, targets = waves(256)
model = GatedMLP(12)
raw_model = model
model = torch.compile(model, backend="aot_eager")
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)

with open("steps.log", "w") as logfile:
    for step in range(1, STEPS + 1):
        rows = torch.randint(len(inputs), (BATCH,))
        loss = F.mse_loss(model(inputs[rows]), targets[rows])
        loss.backward()
        optimizer.step()
        optimizer.zero_grad(set_to_none=True)
        logfile.write(f"{step} {loss.item()!r}\n")
        if step % 10 == 0:
            logfile.flush()

torch.save(raw_model.state_dict(), "final.pt")
