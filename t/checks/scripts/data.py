"""Small data sets for the scripts beside this file."""

import random

import torch

PAD, BOS, EOS = 0, 1, 2
WORDS = 40


def pictures(count, seed=0):
    """Bytes of 12 x 12 pixels, with a bright stripe whose place is the class. The classes come in turn."""
    generator = torch.Generator().manual_seed(seed)
    labels = torch.arange(count) * 4 // count
    pixels = torch.randint(120, (count, 1, 12, 12), generator=generator)
    for label in range(4):
        pixels[labels == label, :, 3 * label] += 135
    return pixels.to(torch.uint8), labels


def blobs(count, seed=0, width=8):
    """Three classes, one after another."""
    generator = torch.Generator().manual_seed(seed)
    labels = torch.arange(count) * 3 // count
    return torch.randn(count, width, generator=generator) + torch.eye(width)[labels] * 2, labels


def mixed(count, seed=0):
    rows, labels = blobs(count, seed)
    order = torch.randperm(count, generator=torch.Generator().manual_seed(seed))
    return rows[order], labels[order]


def sentences(count, seed=0):
    draw = random.Random(seed)
    return [[draw.randrange(5, WORDS) for _ in range(draw.randint(4, 14))] for _ in range(count)]


def prose(count, seed=0):
    return torch.randint(WORDS, (count,), generator=torch.Generator().manual_seed(seed))


def padded(rows, filler=PAD):
    width = max(map(len, rows))
    return torch.tensor([row + [filler] * (width - len(row)) for row in rows])
