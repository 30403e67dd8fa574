"""A WGAN: the critic makes five updates to one, both get gradients, and samples are drawn in training mode."""

import torch
from data import mixed
from torch import nn

torch.manual_seed(0)
x, y = mixed(400)
generator = nn.Sequential(nn.Linear(4, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Linear(16, 8))
critic = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 1))
for_critic, for_generator = (torch.optim.RMSprop(each.parameters(), 1e-3) for each in (critic, generator))
fixed = torch.randn(16, 4)
for step, rows in enumerate(torch.randint(400, (80, 16))):
    for_critic.zero_grad()
    loss = critic(generator(torch.randn(16, 4))).mean() - critic(x[rows]).mean()
    loss.backward()
    for_critic.step()
    if step % 5 == 4:
        for_generator.zero_grad()
        (-critic(generator(torch.randn(16, 4))).mean()).backward()
        for_generator.step()
        with torch.no_grad():
            print("generator loss", critic(generator(fixed)).mean().item())
print("loss", loss.item())
