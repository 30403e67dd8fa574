"""Three-fold cross-validation with a new model and optimizer in each fold, and the results written at the end."""

import numpy as np
import torch
from common import blobs
from torch import nn
from torch.utils.data import DataLoader, SubsetRandomSampler, TensorDataset

N_FOLDS = 3
N_EPOCHS = 3


def build_model():
    return nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16), nn.PReLU(), nn.Dropout(0.3), nn.Linear(16, 3))


torch.manual_seed(2020)
X, y = blobs(120)
dataset = TensorDataset(X, y)
parts = np.array_split(np.random.RandomState(2020).permutation(len(X)), N_FOLDS)
oof = np.zeros((len(X), 3), dtype=np.float32)
results = []

for fold, val_idx in enumerate(parts):
    train_idx = np.setdiff1d(np.arange(len(X)), val_idx)
    loader = DataLoader(dataset, batch_size=10, sampler=SubsetRandomSampler(train_idx.tolist()))
    model = build_model()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)

    for epoch in range(N_EPOCHS):
        for xb, yb in loader:
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(xb), yb)
            loss.backward()
            optimizer.step()
        print(f"fold {fold} epoch {epoch} loss {loss.item():.4f}")

    model.eval()
    with torch.no_grad():
        logits = model(X[val_idx])
    oof[val_idx] = logits.softmax(1).numpy()
    results.append({"fold": fold, "train": loss.item(), "val": nn.functional.cross_entropy(logits, y[val_idx]).item()})
    torch.save(model.state_dict(), f"fold{fold}.pt")

with open("results.txt", "w") as f:
    f.writelines(f"{result!r}\n" for result in results)
    f.write(f"mean {sum(r['val'] for r in results) / N_FOLDS!r}\n")
np.save("oof.npy", oof)
torch.save(model.state_dict(), "final.pt")
