"""A Wasserstein GAN with two optimizers, n_critic, weight clipping and samples from fixed noise."""

import argparse
import os

import numpy as np
import torch
import torch.nn as nn
from common import blobs

parser = argparse.ArgumentParser()
parser.add_argument("--n_epochs", type=int, default=5)
parser.add_argument("--n_critic", type=int, default=3)
parser.add_argument("--nz", type=int, default=4)
parser.add_argument("--clip", type=float, default=0.1)
opt = parser.parse_args()

os.makedirs("samples", exist_ok=True)
torch.manual_seed(999)
dataloader = torch.utils.data.DataLoader(blobs(160, features=2)[0], batch_size=16, shuffle=True)
netG = nn.Sequential(nn.Linear(opt.nz, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Linear(16, 2))
netD = nn.Sequential(nn.Linear(2, 16), nn.LeakyReLU(0.2), nn.Dropout(0.2), nn.Linear(16, 1))
optG = torch.optim.Adam(netG.parameters(), lr=5e-3, betas=(0.5, 0.9))
optD = torch.optim.RMSprop(netD.parameters(), lr=5e-3)
fixed_noise = torch.randn(8, opt.nz)

D_losses, G_losses = [], []
batches_done = 0
for epoch in range(opt.n_epochs):
    for real in dataloader:
        fake = netG(torch.randn(real.size(0), opt.nz))
        netD.zero_grad()
        errD = netD(fake.detach()).mean() - netD(real).mean()
        errD.backward()
        optD.step()
        for p in netD.parameters():
            p.data.clamp_(-opt.clip, opt.clip)
        D_losses.append(errD.item())

        batches_done += 1
        if batches_done % opt.n_critic == 0:
            netG.zero_grad()
            errG = -netD(fake).mean()
            errG.backward()
            optG.step()
            G_losses.append(errG.item())

    with torch.no_grad():
        np.savetxt(f"samples/epoch_{epoch:03d}.txt", netG(fixed_noise).numpy())

with open("losses.txt", "w") as f:
    f.write(f"D {D_losses!r}\nG {G_losses!r}\n")
torch.save(netD.state_dict(), "critic.pt")
torch.save(netG.state_dict(), "final.pt")
