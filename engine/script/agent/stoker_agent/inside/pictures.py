"""Turns a batch of images into small pictures, with the normalisation undone."""

from __future__ import annotations

import base64
import sys
from typing import Any

from ..core import fetch
from ..core.link import Message
from ..pytorch.groups import Tensor
from . import words

SHORTEST_SIDE, LONGEST_SIDE = 6, 64
FLAT_SHAPES = {784: (1, 28, 28), 3072: (3, 32, 32)}  # MNIST's and CIFAR's, which scripts often flatten
SLACK = 0.05


def _as_images(tensor: Tensor) -> Tensor | None:
    """Rows x channels x height x width, with one channel or three."""
    if tensor.dim() == 2 and tensor.shape[1] in FLAT_SHAPES:
        tensor = tensor.reshape(-1, *FLAT_SHAPES[tensor.shape[1]])
    elif tensor.dim() == 3 and tensor.shape[1] == tensor.shape[2]:
        tensor = tensor[:, None]
    elif tensor.dim() == 4 and tensor.shape[3] in (1, 3, 4) and tensor.shape[1] not in (1, 3, 4):
        tensor = tensor.permute(0, 3, 1, 2)
    is_numeric = tensor.is_floating_point() or tensor.dtype is sys.modules["torch"].uint8
    if tensor.dim() != 4 or min(tensor.shape[2:]) < SHORTEST_SIDE or not is_numeric:
        return None
    return tensor[:, : 3 if tensor.shape[1] == 3 else 1]


def _fits(low: Tensor, high: Tensor, least: float, most: float) -> bool:
    slack = SLACK * (most - least)
    return bool(low.min() >= least - slack and high.max() <= most + slack)


def _black_and_white(low: Tensor, high: Tensor) -> tuple[Any, Any]:
    """The values that stand for black and for white, given each channel's range in the batch."""
    if _fits(low, high, 0, 1):
        return 0.0, 1.0
    for normalize in words.objects_named(r"^Normalize$"):
        given = [getattr(normalize, name, None) for name in ("mean", "std")]
        if any(each is None for each in given):
            continue
        mean, std = (sys.modules["torch"].as_tensor(each).float().cpu().reshape(-1, 1, 1) for each in given)
        if {len(mean), len(std)} <= {1, len(low)} and _fits(low * std + mean, high * std + mean, 0, 1):
            return -mean / std, (1 - mean) / std
    if _fits(low, high, -1, 1):
        return -1.0, 1.0
    return (0.0, 255.0) if low.min() >= 0 and 100 < high.max() <= 255 else (low, high.maximum(low + 1e-12))


class Images:
    def __init__(self, pixels: Tensor) -> None:
        self.pixels = pixels
        # One broken image must not blank out the others, so a channel's range is that of nine images in ten.
        finite = pixels.float().nan_to_num(0, 0, 0)
        low = finite.amin((2, 3)).cpu().quantile(0.1, 0, interpolation="higher")
        high = finite.amax((2, 3)).cpu().quantile(0.9, 0, interpolation="lower")
        self._black, self._white = _black_and_white(low.reshape(-1, 1, 1), high.reshape(-1, 1, 1))

    @staticmethod
    def of(tensor: Tensor) -> Images | None:
        pixels = _as_images(tensor)
        return None if pixels is None else Images(pixels)

    def picture(self, row: int) -> Message:
        torch, image = sys.modules["torch"], self.pixels[row].float().cpu()
        shrink = max(1.0, max(image.shape[1:]) / LONGEST_SIDE)
        height, width = (max(1, round(side / shrink)) for side in image.shape[1:])
        image = torch.nn.functional.adaptive_avg_pool2d(image, (height, width))
        levels = ((image - self._black) / (self._white - self._black)).nan_to_num(0).clamp(0, 1) * 255
        data = fetch.to_bytes(levels.round().to(torch.uint8).permute(1, 2, 0))
        return {"width": width, "height": height, "channels": len(image), "pixels": base64.b64encode(data).decode()}
