"""Finding the modules behind an optimizer's parameters, and naming both as the script's author would."""

from __future__ import annotations

import gc
import re
import sys
from collections import Counter
from typing import Any

WRAPPERS = {"DistributedDataParallel": "module", "DataParallel": "module", "OptimizedModule": "_orig_mod"}


def find_instances(*classes: type) -> list[Any]:
    """Every live instance of those classes. isinstance is avoided, since it can run an object's own code."""
    objects = gc.get_objects()
    wanted = {kind for kind in set(map(type, objects)) if issubclass(kind, classes)}
    return [found for found in objects if type(found) in wanted]


def own_name(name: str) -> str:
    """A parameter's name, less what torch.compile, FSDP and activation checkpointing have put in it."""
    return re.sub(r"(?:_orig_mod|_fsdp_wrapped_module|_checkpoint_wrapped_module)\.", "", name)


def find_models(modules: list[Any], parameters: list[Any]) -> list[Any]:
    """The fewest outermost modules that hold those parameters."""
    modules = [module for module in modules if "_modules" in vars(module)]
    inner = {id(child) for module in modules for child in module._modules.values()}
    left = set(map(id, parameters))
    held = [(root, set(map(id, root.parameters()))) for root in modules if id(root) not in inner]
    models = []
    # If two modules hold equally many, the smaller is the model. The other is a loss or an average around it.
    for root, own in sorted(held, key=lambda pair: (-len(pair[1] & left), len(pair[1]))):
        if own & left:
            left -= own
            while type(root).__name__ in WRAPPERS:
                root = getattr(root, WRAPPERS[type(root).__name__])
            models.append(root)
    return models


def model_name(model: Any) -> str:
    """The global variable that holds it, or else its class."""
    variables = vars(sys.modules["__main__"]).items()
    name = next((name for name, value in variables if value is model), type(model).__name__.lower())
    return re.sub(r"[^A-Za-z0-9_]", "_", name)[:40]


def distinct(name: str, taken: set[str]) -> str:
    candidates = (name if number == 1 else f"{name}{number}" for number in range(1, len(taken) + 2))
    return next(candidate for candidate in candidates if candidate not in taken)


def _block(name: str) -> str:
    """`transformer.h.3.attn.bias` is in `transformer.h.3`, and `head.bias` in `head`."""
    numbered = re.match(r"(?:[^.]+\.)*?\d+(?=\.)", name)
    return numbered.group() if numbered else name.rpartition(".")[0] or name


def layer_names(names: list[str]) -> list[str]:
    """The layer of each parameter: a numbered block, or else a module, with no needless prefix."""
    layers = [_block(name) for name in names]
    if len(set(layers)) < 3:
        layers = [name.rpartition(".")[0] or name for name in names]
    while True:
        found = set(layers)
        prefix, count = Counter(layer.partition(".")[0] for layer in found).most_common(1)[0]
        shorter = [re.sub(rf"^{re.escape(prefix)}\.(?!\d)", "", layer) for layer in layers]
        if 3 * count <= len(found) or count < 2 or shorter == layers or len(set(shorter)) < len(found):
            return layers
        layers = shorter


def numbered_layer_types(models: list[Any], layers: dict[str, list[Any]]) -> dict[str, str]:
    """The class of each layer whose name is only numbers, as in an nn.Sequential."""
    found = {}
    for name in (name for name in layers if re.fullmatch(r"[\d.]+", name) and len(models) == 1):
        module = models[0]
        for part in name.split("."):
            module = getattr(module, "_modules", {}).get(part)
        if module is not None:
            found[name] = type(module).__name__
    return found
