"""A GAN: two optimizers, a tqdm bar, TensorBoard, and Weights & Biases if it is asked for."""

import sys

import torch
from torch import nn
from torch.utils.tensorboard import SummaryWriter
from tqdm import trange

torch.manual_seed(0)
generator = nn.Sequential(nn.Linear(4, 16), nn.ReLU(), nn.Linear(16, 2))
critic = nn.Sequential(nn.Linear(2, 16), nn.ReLU(), nn.Linear(16, 1))
generator_optimizer = torch.optim.Adam(generator.parameters(), lr=float(sys.argv[1]))
critic_optimizer = torch.optim.Adam(critic.parameters(), lr=0.002)
criterion = nn.BCEWithLogitsLoss()
real_label, fake_label = torch.ones(32, 1), torch.zeros(32, 1)
writer = SummaryWriter("tensorboard")
if "--wandb" in sys.argv:
    import wandb

    wandb.init(mode="offline")

bar = trange(40, mininterval=0)
for step in bar:
    fake = generator(torch.randn(32, 4))
    critic_optimizer.zero_grad()
    real_loss = criterion(critic(torch.randn(32, 2) + 3), real_label)
    real_loss.backward()
    fake_loss = criterion(critic(fake.detach()), fake_label)
    fake_loss.backward()
    critic_optimizer.step()

    generator_optimizer.zero_grad()
    loss = criterion(critic(fake), real_label)
    loss.backward()
    generator_optimizer.step()

    print(step + 1, real_loss.item() + fake_loss.item(), loss.item(), sep=";")
    bar.set_postfix(spread=fake.std().item())
    writer.add_scalar("Distance/test", (fake.mean() - 3).abs(), step)
    if "--wandb" in sys.argv:
        wandb.log({"val": {"mean": fake.mean()}})
writer.close()
