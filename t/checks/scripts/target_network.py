"""Q-learning: the agent acts under no_grad with dropout, and a target network gets a gradient that nobody uses."""

import torch
import torch.nn.functional as F
from data import mixed
from torch import nn

torch.manual_seed(0)
x, y = mixed(400)


def network():
    return nn.Sequential(nn.Linear(8, 16), nn.Dropout(0.1), nn.ReLU(), nn.Linear(16, 3))


online = network()
optimizer = torch.optim.Adam(online.parameters())
target = network()
for step, rows in enumerate(torch.randint(399, (60, 16))):
    with torch.no_grad():
        action = online(x[step][None]).argmax()
    values = online(x[rows]).gather(1, y[rows, None]).squeeze(1)
    loss = F.smooth_l1_loss(values, x[rows, 0] + 0.9 * target(x[rows + 1]).max(1).values)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 25 == 24:
        target.load_state_dict(online.state_dict())
        print("eval return", action.item(), "loss", loss.item())
print("loss", loss.item())
