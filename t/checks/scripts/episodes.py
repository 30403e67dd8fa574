"""Policy gradients. An episode's list of log-probabilities is still full at the step, and episodes lengthen."""

import torch
from torch import nn

torch.manual_seed(0)
policy = nn.Linear(4, 2)
optimizer = torch.optim.Adam(policy.parameters(), 1e-2)
chosen = []
for episode in range(16):
    for _ in range(3 + 2 * episode):
        actions = torch.distributions.Categorical(policy(torch.randn(4)).softmax(-1))
        chosen.append(actions.log_prob(actions.sample()))
    loss = -(torch.stack(chosen) * torch.randn(len(chosen))).sum()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    chosen.clear()
print("loss", loss.item())
