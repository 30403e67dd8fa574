"""Makes the click-through models' reference cases, in PyTorch, from the formulas of stoker.cfg(5).

usage: python t/oracle/clicks.py          the cases that are committed
       python t/oracle/clicks.py FOLDER   every model in every mode of Helen
"""

import itertools
import math
import random
import sys
from collections import Counter
from pathlib import Path

import torch
from cases import FOLDER, Case
from torch import nn

ROWS, WIDTH, RHO, BOUND, RATE, CLIP = 24, 3, 0.2, 0.3, 0.01, 0.5
MODELS = ["dnn", "widedeep", "deepfm", "pnn", "dcn", "dcnv2", "dcnv2-stacked", "dlrm", "dlrm-plain"]
MODES = ["tables", "net", "adaptive"]

random.seed(1)
TABLE = [
    [
        random.randrange(2),
        *(f"v{int(random.random() ** 2 * size)}" for size in (3, 12, 6)),
        random.choice([1, 2, 5, 6, 900]),
    ]
    + [round(random.gauss(3, 2), 2) for _ in range(2)]
    for _ in range(ROWS)
]


def encode() -> tuple[torch.Tensor, list[int], torch.Tensor]:
    """Returns each row's ids, each field's first id, and the standardised numbers."""
    columns = list(zip(*TABLE, strict=True))
    buckets = [math.floor(math.log(count) ** 2) if count > 2 else count for count in map(float, map(str, columns[4]))]
    ids, starts = [], [0]
    for column in (*columns[1:4], buckets):
        known = [value for value, count in Counter(column).items() if count >= 2]
        ids.append([starts[-1] + (known.index(value) + 1 if value in known else 0) for value in column])
        starts.append(starts[-1] + len(known) + 1)
    numbers = torch.tensor(columns[5:], dtype=torch.float64).T
    return torch.tensor(ids).T, starts, (numbers - numbers.mean(0)) / numbers.std(0, correction=0)


IDS, STARTS, NUMBERS = encode()
LABELS = torch.tensor([row[0] for row in TABLE], dtype=torch.float64)


def stack(widths: list[int], norm: bool) -> nn.ModuleList:
    return nn.ModuleList(
        nn.ModuleDict(
            {"linear": nn.Linear(a, b), "norm": nn.BatchNorm1d(b) if norm else nn.Identity(), "bend": nn.Tanh()}
        )
        for a, b in itertools.pairwise(widths)
    )


def through(layers: nn.ModuleList, x: torch.Tensor) -> torch.Tensor:
    for layer in layers:
        x = nn.Sequential(*layer.children())(x)
    return x


def products(vectors: torch.Tensor) -> torch.Tensor:
    pairs = itertools.combinations(range(vectors.shape[1]), 2)
    return torch.stack([(vectors[:, a] * vectors[:, b]).sum(1) for a, b in pairs], 1)


class Model(nn.Module):
    def __init__(self, kind: str, norm: bool) -> None:
        super().__init__()
        self.kind, joined = kind, 2 + 4 * WIDTH
        self.embeddings = nn.Embedding(STARTS[-1], WIDTH)
        if kind in ("widedeep", "deepfm"):
            self.wide = nn.Embedding(STARTS[-1], 1)
        self.cross = nn.ModuleList(
            nn.Linear(joined, 1 if kind == "dcn" else joined) for _ in range(2 * ("dcn" in kind))
        )
        for layer in self.cross:
            layer.bias = nn.Parameter(torch.randn(joined) / 10)
        self.bottom = stack([2, 4, WIDTH] if kind == "dlrm" else [], norm)
        self.hidden = stack([{"pnn": joined + 6, "dlrm": 10 + WIDTH, "dlrm-plain": 6}.get(kind, joined), 5, 4], norm)
        self.output = nn.Linear(4 + joined * (kind in ("dcn", "dcnv2")), 1)

    def forward(self) -> torch.Tensor:
        vectors = self.embeddings(IDS)
        x = x0 = torch.cat([NUMBERS, vectors.flatten(1)], 1)
        for layer in self.cross:
            x = x + (x @ layer.weight.T * x0 + layer.bias if self.kind == "dcn" else x0 * layer(x))
        if self.kind == "pnn":
            x = torch.cat([x0, products(vectors)], 1)
        elif self.kind == "dlrm":
            z = through(self.bottom, NUMBERS)
            x = torch.cat([products(torch.cat([vectors, z[:, None]], 1)), z], 1)
        elif self.kind == "dlrm-plain":
            x = products(vectors)
        parallel = self.kind in ("dcn", "dcnv2")
        logits = self.output(torch.cat([x, through(self.hidden, x0)], 1) if parallel else through(self.hidden, x))[:, 0]
        if self.kind in ("widedeep", "deepfm"):
            logits = logits + self.wide(IDS).sum((1, 2))
        return logits + products(vectors).sum(1) if self.kind == "deepfm" else logits


def recipe(kind: str, mode: str, regulariser: float, norm: bool) -> str:
    numbers = "ignore" if kind == "dlrm-plain" else "numeric"
    shape = {"dcn": "cross_layers = 2;", "dcnv2-stacked": "cross_layers = 2; stacked = true;", "dlrm": "bottom = [4];"}
    return (
        f'data = {{ kind = "fields"; train = "log.csv"; target = "1"; valid_share = 0;'
        f" bucket = [5]; {numbers} = [6, 7]; }};"
        f'model = {{ kind = "{kind.split("-")[0]}"; embedding = {WIDTH}; hidden = [5, 4]; activation = "tanh";'
        f' norm = "{"batch" if norm else "none"}"; embed_reg = {regulariser}; net_reg = 0.003;'
        f" {shape.get('dcn' if kind == 'dcnv2' else kind, '')} }};"
        f'optimizer = {{ kind = "helen"; lr = {RATE}; rho = {RHO}; bound = {BOUND}; clip_norm = {CLIP};'
        f" perturb_net = {mode != 'tables'}; adaptive = {mode == 'adaptive'};"
        f" groups = {{ embed = {{ lr = {2 * RATE}; }}; }}; }};"
        f"train = {{ {'batch_size = 24;' if norm else 'batch_size = 10; accumulate = 3;'} }};"
    )


def make(kind: str, mode: str, regulariser: float, norm: bool) -> Case:
    torch.manual_seed(1)
    model = Model(kind, norm).double()
    weights = dict(model.named_parameters())
    table, net = model.embeddings.weight, [w for name, w in weights.items() if name != "embeddings.weight"]
    adam = torch.optim.Adam([{"params": [table], "lr": 2 * RATE}, {"params": net}], RATE)
    with torch.no_grad():
        table *= 0.5

    def forward() -> tuple[torch.Tensor, torch.Tensor]:
        logits = model()
        loss = nn.functional.binary_cross_entropy_with_logits(logits, LABELS)
        for name, weight in weights.items():
            loss = (
                loss
                + (regulariser if name in ("embeddings.weight", "wide.weight") else 0.003) / 2 * weight.square().sum()
            )
        return loss, logits

    def step() -> None:
        before = {name: value.clone() for name, value in model.state_dict().items()}
        first = {w: w.grad.clone() for w in weights.values() if w.grad is not None}
        counts = torch.bincount(IDS.flatten(), minlength=STARTS[-1])
        with torch.no_grad():
            sizes = {w: w.abs() if mode == "adaptive" else torch.ones_like(w) for w in first}
            whole = math.sqrt(sum((sizes[w] * g).square().sum().item() for w, g in first.items()))
            for rows in itertools.starmap(slice, itertools.pairwise(STARTS)):
                radius = RHO * (counts[rows].double() / counts[rows].max()).clamp(min=BOUND)
                table[rows] += radius[:, None] * first[table][rows] / (first[table][rows].square().sum().sqrt() + 1e-12)
            for w in net if mode != "tables" else []:
                w += RHO * sizes[w] ** 2 * first[w] / (whole + 1e-12)
        model.zero_grad()
        torch.autograd.backward(forward()[0])
        model.load_state_dict(before)
        for w in net if mode == "tables" else []:
            w.grad = first[w]
        nn.utils.clip_grad_norm_(weights.values(), CLIP)
        adam.step()

    case = Case(
        recipe(kind, mode, regulariser, norm), {"log.csv": "".join(",".join(map(str, row)) + "\n" for row in TABLE)}
    )
    case.keep("start.", weights)
    case.follow(weights, forward, 20, step)
    case.keep("end.", {name: value for name, value in model.named_buffers() if "running" in name})
    return case


def main() -> None:
    variants = list(itertools.product(MODES, (0.0, 0.01)))
    for number, kind in enumerate(MODELS):
        for mode, regulariser in variants if len(sys.argv) > 1 else [variants[number % len(variants)]]:
            path = Path(
                sys.argv[1] if len(sys.argv) > 1 else FOLDER, f"{kind}-{mode}{'-reg' * (regulariser > 0)}.safetensors"
            )
            make(kind, mode, regulariser, norm=kind in ("widedeep", "dlrm")).save(path)


if __name__ == "__main__":
    main()
