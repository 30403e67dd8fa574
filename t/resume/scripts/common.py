"""Synthetic data for the training scripts, the same at every call and drawn from no global generator."""

import torch


def blobs(n, features=8, classes=3, seed=0):
    """Return points scattered around one centre for each class, and their labels."""
    centres = torch.randn(classes, features, generator=torch.Generator().manual_seed(1000))
    g = torch.Generator().manual_seed(seed)
    y = torch.randint(classes, (n,), generator=g)
    return centres[y] + 1.2 * torch.randn(n, features, generator=g), y


def waves(n, features=4, seed=0):
    """Return inputs and a noisy, smooth function of them as one column."""
    g = torch.Generator().manual_seed(seed)
    x = torch.randn(n, features, generator=g)
    return x, x.sin().sum(1, keepdim=True) + 0.1 * torch.randn(n, 1, generator=g)


def stripes(n, seed=0):
    """Return noisy 8 by 8 images, each with one bright row, and labels from 0 to 3 that say which."""
    g = torch.Generator().manual_seed(seed)
    y = torch.randint(4, (n,), generator=g)
    x = 0.7 * torch.randn(n, 1, 8, 8, generator=g)
    x[torch.arange(n), 0, 2 * y] += 1.0
    return x, y
