"""Reading a frame's variables, and the iterators of the `for` loops that it is in.

Python has no interface to those iterators: they are on the frame's value stack. This module reads the stack's
memory, and never writes it. The bytecode says which slots hold iterators, and those are the only ones that are
read. `check` tries all of this on a known frame first, so an interpreter with another layout is refused.
"""

from __future__ import annotations

import bisect
import ctypes
import dis
import functools
import sys
from types import CellType, CodeType, FrameType
from typing import Any

from .. import Unresumable

WORD = ctypes.sizeof(ctypes.c_void_p)
TAG_BITS = 3  # since Python 3.14, a slot's low bits say what kind of reference it is, or that it is an integer
# Since Python 3.15, a loop takes two slots. A loop over a list or tuple keeps the sequence and an index there.
LOOP_SLOTS = 1 + dis.stack_effect(
    dis.opmap["GET_ITER"], 0 if dis.opmap["GET_ITER"] in getattr(dis, "hasarg", ()) else None
)
NO_FALL_THROUGH = (
    "JUMP_FORWARD",
    "JUMP_BACKWARD",
    "JUMP_ABSOLUTE",
    "RETURN_VALUE",
    "RETURN_CONST",
    "RAISE_",
    "RERAISE",
)


def word_at(address: int) -> int:
    return ctypes.c_size_t.from_address(address).value


def _object_in(slot: int) -> Any:
    return ctypes.cast(slot & ~TAG_BITS, ctypes.py_object).value


def _frame_data(frame: FrameType) -> int:
    """Since Python 3.11, a frame object only points to its data. That pointer follows f_back."""
    return word_at(id(frame) + object.__basicsize__ + WORD) if sys.version_info >= (3, 11) else id(frame)


@functools.cache
def _offset_of_variables() -> int:
    if sys.version_info < (3, 11):
        return FrameType.__basicsize__ - WORD

    def find(marker: object) -> int:
        data = _frame_data(sys._getframe())
        for offset in range(0, FrameType.__basicsize__, WORD):
            if word_at(data + offset) & ~TAG_BITS == id(marker):
                return offset
        raise Unresumable("Stoker cannot read the frames of this Python")

    return find(object())


@functools.cache
def _slot_names(code: CodeType) -> tuple[str, ...]:
    cells = code.co_cellvars
    if sys.version_info >= (3, 11):  # an argument that is a cell has one slot, and not two
        cells = tuple(name for name in cells if name not in code.co_varnames)
    return code.co_varnames + cells + code.co_freevars


@functools.cache
def _loop_slots(code: CodeType) -> tuple[list[int], list[tuple[int, ...]]]:
    """Follows the stack's depth through the code. Returns the instructions' offsets, and the loops' slots at each."""
    bytecode = dis.Bytecode(code)
    instructions = list(bytecode)
    offsets = [each.offset for each in instructions]
    handlers = getattr(bytecode, "exception_entries", ())
    found: dict[int, tuple[int, ...]] = {}
    waiting: list[tuple[int, int, tuple[int, ...]]] = [(0, 0, ())]
    while waiting:
        index, depth, slots = waiting.pop()
        if index in found or index == len(instructions):
            continue
        instruction, depth = instructions[index], max(depth, 0)  # a generator begins by popping what it was sent
        slots = tuple(slot for slot in slots if slot + LOOP_SLOTS <= depth)
        if instruction.opname == "FOR_ITER" and depth - LOOP_SLOTS not in slots:
            slots += (depth - LOOP_SLOTS,)
        found[index] = slots
        effect = functools.partial(dis.stack_effect, instruction.opcode, instruction.arg)
        for entry in handlers:
            if entry.start <= instruction.offset < entry.end:
                kept = tuple(slot for slot in slots if slot < entry.depth)
                waiting.append((offsets.index(entry.target), entry.depth + 1 + entry.lasti, kept))
        if instruction.opcode in dis.hasjrel or instruction.opcode in dis.hasjabs:
            waiting.append((offsets.index(instruction.argval), depth + effect(jump=True), slots))
        if not instruction.opname.startswith(NO_FALL_THROUGH):
            waiting.append((index + 1, depth + effect(jump=False), slots))
    return offsets, [found.get(index, ()) for index in range(len(offsets))]


@functools.cache
def yield_offsets(code: CodeType) -> list[int]:
    return [each.offset for each in dis.get_instructions(code) if each.opname in ("YIELD_VALUE", "YIELD_FROM")]


def loop_iterators(frame: FrameType) -> list[Any]:
    """The outermost comes first. The frame must be one of this thread's callers, or a suspended generator's."""
    offsets, slots = _loop_slots(frame.f_code)
    stack = _frame_data(frame) + _offset_of_variables() + WORD * len(_slot_names(frame.f_code))
    iterators = []
    for slot in slots[bisect.bisect_right(offsets, max(frame.f_lasti, 0)) - 1]:
        iterator = _object_in(word_at(stack + WORD * slot))
        index = word_at(stack + WORD * (slot + 1)) if LOOP_SLOTS == 2 else 0
        if index & TAG_BITS == TAG_BITS:
            iterator = iter(iterator)
            iterator.__setstate__(index >> TAG_BITS.bit_length())
        iterators.append(iterator)
    return iterators


def variables(frame: FrameType) -> dict[str, Any]:
    """A function's variables. Before Python 3.13, f_locals would keep their present values alive."""
    if sys.version_info >= (3, 13):
        return dict(frame.f_locals)
    code, found = frame.f_code, {}
    names = _slot_names(code)
    slots = (ctypes.c_size_t * len(names)).from_address(_frame_data(frame) + _offset_of_variables())
    for name, slot in zip(names, slots):
        value = _object_in(slot) if slot else CellType()
        try:
            found[name] = value.cell_contents if type(value) is CellType else value
        except ValueError:  # the variable has no value
            continue
    return found


def set_variables(frame: FrameType, values: dict[str, Any]) -> None:
    held = frame.f_locals
    names = _slot_names(frame.f_code)
    for name, value in values.items():
        if held is frame.f_globals or name in names:
            held[name] = value
    if sys.version_info < (3, 13) and held is not frame.f_globals:
        ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), ctypes.c_int(0))
        for name in names:
            held.pop(name, None)


def check() -> None:
    is_known = sys.implementation.name == "cpython" and sys.version_info < (3, 16)
    outer, inner = iter([1]), iter(range(1))
    for _ in outer:
        with memoryview(b""):
            for _ in inner:
                if not is_known or loop_iterators(sys._getframe()) != [outer, inner]:
                    raise Unresumable(f"Stoker cannot read the loops of Python {sys.version.split()[0]}")
