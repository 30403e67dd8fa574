"""LBFGS with a closure that counts its own evaluations, and one dropout mask for each step."""

import torch
from common import waves
from torch import nn


def solve(net, x, y, log, epochs=5, chunks=8):
    lbfgs = torch.optim.LBFGS(net.parameters(), lr=0.5, max_iter=3, history_size=5, line_search_fn="strong_wolfe")
    evaluations = 0
    for epoch in range(epochs):
        for rows in torch.randperm(len(x)).chunk(chunks):
            # The line search needs the same function at every evaluation, so the mask is drawn outside it.
            inputs, targets = nn.functional.dropout(x[rows], 0.05), y[rows]

            def closure(inputs=inputs, targets=targets):
                nonlocal evaluations
                evaluations += 1
                lbfgs.zero_grad()
                penalty = sum(p.square().sum() for p in net.parameters())
                loss = (net(inputs) - targets).square().mean() + 1e-3 * penalty
                loss.backward()
                return loss

            loss = lbfgs.step(closure)
            log.write(f"epoch {epoch} evaluations {evaluations} loss {loss.item()!r}\n")
        log.flush()


if __name__ == "__main__":
    torch.manual_seed(6)
    x, y = waves(384)
    net = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Tanh(), nn.Linear(8, 1)).double()
    with open("convergence.txt", "w") as log:
        solve(net, x.double(), y.double(), log)
    torch.save(net.state_dict(), "final.pt")
