"""The two large jobs of gpu_jobs.py in plain PyTorch, compiled, under bf16 autocast. Prints an update's milliseconds.

Ragged texts are padded to their batch's longest. Each block is compiled once for all layers, to save time.
"""

import argparse
import time
from typing import Any

import torch
from gpu_jobs import BERT_BASE, QWEN, RANK, TINY, Shape, lengths
from torch import nn
from torch.nn import functional


class BertBlock(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.heads, width = shape.heads, shape.width
        self.inputs, self.output = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.wide = nn.Sequential(nn.Linear(width, shape.feed_forward), nn.GELU(), nn.Linear(shape.feed_forward, width))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))

    def forward(self, x: torch.Tensor, mask: Any) -> torch.Tensor:
        q, k, v = self.inputs(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(q, k, v, mask, dropout_p=0.1).transpose(1, 2).flatten(2)
        x = self.norms[0](x + functional.dropout(self.output(mixed), 0.1))
        return self.norms[1](x + functional.dropout(self.wide(x), 0.1))


class Bert(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.words, self.positions = nn.Embedding(shape.words, shape.width), nn.Embedding(shape.tokens, shape.width)
        self.blocks = nn.ModuleList(BertBlock(shape) for _ in range(shape.layers))
        self.head = nn.Sequential(nn.Linear(shape.width, shape.width), nn.Tanh(), nn.Linear(shape.width, 2))

    def forward(self, ids: torch.Tensor, is_real: Any) -> torch.Tensor:
        x = self.words(ids) + self.positions.weight[: ids.shape[1]]
        for block in self.blocks:
            x = block(x, None if is_real is None else is_real[:, None, None])
        return functional.cross_entropy(self.head(x[:, 0]), ids[:, 0] % 2)


class Adapted(nn.Module):
    def __init__(self, inputs: int, outputs: int, has_bias: bool = False) -> None:
        super().__init__()
        self.base = nn.Linear(inputs, outputs, has_bias, dtype=torch.bfloat16).requires_grad_(False)
        self.down, self.up = nn.Linear(inputs, RANK, bias=False), nn.Linear(RANK, outputs, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.base(x) + 2 * self.up(self.down(x))


def rms_norm(x: torch.Tensor) -> torch.Tensor:
    return functional.rms_norm(x, x.shape[-1:])


def rotate(x: torch.Tensor, angles: torch.Tensor) -> torch.Tensor:
    first, second = x.chunk(2, -1)
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1).to(x.dtype)


class QwenBlock(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width, wide, self.head = shape.width, shape.feed_forward, shape.width // shape.heads
        heads = (shape.heads, shape.key_heads, shape.key_heads)
        self.inputs = nn.ModuleList(Adapted(width, count * self.head, has_bias=True) for count in heads)
        self.output, self.down = Adapted(width, width), Adapted(wide, width)
        self.gate, self.up = Adapted(width, wide), Adapted(width, wide)

    def forward(self, x: torch.Tensor, angles: torch.Tensor) -> torch.Tensor:
        normed = rms_norm(x)
        q, k, v = (each(normed).unflatten(2, (-1, self.head)).transpose(1, 2) for each in self.inputs)
        q, k = rotate(q, angles), rotate(k, angles)
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        x = x + self.output(mixed.transpose(1, 2).flatten(2))
        normed = rms_norm(x)
        return x + self.down(functional.silu(self.gate(normed)) * self.up(normed))


class TokenLoss(nn.Module):
    def forward(self, x: torch.Tensor, table: torch.Tensor, answers: torch.Tensor) -> torch.Tensor:
        return functional.cross_entropy((rms_norm(x) @ table.T).flatten(0, 1), answers.flatten())


class Qwen(nn.Module):
    angles: torch.Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.words = nn.Embedding(shape.words, shape.width, dtype=torch.bfloat16).requires_grad_(False)
        self.blocks = nn.ModuleList([*(QwenBlock(shape) for _ in range(shape.layers)), TokenLoss()])
        half = shape.width // shape.heads // 2
        self.register_buffer("angles", torch.outer(torch.arange(shape.tokens), 1e4 ** -(torch.arange(half) / half)))

    def forward(self, ids: torch.Tensor, is_real: Any) -> torch.Tensor:
        x, answers = self.words(ids), ids.roll(-1, 1)
        *blocks, loss = self.blocks
        for block in blocks:
            x = block(x, self.angles[: ids.shape[1]])
        return loss(x, self.words.weight, answers if is_real is None else answers.where(is_real, -100))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["bert", "lora"])
    parser.add_argument("--ragged", action="store_true")
    parser.add_argument("--rehearse", action="store_true", help="a tiny model on the CPU, not compiled")
    parser.add_argument("--steps", type=int, default=60)
    arguments = parser.parse_args()
    device = "cpu" if arguments.rehearse else "cuda"
    kind, shape = {"bert": (Bert, BERT_BASE), "lora": (Qwen, QWEN)}[arguments.job]
    shape = TINY if arguments.rehearse else shape
    with torch.device(device):
        model: Any = kind(shape)
    for block in () if arguments.rehearse else model.blocks:
        block.compile(dynamic=arguments.ragged)
    trained = [each for each in model.parameters() if each.requires_grad]
    optimizer = torch.optim.AdamW(trained, 1e-5, fused=True)
    batches = []
    for sizes in torch.tensor(lengths(shape, arguments.ragged)).split(shape.batch)[:-1]:
        is_real = (torch.arange(int(sizes.max())) < sizes[:, None]).to(device)
        batches.append(
            (torch.randint(shape.words, is_real.shape, device=device), is_real if arguments.ragged else None)
        )
    for _ in range(2):  # the first round compiles
        began = time.perf_counter()
        for step in range(arguments.steps):
            with torch.autocast(device, torch.bfloat16):
                loss = model(*batches[step % len(batches)])
            loss.backward()
            nn.utils.clip_grad_norm_(trained, 1.0, foreach=True)
            optimizer.step()
            optimizer.zero_grad()
        loss.item()  # waits for the device
    print(1e3 * (time.perf_counter() - began) / arguments.steps)


if __name__ == "__main__":
    main()
