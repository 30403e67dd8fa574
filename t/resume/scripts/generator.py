"""Semi-supervised training from a hand-written batch generator and an endless one that is drawn with next()."""

import numpy as np
import torch
import torch.nn.functional as F
from common import blobs
from torch.utils.data import DataLoader, TensorDataset


def minibatches(x, y, size):
    order = np.random.permutation(len(x))
    x, y = x[order], y[order]
    for start in range(0, len(x), size):
        yield x[start : start + size], y[start : start + size]


def cycle(loader):
    while True:
        yield from loader


def run(epochs=6):
    np.random.seed(3)
    torch.manual_seed(3)
    x, y = blobs(108)
    # A pass over the unlabelled rows takes seven batches, so it does not line up with an epoch of nine.
    unlabelled = cycle(DataLoader(TensorDataset(blobs(140, seed=1)[0]), batch_size=20, shuffle=True))
    model = torch.nn.Sequential(torch.nn.Linear(8, 20), torch.nn.Tanh(), torch.nn.Dropout(0.3), torch.nn.Linear(20, 3))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9, nesterov=True)

    with open("losses.tsv", "w") as out:
        out.write("epoch\tsupervised\tconsistency\n")
        for epoch in range(epochs):
            for xb, yb in minibatches(x, y, 12):
                (ub,) = next(unlabelled)
                supervised = F.cross_entropy(model(xb), yb)
                consistency = F.mse_loss(model(ub).softmax(1), model(ub).softmax(1).detach())
                optimizer.zero_grad()
                (supervised + epoch / epochs * consistency).backward()
                optimizer.step()
                out.write(f"{epoch}\t{supervised.item()!r}\t{consistency.item()!r}\n")
    torch.save(model.state_dict(), "final.pt")


if __name__ == "__main__":
    run()
