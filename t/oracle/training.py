"""Writes training.json: PyTorch's losses and weights over some updates of small MLPs.

usage: python t/oracle/training.py > t/oracle/training.json

Every update takes all of the rows, so the order in which a trainer draws them does not matter.
The rates are low enough for training to be stable: where it is not, rounding errors grow, and
PyTorch in single precision leaves PyTorch in double.
"""

import copy
import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from torch.optim import lr_scheduler as schedulers

ROWS, INPUTS, WIDTH, UPDATES = 24, 4, 5, 50
Groups = list[dict[str, Any]]


@dataclass
class Case:
    """A recipe, and the same training in PyTorch's terms."""

    recipe: str
    optimizer: Callable[[Groups], torch.optim.Optimizer]
    target: str = "three"
    activation: str = "tanh"
    norm: str = "none"
    residual: bool = False
    loss: Callable[[torch.Tensor, torch.Tensor], torch.Tensor] = functional.cross_entropy
    decay: float = 0.0
    clip: float = 0.0
    schedule: Callable[[torch.optim.Optimizer], Any] | None = None
    rates: dict[str, float] = field(default_factory=dict)
    frozen: str | None = None
    rho: float = 0.0
    adaptive: bool = False


class Hidden(nn.Module):
    def __init__(self, inputs: int, case: Case) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, WIDTH)
        self.norm = {"none": nn.Identity, "batch": nn.BatchNorm1d, "layer": nn.LayerNorm}[case.norm](WIDTH)
        self.activation = {"relu": nn.ReLU, "gelu": nn.GELU, "tanh": nn.Tanh}[case.activation]()
        self.residual = case.residual and inputs == WIDTH

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y: torch.Tensor = self.activation(self.norm(self.linear(x)))
        return x + y if self.residual else y


class Mlp(nn.Module):
    def __init__(self, outputs: int, case: Case) -> None:
        super().__init__()
        self.hidden = nn.Sequential(Hidden(INPUTS, case), Hidden(WIDTH, case))
        self.output = nn.Linear(WIDTH, outputs)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y: torch.Tensor = self.output(self.hidden(x))
        return y


class BertAdam(torch.optim.Optimizer):
    """BERT's Adam, written from the formulas, since PyTorch lacks it."""

    def __init__(self, groups: Groups, lr: float) -> None:
        super().__init__(groups, {"lr": lr})

    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            (weight,) = group["params"]
            gradient = weight.grad * min(1, 1 / (weight.grad.norm().item() + 1e-6))
            state = self.state[weight]
            state["m"] = 0.9 * state.get("m", 0) + 0.1 * gradient
            state["v"] = 0.999 * state.get("v", 0) + 0.001 * gradient**2
            weight.data -= group["lr"] * (state["m"] / (state["v"].sqrt() + 1e-6) + group["weight_decay"] * weight.data)


def take_gradient_uphill(model: nn.Module, case: Case, loss: Callable[[], torch.Tensor]) -> None:
    """SAM and ASAM from the formulas: replaces the gradient, and leaves all else as it was."""
    before = copy.deepcopy(model.state_dict())
    pairs = [(p.data, p.grad) for p in model.parameters() if p.grad is not None]
    scales = [w.abs() if case.adaptive else torch.ones_like(w) for w, _ in pairs]
    norm = math.sqrt(sum((scale * g).square().sum().item() for scale, (_, g) in zip(scales, pairs, strict=True)))
    for scale, (w, g) in zip(scales, pairs, strict=True):
        w += case.rho * scale**2 * g / norm
    model.zero_grad()
    torch.autograd.backward(loss())
    model.load_state_dict(before)


def after_warmup(make: Callable[[torch.optim.Optimizer], Any]) -> Callable[[torch.optim.Optimizer], Any]:
    return lambda optimizer: schedulers.SequentialLR(
        optimizer, [warmed_up(5, lambda _: 1)(optimizer), make(optimizer)], [5]
    )


def weighted(weights: list[float], smoothing: float) -> Callable[[torch.Tensor, torch.Tensor], torch.Tensor]:
    def loss(outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        logits = outputs if outputs.shape[1] > 1 else torch.cat([0 * outputs, outputs], 1)
        return functional.cross_entropy(logits, targets, torch.tensor(weights).double(), label_smoothing=smoothing)

    return loss


def warmed_up(warmup: int, after: Callable[[int], float]) -> Callable[[torch.optim.Optimizer], Any]:
    return lambda optimizer: schedulers.LambdaLR(optimizer, lambda t: (t + 1) / warmup if t < warmup else after(t))


def binary(outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    return functional.binary_cross_entropy_with_logits(outputs[:, 0], targets.double())


def sgd(groups: Groups) -> torch.optim.Optimizer:
    return torch.optim.SGD(groups, 0.1)


SGD = 'optimizer = { kind = "sgd"; lr = 0.1; };'
CASES = {
    "adamw, clipped, linear schedule": Case(
        "optimizer = { lr = 0.02; weight_decay = 0.1; clip_norm = 0.3; };"
        'schedule = { kind = "linear"; warmup = 0.2; };',
        lambda groups: torch.optim.AdamW(groups, 0.02),
        activation="relu",
        decay=0.1,
        clip=0.3,
        schedule=warmed_up(10, lambda t: (UPDATES - t) / (UPDATES - 10)),
    ),
    "adam, layer norm, residual, binary": Case(
        'optimizer = { kind = "adam"; lr = 0.003; weight_decay = 0.01; betas = [0.8, 0.95]; eps = 1e-6; };',
        lambda groups: torch.optim.Adam(groups, 0.003, (0.8, 0.95), 1e-6),
        target="two",
        activation="gelu",
        norm="layer",
        residual=True,
        loss=binary,
        decay=0.01,
    ),
    "momentum, batch norm, mse, cosine schedule": Case(
        'optimizer = { kind = "sgd"; lr = 0.05; momentum = 0.9; }; schedule = { kind = "cosine"; min_lr = 0.01; };',
        lambda groups: torch.optim.SGD(groups, 0.05, 0.9),
        target="value",
        norm="batch",
        loss=functional.mse_loss,
        schedule=lambda optimizer: schedulers.CosineAnnealingLR(optimizer, UPDATES, 0.01),
    ),
    "nesterov, l1, accumulated in uneven parts": Case(
        'optimizer = { kind = "sgd"; lr = 0.02; momentum = 0.8; nesterov = true; weight_decay = 0.01; };'
        'loss = { kind = "l1"; }; train = { batch_size = 7; accumulate = 4; };',
        lambda groups: torch.optim.SGD(groups, 0.02, 0.8, nesterov=True),
        target="value",
        loss=functional.l1_loss,
        decay=0.01,
    ),
    "a group with its own rate, warm-up and cosine": Case(
        'optimizer = { kind = "sgd"; lr = 0.1; groups = { top = { layers = ["output"]; lr = 0.5; }; }; };'
        'schedule = { kind = "cosine"; warmup = 5; };',
        sgd,
        rates={"output": 0.5},
        schedule=warmed_up(5, lambda t: (1 + math.cos(math.pi * (t - 5) / (UPDATES - 5))) / 2),
    ),
    "nadam": Case(
        'optimizer = { kind = "nadam"; lr = 0.005; weight_decay = 0.01; momentum_decay = 0.1; };',
        lambda groups: torch.optim.NAdam(groups, 0.005, momentum_decay=0.1),
        decay=0.01,
    ),
    "radam": Case('optimizer = { kind = "radam"; lr = 0.05; };', lambda groups: torch.optim.RAdam(groups, 0.05)),
    "adagrad": Case(
        'optimizer = { kind = "adagrad"; lr = 0.05; weight_decay = 0.01; };',
        lambda groups: torch.optim.Adagrad(groups, 0.05),
        decay=0.01,
    ),
    "rmsprop": Case(
        'optimizer = { kind = "rmsprop"; lr = 0.002; };', lambda groups: torch.optim.RMSprop(groups, 0.002)
    ),
    "rmsprop with momentum": Case(
        'optimizer = { kind = "rmsprop"; lr = 0.002; alpha = 0.9; momentum = 0.5; };',
        lambda groups: torch.optim.RMSprop(groups, 0.002, alpha=0.9, momentum=0.5),
    ),
    "bertadam, with gradients that it must clip": Case(
        'optimizer = { kind = "bertadam"; lr = 0.001; };',
        lambda groups: BertAdam(groups, 0.001),
        target="value",
        norm="layer",
        activation="gelu",
        residual=True,
        loss=functional.mse_loss,
        decay=0.01,
    ),
    "sam over momentum, batch norm, clipped": Case(
        'optimizer = { kind = "sam"; base = "sgd"; lr = 0.05; momentum = 0.9; clip_norm = 0.5; };',
        lambda groups: torch.optim.SGD(groups, 0.05, 0.9),
        norm="batch",
        clip=0.5,
        rho=0.05,
    ),
    "asam over adamw": Case(
        'optimizer = { kind = "asam"; lr = 0.01; };',
        lambda groups: torch.optim.AdamW(groups, 0.01),
        decay=0.01,
        rho=0.5,
        adaptive=True,
    ),
    "a frozen layer, clipped": Case(
        'optimizer = { lr = 0.01; clip_norm = 0.1; groups = { base = { layers = "layer 1"; frozen = true; }; }; };',
        lambda groups: torch.optim.AdamW(groups, 0.01),
        decay=0.01,
        clip=0.1,
        frozen="hidden.0",
    ),
    "inverse square root": Case(
        SGD + 'schedule = { kind = "inverse_sqrt"; warmup = 8; };',
        sgd,
        schedule=warmed_up(8, lambda t: math.sqrt(8 / (t + 1))),
    ),
    "steps after warm-up": Case(
        SGD + 'schedule = { kind = "step"; warmup = 5; step_size = 12; factor = 0.5; };',
        sgd,
        schedule=after_warmup(lambda optimizer: schedulers.StepLR(optimizer, 12, 0.5)),
    ),
    "cycles that halve": Case(
        SGD + 'schedule = { kind = "cyclic"; step_size = 7; factor = 0.5; };',
        sgd,
        schedule=lambda optimizer: schedulers.CyclicLR(
            optimizer, 0.01, 0.1, 7, mode="triangular2", cycle_momentum=False
        ),
    ),
    "one cycle": Case(
        SGD + 'schedule = { kind = "one_cycle"; };',
        sgd,
        schedule=lambda optimizer: schedulers.OneCycleLR(optimizer, 0.1, UPDATES, cycle_momentum=False),
    ),
    "smoothing and class weights, accumulated": Case(
        SGD
        + "loss = { label_smoothing = 0.1; class_weights = [0.5, 2, 1]; };"
        + "train = { batch_size = 5; accumulate = 5; };",
        sgd,
        loss=weighted([0.5, 2, 1], 0.1),
    ),
    "smoothing and class weights on one logit": Case(
        SGD + "loss = { label_smoothing = 0.2; class_weights = [1, 4]; };",
        sgd,
        target="two",
        loss=weighted([1, 4], 0.2),
    ),
}


def plateau() -> dict[str, list[Any]]:
    """Two groups' rates after each of some validation losses."""
    losses = (torch.rand(UPDATES).double() * 0.2 + torch.linspace(1, 0.5, UPDATES)).round(decimals=3).tolist()
    optimizer = torch.optim.SGD([{"params": [torch.zeros(1)], "lr": lr} for lr in (0.1, 0.01)])
    scheduler = schedulers.ReduceLROnPlateau(
        optimizer, factor=0.5, patience=1, threshold=1e-6, threshold_mode="abs", min_lr=1e-4
    )
    rates = []
    for loss in losses:
        scheduler.step(loss)
        rates.append([group["lr"] for group in optimizer.param_groups])
    return {"losses": losses, "rates": rates}


def make_table() -> dict[str, torch.Tensor]:
    x = (torch.randn(ROWS, INPUTS) * 3 + 1).double().round(decimals=2)
    value = (x[:, 0] * x[:, 1] + x[:, 2]).round(decimals=2)
    return {"x": x, "value": value, "two": (value > value.median()).long(), "three": x[:, :3].argmax(1)}


def standardised(x: torch.Tensor) -> torch.Tensor:
    return (x - x.mean(0)) / x.std(0, correction=0)


def weights(model: nn.Module) -> dict[str, list[float]]:
    return {
        name: [float(f"{value:.7g}") for value in tensor.flatten().tolist()]
        for name, tensor in model.state_dict().items()
        if tensor.is_floating_point()
    }


def parameter_groups(model: nn.Module, case: Case) -> Groups:
    groups = []
    for name, parameter in model.named_parameters():
        parameter.requires_grad_(not (case.frozen and name.startswith(case.frozen)))
        group = {"params": [parameter], "weight_decay": case.decay if parameter.dim() == 2 else 0.0}
        if name.split(".")[0] in case.rates:
            group["lr"] = case.rates[name.split(".")[0]]
        groups.append(group)
    return groups


def train(name: str, case: Case, table: dict[str, torch.Tensor]) -> dict[str, Any]:
    torch.manual_seed(2)
    model = Mlp(3 if case.target == "three" else 1, case).double()
    for parameter in model.parameters():
        parameter.data = parameter.data.round(decimals=3)
    start = weights(model)
    x, y = standardised(table["x"]), table[case.target]
    y = standardised(y)[:, None] if case.target == "value" else y
    optimizer = case.optimizer(parameter_groups(model, case))
    scheduler = case.schedule(optimizer) if case.schedule else None
    losses = []
    for _ in range(UPDATES):
        optimizer.zero_grad()
        loss = case.loss(model(x), y)
        torch.autograd.backward(loss)
        losses.append(float(f"{loss.item():.7g}"))
        if case.rho:
            take_gradient_uphill(model, case, lambda: case.loss(model(x), y))
        if case.clip:
            nn.utils.clip_grad_norm_(model.parameters(), case.clip)
        optimizer.step()
        if scheduler:
            scheduler.step()
    ignored = ", ".join(f'"{column}"' for column in ("value", "two", "three") if column != case.target)
    recipe = (
        f'data = {{ train = "table.csv"; target = "{case.target}"; ignore = [{ignored}]; valid_share = 0; }};'
        f'model = {{ hidden = [{WIDTH}, {WIDTH}]; activation = "{case.activation}"; norm = "{case.norm}";'
        f" residual = {str(case.residual).lower()}; }};"
    )
    return {"name": name, "recipe": recipe + case.recipe, "start": start, "losses": losses, "end": weights(model)}


def main() -> None:
    torch.manual_seed(1)
    table = make_table()
    columns = [*table["x"].T, table["value"], table["two"], table["three"]]
    rows = [",".join(f"{cell:g}" for cell in row) for row in zip(*(c.tolist() for c in columns), strict=True)]
    text = "\n".join(["a,b,c,d,value,two,three", *rows, ""])
    cuts = json.dumps(plateau())
    cases = ",\n".join(json.dumps(train(name, case, table)) for name, case in CASES.items())
    print(
        f'{{"torch": "{torch.__version__}", "table": {json.dumps(text)},\n"plateau": {cuts},\n"cases": [\n{cases}\n]}}'
    )


if __name__ == "__main__":
    main()
