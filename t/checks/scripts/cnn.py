"""Modules, DataLoaders, and functions that train and test."""

import copy

import torch
from data import pictures
from torch import nn
from torch.utils.data import DataLoader, Subset, TensorDataset


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten())
        self.blocks = nn.ModuleList([nn.Linear(400, 24), nn.Linear(24, 24)])
        self.out = nn.Sequential(nn.Dropout(0.2), nn.Linear(24, 4))

    def forward(self, x):
        x = self.features(x)
        for block in self.blocks:
            x = block(x).relu()
        return self.out(x)


def train(model, loader, optimizer):
    model.train()
    total = 0
    for x, y in loader:
        optimizer.zero_grad()
        loss = criterion(model(x), y)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        total += loss.item()
    return total / len(loader)


def test(model, loader):
    model.eval()
    correct = 0
    with torch.no_grad():
        for x, y in loader:
            correct += (model(x).argmax(1) == y).sum().item()
    return correct / len(loader.dataset)


torch.manual_seed(0)
pixels, labels = pictures(1000)
images = (pixels / 255 - 0.3) / 0.2
everything = TensorDataset(images, labels)
train_set = Subset(everything, [row for row in range(1000) if row % 5])
test_set = Subset(everything, range(0, 1000, 5))
train_loader = DataLoader(train_set, batch_size=32, shuffle=True)
test_loader = DataLoader(test_set, batch_size=50)
model = Net()
start = Net().state_dict()
model.load_state_dict(start, strict=False)
criterion = nn.CrossEntropyLoss()
optimizer = torch.optim.Adam(model.parameters(), lr=1e-4)
scheduler = torch.optim.lr_scheduler.StepLR(optimizer, step_size=1, gamma=0.7)
best_accuracy = -1
for epoch in range(3):
    loss = train(model, train_loader, optimizer)
    accuracy = test(model, test_loader)
    scheduler.step()
    if accuracy > best_accuracy:
        best_accuracy = accuracy
        best_state = copy.deepcopy(model.state_dict())
    print(f"epoch {epoch}: loss {loss:.6f}, test accuracy {accuracy:.3f}")
model.load_state_dict(best_state)
