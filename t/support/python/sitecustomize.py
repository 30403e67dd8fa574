"""Shortens the time that a test's Python takes to import torch and to exit.

A quarter of it goes to the garbage collector, which walks torch's million objects again and again, and to Triton and
CUDA's bindings, which only GPUs use. Half of the rest goes to torch's compiler, which an optimizer imports only to
switch it off. With WITHOUT_COMPILER set, a stand-in takes its place. A test can also have its Python killed at an exact
moment.
"""

import atexit
import gc
import itertools
import os
import sys
import types
from importlib.machinery import BuiltinImporter, ModuleSpec

gc.set_threshold(1_000_000)
atexit.register(gc.freeze)
sys.modules["triton"] = sys.modules["cuda.bindings"] = None  # type: ignore[assignment]


class _StandIns:
    """Finds and loads the compiler's modules, and its rules for the shapes of results."""

    NAMES = ("torch._dynamo", "torch._meta_registrations", "torch.distributed._meta_registrations")

    def find_spec(self, name, *_):
        return ModuleSpec(name, self) if name in self.NAMES else None

    def create_module(self, _):
        return None

    def exec_module(self, module):
        if module.__name__ == "torch._meta_registrations":
            __import__("torch._prims")  # torch.Generator needs it
        module.disable = lambda function, *_, **__: function
        module.is_compiling = module.graph_break = lambda: False
        module.eval_frame = types.SimpleNamespace(skip_code=lambda _: None)


if os.environ.get("WITHOUT_COMPILER"):
    sys.meta_path.insert(sys.meta_path.index(BuiltinImporter), _StandIns())

if os.environ.get("KILL_AT"):
    # As KILL_AT="EVENT TEXT N": the process is killed at the Nth audit event of that name whose path has that text.
    _event, _text, _count = os.environ["KILL_AT"].split()
    _seen = itertools.count(1)

    def _kill(event: str, arguments: tuple) -> None:
        if event == _event and _text in str(arguments[0]) and next(_seen) == int(_count):
            os.kill(os.getpid(), 9)

    sys.addaudithook(_kill)
