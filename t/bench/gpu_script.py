"""A training loop for `stoker run` on a GPU, in one of several styles. Prints an update's milliseconds.

After its opening it lets nothing wait for the GPU, so a wait of the agent's becomes a warning in the run.
"""

import argparse
import contextlib
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

STYLES = ("plain", "scaler", "fused", "compiled", "checkpointed", "captured", "nan", "fused-nan")
OPENING, STEPS, BAD_STEP = 30, 130, 60


def captured(passes: Callable[[], Any], optimizer: Any) -> Callable[[], Any]:
    """PyTorch's recipe for a graph of the forward and backward pass."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            optimizer.zero_grad()
            passes()
    torch.cuda.current_stream().wait_stream(side)
    optimizer.zero_grad()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        passes()
    return graph.replay


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("style", choices=STYLES)
    parser.add_argument("--rehearse", action="store_true", help="a tiny model on the CPU")
    arguments = parser.parse_args()
    style, device, width = arguments.style, *(("cpu", 8) if arguments.rehearse else ("cuda", 1024))
    with torch.device(device):
        blocks = (nn.Sequential(nn.Linear(width, width), nn.BatchNorm1d(width), nn.GELU()) for _ in range(25))
        model, x = nn.Sequential(*blocks), torch.randn(4 * width, width)
    forward: Any = torch.compile(model) if style == "compiled" else model
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=style.startswith("fused") or None)
    scaler = torch.amp.GradScaler(device, enabled=style == "scaler")
    poison = torch.zeros((), device=device)

    def passes() -> torch.Tensor:
        with torch.autocast(device, enabled=style == "scaler"):
            inputs = x + poison
            y = (
                checkpoint(model, inputs.requires_grad_(), use_reentrant=True)
                if style == "checkpointed"
                else forward(inputs)
            )
            loss = (y - x).square().mean()
        scaler.scale(loss).backward()
        return loss

    run = captured(passes, optimizer) if style == "captured" else passes
    forbid_waits = torch.cuda.set_sync_debug_mode if device == "cuda" else str
    with contextlib.ExitStack() as allowing:
        for step in range(1, STEPS + 1):
            if step == OPENING:
                poison.item()
                began = time.perf_counter()
                forbid_waits("default" if style == "scaler" else "error")  # a GradScaler waits by itself
                allowing.callback(forbid_waits, "default")
            poison.fill_(torch.nan if step == BAD_STEP and style.endswith("nan") else 0)
            if style != "captured":
                optimizer.zero_grad()
            if style == "checkpointed":
                optimizer.step(run)
                continue
            run()
            scaler.step(optimizer)
            scaler.update()
    if not all(each.isfinite().all() for each in model.state_dict().values()):
        raise SystemExit("the weights are not finite")
    print(1e3 * (time.perf_counter() - began) / (STEPS + 1 - OPENING))


if __name__ == "__main__":
    main()
