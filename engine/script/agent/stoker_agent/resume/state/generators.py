"""The states of random generators: those of Python, NumPy and PyTorch, global or held in a variable."""

from __future__ import annotations

import random
import sys
from typing import Any

from . import codec

# For a class: how to read a generator's state, and how to set it.
_KINDS: dict[str, tuple[Any, Any]] = {
    "Random": (random.Random.getstate, random.Random.setstate),
    "Generator": (lambda each: each.get_state(), lambda each, state: each.set_state(state)),
    "RandomState": (lambda each: each.get_state(legacy=False), lambda each, state: each.set_state(state)),
    "BitGenerator": (lambda each: each.state, lambda each, state: setattr(each, "state", state)),
}


@codec.cached_by_class
def kind_of(kind: type) -> str | None:
    """One of _KINDS, "NumpyGenerator", or None for a type that is not a generator with a state."""
    for base in () if issubclass(kind, random.SystemRandom) else kind.__mro__:
        package = codec.name_of(base).partition(":")[0].partition(".")[0]
        if base.__name__ in _KINDS and package in ("random", "numpy", "torch"):
            return "NumpyGenerator" if (package, base.__name__) == ("numpy", "Generator") else base.__name__
    return None


def _access(generator: Any) -> tuple[Any, tuple[Any, Any]]:
    kind: Any = kind_of(type(generator))
    return (generator.bit_generator, _KINDS["BitGenerator"]) if kind == "NumpyGenerator" else (generator, _KINDS[kind])


def state_of(generator: Any) -> Any:
    holder, (read, _) = _access(generator)
    return read(holder)


def set_state(generator: Any, state: Any) -> None:
    holder, (_, write) = _access(generator)
    write(holder, state)


def make(kind: str, state: Any, device: str) -> Any:
    """A new generator that can take that state."""
    if kind == "Random":
        return random.Random(0)
    if kind == "Generator":
        return sys.modules["torch"].Generator(device)
    module = sys.modules["numpy"].random
    bits = getattr(module, state["bit_generator"])(0)
    return bits if kind == "BitGenerator" else getattr(module, kind.removeprefix("Numpy"))(bits)


def global_states() -> dict[str, Any]:
    torch, numpy = sys.modules["torch"], sys.modules.get("numpy.random")
    states = {"python": random.getstate(), "torch": torch.get_rng_state()}
    if numpy:
        states["numpy"] = numpy.get_state()
    if torch.cuda.is_initialized():
        states["cuda"] = [each.get_state() for each in torch.cuda.default_generators]
    return states


def set_global_states(states: dict[str, Any]) -> None:
    torch = sys.modules["torch"]
    random.setstate(states["python"])
    torch.set_rng_state(states["torch"])
    if "numpy" in states:
        __import__("numpy.random").random.set_state(states["numpy"])
    for generator, state in zip(torch.cuda.default_generators, states.get("cuda", ())):
        generator.set_state(state)
