"""Gives a restarted script the seeds that its first start had, so that it splits its data in the same way.

Each process writes down, in order, the entropy that its generators draw and the seeds that it sets during its
start-up. When the same process starts again, it gets those instead. Nothing else that is random is touched:
os.urandom, secrets and uuid stay unpredictable.
"""

from __future__ import annotations

import functools
import os
import sys

from .. import FIRST_PID, resume
from ..core import writes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

HOOKS = (
    ("random", "resume.seeds", "hook_python"),
    ("numpy.random.bit_generator", "resume.seeds", "hook_numpy_entropy"),
    ("numpy.random", "resume.seeds", "hook_numpy"),
    ("torch", "resume.seeds", "hook_torch"),
)
MOST_SEEDS = 10000  # a data set may seed a generator for each example


class Tape:
    def __init__(self) -> None:
        self.is_on = False
        self.replays_given = True  # whether a seed that the script has chosen is replaced too
        self._recorded: dict[str, list[int]] | None = None
        self._name = ""  # of the file, if this process writes it
        self._count = 0

    def _open(self) -> None:
        """A process is known by its rank and its command line. Of several alike, the first one writes."""
        from zlib import crc32

        with open("/proc/self/cmdline", "rb") as file:
            name = f"seeds-{os.environ.get('RANK', '0')}-{crc32(file.read()):08x}"
        self._recorded = {}
        try:
            with open(resume.own_path(name), "x", opener=resume.open_private):
                self._name = name
        except FileExistsError:
            with open(resume.own_path(name)) as file:
                for kind, seed, _ in (line.split(" ") for line in file if resume.PURPOSE and line.endswith(" \n")):
                    self._recorded.setdefault(kind, []).append(int(seed))

    def _exchange(self, kind: str, seed: int) -> int:
        if self._recorded is None:
            self._open()
        recorded = (self._recorded or {}).get(kind)
        if self._name:
            with open(resume.own_path(self._name), "a") as file:
                file.write(f"{kind} {seed} \n")
        return recorded.pop(0) if recorded else seed

    def is_running(self) -> bool:
        return self.is_on and os.getpid() == FIRST_PID and self._count < MOST_SEEDS

    def exchange(self, kind: str, seed: int) -> int:
        """Returns the seed that the first start had at this point, or else the one given."""
        if not self.is_running():
            return seed
        self._count += 1
        try:
            return writes.unheard(self._exchange, kind, seed)
        except OSError:
            self.is_on = False
            return seed


tape = Tape()


def _entropy(kind: str, bits: int) -> int:
    return tape.exchange(kind, int.from_bytes(os.urandom(bits // 8), "little"))


def _is_python_itself(frame: Any) -> bool:
    """Whether the caller is a part of Python, such as tempfile, whose names must not repeat."""
    while frame.f_globals.get("__name__") == "random":
        frame = frame.f_back
    return frame.f_globals.get("__name__") in ("tempfile", "email.generator")


def _tape_seeds(owner: Any, name: str, kind: str) -> None:
    """Wraps a function that seeds a global generator. A script may take its seed from the clock."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def seed(*args: Any, **kwargs: Any) -> Any:
        given = args[0] if args else None
        if not tape.is_running() or kwargs:
            return original(*args, **kwargs)
        if given is None:
            args = (_entropy(kind, 32), *args[1:])
        elif tape.replays_given and hasattr(given, "__index__") and not getattr(given, "ndim", 0):
            args = (tape.exchange(f"{kind}-given", int(given)), *args[1:])
        elif tape.replays_given and isinstance(given, float) and kind == "python":
            args = (tape.exchange(f"{kind}-given", hash(given) % (1 << 64)), *args[1:])  # as Python does
        return original(*args)

    seed.__module__, seed.__qualname__ = owner.__name__, name  # for pickle
    setattr(owner, name, seed)


def hook_python(module: ModuleType) -> None:
    if not tape.is_running():
        return
    original = module.Random.seed

    @functools.wraps(original)
    def seed(generator: Any, a: Any = None, *args: Any, **kwargs: Any) -> None:
        if a is None and tape.is_running() and not _is_python_itself(sys._getframe(1)):
            a = _entropy("python-own", 128)
        original(generator, a, *args, **kwargs)

    module.seed(_entropy("python", 128))
    module.Random.seed = seed
    _tape_seeds(module, "seed", "python")


def hook_numpy_entropy(module: ModuleType) -> None:
    """Every NumPy generator that is given no seed, the global one too, asks this function."""
    if tape.is_running():
        vars(module)["randbits"] = functools.partial(_entropy, "numpy-own")


def hook_numpy(module: ModuleType) -> None:
    if tape.is_running():
        _tape_seeds(module, "seed", "numpy")


def hook_torch(torch: ModuleType) -> None:
    def seed() -> int:
        return torch.manual_seed(_entropy("torch", 64)).initial_seed()

    if tape.is_running():
        first = tape.exchange("torch", torch.initial_seed())
        torch.default_generator.manual_seed(first)
        torch.cuda.manual_seed_all(first)
        _tape_seeds(torch, "manual_seed", "torch")
        vars(torch)["seed"] = functools.wraps(torch.seed)(seed)


def start() -> None:
    tape.is_on = True
    if "random" in sys.modules:
        hook_python(sys.modules["random"])


def stop() -> None:
    tape.is_on = False
